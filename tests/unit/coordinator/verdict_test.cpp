#include "coordinator/state/verdict.h"

#include <gmock/gmock.h>

#include "tests/unit/coordinator/fake_cluster.h"

namespace coord {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string letters(const Shard& shard) {
  std::string text;
  for (const Case& one : final_cases(shard)) text += name_of(one.outcome).front();
  return text;
}

FakeCluster with_retry() {
  FakeCluster cluster{1};
  ShardSpec spec = shard("a");
  spec.retry.count = 1;
  cluster.submit({spec});
  return cluster;
}

TEST(Verdict, AfterACrashTheRestRunsAndTheShardStaysRed) {
  FakeCluster cluster{1};
  cluster.submit({shard("a")});
  cluster.finish("a", report(Outcome::Crashed, "pfnn"));
  EXPECT_THAT(cluster.last_attempt("a").turn.only_cases, ElementsAre("c2", "c3"));
  cluster.finish("a", report(Outcome::Passed, "  p"));
  EXPECT_EQ(cluster.outcome("a"), "crashed");
  EXPECT_EQ(letters(cluster.find("a")), "pfpn");
}

TEST(Verdict, ACrashThatSettlesNoCaseIsNotRunAgain) {
  FakeCluster cluster{1};
  cluster.submit({shard("a")});
  cluster.finish("a", report(Outcome::Crashed, "nn"));
  EXPECT_EQ(cluster.outcome("a"), "crashed");
  EXPECT_EQ(letters(cluster.find("a")), "nnf");
}

TEST(Verdict, APassOnARetryIsFlaky) {
  FakeCluster cluster = with_retry();
  cluster.finish("a", report(Outcome::Failed, "pf"));
  cluster.finish("a", report(Outcome::Passed, "pp"));
  EXPECT_EQ(cluster.outcome("a"), "flaky");
  EXPECT_EQ(letters(cluster.find("a")), "pp");
}

TEST(Verdict, ARetryThatAvoidsTheFailedCaseMendsNothing) {
  for (const NodeReport& retry : {report(Outcome::Passed, "ps"), report(Outcome::Passed, "p"),
                                  report(Outcome::Skipped, "ss")}) {
    FakeCluster cluster = with_retry();
    cluster.finish("a", report(Outcome::Failed, "pf"));
    cluster.finish("a", retry);
    EXPECT_EQ(cluster.outcome("a"), "failed");
    EXPECT_EQ(letters(cluster.find("a")), "pf");
  }
}

TEST(Verdict, AFailureStandsWhenItsRetryIsStopped) {
  FakeCluster cluster = with_retry();
  cluster.finish("a", report(Outcome::Failed, "f"));
  cluster.core.stop(StopCause::Deadline, "late");
  cluster.finish("a", {.ending = Ending::Cancelled});
  EXPECT_EQ(cluster.outcome("a"), "failed");
}

TEST(Verdict, AStoppedShardIsNotRunUnlessACaseHadFailed) {
  FakeCluster cluster{2};
  cluster.submit({shard("clean"), shard("red"), shard("queued")});
  cluster.core.stop(StopCause::Deadline, "late");
  for (const auto& [id, cases] : {std::pair("clean", "pn"), std::pair("red", "fn")}) {
    NodeReport stopped = report(Outcome::Cancelled, cases);
    stopped.ending = Ending::Cancelled;
    cluster.finish(id, stopped);
  }
  EXPECT_THAT(
      (Strings{cluster.outcome("clean"), cluster.outcome("red"), cluster.outcome("queued")}),
      ElementsAre("not_run", "failed", "not_run"));
}

TEST(Verdict, EveryRepeatMustPass) {
  FakeCluster cluster({2}, {.repeat = 3});
  cluster.submit({shard("a")});
  EXPECT_THAT(cluster.running(), ElementsAre("a", "a"));
  for (const Outcome outcome : {Outcome::Passed, Outcome::Failed, Outcome::Passed}) {
    cluster.finish("a", report(outcome, outcome == Outcome::Passed ? "p" : "f"));
  }
  EXPECT_EQ(cluster.outcome("a"), "failed");
  EXPECT_THAT(cluster.reason("a"), HasSubstr("1 of 3 repeats"));
}

TEST(Judge, TheRankThatFailedByItselfIsNamed) {
  NodeReport head = report(Outcome::Cancelled);
  head.ranks[0].interrupted = true;
  head.exit = ExitStatus{7};
  NodeReport other = report(Outcome::Failed);
  other.ranks[0].rank = 1;
  const Judgement judgement = judge(shard("a", 1, 2), std::vector{head, other});
  EXPECT_EQ(judgement.outcome, Outcome::Failed);
  EXPECT_THAT(judgement.reason, HasSubstr("rank 1"));
}

TEST(Judge, EveryRankMustReportAndEndByItself) {
  const NodeReport passed = report(Outcome::Passed);
  NodeReport ended = report(Outcome::Cancelled);
  ended.ranks[0].interrupted = true;
  EXPECT_EQ(judge(shard("a", 1, 2), std::vector{passed, passed}).outcome, Outcome::Passed);
  EXPECT_EQ(judge(shard("a", 1, 2), std::vector{passed, NodeReport{}}).outcome, Outcome::Failed);
  EXPECT_EQ(judge(shard("a", 1, 2), std::vector{passed, ended}).outcome, Outcome::Failed);
}

}  // namespace
}  // namespace coord
