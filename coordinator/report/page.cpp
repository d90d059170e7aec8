#include "coordinator/report/page.h"

#include <algorithm>
#include <span>

#include "coordinator/page/frame.h"
#include "coordinator/report/causes.h"
#include "coordinator/report/efficiency_text.h"
#include "coordinator/report/page_parts.h"
#include "coordinator/report/stale_entries.h"
#include "coordinator/report/track_record.h"
#include "coordinator/schedule/efficiency.h"

namespace coord {
namespace page {
namespace {

void add_run(DataWriter& data, const State& state, const PageOptions& options) {
  constexpr std::size_t kMostProblems = 200;
  // Only the event that ends a run can make it green.
  data.member("status", state.ended       ? name_of(state.ended->outcome)
                        : options.is_live ? "running"
                                          : "broken_off");
  data.member("manifest", state.run.manifest);
  data.member("started_at", state.run.started_at);
  data.member("seconds", state.now);
  data.member("commit", state.run.request.commit);
  data.member("branch", state.run.request.branch);
  data.member("labels", label_counts(state));
  data.member("coord_version", state.run.coord_version);
  data.member("simulated", state.simulates_gpus());
  if (state.stopping) data.member("stopped", state.stopping->reason);
  std::vector<Problem> problems = state.problems;
  std::stable_sort(problems.begin(), problems.end(),
                   [](const Problem& a, const Problem& b) { return a.kind > b.kind; });
  data.member("problem_count", problems.size());
  problems.resize(std::min(problems.size(), kMostProblems));
  data.key("problems").list(problems, [&](const Problem& one) { data.row(one.kind, one.text); });
  Strings stale = stale_entries(state);
  stale.resize(state.ended ? std::min(stale.size(), kMostProblems) : 0);
  data.member("stale_entries", stale);
  if (const auto efficiency = state.ended ? efficiency_of(state) : std::nullopt) {
    data.member("gpu_use", efficiency->gpu_use);
    if (!state.stopping) data.member("schedule", efficiency_lines(*efficiency));
  }
}

void add_nodes(DataWriter& data, const State& state) {
  data.key("nodes").objects(state.nodes, [&](const Node& node) {
    const GpuInventory& inventory = node.info.inventory;
    data.member("name", node.info.name);
    data.member("labels", node.info.labels);
    data.member("cpus", node.info.cpus);
    data.member("driver", inventory.driver);
    data.member("note", inventory.note);
    data.member("replaced", node.replaced);
    data.member("quarantined", node.quarantined);
    if (!node.from_earlier) data.member("lost", node.lost);
    data.key("gpus").array([&] {
      for (int place = 0; place < static_cast<int>(inventory.gpus.size()); ++place) {
        const Gpu& gpu = inventory.gpus[place];
        const GpuStatus& status = node.gpu_status(place);
        data.row(gpu.id, gpu.uuid, gpu.model, gpu.memory_mib, status.state, status.reason);
      }
    });
  });
}

void add_causes(DataWriter& data, const State& state, const fs::path& run_folder,
                const Places& places) {
  // Past so many, a cause is listed only for a shard that no other leads to.
  constexpr std::size_t kMostCauses = 500;
  const std::vector<Cause> causes = group_by_cause(state, run_folder);
  const bool is_labelled = has_labels(state);
  std::set<std::size_t> reached;
  std::size_t listed = 0;
  data.member("cause_count", causes.size());
  data.key("causes").list(causes, [&](const Cause& cause) {
    std::vector<std::size_t> shards;
    for (const ShardIndex index : cause.shards) {
      if (const auto place = place_of(places, &state.shards[index])) shards.push_back(*place);
    }
    const std::size_t before = reached.size();
    reached.insert(shards.begin(), shards.end());
    if (shards.empty() || (++listed > kMostCauses && reached.size() == before)) return;
    data.object([&] {
      data.key("text").text(cause.text, 300);
      data.member("place", cause.place());
      data.member("soft", cause.is_soft);
      if (is_labelled) data.member("label", cause.label);
      data.member("origin", origin_of(state, cause));
      data.member("count", cause.shards.size());
      data.member("shards", shards);
      data.member("case_count", cause.count);
      data.key("cases").list(cause.victims, [&](const Cause::Victim& victim) {
        const Shard& shard = state.shards[victim.shard];
        const auto place = place_of(places, &shard);
        const auto& [result, attempt, is_whole] = victim.failure;
        if (place && listed <= kMostCauses && is_single_case(shard.spec, result.id))
          data.row(*place, shorten(result.id, 500), attempt != nullptr ? attempt->number : 0);
      });
    });
  });
}

void add_coverage(DataWriter& data, const CoverageSummary& coverage, const fs::path& run_folder) {
  constexpr std::size_t kMostNames = 200;
  data.member("complete", coverage.complete);
  data.key("lines").row(coverage.lines_hit, coverage.lines);
  data.key("branches").row(coverage.branches_hit, coverage.branches);
  data.member("has_pages", path_exists(run_folder / kCoverageFolder / "index.html"));
  data.member("missing_count", coverage.missing.size());
  data.member("missing",
              std::span(coverage.missing.data(), std::min(coverage.missing.size(), kMostNames)));
  if (!coverage.diff) return;
  data.member("base", coverage.diff->base);
  data.key("changed").row(coverage.diff->lines_hit, coverage.diff->lines);
  std::size_t files = 0;
  data.key("uncovered").list(coverage.diff->uncovered, [&](const auto& file) {
    const std::vector<int>& lines = file.second;
    if (++files <= kMostNames)
      data.row(file.first, lines.size(),
               std::span(lines.data(), std::min(lines.size(), kMostNames)));
  });
}

void add_all(DataWriter& data, const State& state, const fs::path& run_folder,
             const PageOptions& options) {
  data.object([&] {
    add_run(data, state, options);
    add_nodes(data, state);
    const Places places = add_shards(data, state, run_folder, options);
    add_causes(data, state, run_folder, places);
    add_metrics(data, state, places);
    if (state.ended && state.ended->coverage)
      data.key("coverage").object([&] { add_coverage(data, *state.ended->coverage, run_folder); });
  });
}

}  // namespace
}  // namespace page

Result<> write_page(const State& state, const fs::path& run_folder, const PageOptions& options) {
  page::DataWriter data;
  page::add_all(data, state, run_folder, options);
  return replace_file(run_folder / kReportFile, data.set_in(page::report_frame()));
}

}  // namespace coord
