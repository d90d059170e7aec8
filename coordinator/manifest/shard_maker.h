// Settles the keys of a suite into the specs of its shards and tasks.
#pragma once

#include "common/model/findings.h"
#include "coordinator/manifest/case_groups.h"
#include "coordinator/manifest/setting.h"
#include "coordinator/manifest/suite.h"
#include "coordinator/manifest/sweep_targets.h"

namespace coord::manifest {

class ShardMaker {
 public:
  ShardMaker(const Suite& suite, const MatrixEntry& entry, Context& context);

  [[nodiscard]] const std::string& entry_id() const { return entry_id_; }
  [[nodiscard]] Each each() const { return each_; }
  // With `each`, how the ids of pinned shards start: "suite[node=". Otherwise empty.
  [[nodiscard]] std::string pinned_prefix() const;
  [[nodiscard]] std::string id_of(const std::string& item,
                                  const SweepTarget* target = nullptr) const;

  // What holds for the matrix entry, without the values that need an item.
  Draft settle_entry(std::vector<Setting>* settings = nullptr);

  struct Shard {
    Draft draft;
    std::vector<const Override*> matched;
    bool is_valid = false;  // Otherwise the context has the reason.
  };
  // A `run` suite has one item, without a name. `line` is what a `list` command said of the item.
  Shard settle_item(const FoundItem& item, const Layer* line, const SweepTarget* target = nullptr,
                    std::vector<Setting>* settings = nullptr, const CaseChoice* choice = nullptr);

  // The Discovery or Expansion that finds the entry's items.
  [[nodiscard]] ShardSpec task(Draft entry, CaseQuery cases) const;
  // The one skipped shard that stands for all of the entry's items.
  [[nodiscard]] ShardSpec stand_in(Draft entry, std::string reason) const;

 private:
  // An item, or some of its cases.
  struct Subject {
    const FoundItem& item;
    const Layer* line;
    const SweepTarget* target;
    std::string id;    // The shard's.
    std::string name;  // For messages.
  };

  Draft settle(const Subject& subject, const std::vector<Match>& matches,
               std::vector<Setting>* settings);
  [[nodiscard]] Scope scope(const std::string& id) const;
  void fill_in(Draft& draft, const std::string& id) const;
  void fit_to_each(const Winners& winners, const FoundItem& item, const std::string& id,
                   Draft& draft);
  void refuse_missing_launcher(const Winners& winners, const std::string& id);
  void check_item(const Winners& winners, const Layer* line, ShardSpec& spec);

  const Suite& suite_;
  const MatrixEntry& entry_;
  Context& context_;
  std::string entry_id_;
  Each each_ = Each::None;
};

void refuse_nodes_without_launcher(const KeyValue& nodes, std::string_view id, Context& context);

}  // namespace coord::manifest
