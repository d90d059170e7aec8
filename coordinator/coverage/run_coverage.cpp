#include "coordinator/coverage/run_coverage.h"

#include <algorithm>

#include "common/coverage/lcov.h"
#include "common/coverage/python_data.h"
#include "coordinator/coverage/aliased_coverage.h"
#include "coordinator/coverage/analysis.h"
#include "coordinator/coverage/blind_spots.h"
#include "coordinator/coverage/counted.h"
#include "coordinator/coverage/gate.h"
#include "coordinator/coverage/reports.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

bool is_measured(const Shard& shard) {
  // A server that never got ready has served no test.
  const bool has_served = !shard.attempts.empty() && shard.attempts.back().ready_at;
  return (shard.spec.role == Role::Test || has_served) && shard.spec.coverage;
}

// The copies of a service have one id.
std::string measured_name(const ShardSpec& spec) {
  return spec.role == Role::Service
             ? fmt::format("the service of {} (task {})", spec.id, spec.task_name)
             : spec.id;
}

bool was_excused(const Shard& shard) {
  return outcome_of(shard) == Outcome::Skipped && shard.attempts.empty();
}

Problem incomplete_warning(const std::string& why) {
  return {.kind = Problem::Kind::Warning, .text = "coverage is incomplete: " + why};
}

Problem missing_data(const std::map<std::string, std::string>& gaps, bool was_killed) {
  constexpr std::size_t kNamed = 5;
  Strings ids;
  std::string reasons;
  for (const auto& [id, why] : gaps) {
    if (ids.size() == kNamed) {
      ids.push_back(fmt::format("and {} more", gaps.size() - kNamed));
      break;
    }
    ids.push_back(one_line(id));
    reasons += fmt::format("\n  {}: {}", ids.back(), one_line(why));
  }
  if (was_killed)
    reasons +=
        "\n  hint: if a test kills a process on purpose, give the suite `coverage.allow_killed`";
  return incomplete_warning("data is missing from " + join(ids, ", ") + reasons);
}

std::set<fs::path> source_folders(const State& state) {
  const fs::path root = state.run.rules.root;
  std::set<fs::path> folders{root};
  for (const Shard& shard : state.shards) {
    if (!is_measured(shard)) continue;
    for (const std::string& source : shard.spec.coverage->source) folders.insert(root / source);
  }
  return folders;
}

// One from before a `resume` still holds if no test has been measured since, and needs no node.
const Shard* analysis_that_holds(const State& state, const fs::path& run_folder,
                                 const std::string& group, const SecretValues& secrets) {
  AttemptId last_measured = 0;
  const Shard* latest = nullptr;
  for (const Shard& shard : state.shards) {
    if (shard.attempts.empty()) continue;
    if (is_measured(shard)) last_measured = std::max(last_measured, shard.attempts.back().id);
    if (shard.spec.role == Role::Analysis && shard.spec.id.starts_with(group)) latest = &shard;
  }
  const bool holds = latest != nullptr && latest->attempts.back().id > last_measured &&
                     read_analysis(run_folder, *latest, secrets);
  return holds ? latest : nullptr;
}

// coverage.py tells only whether a line ran, so a line that ran in two slices counts once.
SourceCoverage counted_once(SourceCoverage sources) {
  SourceCoverage once;
  const auto cap = [](auto& list) {
    for (auto& one : list) one.count = std::min<std::uint64_t>(one.count, 1);
  };
  for (auto& [path, file] : std::move(sources).take_files()) {
    cap(file.lines);
    cap(file.branches);
    cap(file.functions);
    once.add(path, std::move(file));
  }
  return once;
}

