#pragma once

#include <optional>
#include <set>

#include "common/base/text.h"

namespace coord {

// Which shards a run takes. Each kind of filter that is given must hold; within one, any value.
struct Selection {
  Strings suites;
  Strings tags;
  Strings only;
  // --failed-in: the ids that didn't end green. One without an item stands for all of its items,
  // and a suite's name for all of its shards.
  std::optional<std::set<std::string>> failed;
  // --changed-since: paths relative to the root.
  std::optional<Strings> changed;
  // With it: the suites and matrix entries, by id, that run whatever `if_changed` says.
  Strings edited;
  Strings skip_tags;
  Strings cases;  // Globs on their ids.
  Strings args;   // For the framework of the chosen suites.
};

}  // namespace coord
