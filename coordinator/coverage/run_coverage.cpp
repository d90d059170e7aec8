#include "coordinator/coverage/run_coverage.h"

#include <algorithm>

#include "common/base/hash.h"
#include "coordinator/core/tally.h"
#include "coordinator/coverage/python_data.h"
#include "coordinator/coverage/source_coverage.h"

namespace coord {
namespace {

constexpr std::size_t kMaxDataBytes = 1 << 30;

// Shards with the same key have their files analysed in the same way.
std::string configuration_key(const ShardSpec& spec, const CoverageSpec& coverage) {
  return short_hash(join({spec.python, spec.cwd.encoded(), coverage.config}, "\n"), 8);
}

ShardSpec analysis_task(const ShardSpec& like, const std::string& key) {
  ShardSpec task{.id = "coverage-" + key, .role = Role::Analysis, .python = like.python};
  task.detail = key;
  task.cwd = like.cwd;
  task.env = like.env;
  task.coverage = like.coverage;
  task.timeout = std::chrono::minutes(30);
  task.logs.keep_always = true;
  task.demand.cpus = 1;
  return task;
}

Problem warning(const std::string& why) {
  return {.kind = Problem::Kind::Warning, .text = "coverage is incomplete: " + why};
}

Result<> add_analysis(SourceCoverage& sources, const fs::path& run_folder, const Shard& task) {
  if (task.attempts.empty() || outcome_of(task) == Outcome::NotRun)
    return fail("the analysis did not run");
  const fs::path folder = attempt_folder(task.spec, task.attempts.back().number);
  const auto json = read_file(run_folder / folder / kArtifactFolder / kAnalysisFile, kMaxDataBytes);
  if (json) COORD_TRY(sources.add_analysis(*json));
  if (json && is_green(outcome_of(task))) return {};
  const auto said = read_tail(run_folder / folder / kOutputLog, 5, 2000);
  return fail("the analysis failed: {}", said.value_or(task.verdict.value_or(Judgement{}).reason));
}

}  // namespace

void RunCoverage::absorb(const Shard& shard, const Attempt& attempt) {
  if (shard.spec.role != Role::Test || !shard.spec.coverage) return;
  const std::string key = configuration_key(shard.spec, *shard.spec.coverage);
  if (!groups_.contains(key)) groups_[key].task = analysis_task(shard.spec, key);
  const fs::path folder = run_folder_ / attempt_folder(shard.spec, attempt.number);
  const int seats = static_cast<int>(attempt.seats.size());
  worker_.post([this, folder, seats, id = attempt.id,
                merged = groups_[key].executed]() -> Worker::Reply {
    int found = 0;
    for (int seat = 0; seat < seats; ++seat) {
      const auto part =
          read_file(folder / coverage_part_name(seat), kMaxDataBytes).and_then(Executed::from_text);
      if (part) merged->merge(*part);
      found += part ? 1 : 0;
    }
    if (found < seats) return nullptr;
    return [this, id] { measured_.insert(id); };
  });
}

std::vector<ShardSpec> RunCoverage::analysis_tasks(const State& /*state*/) const {
  std::vector<ShardSpec> tasks;
  for (const auto& [key, group] : groups_) {
    if (!group.executed->files.empty()) tasks.push_back(group.task);
  }
  return tasks;
}

std::string RunCoverage::input_for(const ShardSpec& task) const {
  return task.role == Role::Analysis ? groups_.at(task.detail).executed->to_text() : "";
}

Strings RunCoverage::shards_without_data(const State& state) const {
  Strings ids;
  for (const Shard& shard : state.shards) {
    const Outcome outcome = outcome_of(shard);
    if (!is_reported(shard) || (outcome == Outcome::Skipped && shard.attempts.empty())) continue;
    // A discovery that failed may have hidden shards that measure coverage.
    if (shard.spec.role == Role::Test ? !shard.spec.coverage : groups_.empty()) continue;
    const bool ran_to_end = is_green(outcome) || outcome == Outcome::Failed;
    if (!ran_to_end || shard.attempts.empty() || !measured_.contains(shard.attempts.back().id)) {
      ids.push_back(one_line(shard.spec.id));
    }
  }
  return ids;
}

RunCoverage::Conclusion RunCoverage::conclude(const State& state) const {
  Strings lacking = shards_without_data(state);
  if (groups_.empty() && lacking.empty()) return {};
  std::vector<Problem> problems;
  if (const std::size_t count = lacking.size(); count > 0) {
    constexpr std::size_t kNamed = 5;
    if (count > kNamed) {
      lacking.resize(kNamed);
      lacking.push_back(fmt::format("and {} more", count - kNamed));
    }
    problems.push_back(warning("data is missing from " + join(lacking, ", ")));
  }

  Executed all;
  for (const auto& [key, group] : groups_) all.merge(*group.executed);
  if (all.files.empty()) {
    if (problems.empty()) problems.push_back(warning("no file was measured; check its `source`"));
    return {CoverageSummary{}, problems};
  }

  SourceCoverage sources;
  std::size_t analyses = 0;
  for (const Shard& task : state.shards) {
    if (task.spec.role != Role::Analysis) continue;
    ++analyses;
    if (auto added = add_analysis(sources, run_folder_, task); !added) {
      problems.push_back(warning(added.error().message));
    }
  }
  if (analyses == 0) problems.push_back(warning("the analysis did not run"));

  Result<> written = write_python_data(run_folder_ / kCoverageDataFile, all, state.run.rules.root);
  const std::string lcov = sources.lcov();
  if (written && !lcov.empty()) written = replace_file(run_folder_ / kLcovFile, lcov);
  if (!written)
    problems.push_back({.kind = Problem::Kind::Incomplete, .text = written.error().message});
  CoverageSummary summary = sources.summary();
  summary.complete = problems.empty();
  return {summary, problems};
}

}  // namespace coord
