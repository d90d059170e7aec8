// The entry to planning: from a manifest and the command line's filters to shards.
#pragma once

#include <map>
#include <memory>

#include "common/model/findings.h"
#include "common/model/run_rules.h"
#include "coordinator/manifest/disk.h"
#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/setting.h"
#include "coordinator/plan/selection.h"

namespace coord {

struct PlanOptions {
  std::map<std::string, std::string> vars;
  Selection selection;
  // For `check` and `list`, which run no test: nothing waits for `needs`.
  bool runs_no_test = false;
  // For `check`: a glob that matches nothing may name what a build has yet to make.
  bool forgives_gaps = false;
  bool explain = false;  // Keep what `explain` needs.
  std::size_t max_shards = manifest::kMaxShards;
};

// Turns a manifest into shards, some at once and the others as their items are found.
class Planner {
 public:
  // The error holds all of the manifest's mistakes, ready to print.
  static Result<Planner> load(const fs::path& manifest, PlanOptions options);
  // The same with other files than this machine's. `disk` must outlive the planner.
  static Result<Planner> load(const fs::path& manifest, PlanOptions options,
                              const manifest::Disk& disk);

  Planner(Planner&&) noexcept;
  Planner& operator=(Planner&&) noexcept;
  ~Planner();

  [[nodiscard]] const RunRules& rules() const;
  // Whether it is selected or not.
  [[nodiscard]] bool has_suite(const std::string& name) const;

  // The shards that are known at once, and a Discovery or an Expansion for each of the rest.
  Batch start();
  // The shards that such a task stood for. `complete` is false if the task failed.
  Batch expand(const ShardSpec& task, const Findings& findings, bool complete);
  // What can be said only when all tasks are expanded: filters and overrides that matched nothing.
  std::vector<Problem> finish();

  [[nodiscard]] std::vector<Setting> explain(const std::string& shard_id) const;
  // Files under the root that are named like tests and belong to no suite.
  [[nodiscard]] Strings unclaimed_files() const;

 private:
  struct State;
  explicit Planner(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace coord
