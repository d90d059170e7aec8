#include "coordinator/plan/planner.h"

#include <algorithm>

#include "common/base/hash.h"
#include "coordinator/manifest/known_failures_file.h"
#include "coordinator/manifest/top_keys.h"
#include "coordinator/plan/entry_planner.h"

namespace coord {

using manifest::EntryPlanner;
using manifest::Suite;
using manifest::SuiteProgress;

struct Planner::State : manifest::Plan {
  struct Place {
    std::size_t suite = 0;
    std::size_t entry = 0;
  };

  State(const manifest::Disk& disk, PlanOptions& options)
      : Plan(disk, options.max_shards, std::move(options.selection)),
        runs_no_test(options.runs_no_test) {
    forgives_gaps = options.forgives_gaps;
    keeps_settings = options.explain;
  }

  template <class Visit>
  void for_each_entry(Visit visit) {
    for (std::size_t suite = 0; suite < suites.list.size(); ++suite) {
      for (std::size_t entry = 0; entry < suites.list[suite].matrix.entries.size(); ++entry) {
        if (context.exhausted()) return;
        EntryPlanner planner(*this, suite, entry);
        visit(planner, Place{suite, entry});
      }
    }
  }

  void pull_in_needs();
  [[nodiscard]] Result<> check_takers_of_arguments() const;
  void update_rules(bool started);
  void collect_errors(const std::string& suite, std::vector<Problem>& problems);
  void warn_of_idle_overrides();
  void collect_warnings(std::vector<Problem>& problems);

