#pragma once

#include <algorithm>

#include "coordinator/core/coordinator.h"
#include "coordinator/state/tally.h"
#include "coordinator/store/journal.h"

namespace coord {

inline ShardSpec shard(const std::string& id, int gpus = 1, int nodes = 1) {
  ShardSpec spec{.id = id, .suite = id.substr(0, id.find('/'))};
  spec.framework = Framework::Pytest;
  spec.demand = {.gpus = gpus, .nodes = nodes, .cpus = gpus == 0 ? 1 : 0};
  spec.launcher = nodes > 1 ? Launcher::Mpi : Launcher::None;
  return spec;
}

// A case for each letter: p(assed), f(ailed), s(kipped), n(ot run), or a space for none.
inline NodeReport report(Outcome outcome, std::string_view cases = "") {
  Account account{outcome, std::string(name_of(outcome))};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const std::size_t kind = std::string_view("spnf").find(cases[i]);
    if (kind != std::string_view::npos)
      account.cases.push_back({fmt::format("c{}", i), static_cast<CaseOutcome>(kind)});
  }
  return {.ranks = {{.account = account}}};
}

// The real core, with the test in the role of its agents and its clock.
class FakeCluster {
 public:
  explicit FakeCluster(std::initializer_list<int> gpus, RunOptions options = {})
      : core({.version = kJournalVersion, .options = options}) {
    for (const int count : gpus) {
      GpuInventory inventory;
      for (int gpu = 0; gpu < count; ++gpu)
        inventory.gpus.push_back({std::to_string(gpu), fmt::format("GPU-{}", gpu)});
      add_node(inventory);
    }
    core.set_roster(Roster::Final);
  }

  void add_node(GpuInventory inventory) {
    core.node_joined({.name = fmt::format("n{}", core.state().nodes.size()),
                      .cpus = 2,
                      .inventory = std::move(inventory)});
  }

  void submit(std::vector<ShardSpec> shards) {
    core.add({std::move(shards)});
    step();
  }

  void step(Duration later = {}) {
    core.set_time(now += later);
    Step done = core.step();
    journal.insert(journal.end(), done.entries.begin(), done.entries.end());
    sent = std::move(done.sends);
    expansions = std::move(done.expansions);
  }

  [[nodiscard]] const Shard& find(const std::string& id) const {
    const auto& shards = core.state().shards;
    return *std::find_if(shards.begin(), shards.end(),
                         [&](const Shard& one) { return one.spec.id == id; });
  }
  [[nodiscard]] const Attempt& last_attempt(const std::string& id) const {
    return find(id).attempts.back();
  }
  [[nodiscard]] std::string outcome(const std::string& id) const {
    return std::string(find(id).verdict ? name_of(outcome_of(find(id))) : "open");
  }
  [[nodiscard]] std::string reason(const std::string& id) const {
    return find(id).verdict.value_or(Judgement{}).reason;
  }

  [[nodiscard]] Strings running() const {
    Strings ids;
    for (const auto& [attempt, index] : core.state().running)
      ids.push_back(core.state().shards[index].spec.id);
    return ids;
  }

  // The oldest running attempt of that shard hears from one of its nodes.
  void finish(const std::string& id, NodeReport result = report(Outcome::Passed, "p"),
              std::size_t seat = 0) {
    const auto& attempts = find(id).attempts;
    const Attempt& attempt = *std::find_if(attempts.begin(), attempts.end(),
                                           [](const Attempt& one) { return !one.judgement; });
    core.receive(attempt.seats[seat].node, Report{attempt.id, std::move(result)});
    step();
  }

  Coordinator core;
  Duration now{};
  std::vector<Entry> journal;
  std::vector<Send> sent;
  std::vector<Expand> expansions;
};

}  // namespace coord
