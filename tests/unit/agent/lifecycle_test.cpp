#include "agent/core/lifecycle.h"

#include <gmock/gmock.h>

#include "common/base/overloaded.h"

namespace coord {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Course : public testing::Test {
 protected:
  static Lifecycle attempt(bool with_hooks, int seat = 0, std::size_t nodes = 1) {
    Assignment assignment{.peers = std::vector<Peer>(nodes), .seat = seat};
    assignment.spec.timeout = 10s;
    assignment.spec.launcher = nodes > 1 ? Launcher::Mpi : Launcher::None;
    if (with_hooks) assignment.spec.before = assignment.spec.after = {{NodeText::literal("hook")}};
    return Lifecycle(assignment);
  }

  // One node of two, with its ranks started.
  static Lifecycle running(Launcher launcher, int seat, int ranks = 1, bool with_workers = false) {
    Assignment assignment{.peers = std::vector<Peer>(2), .seat = seat};
    assignment.spec.timeout = 10s;
    assignment.spec.launcher = launcher;
    assignment.spec.ranks_per_node = ranks;
    if (with_workers) assignment.spec.workers = {{NodeText::literal("serve")}};
    Lifecycle life(assignment);
    life.prepared({}, 0s);
    life.begin(0s);
    return life;
  }

  // The orders in words. Keeps the report of a Collect.
  std::string told(const Orders& orders) {
    Strings words;
    for (const Order& order : orders) {
      words.push_back(std::visit(
          Overloaded{
              [](const RunStage& run) { return std::string(name_of(run.stage)); },
              [](const ClearTree& clear) { return "clear " + format_duration(clear.grace); },
              [](const DropKeeper&) { return std::string("drop"); },
              [](const Reserved&) { return std::string("reserved"); },
              [](const Alarm& alarm) { return "say " + std::string(name_of(alarm.kind)); },
              [&](const Collect& collect) {
                last = collect;
                return std::string("collect");
              },
          },
          order));
    }
    return join(words, ", ");
  }

