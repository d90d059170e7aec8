#include "coordinator/report/formats.h"

#include <set>

#include "common/base/json_layout.h"
#include "common/model/gpu_json.h"
#include "common/os/buffered_file.h"
#include "coordinator/report/coverage_text.h"
#include "coordinator/report/efficiency_text.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

constexpr int kResultsVersion = 1;

std::string_view workspace_of(const Node& node) {
  return name_of(node.has_copy ? WorkspaceMode::Ship : WorkspaceMode::Shared);
}

void write_node_json(JsonWriter& out, const Node& node) {
  const GpuInventory& inventory = node.info.inventory;
  out.open('{');
  out.key("name").text(node.info.name);
  write_texts(out.key("labels"), node.info.labels);
  out.key("cpus").integer(node.info.cpus);
  out.key("workspace").text(workspace_of(node));
  out.key("simulated_gpus").boolean(inventory.simulated);
  out.key("gpus").open('[');
  for (int gpu = 0; gpu < static_cast<int>(inventory.gpus.size()); ++gpu) {
    const GpuStatus status = node.quarantined ? GpuStatus{GpuState::Quarantined, *node.quarantined}
                                              : node.gpu_status(gpu);
    write_gpu_json(out, inventory.gpus[gpu], status);
  }
  out.close(']');
  if (!inventory.driver.empty()) out.key("driver").text(inventory.driver);
  if (node.quarantined) out.key("quarantined").text(*node.quarantined);
  if (!inventory.note.empty()) out.key("note").text(inventory.note);
  if (node.lost && !node.from_earlier) out.key("lost").text(*node.lost);
  out.close('}');
}

void write_run_nodes(JsonWriter out, const State& state) {
  out.open('[');
  for (const Node& node : state.nodes) {
    if (!node.replaced) write_node_json(out, node);
  }
  out.close(']');
}

void write_run_cases(JsonWriter out, const State& state) {
  CaseCounts counts;
  for (const Shard& shard : state.shards) {
    if (is_reported(shard)) counts.add(shard);
  }
  out.open('{');
  for (const auto outcome :
       {CaseOutcome::Passed, CaseOutcome::Failed, CaseOutcome::Skipped, CaseOutcome::NotRun}) {
    out.key(name_of(outcome)).natural(counts[outcome]);
  }
  out.close('}');
}

void write_run_problems(JsonWriter out, const State& state) {
  out.open('[');
  for (const Problem& problem : state.problems) {
    out.open('{');
    out.key("kind").text(name_of(problem.kind));
    out.key("suite").text(problem.suite);
    out.key("text").text(problem.text);
    out.close('}');
  }
  out.close(']');
}

void write_run_services(JsonWriter out, const State& state, const fs::path& run_folder) {
  out.open('[');
  for (const Shard& shard : state.shards) {
    if (shard.spec.role != Role::Service || shard.attempts.empty()) continue;
    const Attempt& server = shard.attempts.back();
    const NodeInfo& node = state.nodes[server.seats.front().node].info;
    const fs::path log = attempt_folder(shard.spec, server) / kOutputLog;
    out.open('{');
    out.key("name").text(shard.spec.id);
    out.key("node").text(node.name);
    out.key("gpus").open('[');
    for (const int gpu : server.seats.front().gpus) out.text(node.inventory.gpus[gpu].id);
    out.close(']');
    out.key("start").real(to_seconds(server.start));
    out.key("ready");
    server.ready_at ? out.real(to_seconds(*server.ready_at)) : out.null();
    out.key("end").real(to_seconds(server.judgement ? server.end : state.now));
    out.key("reason").text(server.judgement.value_or(Judgement{}).reason);
    out.key("log");
    path_exists(run_folder / log) ? out.text(log.native()) : out.null();
    out.close('}');
  }
  out.close(']');
}

void write_run_workspace(JsonWriter out, const State& state) {
  std::set<std::string_view> modes;
  for (const Node& node : state.nodes) {
    if (!node.info.host.empty()) modes.insert(workspace_of(node));
  }
  const std::string& commit = state.run.request.commit;
  out.open('{');
  out.key("commit");
  commit.empty() ? out.null() : out.text(commit);
  if (!state.run.request.branch.empty()) out.key("branch").text(state.run.request.branch);
  out.key("dirty");
  state.edits ? out.boolean(state.was_ever_edited) : out.null();
  out.key("mode");
  modes.empty() ? out.null() : out.text(modes.size() > 1 ? "mixed" : *modes.begin());
  out.close('}');
}

// All that comes before the first shard.
std::string results_head(const State& state, const fs::path& run_folder) {
  std::string text;
  // Each member has a line of its own, and so a writer of its own.
  const auto member = [&](std::string_view name) -> JsonWriter {
    text += text.empty() ? "{" : ",\n ";
    return JsonWriter(text).key(name);
  };
  member("version").integer(kResultsVersion);
  member("outcome").text(name_of(state.ended ? state.ended->outcome : RunOutcome::Incomplete));
  member("started_at").text(state.run.started_at);
  member("seconds").real(to_seconds(state.now));
  member("simulated_gpus").boolean(state.simulates_gpus());
  write_run_cases(member("cases"), state);
  write_run_problems(member("problems"), state);
  write_run_nodes(member("nodes"), state);
  write_run_services(member("services"), state, run_folder);
  write_run_workspace(member("workspace"), state);
  if (const auto efficiency = efficiency_of(state)) {
    JsonWriter out = member("schedule");
    out.open('{');
    write_efficiency_members(out, *efficiency);
    out.close('}');
  }
  if (state.ended && state.ended->coverage) {
    JsonWriter out = member("coverage");
    write_coverage_json(out, *state.ended->coverage);
  }
  member("shards").open('[');
  return text;
}

}  // namespace

// A shard a line: the file suits grep, and is never held in memory.
Result<> write_results_json(const State& state, const fs::path& run_folder) {
  return BufferedFile::replace(run_folder / kResultsFile, [&](BufferedFile& file) {
    file.append(results_head(state, run_folder));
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