  bool runs_no_test;
  RunRules rules;
  std::map<std::string, Place> open_tasks;
};

void Planner::State::pull_in_needs() {
  std::vector<std::size_t> pending;
  for (std::size_t i = 0; i < progress.size(); ++i) {
    if (progress[i].may_run) pending.push_back(i);
  }
  while (!pending.empty()) {
    const Suite& suite = suites.list[pending.back()];
    pending.pop_back();
    for (const std::string& name : suite.needs) {
      const std::size_t needed = suites.index_of.at(name);
      if (!std::exchange(progress[needed].is_needed, true)) pending.push_back(needed);
    }
  }
}

// Each framework would refuse the flags of another.
Result<> Planner::State::check_takers_of_arguments() const {
  if (filter.args().empty()) return {};
  std::map<manifest::Kind, std::string> takers;
  for (std::size_t i = 0; i < progress.size(); ++i) {
    const Suite& suite = suites.list[i];
    if (progress[i].may_run && !progress[i].is_needed && manifest::kWithArgs.has(suite.kind))
      takers.emplace(suite.kind, fmt::format("{} ({})", quote(suite.name), name_of(suite.kind)));
  }
  if (takers.size() == 1) return {};
  if (takers.empty()) {
    return fail(
        "error: no chosen suite takes what follows --\n  hint: only pytest, gtest and ctest suites "
        "do, unless another suite needs them; --var gives values to a command");
  }
  return fail(
      "error: what follows -- can go to only one framework, but the suites {} and {} are "
      "chosen\n  hint: choose with --suite",
      takers.begin()->second, takers.rbegin()->second);
}

// Never called from `expand`, so another thread may read the rules while that runs.
void Planner::State::update_rules(bool started) {
  std::vector<bool> has_task(progress.size());
  for (const auto& task : open_tasks) has_task[task.second.suite] = true;
  rules.nodes = node_rules;
  rules.suites.clear();
  for (std::size_t i = 0; i < progress.size(); ++i) {
    const SuiteProgress& state = progress[i];
    if (started ? !state.owes_cases && !has_task[i] : !state.may_run && !state.is_needed) continue;
    SuiteRules& kept = rules.suites[suites.list[i].name] = suites.list[i].rules;
    if (state.is_partial || state.is_narrowed) kept.min_passed = 0;
    kept.is_narrowed = state.is_narrowed;
  }
}

void Planner::State::collect_errors(const std::string& suite, std::vector<Problem>& problems) {
  std::string text = context.errors.take();
  if (!text.empty()) problems.push_back({Problem::Kind::Invalid, suite, std::move(text)});
}

void Planner::State::warn_of_idle_overrides() {
  std::unordered_set<const manifest::Overrides*> unsure;
  for (std::size_t i = 0; i < progress.size(); ++i) {
    if (!progress[i].saw_all_items) unsure.insert(suites.list[i].overrides);
  }
  std::unordered_set<const manifest::Value*> settled = matched_overrides;
  for (const manifest::Overrides& list : suites.overrides) {
    if (!unsure.contains(&list)) continue;
    for (const manifest::Override& rule : list.all()) settled.insert(rule.written);
  }
  for (const manifest::Overrides& list : suites.overrides) {
    for (const manifest::Override& rule : list.all()) {
      if (!settled.insert(rule.written).second) continue;
      context.warnings.push_back(
          {rule.written->at,
           rule.is_for_cases() ? "this override matches no case" : "this override matches no shard",
           rule.is_for_cases() ? "a glob must match a whole id, like '*::test_read*'; the cases "
                                 "are listed with the suite's own \"gpus\""
                               : "paths are relative to the root, and an id starts with its suite; "
                                 "see `coord list`"});
    }
  }
}

void Planner::State::collect_warnings(std::vector<Problem>& problems) {
  constexpr std::size_t kMaxWarnings = 20;
  std::set<std::pair<const manifest::Source*, std::size_t>> places;
  for (const manifest::Diagnostic& warning : std::exchange(context.warnings, {})) {
    const bool fresh = places.emplace(warning.at.source, warning.at.offset).second;
    if (fresh && places.size() <= kMaxWarnings) {
      problems.push_back({Problem::Kind::Warning, {}, render(warning, "warning")});
    }
  }
  if (places.size() <= kMaxWarnings) return;
  problems.push_back({Problem::Kind::Warning,
                      {},
                      "and " + count_of(places.size() - kMaxWarnings, "more warning")});
}

Result<Planner> Planner::load(const fs::path& manifest, PlanOptions options) {
  return load(manifest, std::move(options), manifest::real_disk());
}

Result<Planner> Planner::load(const fs::path& manifest, PlanOptions options,
                              const manifest::Disk& disk) {
  auto state = std::make_unique<State>(disk, options);
  manifest::Context& context = state->context;
  COORD_TRY(read_documents(manifest, state->documents, context));
  // With a file missing, its suites and variables would show up as further mistakes.
  if (state->documents.complete) {
    read_vars(state->documents, options.vars, context);
    state->rules.root = context.root;
    state->rules.outputs = read_outputs(state->documents, context);
    state->rules.exit_codes = read_exit_codes(state->documents, context);
    state->rules.coverage_gate = read_coverage_gate(state->documents, context);
    state->node_rules = read_node_rules(state->documents, context);
    state->rules.known_failures = read_known_failures(state->documents, context);
    Hasher hasher;
    for (const manifest::Source& source : state->documents.sources) hasher.add(source.text());
    state->rules.manifest_hash = hasher.finish();
    read_suites(state->documents, state->suites, context);
    state->progress.resize(state->suites.list.size());
    for (const Suite& suite : state->suites.list) {
      if (suite.is_optional) state->filter.note_optional(suite.name);
    }
    state->for_each_entry([](EntryPlanner& entry, State::Place) { entry.survey(); });
  }
  if (context.errors.reports() > 0) return fail(Error{context.errors.take()});
  context.bytes_spent = 0;  // What the checks made is gone.
  state->pull_in_needs();
  COORD_TRY(state->check_takers_of_arguments());
  state->update_rules(/*started=*/false);
  return Planner(std::move(state));
}

Planner::Planner(std::unique_ptr<State> state) : state_(std::move(state)) {}
Planner::Planner(Planner&&) noexcept = default;
Planner& Planner::operator=(Planner&&) noexcept = default;
Planner::~Planner() = default;

const RunRules& Planner::rules() const { return state_->rules; }

bool Planner::has_suite(const std::string& name) const {
  return state_->suites.index_of.contains(name);
}

Batch Planner::start() {
  Batch batch;
  state_->collect_warnings(batch.problems);
  state_->for_each_entry([&](EntryPlanner& entry, State::Place place) {
    if (entry.start(state_->runs_no_test, batch)) {
      state_->open_tasks.emplace(batch.shards.back().id, place);
    }
  });
  state_->collect_errors({}, batch.problems);
  state_->update_rules(/*started=*/true);
  return batch;
}

Batch Planner::expand(const ShardSpec& task, const Findings& findings, bool complete) {
  Batch batch;
  const auto open = state_->open_tasks.extract(task.id);
  if (!open) {
    batch.problems.push_back(
        {Problem::Kind::Invalid, task.suite,
         fmt::format("the manifest has no items to find for {}", quote(task.id))});
    return batch;
  }
  EntryPlanner(*state_, open.mapped().suite, open.mapped().entry).expand(findings, complete, batch);
  state_->collect_errors(task.suite, batch.problems);
  return batch;
}

std::vector<Problem> Planner::finish() {
  for (const auto& task : state_->open_tasks) {
    EntryPlanner(*state_, task.second.suite, task.second.entry).give_up();
  }
  state_->update_rules(/*started=*/true);
  // After a mistake shards are missing, and what would have matched them is not to blame.
  if (state_->context.exhausted() || state_->ids.size() > state_->context.max_shards) return {};
  std::vector<Problem> problems = state_->filter.problems(state_->suites.names());
  const std::set<std::string> idle = state_->filter.idle_globs();
  for (const PathGlob& glob : compile_globs({idle.begin(), idle.end()})) {
    if (!state_->context.disk.find(state_->context.root, glob).empty()) continue;
    problems.push_back(
        {.text = fmt::format(
             "if_changed {} matches no file, so no change can match it; check its spelling",
             quote(glob.source()))});
  }
  state_->warn_of_idle_overrides();
  state_->collect_warnings(problems);
  return problems;
}

std::vector<Setting> Planner::explain(const std::string& shard_id) const {
  const auto found = state_->settings.find(shard_id);
  return found == state_->settings.end() ? std::vector<Setting>() : found->second;
}

Strings Planner::unclaimed_files() const {
  return state_->claims.unclaimed(state_->context.root, state_->context.disk);
}

}  // namespace coord