  Collect last;
};

TEST_F(Course, APassGoesThroughEveryStageAndBothClearings) {
  Lifecycle life = attempt(true);
  EXPECT_EQ(told(life.prepared({.has_survey = true}, 0s)), "before");
  EXPECT_EQ(told(life.exited(Stage::Before, ExitStatus{}, 0s)), "survey");
  EXPECT_EQ(told(life.exited(Stage::Survey, ExitStatus{}, 0s)), "main");
  EXPECT_EQ(told(life.exited(Stage::Main, ExitStatus{}, 1s)), "clear 5s");
  EXPECT_EQ(told(life.cleared({"server"}, 1s)), "after");
  EXPECT_EQ(told(life.exited(Stage::After, ExitStatus{}, 1s)), "clear 5s");
  EXPECT_EQ(told(life.cleared({}, 1s)), "collect");
  EXPECT_FALSE(last.test_was_cut);
  EXPECT_EQ(last.report.leftovers, Strings{"server"});
}

TEST_F(Course, AnExitWithZeroAfterTheTimeoutIsStillATimeout) {
  Lifecycle life = attempt(false);
  life.prepared({}, 0s);
  EXPECT_EQ(told(life.tick(9s)), "");
  EXPECT_EQ(told(life.tick(10s)), "inspect");
  EXPECT_EQ(told(life.exited(Stage::Main, ExitStatus{}, 10s)), "");
  EXPECT_EQ(told(life.exited(Stage::Inspect, ExitStatus{}, 10s)), "clear 5s");
  EXPECT_EQ(told(life.cleared({}, 10s)), "collect");
  EXPECT_EQ(last.report.ending, Ending::TimedOut);
  EXPECT_TRUE(last.test_was_cut);
}

TEST_F(Course, AnAfterThatHangsIsInspectedAndRunsOnlyOnce) {
  Lifecycle life = attempt(true);
  life.prepared({}, 0s);
  life.exited(Stage::Before, ExitStatus{}, 0s);
  life.exited(Stage::Main, ExitStatus{}, 0s);
  EXPECT_EQ(told(life.cleared({}, 0s)), "after");
  EXPECT_EQ(told(life.tick(10s)), "inspect");
  EXPECT_EQ(told(life.exited(Stage::Inspect, ExitStatus{}, 11s)), "clear 5s");
  EXPECT_EQ(told(life.cleared({}, 11s)), "collect");
  EXPECT_THAT(last.report.late_fault, HasSubstr("`after` timed out"));
}

TEST_F(Course, AWithdrawalCountsOnlyUntilItHasBegun) {
  Lifecycle waiting = attempt(false, 0, 2);
  waiting.prepared({}, 0s);
  EXPECT_EQ(told(waiting.stop(StopKind::Withdrawn, 0s)), "collect");
  EXPECT_EQ(last.report.ending, Ending::Refused);
  Lifecycle running = attempt(false);
  running.prepared({}, 0s);
  EXPECT_EQ(told(running.stop(StopKind::Withdrawn, 0s)), "");
}

TEST_F(Course, AfterRunsThoughBeforeFailed) {
  Lifecycle life = attempt(true);
  life.prepared({}, 0s);
  EXPECT_EQ(told(life.exited(Stage::Before, ExitStatus{3}, 0s)), "clear 5s");
  EXPECT_EQ(told(life.cleared({}, 0s)), "after");
  life.exited(Stage::After, ExitStatus{}, 0s);
  EXPECT_EQ(told(life.cleared({}, 0s)), "collect");
  EXPECT_EQ(last.report.fault, "`before` exited with code 3");
}

TEST_F(Course, ASignalEndsAStubbornTestAndAStubbornAfterInUnderFourSeconds) {
  Lifecycle life = attempt(true);
  life.prepared({}, 0s);
  life.exited(Stage::Before, ExitStatus{}, 0s);
  EXPECT_EQ(told(life.stop(StopKind::Hurried, 0s)), "clear 2s");
  EXPECT_EQ(told(life.cleared({}, 2s)), "after");
  EXPECT_EQ(told(life.tick(3200ms)), "clear 0.20s");
  EXPECT_EQ(told(life.cleared({}, 3400ms)), "collect");
  EXPECT_EQ(last.report.ending, Ending::Cancelled);
}

TEST_F(Course, NoRankStartsUntilEveryNodeHasRunBefore) {
  Lifecycle life = attempt(true, 1, 2);
  EXPECT_EQ(told(life.prepared({}, 0s)), "reserved");
  EXPECT_EQ(told(life.begin(0s)), "before");
  EXPECT_EQ(told(life.exited(Stage::Before, ExitStatus{}, 0s)), "say ready");
  EXPECT_FALSE(life.is_running());
  EXPECT_EQ(told(life.hear(Alarm::Kind::Ready, 0s)), "");
  EXPECT_EQ(told(life.start_daemon("orted")), "daemon");
  EXPECT_EQ(told(life.exited(Stage::Daemon, ExitStatus{}, 0s)), "");
  EXPECT_EQ(told(life.stop(StopKind::PeerEnded, 0s)), "clear 5s");
}

TEST_F(Course, ANodeWhoseRanksHaveEndedWaitsForTheOthers) {
  Lifecycle life = running(Launcher::PerRank, 0, 2);
  EXPECT_EQ(told(life.rank_ended(false, 1s)), "");
  EXPECT_EQ(told(life.rank_ended(false, 1s)), "say ranks_ended");
  EXPECT_EQ(told(life.tick(9s)), "");
  EXPECT_EQ(told(life.hear(Alarm::Kind::RanksEnded, 9s)), "clear 5s");
}

TEST_F(Course, TheGraceAfterAFailedRankIsNoTimeoutAndDoesNotGrow) {
  Lifecycle life = running(Launcher::PerRank, 1, 2);
  EXPECT_EQ(told(life.hear(Alarm::Kind::RankFailed, 9s)), "");
  EXPECT_EQ(told(life.rank_ended(true, 11s)), "");
  EXPECT_EQ(told(life.tick(11s)), "");
  EXPECT_EQ(told(life.tick(12s)), "clear 5s");
  EXPECT_EQ(told(life.cleared({}, 12s)), "collect");
  EXPECT_EQ(last.report.ending, Ending::Finished);
}

TEST_F(Course, MpirunIsWaitedForUnlessARankHasFailed) {
  for (const bool failed : {false, true}) {
    Lifecycle life = running(Launcher::Mpi, 0);
    life.rank_ended(failed, 1s);
    EXPECT_EQ(told(life.hear(Alarm::Kind::RanksEnded, 1s)), failed ? "clear 5s" : "");
  }
}

TEST_F(Course, WorkersEndWithTheHeadAndCopiesOfItGetAGrace) {
  EXPECT_EQ(told(running(Launcher::PerNode, 1, 1, true).hear(Alarm::Kind::HeadEnded, 1s)),
            "clear 5s");
  Lifecycle copy = running(Launcher::PerNode, 1);
  EXPECT_EQ(told(copy.hear(Alarm::Kind::HeadEnded, 1s)), "");
  EXPECT_EQ(told(copy.tick(4s)), "clear 5s");
}

TEST_F(Course, NothingIsEndedUntilEveryNodeHasItsStacks) {
  Lifecycle first = running(Launcher::PerRank, 0);
  Lifecycle second = running(Launcher::PerRank, 1);
  EXPECT_EQ(told(first.tick(10s)), "say hung, inspect");
  EXPECT_EQ(told(second.hear(Alarm::Kind::Hung, 9s)), "inspect");
  EXPECT_EQ(told(first.exited(Stage::Inspect, ExitStatus{}, 11s)), "say inspected");
  EXPECT_EQ(told(second.hear(Alarm::Kind::Inspected, 11s)), "");
  EXPECT_EQ(told(second.exited(Stage::Inspect, ExitStatus{}, 12s)), "say inspected, clear 5s");
  EXPECT_EQ(told(first.tick(44s)), "");
  EXPECT_EQ(told(first.tick(45s)), "clear 5s") << "the other's word never came";
}

TEST_F(Course, CoverageIsHarvestedBetweenTheTestAndAfterUnlessHurried) {
  for (const bool hurried : {false, true}) {
    Lifecycle life = attempt(true);
    life.prepared({.has_harvest = true}, 0s);
    life.exited(Stage::Before, ExitStatus{}, 0s);
    life.stop(hurried ? StopKind::Hurried : StopKind::Cancelled, 0s);
    if (!hurried) {
      EXPECT_EQ(told(life.cleared({}, 0s)), "harvest");
      EXPECT_EQ(told(life.exited(Stage::Harvest, ExitStatus{}, 0s)), "clear 5s");
    }
    EXPECT_EQ(told(life.cleared({}, 0s)), "after");
  }
}

TEST_F(Course, AProcessThatCannotBeKilledFailsTheAttemptInsteadOfHangingIt) {
  Lifecycle life = attempt(false);
  life.prepared({}, 0s);
  life.exited(Stage::Main, ExitStatus{}, 0s);
  EXPECT_EQ(told(life.tick(35s)), "drop, collect");
  EXPECT_THAT(last.report.late_fault, HasSubstr("after SIGKILL"));
}

TEST_F(Course, AKeeperThatLapsedMakesItLostAndOneThatWasKilledMakesItFail) {
  for (const bool lapsed : {true, false}) {
    Lifecycle life = attempt(false);
    life.prepared({}, 0s);
    EXPECT_EQ(told(life.keeper_gone(lapsed, 1s)), "collect");
    EXPECT_EQ(last.report.ending, lapsed ? Ending::Lost : Ending::Finished);
    EXPECT_NE(last.report.fault, "");
  }
}

}  // namespace
}  // namespace coord