// For a run in which no test was to be measured.
std::vector<Problem> judge_unmeasured(const State& state, const CoverageGate& gate) {
  const auto was_taken = [](const Shard& shard) {
    return shard.spec.role == Role::Test && !was_excused(shard);
  };
  const auto& shards = state.shards;
  if ((!gate.min && !gate.min_diff) || std::none_of(shards.begin(), shards.end(), was_taken))
    return {};
  if (std::any_of(shards.begin(), shards.end(), is_measured))
    return {
        {.text = "`coverage_gate` is not judged, since every shard with `coverage` was skipped"}};
  return {{.kind = Problem::Kind::Incomplete,
           .text = "`coverage_gate` can't pass, since no shard of this run has `coverage`\n"
                   "  hint: to run only suites that have no `coverage`, add --no-coverage-gate"}};
}

}  // namespace

Result<> RunCoverage::check(const RunRules& rules, const CoverageOptions& options) {
  if (!options.diff_base.empty()) COORD_TRY(fork_point(rules.root, options.diff_base));
  return {};
}

void RunCoverage::Sums::add(const Delivery& delivery) {
  for (const fs::path& file : delivery.parts) {
    auto part = read_part(file, secrets);
    if (!part) {
      gaps.emplace(delivery.shard, path_exists(file)
                                       ? "its data can't be read: " + part.error().message
                                       : "a node sent no data");
      continue;
    }
    was_killed |= part->was_killed;
    if (!part->gaps.empty()) gaps.emplace(delivery.shard, part->gaps.front());
    if (!part->python.files.empty() && !delivery.python_group.empty()) {
      groups_with_data.insert(delivery.python_group);
      python[delivery.python_group].merge(part->python);
      relative_paths |= part->relative_paths;
    }
    if (!part->sources.files().empty() && !delivery.native_group.empty()) {
      groups_with_data.insert(delivery.native_group);
      native.merge(std::move(part->sources));
    }
  }
}

std::optional<RunCoverage::Delivery> RunCoverage::take(const Shard& shard) {
  if (!is_measured(shard) || shard.attempts.empty() ||
      !taken_.insert(measured_name(shard.spec)).second)
    return std::nullopt;
  const auto group_for = [&](CoverageTool tool) {
    const ShardSpec task = analysis_task(shard.spec, tool);
    if (shard.spec.role == Role::Test) test_groups_.insert(task.id);
    return tasks_.emplace(task.id, task).first->first;
  };
  const CoverageSpec& coverage = *shard.spec.coverage;
  Delivery delivery{.shard = measured_name(shard.spec)};
  if (coverage.measures_python()) delivery.python_group = group_for(CoverageTool::Python);
  if (coverage.measures_native()) delivery.native_group = group_for(coverage.tool);
  for (const Attempt* attempt : counted_attempts(shard)) {
    if (attempt->company && !companies_taken_.insert(attempt->company->task).second) continue;
    const fs::path folder = run_folder_ / attempt_folder(shard.spec, *attempt);
    for (std::size_t seat = 0; seat < attempt->seats.size(); ++seat)
      delivery.parts.push_back(folder / coverage_part_name(static_cast<int>(seat)));
  }
  return delivery;
}

void RunCoverage::absorb(const Shard& shard, const std::shared_future<void>& written) {
  // Until the verdict, another attempt may take this one's place, and counts can't be taken back.
  if (outcome_of(shard) == Outcome::NotRun) return;
  auto delivery = take(shard);
  if (!delivery) return;
  worker_.post([sums = sums_, files = std::move(*delivery), written] {
    written.wait();
    sums->add(files);
    return nullptr;
  });
}

// Those whose verdict came apart from an attempt, as when the run was stopped.
void RunCoverage::take_the_rest(const State& state) {
  for (const Shard& shard : state.shards) {
    if (const auto delivery = take(shard)) sums_->add(*delivery);
  }
}

