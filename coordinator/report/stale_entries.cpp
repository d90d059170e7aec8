#include "coordinator/report/stale_entries.h"

#include <algorithm>
#include <unordered_map>

#include "coordinator/report/failed_cases.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

constexpr std::size_t kPlacesOfUnseen = 3;

using Groups = std::set<std::string, std::less<>>;

// The file of a pytest case, or the suite of a GoogleTest case. Empty if it has none.
std::string_view group_of(std::string_view id) {
  const std::size_t file_end = id.find("::");
  return id.substr(0, (file_end != std::string::npos ? file_end : id.find('.')) + 1);
}

struct EntryUse {
  const KnownFailure* entry = nullptr;
  std::string_view start;    // Of its glob, before any wildcard.
  std::string_view longest;  // Piece of its glob without one.
  std::size_t cases = 0;
  std::size_t passed = 0;
  std::string first_pass;
  bool may_be_hidden = false;  // In a shard that didn't get to name all its cases.

  explicit EntryUse(const KnownFailure& known) : entry(&known) {
    const std::string_view glob = known.case_glob;
    start = glob.substr(0, glob.find_first_of("*?"));
    for (const std::string_view piece : split(glob, '*')) {
      for (const std::string_view bit : split(piece, '?')) {
        if (bit.size() > longest.size()) longest = bit;
      }
    }
  }

  [[nodiscard]] bool may_be_in(const ShardSpec& spec) const {
    const bool fits_file = spec.framework != Framework::Pytest || start.starts_with(spec.item) ||
                           spec.item.starts_with(start);
    return fits_file && entry->covers_shard(spec.id);
  }

  void note(const ShardSpec& spec, const Case& one) {
    if (!contains(one.id, longest) || !entry->names(spec.id, one.id)) return;
    ++cases;
    if (one.outcome == CaseOutcome::Passed && !one.flaky && passed++ == 0)
      first_pass = case_name(spec, one.id);
  }
};

bool may_hide_cases(const Shard& shard, const std::vector<Case>& cases) {
  const auto stands_for_file = [&](const Case& one) { return !is_single_case(shard.spec, one.id); };
  return !is_one_case(shard.spec) && (cases.empty() || !shard.spec.runs_all_cases() ||
                                      std::ranges::any_of(cases, stands_for_file));
}

// A large run has too many cases to try each entry on each. Returns the groups that it met.
Groups count_uses(const State& state, std::vector<EntryUse>& uses) {
  Groups groups;
  std::unordered_multimap<std::string_view, EntryUse*> by_id;
  std::vector<EntryUse*> globs;
  for (EntryUse& use : uses) {
    if (use.start == use.entry->case_glob) {
      by_id.emplace(use.start, &use);
    } else {
      globs.push_back(&use);
    }
  }
  for (const Shard& shard : state.shards) {
    if (shard.spec.role != Role::Test) continue;
    const std::vector<Case>* plain = cases_of_plain_pass(shard);
    const std::vector<Case> merged = plain != nullptr ? std::vector<Case>{} : final_cases(shard);
    const std::vector<Case>& cases = plain != nullptr ? *plain : merged;
    std::string_view group;
    for (const Case& one : cases) {
      if (group.empty() || !one.id.starts_with(group)) {
        group = group_of(one.id);
        if (!group.empty() && !is_one_case(shard.spec)) groups.emplace(group);
      }
      for (auto [use, end] = by_id.equal_range(one.id); use != end; ++use)
        use->second->note(shard.spec, one);
    }
    for (EntryUse* use : globs) {
      if (!use->may_be_in(shard.spec)) continue;
      for (const Case& one : cases) use->note(shard.spec, one);
    }
    if (plain != nullptr ? shard.spec.runs_all_cases() : !may_hide_cases(shard, cases)) continue;
    for (EntryUse& use : uses) use.may_be_hidden |= use.may_be_in(shard.spec);
  }
  return groups;
}

bool is_unfiltered(const State& state) {
  const Request& asked = state.run.request;
  return !state.stopping && !asked.failed && !asked.changed && asked.suites.empty() &&
         asked.tags.empty() && asked.skip_tags.empty() && asked.only.empty() &&
         asked.cases.empty() && asked.args.empty();
}

// Whether the run reached the entry's file. If not, the case may be in an `optional` suite.
bool had_its_chance(const State& state, const Groups& groups, const EntryUse& use) {
  return !use.may_be_hidden && groups.contains(group_of(use.start)) &&
         std::ranges::any_of(state.shards, [&](const Shard& shard) {
           return shard.spec.role == Role::Test && use.entry->covers_shard(shard.spec.id);
         });
}

std::string unseen_line(Strings places) {
  if (const std::size_t count = places.size(); count > kPlacesOfUnseen) {
    places.resize(kPlacesOfUnseen);
    places.back() += fmt::format(" and {} more", count - kPlacesOfUnseen);
  }
  return join(places, ", ") + " matched no case in this run";
}

}  // namespace

Strings stale_entries(const State& state) {
  const KnownFailures& entries = state.run.rules.known_failures;
  if (entries.empty()) return {};
  std::vector<EntryUse> uses(entries.begin(), entries.end());
  const Groups groups = count_uses(state, uses);
  const bool is_whole_run = is_unfiltered(state);
  Strings lines;
  Strings unseen;
  for (const EntryUse& use : uses) {
    const KnownFailure& entry = *use.entry;
    const std::string name = entry.place + ": " + shorten(entry.case_glob, 200);
    Strings notes;
    if (entry.has_expired(state.run.started_at)) notes.push_back("expired on " + entry.until);
    if (use.passed > 0 && use.passed == use.cases) {
      notes.emplace_back("passes again");
    } else if (use.passed > 0) {
      notes.push_back(fmt::format("passes again in {} of {} cases, such as {}", use.passed,
                                  use.cases, shorten(use.first_pass, 200)));
    } else if (use.cases == 0 && is_whole_run && had_its_chance(state, groups, use)) {
      notes.emplace_back("matches nothing");
    } else if (use.cases == 0 && is_whole_run && notes.empty()) {
      unseen.push_back(name);
    }
    if (!notes.empty()) lines.push_back(name + " " + join(notes, ", and "));
  }
  if (!unseen.empty()) lines.push_back(unseen_line(std::move(unseen)));
  return lines;
}

}  // namespace coord
