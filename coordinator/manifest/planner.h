#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "common/model/findings.h"
#include "common/model/run_rules.h"
#include "common/os/files.h"

namespace coord {

// Which shards a run takes. Each kind of filter that is given must hold; within one, any value.
struct Selection {
  Strings suites;
  Strings tags;
  Strings only;
  // --failed-in: the ids that didn't end green. One without an item stands for all of its items.
  std::optional<std::set<std::string>> failed;
  // --changed-since: paths relative to the root.
  std::optional<Strings> changed;
};

struct PlanOptions {
  std::map<std::string, std::string> vars;
  Selection selection;
  // For `check` and `list`, which run no test: nothing waits for `needs`.
  bool runs_no_test = false;
  bool explain = false;  // Keep what `explain` needs.
};

// Which rule gave a key of a shard its value.
struct Setting {
  std::string key;
  std::string value;
  std::string source;  // Such as "override at full.yaml:12".
};

// Turns a manifest into shards, some at once and the others as their items are found.
class Planner {
 public:
  // The error holds all of the manifest's mistakes, ready to print.
  static Result<Planner> load(const fs::path& manifest, PlanOptions options);

  Planner(Planner&&) noexcept;
  Planner& operator=(Planner&&) noexcept;
  ~Planner();

  [[nodiscard]] const RunRules& rules() const;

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
