#pragma once

#include <unordered_map>

#include "coordinator/state/state.h"

namespace coord {

// Holds shards back until the suites and shards that they wait for have ended.
class Dependencies {
 public:
  struct Clear {};
  struct Held {};
  struct Barred {
    std::string reason;
  };
  using Status = std::variant<Clear, Held, Barred>;

  // Add all shards of a batch before checking any of them.
  void add(const State& state, ShardIndex shard);
  // A shard that is held comes back from `ended`, to be checked again.
  Status check(const State& state, ShardIndex shard);
  std::vector<ShardIndex> ended(const State& state, ShardIndex shard);
  std::vector<ShardIndex> release_all();
  // The shards that are held, by what they wait for.
  [[nodiscard]] std::map<std::string, std::vector<ShardIndex>> held(const State& state) const;
  [[nodiscard]] bool is_awaited(const State& state, ShardIndex shard) const;

 private:
  struct Suite {
    std::vector<ShardIndex> shards;
    std::size_t open = 0;
    std::vector<ShardIndex> held;
    std::optional<bool> passed;
  };

  bool has_passed(const State& state, const std::string& name);

  std::map<std::string, Suite> suites_;
  std::unordered_map<std::string_view, ShardIndex> tests_;  // The state owns the ids.
  std::map<ShardIndex, std::vector<ShardIndex>> held_by_shard_;
};

}  // namespace coord
