#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "coordinator/core/dry_run.h"
#include "coordinator/schedule/efficiency.h"
#include "tests/unit/coordinator/fake_cluster.h"

namespace coord {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

ShardSpec lasting(Duration time, const std::string& id, int gpus = 1, int nodes = 1) {
  ShardSpec spec = shard(id, gpus, nodes);
  spec.estimate = time;
  return spec;
}

State predicted(std::initializer_list<int> gpus, std::vector<ShardSpec> shards) {
  std::vector<NodeInfo> nodes;
  const FakeCluster cluster(gpus);
  for (const Node& node : cluster.core.state().nodes) nodes.push_back(node.info);
  return dry_run({}, nodes, std::move(shards));
}

TEST(Reservations, AStreamOfSmallShardsDoesNotStarveOneOnTwoNodes) {
  FakeCluster cluster{2, 2};
  for (int i = 0; i < 100; ++i) cluster.submit({shard(fmt::format("small/{}", i))});
  cluster.submit({shard("wide", 2, 2)});
  for (const std::string& id : cluster.running()) cluster.finish(id);
  EXPECT_THAT(cluster.running(), ElementsAre("wide"));
}

TEST(Reservations, OnlyWhatEndsInTimeFillsTheGap) {
  FakeCluster cluster{2};
  cluster.submit({lasting(10s, "first")});
  cluster.submit(
      {lasting(1h, "wide", 2), lasting(11s, "long"), lasting(9s, "short"), shard("unknown")});
  EXPECT_THAT(cluster.running(), UnorderedElementsAre("first", "short"));
  cluster.step(9s);
  cluster.finish("short");
  EXPECT_THAT(cluster.running(), ElementsAre("first"));
}

// When each suite ended, where a gang for both nodes becomes due behind one slow test. The shell
// steps the core every second, and whenever an attempt ends.
std::map<std::string, Duration> ends_with_gang(std::optional<Duration> slow_estimate,
                                               std::optional<Duration> unit_estimate) {
  const std::map<std::string, Duration> real{
      {"slow", 120s}, {"build", 5s}, {"gang", 10s}, {"unit", 10s}};
  std::vector<ShardSpec> shards{shard("slow"), lasting(5s, "build", 0), lasting(10s, "gang", 8, 2)};
  shards[0].estimate = slow_estimate;
  shards[2].needs = {"build"};
  for (int i = 0; i < 150; ++i)
    shards.emplace_back(shard(fmt::format("unit/{}", i))).estimate = unit_estimate;
  FakeCluster cluster{8, 8};
  cluster.submit(shards);
  std::map<std::string, Duration> ends;
  while (!cluster.core.settled()) {
    cluster.step(1s);
    for (const std::string& id : cluster.running()) {
      const Attempt& attempt = cluster.last_attempt(id);
      const std::string& suite = cluster.find(id).spec.suite;
      if (cluster.now - attempt.start < real.at(suite)) continue;
      cluster.finish(id);
      ends[suite] = ends["all"] = cluster.now;
    }
  }
  return ends;
}

TEST(Reservations, TheGapBehindAnOverdueOrUnknownAttemptIsFilled) {
  const Duration best = ends_with_gang(120s, 10s).at("all");
  EXPECT_LE(ends_with_gang(20s, 10s).at("all"), best * 12 / 10);
  EXPECT_LE(ends_with_gang(std::nullopt, std::nullopt).at("all"), best * 12 / 10);
}

TEST(Reservations, FillersThatAllOverrunDoNotStarveTheWideShard) {
  FakeCluster cluster{2};
  cluster.submit({lasting(1s, "small/first")});
  cluster.step(5s);
  std::vector<ShardSpec> shards{lasting(1h, "wide", 2)};
  for (int i = 0; i < 10; ++i) shards.push_back(lasting(1s, fmt::format("small/{}", i)));
  cluster.submit(shards);
  cluster.step(5s);
  cluster.finish("small/first");
  cluster.finish("small/0");
  EXPECT_THAT(cluster.running(), ElementsAre("wide"));
}

// Each of three models can run what the one before it can.
RC_GTEST_PROP(Scarcity, AMixedPoolEndsCloseToABoundThatKnowsTheModels, ()) {
  constexpr int kModels = 3;
  std::vector<NodeInfo> nodes;
  std::vector<ShardSpec> shards;
  double bound = 0;
  double seconds = 0;
  Duration longest{};
  for (int model = kModels; model >= 1; --model) {
    NodeInfo& node = nodes.emplace_back(NodeInfo{.name = std::to_string(model), .cpus = 2});
    for (int gpu = 0; gpu < 4; ++gpu)
      node.inventory.gpus.push_back({.id = std::to_string(gpu), .memory_mib = model * 1000});
    for (int count = *rc::gen::elementOf(std::vector{0, 20, 60}); count > 0; --count) {
      const Duration time =
          *rc::gen::resize(100, rc::gen::inRange(1, 10 * (1 + kModels - model))) * 1s;
      shards.push_back(lasting(time, std::to_string(shards.size())));
      shards.back().demand.needs.memory_mib = model * 1000;
      seconds += to_seconds(time);
      longest = std::max(longest, time);
    }
    bound = std::max(bound, seconds / static_cast<double>(4 * nodes.size()));
  }
  RC_ASSERT(dry_run({}, nodes, shards).now <= from_seconds(bound) + longest);
}

TEST(Reservations, AShardThatWaitsForALockReservesNothing) {
  FakeCluster cluster{3};
  ShardSpec holder = shard("holder");
  ShardSpec wide = shard("wide", 2);
  holder.demand.locks = wide.demand.locks = {"db"};
  cluster.submit({holder});
  cluster.submit({wide, shard("a"), shard("b")});
  EXPECT_THAT(cluster.running(), UnorderedElementsAre("holder", "a", "b"));
}

RC_GTEST_PROP(Locks, NoShardWaitsWhileItsLocksAndAGpuAreFree, ()) {
  std::vector<ShardSpec> shards;
  for (int number = 0; number < 30; ++number) {
    ShardSpec& spec = shards.emplace_back(shard(std::to_string(number)));
    for (const char* lock : {"a", "b", "c", "d"}) {
      if (*rc::gen::element(true, false, false)) spec.demand.locks.emplace_back(lock);
    }
  }
  FakeCluster cluster{4};
  cluster.submit(shards);
  const State& state = cluster.core.state();
  const auto is_held = [&](const std::string& lock) { return state.held_locks.contains(lock); };
  while (!cluster.core.settled()) {
    for (const Shard& one : state.shards) {
      RC_ASSERT(!one.attempts.empty() || state.running.size() == 4 ||
                std::ranges::any_of(one.spec.demand.locks, is_held));
    }
    cluster.finish(*rc::gen::elementOf(cluster.running()));
  }
}

TEST(QueueOrder, ALongNarrowShardDoesNotWaitForTheWideOnes) {
  std::vector<ShardSpec> shards{lasting(100s, "long")};
  for (int i = 0; i < 10; ++i) shards.push_back(lasting(10s, fmt::format("wide/{}", i), 2));
  EXPECT_EQ(predicted({4}, shards).now, 100s);
}

TEST(QueueOrder, WhatOthersNeedGoesFirst) {
  ShardSpec later = lasting(10s, "later");
  later.needs = {"build"};
  const State state =
      predicted({2}, {lasting(5s, "a"), lasting(5s, "b"), lasting(1s, "build"), later});
  EXPECT_EQ(state.now, 11s);
  const Efficiency efficiency = efficiency_of(state).value_or(Efficiency{});
  EXPECT_EQ(std::tuple(efficiency.limit, efficiency.lower_bound),
            std::tuple(Efficiency::Limit::Chain, Duration(11s)));
}

TEST(QueueOrder, ShardsThatMustRunInTurnStartFirst) {
  std::vector<ShardSpec> shards;
  for (int i = 0; i < 4; ++i) {
    shards.push_back(lasting(20s, fmt::format("free/{}", i)));
    for (const char* name : {"a", "b"})
      shards.emplace_back(lasting(10s, fmt::format("{}/{}", name, i))).demand.locks = {"db"};
  }
  EXPECT_EQ(predicted({2}, shards).now, 80s);
}

ShardSpec risky(double chance, Duration time, const std::string& id) {
  ShardSpec spec = lasting(time, id);
  spec.forecast.failure_chance = chance;
  return spec;
}

TEST(QueueOrder, TheLikeliestFailureForEachSecondGoesFirst) {
  FakeCluster cluster{1};
  cluster.submit({risky(0.5, 1h, "long"), risky(0.01, 10s, "safe"), risky(0.2, 20s, "edited")});
  EXPECT_THAT(cluster.running(), ElementsAre("edited"));
}

TEST(QueueOrder, AVeryLongShardDoesNotWaitForTheLikelyFailures) {
  std::vector<ShardSpec> shards{risky(0.001, 100s, "long")};
  for (int i = 0; i < 10; ++i) shards.push_back(risky(0.1 + i / 100.0, 10s, fmt::format("{}", i)));
  FakeCluster cluster{2};
  cluster.submit(shards);
  EXPECT_THAT(cluster.running(), ElementsAre("long", "9"));
  EXPECT_EQ(predicted({2}, shards).now, 100s);
}

TEST(QueueOrder, TheTimeOnThisClustersModelCounts) {
  ShardSpec spec = lasting(1s, "s");
  spec.forecast.times = {{"", 5s}, {"another model", 50s}};
  EXPECT_EQ(predicted({1}, {spec}).now, 5s);
}

TEST(Split, PortionsAreEvenAndTheLastTakesTheRest) {
  FakeCluster cluster{2};
  ShardSpec spec = lasting(10s, "s");
  spec.split = kSplitAuto;
  spec.forecast.units = {{"a", 2s}, {"b", 4s}, {"c", 2s}};
  cluster.submit({spec});
  std::vector<std::pair<bool, Strings>> shares;
  for (const Send& send : cluster.sent) {
    const CaseShare share = std::get<Assign>(send.message).assignment.share.value_or(CaseShare{});
    shares.emplace_back(share.is_rest, share.units);
  }
  EXPECT_THAT(shares, ElementsAre(std::pair(false, Strings{"b"}), std::pair(true, Strings{"b"})));
  cluster.finish("s", report(Outcome::Passed, "p"));
  EXPECT_EQ(cluster.outcome("s"), "open");
  cluster.finish("s", report(Outcome::Failed, " f"));
  EXPECT_EQ(cluster.outcome("s"), "failed");
}

TEST(Split, AClassIsOneUnit) {
  EXPECT_EQ(unit_of(Framework::Pytest, "a[1].py::Test::Inner::test[x]"), "a[1].py::Test");
  EXPECT_EQ(unit_of(Framework::Pytest, "a.py::test[x::y]"), "a.py::test[x::y]");
  EXPECT_EQ(unit_of(Framework::Gtest, "I/Suite.Case/0"), "I/Suite");
}

RC_GTEST_PROP(QueueOrder, EveryShardRunsOnceAndNoRunBeatsItsBound, ()) {
  std::vector<ShardSpec> shards;
  for (int i = *rc::gen::inRange(1, 12); i > 0; --i) {
    shards.push_back(lasting(std::chrono::seconds(*rc::gen::inRange(1, 50)), std::to_string(i),
                             *rc::gen::inRange(0, 5), *rc::gen::element(1, 1, 2)));
    shards.back().demand.exclusive = *rc::gen::element(false, false, false, true);
    if (shards.back().demand.gpus == 1)
      shards.back().demand.share = *rc::gen::element(kWholeGpu, 500);
  }
  const State state = predicted({4, 4, 2}, shards);
  for (const Shard& one : state.shards) RC_ASSERT(one.attempts.size() == 1U);
  RC_ASSERT(efficiency_of(state).value_or(Efficiency{}).lower_bound <= state.now);
}

}  // namespace
}  // namespace coord