std::vector<ShardSpec> RunCoverage::analysis_tasks(const State& state) {
  take_the_rest(state);
  // A branch that one group missed may have been taken by another, which noted only lines.
  const bool lines_only =
      std::any_of(sums_->python.begin(), sums_->python.end(),
                  [](const auto& group) { return group.second.has_lines_only; });
  // A resumed run has had tasks of the same groups.
  const auto earlier =
      std::count_if(state.shards.begin(), state.shards.end(),
                    [](const Shard& one) { return one.spec.role == Role::Analysis; });
  std::vector<ShardSpec> tasks;
  for (const std::string& group : sums_->groups_with_data) {
    if (const Shard* done = analysis_that_holds(state, run_folder_, group, sums_->secrets)) {
      inputs_.try_emplace(done->spec.id);
      continue;
    }
    ShardSpec& task = tasks.emplace_back(tasks_.at(group));
    if (earlier > 0) task.id += fmt::format("-{}", earlier);
    CoveragePart input;
    if (sums_->python.contains(group)) input.python = sums_->python.at(group);
    input.python.has_lines_only = lines_only;
    inputs_[task.id] = input.to_text();
  }
  return tasks;
}

void RunCoverage::take_slices(const State& state, bool are_whole) {
  lacks_slices_ = !are_whole;
  for (const Shard& shard : state.shards) {
    if (shard.spec.role == Role::Analysis) inputs_.try_emplace(shard.spec.id);
  }
}

std::string RunCoverage::input_for(const ShardSpec& task) const {
  return task.role == Role::Analysis && inputs_.contains(task.id) ? inputs_.at(task.id) : "";
}

std::map<std::string, std::string> RunCoverage::gaps_by_shard(const State& state) const {
  std::map<std::string, std::string> gaps = sums_->gaps;
  const bool any_measured = std::any_of(state.shards.begin(), state.shards.end(), is_measured);
  for (const Shard& shard : state.shards) {
    if (is_measured(shard)) {
      if (std::string why = why_unfinished(shard); !why.empty())
        gaps[measured_name(shard.spec)] = why;
    } else if (any_measured && finds_shards(shard.spec) && is_reported(shard)) {
      // They may have been measured.
      gaps[shard.spec.id] = "its shards were never found";
    }
  }
  return gaps;
}

Strings RunCoverage::add_analyses(const State& state, SourceCoverage& sources) const {
  Strings gaps;
  std::size_t analyses = 0;
  std::map<std::string, SourceCoverage> python;  // By group. Each slice has an analysis of it.
  for (const Shard& task : state.shards) {
    if (task.spec.role != Role::Analysis || !inputs_.contains(task.spec.id)) continue;
    if (task.superseded && !is_green(outcome_of(task))) continue;
    ++analyses;
    auto part = read_analysis(run_folder_, task, sums_->secrets);
    if (!part) part = CoveragePart{.gaps = {part.error().message}};
    gaps.insert(gaps.end(), part->gaps.begin(), part->gaps.end());
    const CoverageTool tool = task.spec.coverage.value_or(CoverageSpec{}).tool;
    (tool == CoverageTool::Python ? python[group_of_analysis(task.spec)] : sources)
        .merge(std::move(part->sources));
  }
  for (auto& [group, lines] : python) sources.merge(counted_once(std::move(lines)));
  if (lacks_slices_) gaps.emplace_back("the slices don't make a whole run");
  if (analyses < sums_->groups_with_data.size()) gaps.emplace_back("the analysis did not run");
  for (const auto& [group, task] : tasks_) {
    // A shard's own gap says more.
    if (sums_->groups_with_data.contains(group) || !test_groups_.contains(group) ||
        !sums_->gaps.empty() || state.run.options.slice)
      continue;
    gaps.push_back(
        fmt::format("{} measured no file; check `coverage.source`{}", name_of(task.coverage->tool),
                    task.coverage->measures_native() ? " and the compiler's flags" : ""));
  }
  return gaps;
}

