#include "coordinator/report/result_files.h"

#include <algorithm>
#include <future>

#include "common/base/hash.h"
#include "common/os/files.h"
#include "common/os/host.h"
#include "coordinator/report/diagnosis.h"
#include "coordinator/report/formats.h"
#include "coordinator/report/metric_report.h"
#include "coordinator/report/page.h"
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

struct ReportFormat {
  Result<> (*write)(const State&, const fs::path& run_folder);
  // The file of the run directory that `outputs` may ask for a copy of.
  std::string_view file;
  std::string Outputs::*copy = nullptr;
  bool is_slow = false;  // It is written on a thread, while the next format is written.
  // `coord report` keeps the file: a CI artifact may lack the logs that it was made from.
  bool is_kept = false;
};

// The quick ones first: after a signal, CI soon follows with SIGKILL. The files without a writer
// are there already.
constexpr auto kReportFormats = std::to_array<ReportFormat>({
    {.write = write_junit, .file = kJunitFile, .copy = &Outputs::junit, .is_slow = true},
    {.write = write_results_json},
    {.write = write_metric_files},
    {.file = kLcovFile, .copy = &Outputs::lcov},
    {.file = kCoberturaFile, .copy = &Outputs::cobertura},
    {.file = kCoverageDataFile, .copy = &Outputs::coverage_data},
    {.write = write_diagnoses},
    {.write = [](const State& state, const fs::path& folder) { return write_page(state, folder); },
     .file = kReportFile},
    {.write = write_failure_logs,
     .file = kFailureLogsFile,
     .copy = &Outputs::failure_logs,
     .is_kept = true},
});

void note(std::vector<Error>& errors, const Result<>& result) {
  if (!result) errors.push_back(result.error());
}

Result<> write_and_copy(const ReportFormat& format, const State& state, const fs::path& folder) {
  if (format.write != nullptr) COORD_TRY(format.write(state, folder));
  if (format.copy == nullptr) return {};
  return copy_out(folder / format.file, state.run.rules.root, state.run.rules.outputs.*format.copy);
}

}  // namespace

Result<> remove_old_outputs(const RunRules& rules) {
  Strings names{rules.outputs.failed_files};
  for (const ReportFormat& format : kReportFormats) {
    if (format.copy != nullptr) names.push_back(rules.outputs.*format.copy);
  }
  for (const std::string& name : names) {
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
  const RunRules& rules = state.run.rules;
  if (!rules.outputs.failed_files.empty())
    note(errors, write_failed_files(state, fs::path(rules.root) / rules.outputs.failed_files));
  std::future<Result<>> slow;
  for (const ReportFormat& format : kReportFormats) {
    const auto write = [&] { return write_and_copy(format, state, run_folder); };
    if (!format.is_slow) note(errors, write());
    if (slow.valid()) note(errors, slow.get());
    if (format.is_slow) slow = std::async(write);
  }
  if (slow.valid()) note(errors, slow.get());
  return errors;
}

std::vector<Error> rewrite_result_files(State state, const fs::path& run_folder) {
  std::vector<Error> errors;
  state.run.options.metrics.save_baseline.clear();
  // The page says by itself that a run broke off.
  note(errors, write_page(state, run_folder, {.reading_time = kAmpleReadingTime}));
  if (!state.ended) {
    // JUnit can show that the run broke off only through a case that did not run.
    if (std::all_of(state.shards.begin(), state.shards.end(), [](const Shard& shard) {
          return !is_reported(shard) || is_green(outcome_of(shard));
        })) {
      state.shards.push_back({.spec = {.id = "(end of the run)", .suite = "coord"}});
    }
    state.problems.push_back({Problem::Kind::Incomplete, "", "the run broke off"});
  }
  for (const ReportFormat& format : kReportFormats) {
    const bool is_there =
        format.file == kReportFile || (format.is_kept && path_exists(run_folder / format.file));
    if (format.write != nullptr && !is_there) note(errors, format.write(state, run_folder));
  }
  return errors;
}

}  // namespace coord
