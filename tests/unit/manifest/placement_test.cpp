// What a shard asks of its GPUs, and where `each` pins it.
#include "tests/unit/manifest/project.h"

namespace coord::manifest {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Placement : public Project {
 protected:
  static std::string with(const std::string& keys) { return "suites: {s: {" + keys + "}}"; }

  const ShardSpec& command_with(const std::string& keys) {
    start(with("run: x, " + keys));
    return shard("s");
  }

  static NodeInfo node(const std::string& name, const Strings& models, const Strings& labels = {}) {
    NodeInfo info{.name = name, .labels = labels};
    for (const std::string& model : models) {
      const std::string id = std::to_string(info.inventory.gpus.size());
      info.inventory.gpus.push_back(
          {.id = id, .uuid = fmt::format("GPU-{}{}", name, id), .model = model});
    }
    return info;
  }

  Strings sweep(const std::string& keys, Findings findings = {}) {
    start(with(keys));
    findings.nodes = nodes;
    for (const auto& task : std::map(tasks)) expand(task.first, findings);
    finish();
    return ids();
  }

  std::vector<NodeInfo> nodes{node("b", {"H100", "T4"}, {"ib"}), node("a", {"T4"})};
};

TEST_F(Placement, RequirementsMergeByKey) {
  start(R"(
defaults: {requires: {model: "*H100*", capability: 7.5, labels: old}, idle_timeout: 1m}
suites:
  s:
    run: x
    gpu_ids: uuid
    requires: {capability: ">= 8.10", labels: [nvme, ib]}
    overrides: [{match: {id: s}, requires: {real_gpu: true}}]
  t: {run: x, idle_timeout: none, requires: {capability: 9}}
)");
  EXPECT_TRUE(shard("s").demand.needs ==
              (Requirements{"*H100*", 0, {8, 10}, {"ib", "nvme"}, true}));
  EXPECT_TRUE(shard("t").demand.needs == (Requirements{"*H100*", 0, {9, 0}, {"old"}, false}));
  EXPECT_TRUE(shard("s").gpus_by_uuid && shard("s").idle_timeout == std::chrono::minutes(1));
  EXPECT_FALSE(shard("t").gpus_by_uuid || shard("t").idle_timeout);
}

TEST_F(Placement, ACardMeetsTheSizeThatItIsSoldWith) {
  const auto meets = [&](std::int64_t mib, const std::string& size) {
    return command_with("requires: {memory: " + size + "}")
        .demand.needs.met_by(Gpu{.memory_mib = mib});
  };
  for (const char* size : {"80GB", "80GiB", "80 GiB", "81920MiB", "0.08TB", "0"})
    EXPECT_TRUE(meets(81559, size)) << size;
  EXPECT_TRUE(meets(23028, "24GB"));
  EXPECT_FALSE(meets(81559, "84GiB"));
  EXPECT_FALSE(meets(81559, "94GB"));
  EXPECT_FALSE(meets(0, "1MB"));
}

TEST_F(Placement, SharesAreRoundedDownAndHaveOneRank) {
  const std::map<std::string, int> shares{{"0.25", 250},         {".5", 500},       {"0.333", 333},
                                          {"0.3339", 333},       {"0.29", 290},     {"0.00001", 1},
                                          {"0.9999999999", 999}, {"1.0", kWholeGpu}};
  for (const auto& [text, share] : shares) {
    const ShardSpec& spec = command_with("gpus: " + text);
    EXPECT_EQ(spec.demand.share, share) << text;
    EXPECT_TRUE(spec.demand.gpus == 1 && spec.ranks_per_node == 1 && spec.demand.cpus == 0);
  }
}

TEST_F(Placement, AllGpusGetARankEach) {
  const ShardSpec all = command_with("gpus: all");
  EXPECT_TRUE(all.demand.all_gpus && all.demand.gpus == 1 && all.ranks_per_node == 0);
  EXPECT_EQ(command_with("gpus: all, launcher: mpi, ranks_per_node: 2").ranks_per_node, 2);
}

TEST_F(Placement, AFoundShareBeatsTheSuiteButNotAnOverride) {
  sweep("ctest: b, gpus: all, overrides: [{match: {path: c}, gpus: 1}]",
        {.items = {{.name = "a", .gpus = 1, .share = 200},
                   {.name = "b", .gpus = 2},
                   {.name = "c", .gpus = 1, .share = 200}}});
  EXPECT_TRUE(shard("s/a").demand.share == 200 && !shard("s/a").demand.all_gpus);
  EXPECT_TRUE(shard("s/b").demand.share == kWholeGpu && shard("s/b").ranks_per_node == 2);
  EXPECT_EQ(shard("s/c").demand.share, kWholeGpu);
}

TEST_F(Placement, ADiscoveryOnlyWishesForItsGpus) {
  start(with("pytest: t, gpus: all, requires: {labels: ib, real_gpu: true}"));
  const Demand wish = tasks.at("s").demand;
  EXPECT_TRUE(wish.gpus == 1024 && wish.gpus_shrink && !wish.all_gpus);
  EXPECT_TRUE(wish.needs == Requirements{.labels = {"ib"}});
  EXPECT_FALSE(tasks.at("s").awaits_nodes);
  start(with("pytest: t, gpus: 0.5, each: pair, launcher: mpi"));
  const ShardSpec& task = tasks.at("s");
  EXPECT_TRUE(task.demand.share == 500 && task.demand.nodes == 1 && task.awaits_nodes);
}

TEST_F(Placement, BadValuesAndContradictionsAreRefused) {
  const std::map<std::string, std::string> cases{
      {"gpus: nan", "a share"},
      {"gpus: -0.5", "a share"},
      {"gpus: 1025", "a share"},
      {"gpu_ids: name", "\"gpu_ids\" can't be"},
      {"idle_timeout: 0", "at once"},
      {"idle_timeout: soon", "duration"},
      {"requires: {memory: 40}", "like 40GiB"},
      {"requires: {memory: infGB}", "like 40GiB"},
      {"requires: {capability: '<9.0'}", "like 8.0"},
      {"requires: {capability: 80}", "like 8.0"},
      {"requires: {modle: x}", "did you mean \"model\"?"},
      {"each: nodes", "did you mean \"node\"?"},
      {"each: pair", "no \"launcher\""},
      {"each: pair, launcher: mpi, nodes: 3", "nodes: 3, which contradicts each: pair"},
      {"each: node, launcher: mpi, nodes: 2", "contradicts each: node"},
      {"each: gpu, gpus: 0", "contradicts each: gpu"},
      {"each: gpu, gpus: 2", "contradicts each: gpu"},
      {"each: gpu, gpus: all", "gpus: all, which contradicts"},
      {"overrides: [{match: {id: s}, each: gpu}]", "whole suite"}};
  for (const auto& [keys, words] : cases) {
    for (const std::string kind : {"run: x, ", "pytest: t, "}) {
      EXPECT_THAT(mistakes(with(kind + keys)), AllOf(HasSubstr("m.yaml:1:"), HasSubstr(words)))
          << keys;
    }
  }
}

TEST_F(Placement, ATestsOwnPropertiesCanContradictEach) {
  EXPECT_THAT(sweep("ctest: b, each: gpu", {.items = {{.name = "two", .gpus = 2}}}), IsEmpty());
  EXPECT_THAT(problems, ElementsAre(AllOf(HasSubstr("contradicts"), HasSubstr("exclude"))));
}

TEST_F(Placement, EachPassesOverDefaultsThatContradictIt) {
  start("defaults: {gpus: 0}\n" + with("run: x, each: gpu"));
  expand("s", {.nodes = nodes});
  EXPECT_EQ(shard("s[gpu=a:0]").demand.gpus, 1);
  start("defaults: {each: gpu}\n" + with("run: x, each: none"));
  EXPECT_THAT(ids(), ElementsAre("s"));
}

TEST_F(Placement, EachAlwaysWaitsForTheNodes) {
  options.runs_no_test = true;
  add_files({"f"});
  for (const std::string kind : {"run: x", "run: x, files: f"}) {
    start(with(kind + ", each: node"));
    EXPECT_THAT(shards, IsEmpty());
    EXPECT_TRUE(tasks.at("s").role == Role::Expansion && tasks.at("s").awaits_nodes);
  }
}

TEST_F(Placement, EachPinsAShardToEveryNodeGpuOrPair) {
  EXPECT_THAT(sweep("pytest: t, each: node, matrix: {k: [v]}", found({"t/x.py"})),
              ElementsAre("s[k=v,node=a]/t/x.py", "s[k=v,node=b]/t/x.py"));
  EXPECT_THAT(shards[1].demand.on_nodes, ElementsAre("b"));
  EXPECT_THAT(sweep("run: x, each: gpu"), ElementsAre("s[gpu=a:0]", "s[gpu=b:0]", "s[gpu=b:1]"));
  EXPECT_THAT(shards[2].demand.on_nodes, ElementsAre("b"));
  EXPECT_EQ(shards[2].demand.on_gpu, "GPU-b1");
  nodes.push_back(node("c", {"T4"}));
  EXPECT_THAT(sweep("run: x, each: pair, launcher: mpi"),
              ElementsAre("s[pair=a+b]", "s[pair=a+c]", "s[pair=b+c]"));
  EXPECT_THAT(shards[2].demand.on_nodes, ElementsAre("b", "c"));
  EXPECT_EQ(shards[2].demand.nodes, 2);
  EXPECT_THAT(problems, IsEmpty());
}

TEST_F(Placement, EachKeepsToWhatMeetsAnItemsRequirements) {
  EXPECT_THAT(sweep("run: x, each: gpu, requires: {model: t4}"),
              ElementsAre("s[gpu=a:0]", "s[gpu=b:1]"));
  EXPECT_THAT(sweep("run: x, each: node, requires: {model: H*}"), ElementsAre("s[node=b]"));
  EXPECT_THAT(sweep("run: x, each: pair, launcher: mpi, requires: {labels: ib}"), ElementsAre("s"));
  EXPECT_TRUE(shards[0].demand.on_nodes.empty() && shards[0].demand.nodes == 2);
  EXPECT_THAT(sweep("list: l, run: x, each: node", {.listing = R"({"name": "any"}
{"name": "ib", "requires": {"labels": "ib"}}
{"name": "none", "requires": {"model": "B200"}})"}),
              ElementsAre("s[node=a]/any", "s[node=b]/any", "s[node=b]/ib", "s/none"));
}

TEST_F(Placement, EachNeverLeavesOutBrokenHardware) {
  nodes = {node("bare", {}), node("blind", {"T4"}), node("lost", {""})};
  nodes[1].inventory.faulty = true;
  nodes[2].inventory.gpus[0] = {.id = "0", .fault = "it is lost"};
  EXPECT_THAT(sweep("run: x, each: node, requires: {model: H100}"),
              ElementsAre("s[node=bare]", "s[node=blind]", "s[node=lost]"));
  EXPECT_THAT(sweep("run: x, each: gpu, requires: {model: H100, memory: 1GB}"),
              ElementsAre("s[gpu=blind:unreadable]", "s[gpu=lost:0]"));
  for (const ShardSpec& each : shards) EXPECT_EQ(each.demand.on_gpu, "unreadable");
}

TEST_F(Placement, FiltersAndOverridesSeeThePinnedIds) {
  options.selection.only = {"s[gpu=b:?]"};
  EXPECT_THAT(sweep("run: x, each: gpu, overrides: [{match: {id: '*:1]'}, gpus: 0.5}]"),
              ElementsAre("s[gpu=b:0]", "s[gpu=b:1]"));
  EXPECT_TRUE(shards[0].demand.share == kWholeGpu && shards[1].demand.share == 500);
  EXPECT_THAT(problems, IsEmpty());
  EXPECT_THAT(sweep("run: x, each: gpu, skip: later"), ElementsAre("s"));
  EXPECT_THAT(problems, IsEmpty());
  options.selection.only = {"s[gpu=c:0]"};
  EXPECT_THAT(sweep("run: x, each: gpu"), IsEmpty());
  EXPECT_THAT(problems, ElementsAre(HasSubstr("matches no shard")));
}

TEST_F(Placement, FailedInRepeatsAFailureWhereItHappened) {
  const auto again = [&](const std::string& id) {
    options.selection.failed = std::set{id};
    return sweep("pytest: t, each: node", found({"x", "y"}));
  };
  EXPECT_THAT(again("s[node=b]/x"), ElementsAre("s[node=b]/x"));
  EXPECT_THAT(problems, IsEmpty());
  EXPECT_THAT(again("s/y"), ElementsAre("s[node=a]/y", "s[node=b]/y"));
  EXPECT_THAT(problems, IsEmpty());
  EXPECT_THAT(again("s[node=gone]/x"), IsEmpty());
  EXPECT_THAT(problems, ElementsAre(HasSubstr("s[node=gone]/x")));
}

TEST_F(Placement, FixturesStayWithinOneStation) {
  options.selection.only = {"*/use"};
  EXPECT_THAT(
      sweep("ctest: b, each: node, overrides: [{match: {path: up}, requires: {labels: ib}}]",
            {.items = {{.name = "up", .affinity = "up"},
                       {.name = "use", .affinity = "up", .depends_on = {"up"}, .brings = {"up"}}}}),
      ElementsAre("s[node=a]/use", "s[node=a]/up", "s[node=b]/use", "s[node=b]/up"));
  for (const std::string head : {"s[node=a]", "s[node=b]"}) {
    EXPECT_THAT(shard(head + "/use").depends_on, ElementsAre(head + "/up"));
    EXPECT_EQ(shard(head + "/use").demand.affinity, head + "/up");
  }
}

TEST_F(Placement, TheLimitOnShardsHoldsForEach) {
  options.max_shards = 50;
  for (int i = 0; i < 100; ++i) nodes.push_back(node(fmt::format("n{}", i), {"T4"}));
  EXPECT_EQ(sweep("run: x, each: pair, launcher: mpi").size(), 50);
  EXPECT_THAT(problems, ElementsAre(AllOf(HasSubstr("invalid"), HasSubstr("50"))));
}

}  // namespace
}  // namespace coord::manifest
