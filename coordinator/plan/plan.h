// The state of planning: what has become of each suite so far.
#pragma once

#include "coordinator/manifest/shard_maker.h"
#include "coordinator/manifest/suite_reader.h"
#include "coordinator/plan/claims.h"
#include "coordinator/plan/filter.h"
#include "coordinator/plan/items.h"

namespace coord::manifest {

struct SuiteProgress {
  bool may_run = false;       // The selection may give it shards that run.
  bool is_needed = false;     // Another suite needs it, so no filter applies.
  bool owes_cases = false;    // It is wrong if no case of it runs.
  bool is_partial = false;    // The selection left some of it out.
  bool is_narrowed = false;   // See SuiteRules.
  bool saw_all_items = true;  // Only then can an override be reported as unused.
};

struct Plan {
  Plan(const Disk& disk, std::size_t max_shards, Selection selection)
      : context(disk, max_shards), filter(std::move(selection)) {}

  Context context;
  Documents documents;
  Suites suites;
  Filter filter;
  NodeRules node_rules;

  std::vector<SuiteProgress> progress;  // For each suite.
  std::unordered_set<std::string> ids;
  std::unordered_set<const Value*> matched_overrides;
  std::deque<Source> listings;  // Kept, since the context remembers places in them.
  Claims claims;
  bool forgives_gaps = false;
  bool keeps_settings = false;
  std::unordered_map<std::string, std::vector<Setting>> settings;
};

}  // namespace coord::manifest
