// Which shards a manifest makes, and with which settings.
#include "coordinator/manifest/keys.h"
#include "tests/unit/manifest/project.h"

namespace coord::manifest {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::StartsWith;

using Planning = Project;

TEST_F(Planning, EveryKeyReachesTheShard) {
  start(R"(
exit_codes: {failed: 8, empty: 0}
outputs: {failed_files: ./out/failed.log}
suites:
  build: {run: make, gpus: 0}
  a:
    run: [prog, "${{ out }}/$x", "$${{ kept }}"]
    cwd: ${{ root }}/sub
    env: {V: 3.10}
    gpus: 4
    nodes: 2
    launcher: mpi
    exclusive: yes
    locks: db
    ports: [P, Q]
    before: [up]
    after: [down]
    timeout: 1h30m
    retry: {count: 2, delay: 5, if: NCCL, unless: assert}
    expect: {output: ok, not_output: nan, min_passed: 3, allow_empty: true}
    logs: {collect: "*.log", show: w.0, drop: tmp, grep: err, keep: always}
    coverage: {config: .rc, source: pkg, branch: true}
    tags: slow
    needs: build
    soft_fail: true
    skip: false
)");
  const ShardSpec& a = shard("a");
  EXPECT_THAT(on_node(a.run.argv), ElementsAre("prog", "/OUT/$x", "${{ kept }}"));
  EXPECT_THAT(on_node({a.cwd, a.env.at("V"), a.before.argv[0], a.after.argv[0]}),
              ElementsAre("/ROOT/sub", "3.10", "up", "down"));
  EXPECT_TRUE(a.demand.fields() == (Demand{4, 2, 0, true, {"db"}}).fields());
  EXPECT_TRUE(a.retry.fields() == (RetryRules{2, 5s, {"NCCL"}, {"assert"}}).fields());
  EXPECT_TRUE(a.expect.fields() == (OutputRules{{"ok"}, {"nan"}}).fields());
  EXPECT_TRUE(a.logs.fields() == (LogRules{{"*.log"}, {"w.0"}, {"tmp"}, "err", true}).fields());
  EXPECT_TRUE(a.coverage->fields() == (CoverageSpec{{}, ".rc", {"pkg"}, true}).fields());
  EXPECT_TRUE(a.launcher == Launcher::Mpi && a.soft_fail && a.skip.empty() && a.timeout == 90min);
  EXPECT_EQ(a.ranks_per_node, 4);
  EXPECT_EQ(join(a.ports, ",") + join(a.tags, ",") + join(a.needs, ","), "P,Qslowbuild");
  EXPECT_EQ(shard("build").demand.cpus, 1);
  const RunRules& rules = planner->rules();
  EXPECT_TRUE(rules.exit_codes.fields() == (ExitCodes{8, 3, 0}).fields());
  EXPECT_TRUE(rules.suites.at("a").fields() == (SuiteRules{3, true}).fields());
  EXPECT_EQ(rules.outputs.failed_files, "out/failed.log");
}

TEST_F(Planning, MapsMergeByKeyListsAreReplacedAndTheFirstOverrideWins) {
  options.explain = true;
  start(R"(defaults: {env: {A: d, B: d, C: d, D: d}, tags: d, logs: {grep: d}, args: [-x]}
suites:
  s:
    list: ls
    run: x
    env: {B: s, C: s, D: s}
    logs: {show: s}
    overrides:
      - {match: {path: "i*"}, env: {D: first}}
      - {match: {id: s/i, path: other}, gpus: 7}
      - {match: {id: "*/i"}, env: {D: second}, gpus: 2}
)");
  expand("s", {.listing = R"({"name": "i", "env": {"C": "${{ out }}", "D": 1}, "tags": "l"})"});
  const ShardSpec& item = shard("s/i");
  EXPECT_THAT(on_node({item.env.at("A"), item.env.at("B"), item.env.at("C"), item.env.at("D")}),
              ElementsAre("d", "s", "${{ out }}", "first"));
  EXPECT_THAT(item.tags, ElementsAre("l"));
  EXPECT_EQ(item.logs.grep + item.logs.show.at(0), "ds");
  EXPECT_THAT(item.args, IsEmpty());
  EXPECT_THAT(planner->explain("s/i"),
              testing::Contains(testing::FieldsAre("gpus", "2", "override at m.yaml:11")));
  finish();
  EXPECT_THAT(problems, ElementsAre(StartsWith("warning: m.yaml:10:9: warning: this override")));
}

TEST_F(Planning, AMatrixFollowsGitHubActions) {
  start(R"(
suites:
  m:
    run: [x, "${{ matrix.color }}", "${{ matrix.model.gpus }}"]
    matrix:
      model: [{name: s, gpus: 1}, {name: l, gpus: 8}]
      py: [3.9, 3.10]
      exclude: [{model: l, py: 3.9}]
      include: [{color: green}, {color: pink, model: l}, {py: 3.12, model: l}]
)");
  EXPECT_THAT(ids(), ElementsAre("m[model=s,py=3.9]", "m[model=s,py=3.10]", "m[model=l,py=3.10]",
                                 "m[model=l,py=3.12]"));
  EXPECT_THAT(on_node(shards[0].run.argv), ElementsAre("x", "green", "1"));
  EXPECT_THAT(on_node(shards[2].run.argv), ElementsAre("x", "pink", "8"));
  EXPECT_THAT(on_node(shards[3].run.argv), ElementsAre("x", "", "8"));
}

TEST_F(Planning, AFileIsNeverAnOptionAPatternOrAProgramOnThePath) {
  add_files({"-x", "a(1)", "skip/me", ".coord/runs/x"});
  start(R"(
suites:
  a: {files: [-x, "a*", "skip/*"], exclude: skip, run: [cat, "${{ file }}"], expect: {output: "${{ name }}"}}
  b: {files: "a*", run: ["${{ file }}"]}
  c: {files: "a*", run: [cat, "${{ file }}"], cwd: sub}
  d: {files: ".coord/**", run: x, expect: {allow_empty: true}}
)");
  EXPECT_THAT(ids(), ElementsAre("a/-x", "a/a(1)", "b/a(1)", "c/a(1)"));
  EXPECT_EQ(on_node(shard("a/-x").run.argv[1]), "./-x");
  EXPECT_THAT(shard("a/a(1)").expect.required, ElementsAre(R"(a\(1\))"));
  EXPECT_EQ(on_node(shard("b/a(1)").run.argv[0]), "./a(1)");
  EXPECT_EQ(on_node(shard("c/a(1)").run.argv[1]), "/ROOT/a(1)");
  EXPECT_THAT(problems, ElementsAre(AllOf(StartsWith("empty: m.yaml:6:14"), HasSubstr("no file"))));
}

TEST_F(Planning, ADiscoveryCarriesOnlyWhatFindingNeeds) {
  start(R"(
suites:
  u:
    pytest: [tests, "more/*"]
    args: [--log, "${{ name }}.log"]
    env: {A: a, B: "${{ file }}"}
    gpus: 2
    timeout: 5
    before: x
    coverage: python
    retry: 2
    overrides: [{match: {marker: big}, gpus: 8}]
)");
  const ShardSpec& task = tasks.at("u");
  EXPECT_TRUE(task.role == Role::Discovery && task.framework == Framework::Pytest);
  EXPECT_THAT(task.targets, ElementsAre("tests", "more/*"));
  EXPECT_THAT(on_node(task.args), ElementsAre("--log", "discovery.log"));
  EXPECT_THAT(task.env, ElementsAre(Key("A")));
  EXPECT_TRUE(task.demand.gpus == 2 && task.demand.gpus_shrink && task.demand.cpus == 1);
  EXPECT_TRUE(task.find_markers && task.before.empty() && !task.coverage && task.retry.count == 0);
  EXPECT_EQ(task.timeout, 10min);

  expand("u", {{{"tests/a.py", {"big"}}, {"tests/b.py"}}, {"more/*"}});
  EXPECT_EQ(shard("u/tests/a.py").demand.gpus, 8);
  EXPECT_EQ(shard("u/tests/b.py").demand.gpus, 2);
  EXPECT_THAT(problems, ElementsAre(StartsWith("empty: m.yaml:4:21")));
}

TEST_F(Planning, ContentsGivesItsLargestNumberAndABadOneIsReportedOnce) {
  disk.add("a.py", "tp=2 tp=16 tp=auto tp=4");
  disk.add("b.py", "tp=auto");
  disk.add("c.py", "tp=auto");
  start(R"(suites:
  u:
    pytest: .
    overrides:
      - match: {contents: 'tp=(\w+)'}
        gpus: ${{ match.1 }}
)");
  expand("u", found({"a.py", "b.py", "c.py", "gone.py"}));
  EXPECT_THAT(ids(), ElementsAre("u/a.py"));
  EXPECT_EQ(shards[0].demand.gpus, 16);
  EXPECT_THAT(problems, ElementsAre(AllOf(StartsWith("invalid: m.yaml:5:9: error: can't read"),
                                          HasSubstr("can't be \"auto\", for \"u/b.py\""),
                                          testing::Not(HasSubstr("c.py")))));
}

TEST_F(Planning, BadListLinesAreNamedByNumberAndText) {
  for (const std::string line :
       {"Loading...", "[1]", R"({"gpus": 1})", R"({"name": "a"})", R"({"name": "b", "gpu": 1})",
        R"({"name": "b", "gpus": -1})", R"({"name": "b", "name": "c"})",
        R"({"name": "b", "nodes": 2})", R"({"name": "b", "matrix": {}})"}) {
    start("suites: {l: {list: ls, run: x, nodes: 1}}");
    expand("l", {.listing = "{\"name\": \"a\"}\r\n\n" + line});
    EXPECT_THAT(problems,
                ElementsAre(AllOf(StartsWith("invalid"), HasSubstr(":3:1: "), HasSubstr(line))));
  }
}

TEST_F(Planning, TooManyItemsAreRefused) {
  options.max_shards = 2;
  start("suites: {u: {pytest: t}}");
  expand("u", found({"a", "b", "c", "d"}));
  EXPECT_THAT(problems, ElementsAre(HasSubstr("more than 2 shards")));
}

TEST_F(Planning, ACtestBringsItsFixturesPastFiltersAndExclude) {
  options.selection.only = {"*/use"};
  start(R"(
suites:
  c: {ctest: build, exclude: "set*", tags: own, overrides: {match: {path: use}, timeout: 7}}
)");
  expand("c", {{{.name = "other"},
                {.name = "deep", .skip = "disabled"},
                {.name = "setup", .brings = {"deep"}},
                {.name = "use",
                 .tags = {"label"},
                 .gpus = 2,
                 .timeout = 1s,
                 .affinity = "db",
                 .waits_for = {"other", "deep"},
                 .depends_on = {"setup"},
                 .brings = {"setup"},
                 .detail = "json"}}});
  EXPECT_THAT(ids(), ElementsAre("c/use", "c/setup", "c/deep"));
  const ShardSpec& use = shard("c/use");
  EXPECT_THAT(use.waits_for, ElementsAre("c/deep"));
  EXPECT_THAT(use.depends_on, ElementsAre("c/setup"));
  EXPECT_THAT(use.tags, ElementsAre("label", "own"));
  EXPECT_THAT(use.targets, ElementsAre("build"));
  EXPECT_TRUE(use.demand.gpus == 2 && use.timeout == 7s && use.detail == "json");
  EXPECT_EQ(use.demand.affinity, "c/db");
  EXPECT_TRUE(shard("c/deep").skips_itself);
}

class Selecting : public Project {
 protected:
  void select(Selection selection) {
    options.selection = std::move(selection);
    for (const char* file : {"cmake/a", "src/a", "py/a", "tests/a"}) disk.add(file, "");
    start(R"(
suites:
  build: {run: make, if_changed: cmake}
  cpp: {gtest: "bin/*", needs: build, if_changed: src, tags: native}
  unit:
    pytest: tests
    expect: {min_passed: 9}
    if_changed: [py, tests]
    overrides: [{match: {path: tests/slow.py}, tags: slow}]
  old: {pytest: old, skip: broken, expect: {min_passed: 1}}
)");
  }

