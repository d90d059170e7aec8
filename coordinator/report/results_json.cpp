#include "coordinator/report/results_json.h"

#include <nlohmann/json.hpp>

#include "common/model/gpu_json.h"
#include "coordinator/core/tally.h"
#include "coordinator/core/verdict.h"
#include "coordinator/report/coverage_text.h"
#include "coordinator/report/efficiency_text.h"
#include "coordinator/report/metric_report.h"
#include "coordinator/report/track_record.h"

namespace coord {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kResultsVersion = 1;

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json exit_code_of(const std::optional<ExitStatus>& exit) {
  return exit ? Json(exit->code) : Json();
}

// Null if nothing was printed.
Json log_path(const fs::path& run_folder, const fs::path& log) {
  return path_exists(run_folder / log) ? Json(log.native()) : Json();
}

Json attempt_json(const State& state, const Shard& shard, const Attempt& attempt,
                  const fs::path& run_folder) {
  const Judgement judgement =
      attempt.judgement.value_or(Judgement{Outcome::Lost, "the run broke off"});
  const fs::path folder = attempt_folder(shard.spec, attempt.number);
  Json nodes = Json::array();
  Json ranks = Json::array();
  Json leftovers = Json::array();
  Json warnings = Json::array();
  std::optional<std::int64_t> peak;
  for (std::size_t seat = 0; seat < attempt.seats.size(); ++seat) {
    const NodeInfo& node = state.nodes[attempt.seats[seat].node].info;
    Json gpus = Json::array();
    for (const int gpu : attempt.seats[seat].gpus) gpus.push_back(node.inventory.gpus[gpu].id);
    nodes.push_back({{"name", node.name}, {"gpus", gpus}});
    for (const std::string& process : attempt.reports[seat].leftovers) leftovers.push_back(process);
    for (const std::string& warning : attempt.reports[seat].warnings) warnings.push_back(warning);
    peak = std::max(peak, attempt.reports[seat].peak_gpu_mib);
    if (shard.spec.launcher == Launcher::None) continue;
    for (const RankReport& rank : attempt.reports[seat].ranks) {
      ranks.push_back({{"rank", rank.rank},
                       {"node", node.name},
                       {"exit_code", exit_code_of(rank.exit)},
                       {"log", log_path(run_folder, folder / rank_log_name(rank.rank))}});
    }
  }
  const RankReport* culprit = first_failed_rank(attempt.reports);
  Json json{{"number", attempt.number},
            {"outcome", name_of(judgement.outcome)},
            {"reason", valid_utf8(judgement.reason)},
            {"exit_code",
             exit_code_of(culprit != nullptr ? culprit->exit : attempt.reports.front().exit)},
            {"start", to_seconds(attempt.start)},
            {"end", to_seconds(attempt.judgement ? attempt.end : state.now)},
            {"nodes", nodes},
            {"log", log_path(run_folder, folder / kOutputLog)}};
  if (shard.spec.launcher != Launcher::None) json["ranks"] = ranks;
  if (!leftovers.empty()) json["leftovers"] = leftovers;
  if (!warnings.empty()) json["warnings"] = warnings;
  if (peak) json["peak_gpu_memory_mib"] = *peak;
  if (const int share = attempt.seats.front().share; share < kWholeGpu)
    json["gpu_share"] = static_cast<double>(share) / kWholeGpu;
  if (Json report = log_path(run_folder, folder / hang_report_name(0)); !report.is_null())
    json["hang_report"] = report;
  return json;
}

Json shard_json(const State& state, const Shard& shard, const std::vector<Case>& cases,
                const fs::path& run_folder) {
  Json json{{"id", valid_utf8(shard.spec.id)},
            {"suite", shard.spec.suite},
            {"outcome", name_of(outcome_of(shard))},
            {"reason", valid_utf8(shard.verdict.value_or(Judgement{}).reason)},
            {"soft_fail", shard.spec.soft_fail},
            {"cases", Json::array()},
            {"metrics", reported_metrics(shard)},
            {"attempts", Json::array()}};
  if (const auto record = track_record_of(shard)) {
    json["history"] = {{"runs", record->runs},
                       {"failed_in_a_row", record->failed_in_a_row},
                       {"flaky_runs", record->flaky_runs},
                       {"new_failure", record->is_new_failure}};
  }
  for (const Case& one : cases) {
    Json entry{{"id", valid_utf8(one.id)},
               {"outcome", name_of(one.outcome)},
               {"seconds", to_seconds(one.time)}};
    if (!one.message.empty()) entry["message"] = valid_utf8(one.message);
    json["cases"].push_back(std::move(entry));
  }
  for (const Attempt& attempt : shard.attempts) {
    json["attempts"].push_back(attempt_json(state, shard, attempt, run_folder));
  }
  return json;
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
      {"mode", modes.empty() ? Json() : Json(modes.size() > 1 ? "mixed" : *modes.begin())}};
  if (const auto efficiency = efficiency_of(state))
    json["schedule"] = Json::parse(efficiency_as_json(*efficiency));
  if (state.ended && state.ended->coverage)
    json["coverage"] = Json::parse(coverage_as_json(*state.ended->coverage));
  return json;
}

}  // namespace

// A shard a line: the file suits grep, and is never held as one tree.
Result<> write_results_json(const State& state, const fs::path& run_folder) {
  CaseCounts counts;
  std::string shards;
  for (const Shard& shard : state.shards) {
    if (!is_reported(shard)) continue;
    const std::vector<Case> cases = final_cases(shard);
    counts.add(cases);
    shards += shards.empty() ? "\n  " : ",\n  ";
    shards += dump(shard_json(state, shard, cases, run_folder));
  }
  std::string text = "{";
  const Json run = run_json(state, counts);
  for (const auto& member : run.items())
    text += fmt::format("\"{}\":{},\n ", member.key(), dump(member.value()));
  return replace_file(run_folder / kResultsFile, text + "\"shards\":[" + shards + "]}\n");
}

}  // namespace coord
