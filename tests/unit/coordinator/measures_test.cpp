#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "coordinator/metrics/scaling.h"
#include "coordinator/metrics/sweeps.h"
#include "coordinator/report/metric_report.h"
#include "coordinator/store/baseline_file.h"
#include "tests/unit/coordinator/fake_cluster.h"

namespace coord {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

ShardSpec measuring(const std::string& id, const MetricSpec& metric, int nodes = 1) {
  ShardSpec spec = shard(id, 1, nodes);
  spec.metrics["m"] = metric;
  return spec;
}

NodeReport reading(const std::string& text, Outcome outcome = Outcome::Passed) {
  NodeReport result = report(outcome, outcome == Outcome::Passed ? "p" : "");
  result.metrics["m"].text = text;
  return result;
}

Strings metric_problems(const FakeCluster& cluster) {
  Strings texts;
  for (const Problem& problem : check_measures(cluster.core.state()))
    texts.push_back(fmt::format("{}: {}", name_of(problem.kind), problem.text));
  return texts;
}

TEST(Baselines, OnlyALossBeyondTheToleranceFails) {
  const auto breaks = [](Better better, double baseline, double value) {
    const MetricSpec spec{.better = better};
    return !breach_of({"m", &spec, "", spread_of({value}), baseline}).empty();
  };
  EXPECT_FALSE(breaks(Better::Higher, 1, 0.95));
  EXPECT_TRUE(breaks(Better::Higher, 1, 0.9499));
  EXPECT_FALSE(breaks(Better::Higher, 1, 50));
  EXPECT_FALSE(breaks(Better::Lower, 1, 1.05));
  EXPECT_TRUE(breaks(Better::Lower, 1, 1.0501));
  EXPECT_FALSE(breaks(Better::Higher, -10, -10.4));
  EXPECT_TRUE(breaks(Better::Higher, -10, -11));
  EXPECT_FALSE(breaks(Better::Lower, 0, 0));
  EXPECT_TRUE(breaks(Better::Lower, 0, 1e-9));
}

RC_GTEST_PROP(Baselines, AFileReadsBackAsItWasWritten,
              (const std::string& name, const std::string& unit, int digits, std::int8_t power)) {
  Baseline baseline;
  baseline[name][unit][name] = {digits * std::pow(7.0, power), unit};
  baseline["other"]["no GPU"] = {{"a", {1}}, {"b", {0.1}}};
  RC_ASSERT(parse_baseline(baseline_text(baseline)).value() == baseline);
}

TEST(Measures, ARetryReplacesTheValueThatBrokeABound) {
  FakeCluster cluster({1});
  ShardSpec spec = measuring("s", {.min = 10});
  spec.retry.count = 1;
  cluster.submit({spec});
  cluster.finish("s", reading("5"));
  cluster.finish("s", reading("12"));
  EXPECT_EQ(cluster.outcome("s"), "flaky");
  EXPECT_EQ(reported_metrics(cluster.find("s")).at("m"), 12);
}

TEST(Measures, AShardThatSkipsItselfOrFailsKeepsItsOwnReason) {
  FakeCluster cluster({2});
  cluster.submit({measuring("skips", {}), measuring("fails", {.min = 10})});
  cluster.finish("skips", report(Outcome::Skipped, "s"));
  cluster.finish("fails", reading("5", Outcome::Failed));
  EXPECT_EQ(cluster.outcome("skips"), "skipped");
  EXPECT_EQ(cluster.reason("fails"), "failed");
  EXPECT_THAT(values_to_save(cluster.core.state()), IsEmpty());
}

TEST(Measures, RepeatsOnTwoModelsAreEachHeldAgainstTheirOwnBaseline) {
  RunOptions options{.repeat = 2};
  options.metrics.baseline["s"] = {{"fast", {{"m", {100}}}}, {"slow", {{"m", {10}}}}};
  FakeCluster cluster({}, options);
  for (const char* model : {"fast", "slow"}) cluster.add_node({.gpus = {{"0", model, model}}});
  cluster.submit({measuring("s", {})});
  const bool fast_is_first = cluster.find("s").attempts.front().seats.front().node == 0;
  cluster.finish("s", reading(fast_is_first ? "100" : "10"));
  cluster.finish("s", reading(fast_is_first ? "10" : "100"));
  EXPECT_EQ(cluster.outcome("s"), "passed");
  EXPECT_EQ(values_to_save(cluster.core.state()), options.metrics.baseline);
}

class Scaling : public testing::Test {
 protected:
  // Runs the sizes 1 and 2, on those two nodes.
  Strings run(const NodeReport& small, const NodeReport& large, const char* large_node = "n0") {
    for (const std::string size : {"1", "2"}) {
      ShardSpec spec = measuring("s[n=" + size + "]", metric);
      spec.suite = "s";
      spec.matrix = {{"n", size}};
      spec.demand.needs.model = size == "1" ? "n0" : large_node;
      cluster.submit({spec});
      cluster.finish(spec.id, size == "1" ? small : large);
    }
    return metric_problems(cluster);
  }

