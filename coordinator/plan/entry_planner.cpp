#include "coordinator/plan/entry_planner.h"

#include <algorithm>
#include <cmath>

#include "common/model/judge.h"
#include "coordinator/plan/case_targets.h"

namespace coord::manifest {
namespace {

constexpr std::string_view kNothingFailed = "nothing failed in the earlier run";
constexpr std::string_view kNothingChanged = "no file that if_changed names has changed";
constexpr std::size_t kMaxGaps = 20;

// True if the shard runs with the settings of its suite's discovery, and so has the same cases.
bool collects_alike(const ShardSpec& shard, const ShardSpec& suite) {
  const auto settings = [](const ShardSpec& spec) {
    return std::tuple(spec.demand.gpus, spec.demand.all_gpus, spec.demand.needs, spec.args,
                      spec.env, spec.cwd, spec.python, spec.container ? spec.container->image : "");
  };
  return settings(shard) == settings(suite);
}

// True if the shard's process would only import a file without cases, and hold GPUs meanwhile.
bool has_nothing_to_do(const ShardSpec& shard, const FoundItem& item, const ShardSpec& suite) {
  return item.is_empty && collects_alike(shard, suite) && shard.demand.on_nodes.empty() &&
         shard.launcher == Launcher::None && shard.before.empty() && shard.after.empty() &&
         shard.expect.required.empty() && shard.metrics.empty() && !shard.coverage;
}

// Turns the names that items give each other into the ids of those that are in the batch.
void link(std::span<ShardSpec> shards) {
  std::unordered_map<std::string_view, const std::string*> id_of;
  const auto resolve = [&](const ShardSpec& shard, Strings& names) {
    if (!names.empty() && id_of.empty()) {
      for (const ShardSpec& each : shards) id_of.emplace(each.item, &each.id);
    }
    Strings ids;
    for (const std::string& name : names) {
      const auto id = id_of.find(name);
      if (id != id_of.end() && name != shard.item) ids.push_back(*id->second);
    }
    names = std::move(ids);
  };
  for (ShardSpec& shard : shards) {
    resolve(shard, shard.waits_for);
    resolve(shard, shard.depends_on);
  }
}

}  // namespace

EntryPlanner::EntryPlanner(Plan& plan, std::size_t suite_index, std::size_t entry_index)
    : plan_(plan),
      suite_(plan.suites.list[suite_index]),
      progress_(plan.progress[suite_index]),
      maker_(suite_, suite_.matrix.entries[entry_index], plan.context),
      // Without items or nodes to find, its one shard says it all.
      entry_(is_one_shard() ? Draft() : maker_.settle_entry()) {}

bool EntryPlanner::is_one_shard() const {
  return suite_.kind == Kind::Run && maker_.each() == Each::None;
}

Unexpanded EntryPlanner::unexpanded() const {
  const auto declares = [this](const std::string& tag) {
    return contains(entry_.spec.tags, tag) ||
           (suite_.overrides != nullptr && suite_.overrides->may_give_tag(tag));
  };
  return {suite_.name,
          maker_.entry_id(),
          declares,
          entry_.tags_need_item || suite_.kind == Kind::List || suite_.kind == Kind::Ctest,
          maker_.pinned_prefix(),
          suite_.is_overridden("tags") || suite_.kind == Kind::List ? Strings{} : entry_.spec.tags};
}

bool EntryPlanner::may_be_selected() const {
  return progress_.is_needed || plan_.filter.may_take(unexpanded());
}

bool EntryPlanner::is_unchanged(const Strings& if_changed) {
  return plan_.filter.is_unchanged(if_changed, suite_.name, maker_.entry_id());
}

std::string EntryPlanner::reason_to_skip_all() {
  const bool may_unskip = suite_.overrides != nullptr && suite_.overrides->may_unskip();
  if (!entry_.spec.skip.empty() && !may_unskip) return entry_.spec.skip;
  if (plan_.filter.nothing_failed()) return std::string(kNothingFailed);
  const bool unchanged = !progress_.is_needed && !suite_.is_overridden("if_changed") &&
                         is_unchanged(entry_.if_changed);
  return std::string(unchanged ? kNothingChanged : "");
}

void EntryPlanner::survey() {
  bool may_run = false;
  if (is_one_shard()) {
    // Values that an override hides are checked too, unless they differ from entry to entry.
    if (suite_.overrides != nullptr && suite_.matrix.keys.empty()) maker_.settle_entry();
    const Draft draft = maker_.settle_item({}, nullptr).draft;
    may_run = plan_.filter.takes(draft.spec, maker_.entry_id()) && draft.spec.skip.empty() &&
              !plan_.filter.nothing_failed() && !is_unchanged(draft.if_changed);
  } else {
    may_run = may_be_selected() && reason_to_skip_all().empty();
  }
  progress_.may_run = progress_.may_run || may_run;
}

bool EntryPlanner::start(bool runs_no_test, Batch& batch) {
  progress_.is_narrowed |= !progress_.is_needed && !plan_.filter.case_globs().empty();
  if (is_one_shard()) {
    add_shards({.found = {FoundItem()}}, batch);
    return false;
  }
  const std::string reason = reason_to_skip_all();
  const bool has_setup = !plan_.node_rules.setup.empty();  // It may build the files.
  CaseQuery cases = case_query();
  const bool needs_task = kFoundByAgent.has(suite_.kind) || !cases.empty() ||
                          maker_.each() != Each::None ||
                          ((!suite_.needs.empty() || has_setup) && !runs_no_test);
  if (may_be_selected() && reason.empty()) note_cargo(entry_.spec);
  if (!may_be_selected() || (needs_task && !reason.empty())) {
    leave_unexpanded(reason, batch);
  } else if (needs_task) {
    ShardSpec& task = batch.shards.emplace_back(maker_.task(std::move(entry_), std::move(cases)));
    add_arguments(task);
    if (runs_no_test) task.needs.clear();
    task.awaits_nodes |= has_setup && task.role == Role::Expansion;
    return true;
  } else if (const Items items = glob_items(suite_, entry_.targets, plan_.context);
             reason.empty()) {
    report_gaps(items, batch);
    add_shards(items, batch);
  } else if (items.found.empty()) {
    leave_unexpanded(reason, batch);
  } else {
    progress_.saw_all_items = progress_.saw_all_items && items.gaps.empty();
    add_shards(items, batch);
  }
  return false;
}

CaseQuery EntryPlanner::case_query() const {
  if (!kWithCases.has(suite_.kind)) return {};
  CaseQuery query =
      suite_.overrides != nullptr ? suite_.overrides->case_query(suite_.kind) : CaseQuery{};
  CaseTargets(entry_.written_targets, plan_.context.root).add_to(query);
  if (const Strings& globs = plan_.filter.case_globs(); !progress_.is_needed)
    query.globs.insert(query.globs.end(), globs.begin(), globs.end());
  return query;
}

void EntryPlanner::choose_cases(Items& items) {
  CaseTargets targets(entry_.written_targets, plan_.context.root);
  const bool is_filtered = !progress_.is_needed && !plan_.filter.case_globs().empty();
  for (const FoundItem& item : items.found) {
    const Strings named = targets.globs_for(item);
    if (!item.case_count || (named.empty() && !is_filtered)) continue;
    CaseChoice& choice = items.choices[item.name];
    choice.globs = is_filtered ? plan_.filter.case_globs() : named;
    for (const FoundCase& one : item.cases) {
      if ((named.empty() || any_id_glob_matches(named, one.id)) &&
          (!is_filtered || plan_.filter.takes_case(one.id)))
        choice.cases.insert(one.id);
    }
  }
  if (is_filtered) progress_.saw_all_items = false;
  // A file that is missing has been told of.
  if (items.gaps.empty()) items.gaps = targets.gaps();
}

void EntryPlanner::add_arguments(ShardSpec& spec) {
  if (progress_.is_needed || !kWithArgs.has(suite_.kind)) return;
  for (const std::string& word : plan_.filter.args()) spec.args.push_back(NodeText::literal(word));
  for (ShardSpec& part : spec.apart) add_arguments(part);
  for (const std::string_view flag : split(row_of(suite_.kind).selecting_flags, ' ')) {
    const auto selects = [&](const std::string& word) { return word.starts_with(flag); };
    progress_.is_narrowed |= !flag.empty() && std::ranges::any_of(plan_.filter.args(), selects);
  }
}

void EntryPlanner::note_cargo(const ShardSpec& spec) {
  NodeRules& rules = plan_.node_rules;
  const auto add = [](Strings& list, const std::string& text) {
    if (!contains(list, text)) list.push_back(text);
  };
  if (const auto cargo = row_of(suite_.kind).cargo) {
    for (const Placed& target : entry_.targets) add(rules.*cargo, target.text);
  }
  if (spec.coverage && spec.coverage->tool == CoverageTool::Gcov) add(rules.items, "**/*.gcno");
}

void EntryPlanner::leave_unexpanded(const std::string& reason, Batch& batch) {
  progress_.saw_all_items = false;
  for (const Placed& target : entry_.targets) plan_.claims.add_target(target.text);
  const bool is_taken =
      plan_.filter.takes_whole(unexpanded(), !reason.empty()) || progress_.is_needed;
  if (!is_taken || reason.empty() || reason != entry_.spec.skip) progress_.is_partial = true;
  if (!is_taken || reason.empty()) return;
  if (plan_.keeps_settings) maker_.settle_entry(&plan_.settings[maker_.entry_id()]);
  batch.shards.push_back(maker_.stand_in(std::move(entry_), reason));
}

void EntryPlanner::expand(const Findings& findings, bool complete, Batch& batch) {
  Items items = items_of(findings, complete);
  if (row_of(suite_.kind).finder == Finder::Glob) add_listed_cases(items, findings);
  choose_cases(items);
  if (suite_.kind == Kind::Ctest) {
    for (const Placed& folder : entry_.targets) plan_.claims.add_target(folder.text);
  }
  if (complete) {
    report_gaps(items, batch);
  } else {
    give_up();
    if (items.found.empty()) return;  // The task's failure says why; the suite isn't "empty".
  }
  add_shards(items, batch, findings.nodes);
}

Items EntryPlanner::items_of(const Findings& findings, bool complete) {
  switch (row_of(suite_.kind).finder) {
    case Finder::Discovery: return discovered_items(suite_, entry_.targets, findings);
    case Finder::Glob: return glob_items(suite_, entry_.targets, plan_.context);
    case Finder::Listing: return read_listing(findings.listing, complete);
    case Finder::Nothing: break;
  }
  return {.found = {FoundItem()}};
}

void EntryPlanner::give_up() {
  progress_.saw_all_items = false;
  plan_.filter.excuse(unexpanded());
  for (const Placed& target : entry_.targets) plan_.claims.add_target(target.text);
}

Items EntryPlanner::read_listing(const std::string& text, bool complete) {
  const Source& listing =
      plan_.listings.emplace_back(fmt::format("output of \"list\" for {} ({})", maker_.entry_id(),
                                              file_and_line(suite_.kind_at)),
                                  text);
  Items items = listed_items(suite_, listing, plan_.context);
  // The command's own failure is the news, not the line at which it broke off.
  if (!complete) plan_.context.errors.take();
  return items;
}

void EntryPlanner::report_gaps(const Items& items, Batch& batch) const {
  if (items.gaps.empty()) return;
  progress_.saw_all_items = false;
  for (std::size_t i = 0; i < std::min(items.gaps.size(), kMaxGaps); ++i) {
    Diagnostic gap = items.gaps[i];
    gap.what += " in " + quote(maker_.entry_id());
    const std::size_t rest = items.gaps.size() - i - 1;
    if (i + 1 == kMaxGaps && rest > 0) gap.what += fmt::format(", and {} more like it", rest);
    batch.problems.push_back(
        plan_.forgives_gaps ? Problem{Problem::Kind::Warning, suite_.name, render(gap, "warning")}
                            : Problem{Problem::Kind::Empty, suite_.name, render(gap)});
  }
}

void EntryPlanner::add_shards(const Items& items, Batch& batch,
                              const std::vector<NodeInfo>& nodes) {
  const GlobIndex excluded(
      kWithFiles.has(suite_.kind) ? GlobIndex::Style::Path : GlobIndex::Style::Id, entry_.exclude);
  Tally tally;
  for (const FoundItem& item : items.found) {
    tally.is_excluded.push_back(!excluded.matches(item.name).empty());
  }
  tally.has_target.resize(items.found.size());
  for (const FoundItem& item : items.found)
    mean_bytes_ += static_cast<double>(item.bytes) / static_cast<double>(items.found.size());
  visit_targets(maker_.each(), nodes, [&](const SweepTarget& target) {
    add_shards_at(&target, items, tally, batch);
    return has_room();
  });
  add_shards_at(nullptr, items, tally, batch);
  // With nothing selected and nothing passed over, the entry is empty by its own fault.
  if (!tally.passed_over && !plan_.filter.nothing_failed()) progress_.owes_cases = true;
}

void EntryPlanner::add_shards_at(const SweepTarget* target, const Items& items, Tally& tally,
                                 Batch& batch) {
  const std::size_t first = batch.shards.size();
  if (first == 0) batch.shards.reserve(items.found.size());
  std::vector<std::size_t> bringers;
  std::unordered_map<std::string_view, std::size_t> left_out;
  const bool any_brings = std::any_of(items.found.begin(), items.found.end(),
                                      [](const FoundItem& item) { return !item.brings.empty(); });
  for (std::size_t i = 0; i < items.found.size() && has_room(); ++i) {
    const FoundItem& item = items.found[i];
    const bool is_wanted = !tally.is_excluded[i] && (target != nullptr || !tally.has_target[i]);
    const Fate fate = is_wanted ? add_shard(target, items, i, false, batch) : Fate::Elsewhere;
    if (fate != Fate::Elsewhere) tally.has_target[i] = true;
    if (fate == Fate::Runs && !item.brings.empty()) bringers.push_back(i);
    if (fate == Fate::Unselected || fate == Fate::Skipped) tally.passed_over = true;
    if (any_brings && (fate == Fate::Unselected || fate == Fate::Elsewhere)) {
      left_out.emplace(item.name, i);
    }
  }
  for (std::size_t next = 0; next < bringers.size(); ++next) {
    for (const std::string& name : items.found[bringers[next]].brings) {
      const auto brought = left_out.extract(name);
      if (brought && add_shard(target, items, brought.mapped(), true, batch) == Fate::Runs) {
        bringers.push_back(brought.mapped());
      }
    }
  }
  link(std::span(batch.shards).subspan(first));
}

bool EntryPlanner::has_room() const {
  return plan_.ids.size() <= plan_.context.max_shards && !plan_.context.exhausted();
}

bool EntryPlanner::claim_id(const std::string& id, Position at) {
  if (!plan_.ids.insert(id).second) {
    plan_.context.errors.add(at, fmt::format("two shards have the id {}", quote(id)),
                             "give each item a name of its own");
    return false;
  }
  if (plan_.ids.size() <= plan_.context.max_shards) return true;
  plan_.context.refuse_shard_count(suite_.kind_at);
  return false;
}

EntryPlanner::Fate EntryPlanner::add_shard(const SweepTarget* target, const Items& items,
                                           std::size_t index, bool is_brought, Batch& batch) {
  const FoundItem& item = items.found[index];
  const Layer* line = items.lines.empty() ? nullptr : &items.lines[index];
  std::vector<Setting> settings;
  const auto chosen = items.choices.find(item.name);
  const CaseChoice* choice = chosen != items.choices.end() ? &chosen->second : nullptr;
  ShardMaker::Shard made =
      maker_.settle_item(item, line, target, plan_.keeps_settings ? &settings : nullptr, choice);
  ShardSpec& shard = made.draft.spec;
  if (choice != nullptr && choice->cases.empty()) {
    if (collects_alike(shard, entry_.spec)) return Fate::Unselected;
    plan_.filter.excuse_cases();
  }
  for (const Override* rule : made.matched) plan_.matched_overrides.insert(rule->written);
  plan_.claims.add(shard);
  // A fixture comes along even where it can't run, so that its users don't run without it.
  if (!is_brought) {
    if (made.is_valid && target != nullptr && !target->qualifies_for(shard.demand)) {
      return Fate::Elsewhere;
    }
    if (!claim_id(shard.id, line != nullptr ? line->at : suite_.kind_at)) return Fate::Invalid;
  }
  const bool is_needed = progress_.is_needed || is_brought;
  const bool is_taken = plan_.filter.takes(shard, maker_.entry_id()) || is_needed;
  if (!made.is_valid) return Fate::Invalid;
  if (!is_taken) {
    progress_.is_partial = true;
    return Fate::Unselected;
  }
  const bool manifest_skips = !shard.skip.empty() && !shard.skips_itself;
  const bool unchanged = !is_needed && is_unchanged(made.draft.if_changed);
  if (!manifest_skips && (plan_.filter.nothing_failed() || unchanged)) {
    shard.skip = plan_.filter.nothing_failed() ? kNothingFailed : kNothingChanged;
    shard.skips_itself = false;
    progress_.is_partial = true;
  }
  if (shard.skip.empty() && has_nothing_to_do(shard, item, entry_.spec)) {
    shard.skip = kNoCases;
    shard.skips_itself = true;
  }
  if (shard.skip.empty() || shard.skips_itself) progress_.owes_cases = true;
  if (shard.skip.empty()) {
    if (is_one_shard()) note_cargo(shard);
    shard.waits_for = item.waits_for;
    shard.depends_on = item.depends_on;
  } else {
    shard.needs.clear();  // It waits for nothing, and what it needs may not be in the run.
  }
  if (shard.split == kSplitAuto && item.bytes > 0)
    shard.size_percent =
        static_cast<int>(std::ceil(100 * static_cast<double>(item.bytes) / mean_bytes_));
  add_arguments(shard);
  if (suite_.kind == Kind::Ctest) {
    for (const Placed& folder : entry_.targets) shard.targets.push_back(folder.text);
  }
  if (plan_.keeps_settings) plan_.settings[shard.id] = std::move(settings);
  return batch.shards.emplace_back(std::move(shard)).skip.empty() ? Fate::Runs : Fate::Skipped;
}

}  // namespace coord::manifest
