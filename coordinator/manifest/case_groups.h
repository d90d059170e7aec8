// Sorts the cases of a file into the groups that run apart, and the rest.
#pragma once

#include <set>

#include "coordinator/manifest/overrides.h"

namespace coord::manifest {

// What --case or FILE::CASE wants of a file.
struct CaseChoice {
  std::set<std::string> cases;  // Of those that were listed.
  Strings globs;                // For those that were not.
};

// Cases that the same overrides match.
struct CaseGroup {
  std::vector<Match> matches;
  Strings cases;  // Those that were listed. A rest that takes all others names none.
  Strings globs;
};

// The rest comes last, and is left out if it has no case. `candidates` are the overrides that match
// the file, and `choice` is null if all of it is wanted.
std::vector<CaseGroup> group_cases(Framework framework, const FoundItem& item,
                                   const std::vector<Match>& candidates, const CaseChoice* choice);

// Keeps `spec` to the group's cases.
void give_cases(const FoundItem& item, const CaseGroup& group, ShardSpec& spec);

}  // namespace coord::manifest
