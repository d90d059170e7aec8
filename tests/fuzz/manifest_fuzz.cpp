// Reads a manifest from memory and plans it. What follows a form feed is both the file
// more.yaml and the output of every `list` command.
#include <cstdint>

#include "common/base/check.h"
#include "coordinator/plan/planner.h"
#include "tests/unit/manifest/memory_disk.h"

namespace coord {
namespace {

void check_message(const std::string& text) {
  COORD_CHECK(!text.empty() && printable(text) == text, "a message is not safe to print");
}

void plan(std::string_view input) {
  const std::size_t cut = std::min(input.find('\f'), input.size());
  const std::string rest(input.substr(std::min(cut + 1, input.size())));
  manifest::MemoryDisk disk;
  disk.add("m.yaml", std::string(input.substr(0, cut)));
  disk.add("more.yaml", rest);
  disk.add("tests/test_a.py", "tp=2 tp=auto");
  disk.add("bin/a_test", "#!");

  PlanOptions options{.explain = true, .max_shards = 200};
  if (input.size() % 2 == 1) options.selection = {.only = {"*a*"}, .changed = Strings{"src/a"}};
  auto planner = Planner::load("m.yaml", options, disk);
  if (!planner) {
    check_message(planner.error().message);
    return;
  }

  const Findings findings{
      .items = {{.name = "tests/test_a.py",
                 .markers = {"slow"},
                 .cases = {{"tests/test_a.py::one"},
                           {"tests/test_a.py::two", {{"wide", {{"gpus", "2"}}}}}},
                 .case_count = 2 + input.size() % 3}},
      .listing = rest,
      .nodes = {{.name = "a", .inventory = {.gpus = {{.id = "0", .uuid = "GPU-a"}}}},
                {.name = "b", .labels = {"ib"}, .inventory = {.faulty = true}}}};
  std::set<std::string> ids;
  const auto check = [&](const Batch& batch) {
    for (const Problem& problem : batch.problems) check_message(problem.text);
    for (const ShardSpec& shard : batch.shards) {
      if (shard.role != Role::Test || !shard.skip.empty()) continue;
      COORD_CHECK(ids.insert(shard.id).second, "two shards have one id");
      COORD_CHECK(shard.framework != Framework::Command || !shard.run.empty(), "nothing to run");
      COORD_CHECK(shard.demand.nodes == 1 || shard.launcher != Launcher::None, "no launcher");
      const Demand& demand = shard.demand;
      COORD_CHECK(demand.share == kWholeGpu || (demand.share > 0 && demand.gpus == 1), "bad share");
      COORD_CHECK(demand.on_nodes.empty() || std::ssize(demand.on_nodes) == demand.nodes,
                  "pinned to too few or too many nodes");
      COORD_CHECK(demand.on_gpu.empty() || (demand.gpus == 1 && !demand.all_gpus), "not one GPU");
    }
  };
  const Batch first = planner->start();
  check(first);
  for (const ShardSpec& task : first.shards) {
    if (task.role != Role::Test) check(planner->expand(task, findings, /*complete=*/true));
  }
  check({{}, planner->finish()});
}

}  // namespace
}  // namespace coord

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  coord::plan({reinterpret_cast<const char*>(data), size});
  return 0;
}
