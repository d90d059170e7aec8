#include <gmock/gmock.h>

#include "tests/unit/coordinator/fake_cluster.h"

namespace coord {
namespace {

using testing::ElementsAre;

// Ends attempts until the run is settled. `fails` says which of them fail.
void play(FakeCluster& cluster, const std::function<bool(const Shard&, const Attempt&)>& fails) {
  const State& state = cluster.core.state();
  while (!state.running.empty()) {
    const Attempt& attempt = *state.running_attempt(state.running.begin()->first);
    const bool failed = fails(state.shards[attempt.turn.shard], attempt);
    cluster.core.receive(
        attempt.seats[0].node,
        Report{attempt.id, failed ? report(Outcome::Failed, "f") : report(Outcome::Passed, "p")});
    cluster.step(std::chrono::seconds(1));
  }
  ASSERT_TRUE(cluster.core.settled());
}

std::vector<ShardSpec> many_shards(int count, int gpus, int retries = 0) {
  std::vector<ShardSpec> shards;
  for (int i = 0; i < count; ++i)
    shards.emplace_back(shard(fmt::format("s/{}", i), gpus)).retry.count = retries;
  return shards;
}

bool is_on_gpu(const Attempt& attempt, int gpu) {
  return std::count(attempt.seats[0].gpus.begin(), attempt.seats[0].gpus.end(), gpu) > 0;
}

std::vector<int> convicted(const FakeCluster& cluster) {
  std::vector<int> gpus;
  for (const auto& [gpu, status] : cluster.core.state().nodes[0].convicted) gpus.push_back(gpu);
  return gpus;
}

TEST(Hardware, ABadGpuHidesNoRealFailureAndAddsNone) {
  for (const int retries : {0, 2}) {
    FakeCluster cluster{4};
    cluster.submit(many_shards(40, 1, retries));
    play(cluster, [](const Shard& one, const Attempt& attempt) {
      return is_on_gpu(attempt, 1) || one.spec.id == "s/1";
    });
    EXPECT_THAT(convicted(cluster), ElementsAre(1));
    for (int i = 0; i < 40; ++i)
      EXPECT_EQ(cluster.outcome(fmt::format("s/{}", i)), i == 1 ? "failed" : "passed") << i;
    const auto& attempts = cluster.find("s/1").attempts;
    EXPECT_EQ(std::count_if(attempts.begin(), attempts.end(),
                            [](const Attempt& one) { return !one.discounted; }),
              retries + 1);
  }
}

TEST(Hardware, OfAPairThatFailsTogetherOnlyTheBadOneIsQuarantined) {
  FakeCluster cluster{6};
  cluster.submit(many_shards(40, 2));
  play(cluster, [](const Shard&, const Attempt& attempt) { return is_on_gpu(attempt, 3); });
  EXPECT_THAT(convicted(cluster), ElementsAre(3));
  EXPECT_EQ(run_outcome(cluster.core.state()), RunOutcome::Passed);
}

TEST(Hardware, ANodeThatFailsEverythingIsQuarantinedWhole) {
  FakeCluster cluster{4, 4};
  cluster.submit(many_shards(40, 1));
  play(cluster, [](const Shard&, const Attempt& attempt) { return attempt.seats[0].node == 1; });
  EXPECT_TRUE(cluster.core.state().nodes[1].quarantined.has_value());
  EXPECT_TRUE(cluster.core.state().nodes[0].is_usable());
  EXPECT_EQ(run_outcome(cluster.core.state()), RunOutcome::Passed);
}

TEST(Hardware, ACommitThatBreaksOneModelStaysRed) {
  FakeCluster cluster({}, {});
  for (const char* model : {"H100", "T4"})
    cluster.add_node({.gpus = {{"0", "GPU-0", model}, {"1", "GPU-1", model}}});
  cluster.submit(many_shards(20, 1));
  play(cluster, [](const Shard&, const Attempt& attempt) { return attempt.seats[0].node == 1; });
  EXPECT_TRUE(cluster.core.state().nodes[1].is_usable());
  EXPECT_EQ(run_outcome(cluster.core.state()), RunOutcome::Failed);
}

TEST(Hardware, AControlThatCannotRunTwiceConvictsNothing) {
  FakeCluster cluster{4};
  cluster.submit(many_shards(30, 1));
  play(cluster, [](const Shard& one, const Attempt&) {
    return one.spec.role == Role::Control || one.spec.id != "s/0";
  });
  EXPECT_EQ(cluster.core.state().shards.back().spec.role, Role::Control);
  EXPECT_THAT(convicted(cluster), testing::IsEmpty());
}

TEST(Hardware, ARetryGoesElsewhereAndItsPassHoldsNothingUp) {
  FakeCluster cluster{4};
  ShardSpec later = shard("later");
  later.needs = {"s"};
  cluster.submit({many_shards(1, 1, 1).front(), shard("long"), later});
  cluster.finish("s/0", report(Outcome::Failed, "f"));
  EXPECT_FALSE(is_on_gpu(cluster.last_attempt("s/0"), 0));
  cluster.finish("s/0");
  EXPECT_THAT(cluster.running(), ElementsAre("long", "later"));
}

TEST(SharedNode, AWideAttemptThatQueuesMakesRoomForShardsThatCanRunNow) {
  FakeCluster cluster{2};
  cluster.core.receive(0, Status{{.gpus = {{GpuState::Leased}, {}}, .shared_with = "another run"}});
  cluster.submit({shard("wide", 2)});
  cluster.core.receive(0, Waiting{1, "GPU 0 is leased"});
  cluster.submit({shard("small")});
  ASSERT_EQ(cluster.sent.size(), 1);
  EXPECT_EQ(std::get<Stop>(cluster.sent[0].message).kind, StopKind::Withdrawn);
  cluster.finish("wide", {.ending = Ending::Refused});
  EXPECT_THAT(cluster.running(), ElementsAre("small"));
}

TEST(Hardware, ANodeThatCannotSetAttemptsUpFailsNoTest) {
  FakeCluster cluster{1, 4};
  cluster.submit({shard("a")});
  for (int refusals = 0; refusals < 3; ++refusals) {
    cluster.finish("a", {.ending = Ending::Refused, .fault = "No space left on device"});
    cluster.step(std::chrono::seconds(1));
  }
  EXPECT_THAT(cluster.core.state().nodes[0].quarantined.value_or(""),
              testing::HasSubstr("No space"));
  cluster.finish("a");
  EXPECT_EQ(cluster.outcome("a"), "passed");
}

TEST(SharedNode, AnAttemptThatQueuesBehindAnotherRunMovesToAGpuThatComesFree) {
  FakeCluster cluster{2};
  NodeStatus status{.gpus = {{GpuState::Leased}, {GpuState::Leased}}, .shared_with = "another run"};
  cluster.core.receive(0, Status{status});
  cluster.submit({shard("a")});
  cluster.core.receive(0, Waiting{1, "GPU 0 is leased"});
  cluster.step();
  EXPECT_FALSE(cluster.core.is_working());

  status.gpus[1] = {};
  cluster.core.receive(0, Status{status});
  cluster.step();
  ASSERT_EQ(cluster.sent.size(), 1);
  EXPECT_EQ(std::get<Stop>(cluster.sent[0].message).kind, StopKind::Withdrawn);
  cluster.finish("a", {.ending = Ending::Refused});
  EXPECT_THAT(cluster.last_attempt("a").seats[0].gpus, ElementsAre(1));
  EXPECT_EQ(cluster.find("a").attempts.size(), 1);
}

TEST(SharedNode, AnAttemptHoldsAllOfItsSeatsUntilItsLastNodeHasReported) {
  FakeCluster cluster{1, 1};
  cluster.submit({shard("mpi", 1, 2), shard("next")});
  for (const NodeIndex node : {0, 1}) cluster.core.receive(node, Reserved{1});
  cluster.finish("mpi", report(Outcome::Passed), 0);
  EXPECT_THAT(cluster.running(), ElementsAre("mpi"));
  cluster.finish("mpi", report(Outcome::Passed), 1);
  EXPECT_THAT(cluster.running(), ElementsAre("next"));
}

}  // namespace
}  // namespace coord
