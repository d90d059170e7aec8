#include "tests/unit/manifest/project.h"

namespace coord::manifest {
namespace {

using MetricKeys = Project;

TEST_F(MetricKeys, TheyMergeByNameAndThenByKey) {
  start(R"(
defaults:
  metrics: {a.b: {regex: '(\d+)', unit: s, better: lower, max: 9}, plain: }
suites:
  s:
    run: x
    matrix: {n: [1, 2], op: [x, y], exclude: [{n: 1, op: y}], include: [{n: 2, floor: 0.5}]}
    metrics:
      a.b: {tolerance: 10%, scaling: {over: n, ideal: flat, min_efficiency: 0.8}}
    overrides:
      - {match: {id: "*n=2*"}, metrics: {a.b: {min: "${{ matrix.floor }}", max: none}}}
)");
  const MetricSpec& small = shard("s[n=1,op=x]").metrics.at("a.b");
  const MetricSpec& large = shard("s[n=2,op=x]").metrics.at("a.b");
  EXPECT_TRUE(small.max == 9 && !small.min && large.min == 0.5 && !large.max);
  EXPECT_TRUE(large.regex == "(\\d+)" && large.unit == "s" && large.better == Better::Lower);
  EXPECT_EQ(large.tolerance, 0.1);
  EXPECT_TRUE(large.scaling->fields() ==
              (ScalingRule{"n", Ideal::Flat, 0.8, false, {"1", "2"}}).fields());
  EXPECT_EQ(shard("s[n=2,op=y]").metrics.at("a.b").scaling->sizes, Strings{"2"});
  EXPECT_TRUE(shard("s[n=1,op=x]").metrics.contains("plain"));
}

TEST_F(MetricKeys, MistakesAreNamedWithAFix) {
  for (const auto& [metric, words] : std::map<std::string, std::string>{
           {"{mni: 1}", "did you mean \"min\""},
           {"{min: 5GB}", "without a unit"},
           {"{max: nan}", "\"metrics.m.max\" can't be"},
           {"{min: 2, max: 1}", "above its \"max\""},
           {"{tolerance: 5}", "a percentage"},
           {"{tolerance: -5%}", "a percentage"},
           {"{regex: '('}", "RE2"},
           {"{max_lag: 5%}", "needs \"each\""},
           {"{scaling: {ideal: flat}}", "needs \"over\""},
           {"{scaling: {over: node}}", "did you mean \"nodes\""},
           {"{scaling: {over: op}}", "\"x\" is not a size"},
           {"{scaling: {over: extra}}", "only adds"},
           {"{scaling: {over: nodes, min_efficiency: 80}}", "a percentage"}}) {
    std::string said = mistakes(
        "suites: {s: {run: x, matrix: {nodes: [1, 2], op: [x], include: [{extra: 3}]}, "
        "metrics: {m: " +
        metric + "}}}");
    if (said == "accepted") {
      for (const Problem& problem : Planner::load("m.yaml", options, disk)->start().problems)
        said += problem.text;
    }
    EXPECT_THAT(said, testing::HasSubstr(words)) << metric;
  }
}

}  // namespace
}  // namespace coord::manifest
