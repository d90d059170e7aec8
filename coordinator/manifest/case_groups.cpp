#include "coordinator/manifest/case_groups.h"

#include "common/base/glob.h"

namespace coord::manifest {

std::vector<CaseGroup> group_cases(Framework framework, const FoundItem& item,
                                   const std::vector<Match>& candidates, const CaseChoice* choice) {
  std::vector<CaseGroup> groups;
  std::map<std::vector<Match>, std::size_t> places;
  CaseGroup rest{.globs = choice != nullptr ? choice->globs : Strings{}};
  std::size_t grouped = 0;
  for (const FoundCase& one : item.cases) {
    if (choice != nullptr && !choice->cases.contains(one.id)) continue;
    std::vector<Match> matches;
    bool is_apart = false;
    for (const Match& match : candidates) {
      auto arguments = match.rule->match_case(one);
      if (!arguments) continue;
      is_apart |= match.rule->is_for_cases();
      matches.push_back({match.rule, match.captures, std::move(*arguments)});
    }
    if (!is_apart) {
      if (choice != nullptr) rest.cases.push_back(one.id);
      continue;
    }
    const auto [place, is_new] = places.try_emplace(matches, groups.size());
    if (is_new) groups.push_back({std::move(matches)});
    CaseGroup& group = groups[place->second];
    group.cases.push_back(one.id);
    ++grouped;
    // With the group's GPUs, the case may have more parameters.
    if (std::string family = family_of(framework, one.id);
        !family.empty() && !contains(group.globs, family))
      group.globs.push_back(std::move(family));
  }
  if (grouped > 0 && (choice != nullptr ? rest.cases.empty() : grouped == item.case_count))
    return groups;
  for (const Match& match : candidates) {
    if (!match.rule->is_for_cases()) rest.matches.push_back(match);
  }
  groups.push_back(std::move(rest));
  return groups;
}

void give_cases(const FoundItem& item, const CaseGroup& group, ShardSpec& spec) {
  spec.cases = group.cases;
  spec.case_globs = group.globs;
  if (group.globs.empty()) return;
  const std::set<std::string_view> own(group.cases.begin(), group.cases.end());
  for (const FoundCase& one : item.cases) {
    if (!own.contains(one.id) && any_id_glob_matches(group.globs, one.id))
      spec.other_cases.push_back(one.id);
  }
}

}  // namespace coord::manifest
