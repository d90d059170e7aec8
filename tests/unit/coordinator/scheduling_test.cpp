#include <gmock/gmock.h>

#include <random>

#include "tests/unit/coordinator/fake_cluster.h"

namespace coord {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Scheduling, AShardStartsTheMomentItFitsAndTheWidestGoesFirst) {
  FakeCluster cluster{4};
  cluster.submit({shard("a"), shard("b"), shard("wide", 3), shard("c")});
  EXPECT_THAT(cluster.running(), ElementsAre("wide", "a"));
  cluster.finish("wide");
  EXPECT_THAT(cluster.running(), ElementsAre("a", "b", "c"));
}

TEST(Scheduling, SmallShardsLeaveAWholeNodeFree) {
  FakeCluster cluster{2, 2};
  cluster.submit({shard("a"), shard("b")});
  cluster.submit({shard("wide", 2)});
  EXPECT_THAT(cluster.running(), ElementsAre("a", "b", "wide"));
}

TEST(Scheduling, AnUnfitShardSaysWhatItNeedsWhatThereIsAndWhatHelps) {
  FakeCluster cluster{2, 2};
  cluster.submit({shard("big", 8)});
  EXPECT_EQ(cluster.outcome("big"), "not_run");
  EXPECT_THAT(cluster.reason("big"),
              AllOf(HasSubstr("1 node with 8 GPUs"), HasSubstr("2 nodes with 2 GPUs"),
                    HasSubstr("--allow-unfit")));
  EXPECT_EQ(run_outcome(cluster.core.state()), RunOutcome::Incomplete);
}

TEST(Scheduling, AllowUnfitExcusesASmallClusterButNoFault) {
  FakeCluster small({2}, {.repeat = 2, .allow_unfit = true});
  small.submit({shard("big", 4)});
  EXPECT_EQ(small.outcome("big"), "skipped");

  FakeCluster broken({}, {.allow_unfit = true});
  broken.add_node({.note = "no driver", .faulty = true});
  broken.submit({shard("one")});
  EXPECT_EQ(broken.outcome("one"), "not_run");
  EXPECT_THAT(broken.reason("one"), HasSubstr("no driver"));

  FakeCluster shrunk({2, 4}, {.allow_unfit = true});
  shrunk.core.node_lost(1, "gone", {});
  shrunk.submit({shard("big", 4)});
  EXPECT_EQ(shrunk.outcome("big"), "not_run");
}

TEST(Scheduling, WhileMoreNodesMayJoinAnUnfitShardWaitsForThem) {
  FakeCluster cluster{1};
  cluster.core.set_roster(Roster::Open);
  cluster.submit({shard("big", 4)});
  EXPECT_EQ(cluster.outcome("big"), "open");
  cluster.add_node({.gpus = std::vector<Gpu>(4)});
  cluster.step();
  EXPECT_THAT(cluster.running(), ElementsAre("big"));
}

TEST(Scheduling, ALostNodesShardRunsElsewhereOnlyAfterTheHold) {
  FakeCluster cluster{1, 1};
  cluster.submit({shard("a")});
  cluster.core.node_lost(0, "silent", 30s);
  cluster.step(29s);
  EXPECT_THAT(cluster.running(), IsEmpty());
  cluster.step(1s);
  EXPECT_EQ(cluster.last_attempt("a").seats[0].node, 1);
  cluster.finish("a");
  EXPECT_EQ(cluster.outcome("a"), "passed");
}

TEST(Scheduling, AShardThatTakesItsNodesDownIsStopped) {
  FakeCluster cluster{1, 1, 1, 1};
  cluster.submit({shard("a")});
  for (NodeIndex node = 0; node < 3; ++node) {
    cluster.core.node_lost(node, "silent", {});
    cluster.step(1s);
  }
  EXPECT_EQ(cluster.outcome("a"), "not_run");
  EXPECT_THAT(cluster.reason("a"), HasSubstr("n2 was lost"));
}

TEST(Scheduling, NodesBeginTogetherAndARefusalIsNoAttempt) {
  FakeCluster cluster{1, 1};
  cluster.submit({shard("mpi", 1, 2)});
  cluster.core.receive(0, Reserved{1, {20000}});
  cluster.step();
  ASSERT_EQ(cluster.sent.size(), 1);
  EXPECT_THAT(std::get<Assign>(cluster.sent[0].message).assignment.ports, ElementsAre(20000));

  cluster.finish("mpi", {.ending = Ending::Refused, .fault = "port in use"}, 1);
  ASSERT_EQ(cluster.sent.size(), 1);
  EXPECT_TRUE(std::holds_alternative<Stop>(cluster.sent[0].message));
  cluster.finish("mpi", {.ending = Ending::Cancelled}, 0);
  EXPECT_THAT(cluster.find("mpi").attempts, IsEmpty());

  cluster.step(1s);
  EXPECT_EQ(cluster.last_attempt("mpi").number, 1);
  cluster.core.receive(0, Reserved{2, {20001}});
  cluster.step();
  cluster.core.receive(1, Reserved{2, {20001}});
  cluster.step();
  ASSERT_EQ(cluster.sent.size(), 2);
  EXPECT_TRUE(std::holds_alternative<Begin>(cluster.sent[1].message));
}

