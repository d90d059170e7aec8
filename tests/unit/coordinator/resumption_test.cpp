#include <gmock/gmock.h>

#include "tests/unit/coordinator/fake_cluster.h"

namespace coord {
namespace {

// Of an attempt on three nodes, the last of which had not reported when the run broke off.
Outcome outcome_after_resume(NodeReport first, std::optional<NodeReport> second = std::nullopt) {
  FakeCluster cluster{1, 1, 1};
  cluster.submit({shard("wide", 1, 3)});
  const Attempt& attempt = cluster.last_attempt("wide");
  for (const Seat& seat : attempt.seats) cluster.core.receive(seat.node, Reserved{attempt.id});
  cluster.finish("wide", std::move(first));
  if (second) cluster.finish("wide", std::move(*second), 1);
  const Coordinator resumed(cluster.core.state(), {}, {});
  return resumed.state().shards.front().attempts.front().judgement.value_or(Judgement{}).outcome;
}

TEST(Resumption, WhatOneNodeSawFailStaysRed) {
  EXPECT_EQ(outcome_after_resume(report(Outcome::Passed)), Outcome::Lost);
  EXPECT_EQ(outcome_after_resume(report(Outcome::Failed)), Outcome::Failed);
  EXPECT_EQ(outcome_after_resume({.fault = "`before` exited with code 1"}), Outcome::Failed);
  EXPECT_EQ(outcome_after_resume({.ending = Ending::TimedOut}), Outcome::TimedOut);
}

TEST(Resumption, AFailureBesideALostNodeIsNoVerdict) {
  EXPECT_EQ(outcome_after_resume(report(Outcome::Failed), NodeReport{.ending = Ending::Lost}),
            Outcome::Lost);
}

}  // namespace
}  // namespace coord
