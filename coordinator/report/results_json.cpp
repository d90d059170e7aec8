#include "coordinator/report/results_json.h"

#include <nlohmann/json.hpp>

#include "common/model/gpu_json.h"
#include "common/os/buffered_file.h"
#include "coordinator/report/coverage_text.h"
#include "coordinator/report/efficiency_text.h"
#include "coordinator/report/shard_json.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kResultsVersion = 1;

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string_view workspace_of(const Node& node) {
  return name_of(node.has_copy ? WorkspaceMode::Ship : WorkspaceMode::Shared);
}

Json node_json(const Node& node) {
  const GpuInventory& inventory = node.info.inventory;
  Json json{{"name", node.info.name},
            {"labels", node.info.labels},
            {"cpus", node.info.cpus},
            {"workspace", workspace_of(node)},
            {"simulated_gpus", inventory.simulated},
            {"gpus", Json::array()}};
  for (int gpu = 0; gpu < static_cast<int>(inventory.gpus.size()); ++gpu) {
    const GpuStatus status = node.quarantined ? GpuStatus{GpuState::Quarantined, *node.quarantined}
                                              : node.gpu_status(gpu);
    json["gpus"].push_back(Json::parse(gpu_as_json(inventory.gpus[gpu], status)));
  }
  if (!inventory.driver.empty()) json["driver"] = inventory.driver;
  if (node.quarantined) json["quarantined"] = *node.quarantined;
  if (!inventory.note.empty()) json["note"] = inventory.note;
  if (node.lost && !node.from_earlier) json["lost"] = *node.lost;
  return json;
}

Json run_json(const State& state, const CaseCounts& counts) {
  Json json{{"version", kResultsVersion},
            {"outcome", name_of(state.ended ? state.ended->outcome : RunOutcome::Incomplete)},
            {"started_at", state.run.started_at},
            {"seconds", to_seconds(state.now)},
            {"simulated_gpus", state.simulates_gpus()},
            {"cases", Json::object()},
            {"problems", Json::array()},
            {"nodes", Json::array()}};
  for (const auto outcome :
       {CaseOutcome::Passed, CaseOutcome::Failed, CaseOutcome::Skipped, CaseOutcome::NotRun}) {
    json["cases"][std::string(name_of(outcome))] = counts[outcome];
  }
  for (const Problem& problem : state.problems) {
    json["problems"].push_back({{"kind", name_of(problem.kind)},
                                {"suite", problem.suite},
                                {"text", valid_utf8(problem.text)}});
  }
  std::set<std::string_view> modes;
  for (const Node& node : state.nodes) {
    if (!node.replaced) json["nodes"].push_back(node_json(node));
    if (!node.info.host.empty()) modes.insert(workspace_of(node));
  }
  const std::string& commit = state.run.request.commit;
  json["workspace"] = {
      {"commit", commit.empty() ? Json() : Json(commit)},
      {"dirty", state.edits ? Json(state.was_ever_edited) : Json()},
      {"mode", modes.empty() ? Json() : Json(modes.size() > 1 ? "mixed" : *modes.begin())}};
  if (const auto efficiency = efficiency_of(state))
    json["schedule"] = Json::parse(efficiency_as_json(*efficiency));
  if (state.ended && state.ended->coverage)
    json["coverage"] = Json::parse(coverage_as_json(*state.ended->coverage));
  return json;
}

}  // namespace

// A shard a line: the file suits grep, and is never held in memory.
Result<> write_results_json(const State& state, const fs::path& run_folder) {
  CaseCounts counts;
  for (const Shard& shard : state.shards) {
    if (is_reported(shard)) counts.add(shard);
  }
  const Json run = run_json(state, counts);
  return BufferedFile::replace(run_folder / kResultsFile, [&](BufferedFile& file) {
    file.append("{");
    for (const auto& member : run.items())
      file.append(fmt::format("\"{}\":{},\n ", member.key(), dump(member.value())));
    file.append("\"shards\":[");
    std::string_view separator = "\n  ";
    for (const Shard& shard : state.shards) {
      if (!is_reported(shard)) continue;
      file.append(std::exchange(separator, ",\n  "));
      file.append(shard_as_json(state, shard, run_folder));
    }
    file.append("]}\n");
  });
}

}  // namespace coord