// coverage.py looks files up by their absolute paths, unless the project has `relative_files`.
Result<> RunCoverage::write_python_file(const fs::path& root) const {
  Executed all;
  for (const auto& [group, executed] : sums_->python) {
    all.has_lines_only |= executed.has_lines_only;
    for (const auto& [path, file] : executed.files) {
      const std::string name = sums_->secrets.aliased(path);
      all.files[sums_->relative_paths ? name : (root / name).native()].merge(file);
    }
  }
  return all.files.empty() ? Result<>{} : write_python_data(run_folder_ / kCoverageDataFile, all);
}

RunCoverage::Conclusion RunCoverage::conclude(const State& state) {
  take_the_rest(state);
  const fs::path root = state.run.rules.root;
  // What concerns all of the tests is left to `coord merge`.
  const bool is_slice = state.run.options.slice.has_value();
  const CoverageOptions options =
      is_slice ? CoverageOptions{.no_gate = true} : state.run.options.coverage;
  const CoverageGate gate = options.no_gate ? CoverageGate{} : state.run.rules.coverage_gate;
  const auto lacking = gaps_by_shard(state);
  if (tasks_.empty() && lacking.empty()) return {.problems = judge_unmeasured(state, gate)};

  std::vector<Problem> problems;
  const auto note = [&](const Result<>& done) {
    if (!done)
      problems.push_back({.kind = Problem::Kind::Incomplete, .text = done.error().message});
  };
  SourceCoverage sources = sums_->native;
  Strings gaps = add_analyses(state, sources);
  const CoverageTotals totals = totals_of(sources);
  if (totals.lines == 0 && gaps.empty() && lacking.empty() && !is_slice)
    gaps.emplace_back("the measured files have no statements; check `coverage.source`");
  for (const std::string& source :
       gaps.empty() && lacking.empty() && !is_slice ? barren_sources(state, sources) : Strings{}) {
    gaps.push_back(fmt::format(
        "no file of {} was measured; check `coverage.source`, and for C++ the compiler's flags",
        quote(source)));
  }
  CoverageSummary summary{gaps.empty() && lacking.empty(), totals.lines, totals.lines_hit,
                          totals.branches, totals.branches_hit};
  if (!lacking.empty()) problems.push_back(missing_data(lacking, sums_->was_killed));
  for (const std::string& gap : gaps) problems.push_back(incomplete_warning(gap));
  for (const auto& [id, why] : lacking) {
    summary.missing.push_back(id);
    gaps.push_back(one_line(id) + ": " + why);
  }

  Result<ChangedLines> changed;
  if (!options.diff_base.empty()) changed = changed_lines(root, options.diff_base);
  note(changed.map([](const ChangedLines&) {}));
  if (changed && !options.diff_base.empty()) {
    summary.diff = with_aliases(diff_coverage(sources, *changed), sums_->secrets);
    summary.diff->base = options.diff_base;
    if (const Strings unseen = unmeasured_changes(state, sources, *changed); !unseen.empty()) {
      problems.push_back(
          {.text = fmt::format("these files have changed, but were not measured: {}\n  hint: a "
                               "Python file that no test imports needs an __init__.py beside it",
                               one_line(shorten(join(unseen, ", "), 1000)))});
    }
  }
  for (Problem& problem : judge_gate(gate, summary)) problems.push_back(std::move(problem));

  // A resumed run may have written them before.
  remove_tree(run_folder_ / kCoverageFolder);
  note(write_python_file(root));
  if (sources.files().empty()) return {summary, problems};
  sources = with_aliases(std::move(sources), sums_->secrets);
  note(replace_file(run_folder_ / kLcovFile, lcov_text(sources)));
  note(replace_file(run_folder_ / kCoberturaFile, cobertura_text(sources, root.native())));
  note(write_coverage_pages(run_folder_ / kCoverageFolder,
                            {sources, summary, changed.value_or(ChangedLines{}), gaps, root,
                             source_folders(state), sums_->secrets}));
  return {summary, problems};
}

}  // namespace coord