  void run_all() {
    disk.add("bin/a", "#!");
    if (tasks.contains("cpp")) expand("cpp", {});
    if (tasks.contains("unit")) expand("unit", found({"tests/fast.py", "tests/slow.py"}));
    finish();
  }
};

TEST_F(Selecting, WithoutFiltersAllIsPlannedAndFilesAreGlobbedAfterTheirNeeds) {
  select({});
  EXPECT_EQ(tasks.at("cpp").role, Role::Expansion);
  run_all();
  EXPECT_THAT(ids(),
              ElementsAre("build", "old", "cpp/bin/a", "unit/tests/fast.py", "unit/tests/slow.py"));
  EXPECT_EQ(shard("old").skip, "broken");
  EXPECT_THAT(problems, IsEmpty());
  EXPECT_THAT(planner->rules().suites, ElementsAre(Key("build"), Key("cpp"), Key("unit")));
  EXPECT_EQ(planner->rules().suites.at("unit").min_passed, 9);
}

TEST_F(Selecting, ASuitePullsInWhatItNeeds) {
  select({.tags = {"native"}, .changed = Strings{"src/a.cpp"}});
  EXPECT_THAT(tasks, ElementsAre(Key("cpp")));
  run_all();
  EXPECT_THAT(ids(), ElementsAre("build", "cpp/bin/a"));
  EXPECT_EQ(shard("build").skip, "");
  EXPECT_THAT(problems, IsEmpty());
}

TEST_F(Selecting, APartOfASuiteOwesNoMinimum) {
  select({.tags = {"slow"}});
  run_all();
  EXPECT_THAT(ids(), ElementsAre("unit/tests/slow.py"));
  EXPECT_THAT(planner->rules().suites, ElementsAre(Key("unit")));
  EXPECT_EQ(planner->rules().suites.at("unit").min_passed, 0);
}

TEST_F(Selecting, WhatIsUnchangedOrWasGreenIsListedAsSkipped) {
  for (const Selection& selection :
       {Selection{.changed = Strings{"README"}}, Selection{.failed = std::set<std::string>()}}) {
    select(selection);
    finish();
    EXPECT_THAT(ids(), ElementsAre("build", "cpp", "unit", "old"));
    for (const ShardSpec& each : shards) EXPECT_NE(each.skip, "") << each.id;
    EXPECT_TRUE(tasks.empty() && problems.empty() && planner->rules().suites.empty());
  }
}

TEST_F(Selecting, AFailedIdWithoutAnItemStandsForAllItems) {
  select({.failed = {{"unit"}}});
  run_all();
  EXPECT_THAT(ids(), ElementsAre("unit/tests/fast.py", "unit/tests/slow.py"));
  EXPECT_THAT(problems, IsEmpty());
}

TEST_F(Selecting, EveryValueThatMatchesNothingMakesTheRunEmpty) {
  const std::vector<std::pair<Selection, std::string>> cases{
      {{.suites = {"build", "uint"}}, "did you mean \"unit\"?"},
      {{.tags = {"slow", "fast"}}, "--tag \"fast\""},
      {{.only = {"build", "*typo*"}}, "--only \"*typo*\""},
      {{.only = {"build", "unit"}}, "--only \"unit\""},
      {{.only = {"build", "un?t/"}}, "--only \"un?t/\""},
      {{.failed = {{"build", "unit/tests/gone.py"}}}, "gone.py"},
      {{.tags = {"slow"}, .only = {"*fast.py"}}, "together"},
  };
  for (const auto& [selection, words] : cases) {
    select(selection);
    run_all();
    EXPECT_THAT(problems, ElementsAre(AllOf(StartsWith("empty"), HasSubstr(words))));
  }
}

TEST_F(Selecting, AFailedDiscoveryIsNotBlamedOnFiltersOrPaths) {
  select({.only = {"unit/tests/fast.py"}});
  expand("unit", {.missing = {"tests"}}, /*complete=*/false);
  finish();
  EXPECT_THAT(planner->rules().suites, IsEmpty());
  EXPECT_THAT(problems, IsEmpty());
}

TEST_F(Selecting, ListingWaitsForNoBuild) {
  disk.add("bin/a", "#!");
  options.runs_no_test = true;
  select({.suites = {"cpp"}});
  EXPECT_THAT(ids(), ElementsAre("build", "cpp/bin/a"));
}

}  // namespace
}  // namespace coord::manifest
