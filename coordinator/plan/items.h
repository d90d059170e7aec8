// Gets the items of one matrix entry, from this machine's files or from what an agent found.
#pragma once

#include <map>

#include "common/model/findings.h"
#include "coordinator/manifest/case_groups.h"
#include "coordinator/manifest/suite.h"

namespace coord::manifest {

struct Items {
  std::vector<FoundItem> found;
  std::vector<Layer> lines;  // For `list`: one for each of `found`.
  Values values;             // What `lines` point to.
  // For those of `found`, by name, of which only some cases are wanted.
  std::map<std::string, CaseChoice> choices;
  // The targets that gave nothing.
  std::vector<Diagnostic> gaps;
};

// For `files` and `gtest`.
Items glob_items(const Suite& suite, const std::vector<Placed>& globs, const Context& context);

// For `pytest` and `ctest`.
Items discovered_items(const Suite& suite, const std::vector<Placed>& targets,
                       const Findings& findings);

// Gives items that a glob has found the cases that a discovery has listed.
void add_listed_cases(Items& items, const Findings& findings);

// For `list`. Bad lines are left out, and reported to `context`.
Items listed_items(const Suite& suite, const Source& listing, Context& context);

}  // namespace coord::manifest