  void SetUp() override {
    for (const char* name : {"n0", "n1"}) cluster.add_node({.gpus = {{"0", name, name}}});
  }

  FakeCluster cluster{{}};
  MetricSpec metric{.scaling = ScalingRule{"n", Ideal::Linear, 0.8, true, {"1", "2"}}};
};

TEST_F(Scaling, ATimeScalesByFalling) {
  metric.better = Better::Lower;
  EXPECT_THAT(run(reading("10"), reading("6.25")), IsEmpty());
  EXPECT_EQ(scaling_series(cluster.core.state()).at(0).points.at(1).efficiency, 0.8);
}

TEST_F(Scaling, OnRealNodesTheLimitHolds) {
  metric.scaling->ideal = Ideal::Flat;
  EXPECT_THAT(run(reading("10"), reading("7")), ElementsAre(StartsWith("failed: ")));
}

TEST_F(Scaling, AFailedPointHasNoEfficiencyWhateverItPrinted) {
  EXPECT_THAT(run(reading("10"), reading("20", Outcome::Crashed)),
              ElementsAre(HasSubstr("not checked: n=2 (crashed)")));
}

TEST_F(Scaling, ABaseOfZeroIsNoPass) {
  EXPECT_THAT(run(reading("0"), reading("5")), ElementsAre(StartsWith("incomplete: ")));
}

TEST_F(Scaling, PointsOnDifferentModelsAreNoPass) {
  EXPECT_THAT(run(reading("10"), reading("20"), "n1"), ElementsAre(StartsWith("incomplete: ")));
}

// The values are those of n0+n1, n0+n2 and n1+n2.
Strings sweep_pairs(const Strings& values) {
  FakeCluster cluster({1, 1, 1});
  auto value = values.begin();
  for (const Strings& pair : {Strings{"n0", "n1"}, Strings{"n0", "n2"}, Strings{"n1", "n2"}}) {
    ShardSpec spec = measuring("s[pair=" + join(pair, "+") + "]", {.max_lag = 0.2}, 2);
    spec.demand.on_nodes = pair;
    cluster.submit({spec});
    const Attempt& attempt = cluster.last_attempt(spec.id);
    for (const Seat& seat : attempt.seats) cluster.core.receive(seat.node, Reserved{attempt.id});
    cluster.finish(spec.id, reading(*value++));
    cluster.finish(spec.id, report(Outcome::Passed, "p"), 1);
  }
  return metric_problems(cluster);
}

TEST(Sweeps, ASlowNodeIsFoundThoughItSpoilsMostPairs) {
  EXPECT_THAT(sweep_pairs({"50", "100", "52"}), ElementsAre(StartsWith("failed: node n1 is slow")));
}

TEST(Sweeps, OneSlowPairPointsAtItsLink) {
  EXPECT_THAT(sweep_pairs({"100", "50", "98"}),
              ElementsAre(StartsWith("failed: the link between n0 and n2 is slow")));
  EXPECT_THAT(sweep_pairs({"100", "90", "98"}), IsEmpty());
}

}  // namespace
}  // namespace coord
