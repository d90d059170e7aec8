// What a Discovery found, in terms that belong to no framework.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "common/base/duration.h"
#include "common/base/fields.h"
#include "common/base/text.h"
#include "common/model/node.h"

namespace coord {

// By name; those without one by their place, from "1".
using MarkerArguments = std::map<std::string, std::string>;

struct FoundCase {
  std::string id;
  std::map<std::string, MarkerArguments> markers;  // Of those that were asked for.

  COORD_FIELDS(id, markers)
};

// Its settings rank like those of a `list` line: over the suite's, under `overrides`.
struct FoundItem {
  std::string name;  // A path, relative to the root or absolute, or a test's name.
  Strings markers;
  Strings tags;   // Added to the suite's.
  Strings locks;  // Added to the suite's.
  std::optional<int> gpus;
  int share = 0;            // If not 0, with `gpus` 1: see Demand::share.
  std::optional<int> cpus;  // A wish: see Demand::cpus_shrink.
  std::optional<Duration> timeout;
  bool timeout_is_default = false;  // Of its whole project, so it ranks under the suite's.
  bool exclusive = false;
  bool starts_own_ranks = false;  // It takes no launcher, and one node.
  std::string affinity;           // Unique within these findings.
  std::string skip;               // Why the framework itself won't run it.
  // Names of other items. Those that end first if they are selected; those that must pass first;
  // and those that are selected whenever this one is.
  Strings waits_for;
  Strings depends_on;
  Strings brings;
  std::string detail;  // For the framework alone.
  // For a CaseQuery: the cases that answer it, and how many there are in all. An item whose cases
  // could not be listed has no count.
  std::vector<FoundCase> cases;
  std::optional<std::size_t> case_count;
  std::uint64_t bytes = 0;  // Of a pytest file, whose length hints at its duration.
  bool is_empty = false;    // With the discovery's arguments and GPUs, it has no case to run.

  COORD_FIELDS(name, markers, tags, locks, gpus, share, cpus, timeout, exclusive, starts_own_ranks,
               affinity, skip, waits_for, depends_on, brings, detail, cases, case_count,
               timeout_is_default, is_empty, bytes)
};

struct Findings {
  std::vector<FoundItem> items;
  Strings missing;      // Targets that don't exist.
  Strings barren;       // Targets that exist, but hold no test.
  std::string listing;  // What a `list` command printed.
  // Added by the coordinator, for a task that awaits them: the run's nodes, by name.
  std::vector<NodeInfo> nodes;

  COORD_FIELDS(items, missing, barren, listing)
};

}  // namespace coord
