#include "common/model/judge.h"

#include <gtest/gtest.h>

namespace coord {
namespace {

RankReport ended(Outcome outcome, std::int64_t clock, bool after_alarm = false) {
  return {.account = {outcome, "why"}, .ended_at = clock, .after_alarm = after_alarm};
}

RankReport was_cut() { return {.interrupted = true, .account = {Outcome::Cancelled}}; }

// A node for each.
std::vector<NodeReport> nodes_with(const std::vector<RankReport>& ranks) {
  std::vector<NodeReport> reports;
  for (RankReport rank : ranks) {
    rank.rank = static_cast<int>(reports.size());
    reports.push_back({.ranks = {rank}});
  }
  return reports;
}

int culprit(const std::vector<RankReport>& ranks) {
  const std::vector<NodeReport> reports = nodes_with(ranks);
  const RankReport* first = first_failed_rank(reports);
  return first == nullptr ? -1 : first->rank;
}

ShardSpec launched_by(Launcher launcher) {
  ShardSpec spec;
  spec.launcher = launcher;
  return spec;
}

TEST(FirstFailedRank, WhatANodeHadHeardCountsForMoreThanItsClock) {
  EXPECT_EQ(culprit({ended(Outcome::Crashed, 1, true), ended(Outcome::Failed, 900)}), 1);
  EXPECT_EQ(culprit({ended(Outcome::Failed, 2), ended(Outcome::Failed, 1)}), 1);
}

TEST(FirstFailedRank, ARankThatLostItsPeerYieldsEvenIfItExitedSooner) {
  RankReport victim = ended(Outcome::Failed, 1);
  victim.lost_peer = true;
  EXPECT_EQ(culprit({victim, ended(Outcome::Failed, 2, true)}), 1);
  EXPECT_EQ(culprit({victim, was_cut()}), 0);
}

TEST(FirstFailedRank, NoneIsBlamedForBeingEnded) {
  EXPECT_EQ(culprit({was_cut(), {.account = {Outcome::TimedOut}}, ended(Outcome::Passed, 1)}), -1);
}

TEST(Workers, OneCountsOnlyIfItFailedBeforeItsHeadEnded) {
  ShardSpec spec = launched_by(Launcher::PerNode);
  spec.workers = {{NodeText::literal("serve")}};
  const auto outcome = [&](const RankReport& head, const RankReport& worker) {
    return judge(spec, nodes_with({head, worker})).outcome;
  };
  EXPECT_EQ(outcome(ended(Outcome::Passed, 5), was_cut()), Outcome::Passed);
  EXPECT_EQ(outcome(ended(Outcome::Skipped, 5), ended(Outcome::Passed, 1)), Outcome::Skipped);
  EXPECT_EQ(outcome(ended(Outcome::Passed, 5), ended(Outcome::Failed, 6)), Outcome::Passed);
  EXPECT_EQ(outcome(ended(Outcome::Passed, 5), ended(Outcome::Failed, 4)), Outcome::Failed);
  EXPECT_EQ(outcome(ended(Outcome::Passed, 5, true), ended(Outcome::Failed, 900)), Outcome::Failed);
  EXPECT_EQ(outcome(was_cut(), ended(Outcome::Passed, 1)), Outcome::Failed);
}

TEST(Ranks, OneThatLeftWithCode0IsNamedWhenTheOthersOnlyLostIt) {
  const ShardSpec spec = launched_by(Launcher::PerRank);
  RankReport victim = ended(Outcome::Failed, 2);
  EXPECT_EQ(judge(spec, nodes_with({victim, ended(Outcome::Passed, 1)})).reason, "rank 0: why");
  victim.lost_peer = true;
  EXPECT_EQ(judge(spec, nodes_with({victim, ended(Outcome::Passed, 1)})).reason,
            "rank 1 left first, with code 0; then rank 0: why");
}

TEST(Ranks, OneWithoutCasesFailsAndOneWithFewerIsNamed) {
  const ShardSpec spec = launched_by(Launcher::PerRank);
  RankReport whole = ended(Outcome::Passed, 1);
  whole.account.cases = {{"a", CaseOutcome::Passed}, {"b", CaseOutcome::Passed}};
  EXPECT_EQ(judge(spec, nodes_with({whole, ended(Outcome::Skipped, 1)})).outcome, Outcome::Failed);
  RankReport partial = whole;
  partial.account.cases.pop_back();
  EXPECT_EQ(judge(spec, nodes_with({whole, partial})).reason,
            "why; rank 1 had 1 case, and rank 0 had 2");
}

TEST(Workers, ANodeWithTheHeadsCommandIsNotEndedInSilence) {
  EXPECT_EQ(
      judge(launched_by(Launcher::PerNode), nodes_with({ended(Outcome::Passed, 1), was_cut()}))
          .reason,
      "1 node still ran when the head had ended");
}

TEST(Ranks, OneThatWasEndedKeepsTheAttemptFromPassing) {
  const ShardSpec spec = launched_by(Launcher::PerRank);
  EXPECT_EQ(judge(spec, nodes_with({ended(Outcome::Passed, 1), was_cut()})).outcome,
            Outcome::Failed);
}

}  // namespace
}  // namespace coord