TEST(Scheduling, ANodeSpeaksOnlyForItsOwnAttempts) {
  FakeCluster cluster{1, 1, 1};
  cluster.submit({shard("mpi", 1, 2)});
  cluster.core.receive(2, Report{1, report(Outcome::Passed)});
  cluster.core.receive(1, StartDaemon{1, 0, "not the head"});
  cluster.core.receive(0, StartDaemon{1, 2, "not its node"});
  cluster.core.receive(0, StartDaemon{1, -1, "no node"});
  cluster.step();
  EXPECT_THAT(cluster.sent, IsEmpty());
  EXPECT_THAT(cluster.running(), ElementsAre("mpi"));
}

TEST(Needs, ASuiteIsNotDoneUntilItsDiscoveryIsExpanded) {
  FakeCluster cluster{4};
  ShardSpec discovery = shard("first", 0);
  discovery.role = Role::Discovery;
  ShardSpec later = shard("later");
  later.needs = {"first"};
  cluster.submit({discovery, later});
  cluster.finish("first");
  EXPECT_THAT(cluster.running(), IsEmpty());
  cluster.core.expanded(cluster.expansions.at(0).task, {{shard("first/a")}});
  cluster.step();
  cluster.finish("first/a", report(Outcome::Failed, "f"));
  EXPECT_EQ(cluster.outcome("later"), "not_run");
  EXPECT_TRUE(cluster.core.settled());
}

TEST(Needs, ShardsThatWaitForEachOtherDoNotHangTheRun) {
  FakeCluster cluster{4};
  std::vector<ShardSpec> pair{shard("s/a"), shard("s/b")};
  pair[0].waits_for = {"s/b"};
  pair[1].waits_for = {"s/a"};
  cluster.submit(pair);
  EXPECT_TRUE(cluster.core.settled());
  EXPECT_EQ(run_outcome(cluster.core.state()), RunOutcome::Incomplete);
}

std::vector<ShardSpec> random_shards(std::mt19937& random) {
  const auto below = [&](unsigned bound) { return static_cast<int>(random() % bound); };
  std::vector<ShardSpec> shards;
  for (int i = 0; i < 30; ++i) {
    const int suite = below(4);
    ShardSpec& spec = shards.emplace_back(
        shard(fmt::format("s{}/{}", suite, i), below(5), below(5) == 0 ? 2 : 1));
    spec.demand.exclusive = below(8) == 0;
    if (spec.demand.gpus == 1 && below(2) == 0) spec.demand.share = 400;
    if (below(4) == 0) spec.demand.locks = {"lock"};
    if (suite == 3) spec.needs = {"s0"};
    spec.retry.count = below(3);
  }
  return shards;
}

// The core checks each event as it applies it, so a GPU that is given twice would stop this test.
TEST(Scheduling, WhateverHappensEveryShardEndsOnceAndReplayGivesTheSameState) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    FakeCluster cluster({4, 4, 2}, {.repeat = 1 + static_cast<int>(seed % 2)});
    const State& state = cluster.core.state();
    cluster.submit(random_shards(random));
    for (int steps = 0; !cluster.core.settled(); ++steps) {
      ASSERT_LT(steps, 5000);
      if (random() % 100 == 0) cluster.core.node_lost(random() % 3, "silent", 1s);
      if (random() % 500 == 0) cluster.core.stop(StopCause::Signal, "signal");
      if (random() % 20 == 0) {
        NodeStatus status{.gpus = std::vector<GpuStatus>(4), .shared_with = "another run"};
        status.gpus[random() % 4].state = GpuState::Leased;
        cluster.core.receive(random() % 2, Status{status});
      }
      if (!state.running.empty()) {
        const Attempt& attempt = *state.running_attempt(
            std::next(state.running.begin(), random() % state.running.size())->first);
        const std::vector<NodeReport> reports{report(Outcome::Passed, "ppp"),
                                              report(Outcome::Passed, "ppp"),
                                              report(Outcome::Failed, "pfp"),
                                              report(Outcome::Crashed, "pfn"),
                                              {.ending = Ending::Refused}};
        const NodeIndex node = attempt.seats[random() % attempt.seats.size()].node;
        if (random() % 10 == 0) cluster.core.receive(node, Waiting{attempt.id, "another run"});
        cluster.core.receive(node, random() % 2 == 0
                                       ? Message(Reserved{attempt.id})
                                       : Report{attempt.id, reports[random() % reports.size()]});
      }
      cluster.step(100ms);
      ASSERT_LE(std::count_if(state.running.begin(), state.running.end(),
                              [&](const auto& one) {
                                return !state.shards[one.second].spec.demand.locks.empty();
                              }),
                1);
    }
    State replayed;
    for (const Entry& entry : cluster.journal) ASSERT_TRUE(apply(replayed, entry).has_value());
    for (std::size_t i = 0; i < state.shards.size(); ++i) {
      ASSERT_TRUE(replayed.shards[i].verdict.has_value());
      ASSERT_EQ(outcome_of(replayed.shards[i]), outcome_of(state.shards[i]));
    }
    for (const Node& node : state.nodes) ASSERT_EQ(node.free_gpus, node.taken.size());
  }
}

}  // namespace
}  // namespace coord
