#include "coordinator/report/result_files.h"

#include <algorithm>
#include <future>

#include "common/base/hash.h"
#include "common/os/host.h"
#include "common/os/stale_files.h"
#include "coordinator/report/diagnosis.h"
#include "coordinator/report/failure_logs.h"
#include "coordinator/report/junit.h"
#include "coordinator/report/metric_report.h"
#include "coordinator/report/page.h"
#include "coordinator/report/results_json.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

std::string failed_files(const State& state) {
  std::set<std::string> seen;
  std::string text;
  for (const Shard& shard : state.shards) {
    const std::string& name = shard.spec.item_is_file ? shard.spec.item : shard.spec.id;
    if (fails_run(shard) && seen.insert(name).second) text += one_line(name) + "\n";
  }
  return text;
}

// Empty if the user has no cache.
fs::path note_on_output(const fs::path& file) {
  const fs::path cache = user_cache_folder();
  return cache.empty() ? cache : cache / "outputs" / short_hash(file.native(), 16);
}

Result<> write_failed_files(const State& state, const fs::path& file) {
  const std::string text = failed_files(state);
  COORD_TRY(replace_file(file, text));
  const fs::path note = note_on_output(file);
  if (!text.empty() && !note.empty() && replace_file(note, short_hash(text, 32)))
    remove_files_older_than(note.parent_path(), std::chrono::days(365));
  return {};
}

Result<> copy_out(const fs::path& from, const fs::path& root, const std::string& to) {
  if (to.empty() || !path_exists(from)) return {};
  return replace_file(root / to, [&](const fs::path& draft) -> Result<> {
    std::error_code error;
    fs::copy_file(from, draft, fs::copy_options::overwrite_existing, error);
    if (error) return fail("can't write {}: {}", one_line((root / to).native()), error.message());
    return {};
  });
}

}  // namespace

Result<> remove_old_outputs(const RunRules& rules) {
  const Outputs& outputs = rules.outputs;
  for (const std::string& name : {outputs.failed_files, outputs.failure_logs, outputs.junit,
                                  outputs.lcov, outputs.cobertura, outputs.coverage_data}) {
    if (name.empty()) continue;
    const fs::path path = fs::path(rules.root) / name;
    if (is_folder(path))
      return fail("the output {} is a folder\n  hint: name a file in `outputs`", quote(name));
    std::error_code error;
    fs::remove(path, error);
    if (error) return fail("can't remove the old {}: {}", one_line(path.native()), error.message());
  }
  return {};
}

bool wrote_failed_files(const fs::path& file, std::string_view text) {
  return read_file(note_on_output(file), 32).value_or("") == short_hash(text, 32);
}

std::vector<Error> write_result_files(const State& state, const fs::path& run_folder) {
  std::vector<Error> errors;
  const auto note = [&](const Result<>& result) {
    if (!result) errors.push_back(result.error());
  };
  const fs::path root = state.run.rules.root;
  const Outputs& outputs = state.run.rules.outputs;
  // The quick ones first: after a signal, CI soon follows with SIGKILL.
  std::future<Result<>> junit = std::async([&] { return write_junit(state, run_folder); });
  note(write_results_json(state, run_folder));
  note(junit.get());
  note(write_metric_files(state, run_folder));
  if (!outputs.failed_files.empty()) note(write_failed_files(state, root / outputs.failed_files));
  note(copy_out(run_folder / kJunitFile, root, outputs.junit));
  note(copy_out(run_folder / kLcovFile, root, outputs.lcov));
  note(copy_out(run_folder / kCoberturaFile, root, outputs.cobertura));
  note(copy_out(run_folder / kCoverageDataFile, root, outputs.coverage_data));
  note(write_diagnoses(state, run_folder));
  note(write_page(state, run_folder));
  note(write_failure_logs(state, run_folder));
  note(copy_out(run_folder / kFailureLogsFile, root, outputs.failure_logs));
  return errors;
}

std::vector<Error> rewrite_result_files(State state, const fs::path& run_folder) {
  std::vector<Error> errors;
  const auto note = [&](const Result<>& result) {
    if (!result) errors.push_back(result.error());
  };
  state.run.options.metrics.save_baseline.clear();
  note(write_diagnoses(state, run_folder));
  note(write_page(state, run_folder, {.reading_time = kAmpleReadingTime}));
  if (!state.ended) {
    // JUnit has only cases to say it with.
    if (std::all_of(state.shards.begin(), state.shards.end(), [](const Shard& shard) {
          return !is_reported(shard) || is_green(outcome_of(shard));
        })) {
      state.shards.push_back({.spec = {.id = "(end of the run)", .suite = "coord"}});
    }
    state.problems.push_back({Problem::Kind::Incomplete, "", "the run broke off"});
  }
  note(write_results_json(state, run_folder));
  note(write_junit(state, run_folder));
  note(write_metric_files(state, run_folder));
  // An artifact may hold the archive, and not the logs that it was made from.
  if (!path_exists(run_folder / kFailureLogsFile)) note(write_failure_logs(state, run_folder));
  return errors;
}

}  // namespace coord
