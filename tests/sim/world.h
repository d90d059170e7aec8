// What the parties of a simulation share: chance, the clock, the network, and the pretend
// processes.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "common/model/messages.h"
#include "common/wire/link.h"

namespace coord::sim {

using namespace std::chrono_literals;

inline constexpr Duration kNodeTimeout = 6s;
inline constexpr Duration kNever = kLongestDuration;

// A shard's `item` says how its pretend test behaves. Any other passes.
inline constexpr std::string_view kUnsteady = "unsteady";  // Fails every other time.
inline constexpr std::string_view kHangs = "hangs";

// SplitMix64. The standard distributions differ between libraries, and a seed must replay anywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  int below(std::size_t limit) { return static_cast<int>(next() % limit); }
  bool percent(int chance) { return below(100) < chance; }
  Duration up_to(Duration limit) { return Duration(1 + next() % limit.count()); }

 private:
  std::uint64_t next();

  std::uint64_t state_;
};

// Breaks a promise that coord relies on, to show that the checks notice.
enum class Sabotage { None, KeepersIgnoreDeadlines, AgentsIgnoreGpus, NoResends, DiskForgets };

// Both directions between the coordinator and one node.
struct Cable {
  struct Direction {
    std::multimap<Duration, Envelope> in_flight;  // By the time of arrival.
    Duration cut_until{};
    bool keeps = false;  // What is sent while it is cut arrives afterwards, as with TCP.

    [[nodiscard]] Duration next_arrival() const;
    std::optional<Envelope> take(Duration now);
  };
  Direction up;
  Direction down;
};

// The processes under one keeper. They need no agent to end, so their end is worked out on demand.
struct ProcessTree {
  int node = 0;
  std::string agent;    // The process that started them.
  std::string attempt;  // Unique over all coordinators.
  std::string turn;     // Empty once the test itself is gone, and `after` runs.
  Strings locks;
  Strings gpus;
  int share = kWholeGpu;
  bool ignores_sigterm = false;
  Duration deadline = kNever;
  Duration killed_at = kNever;

  void terminate(Duration now, Duration grace);
  [[nodiscard]] Duration gone_at() const;
};

class World {
 public:
  World(std::uint64_t seed, Sabotage chosen) : dice(seed), sabotage(chosen) {}

  void transmit(Cable::Direction& direction, Envelope envelope);
  // Complains if the newcomer must not run beside those that live.
  void start(std::shared_ptr<ProcessTree> tree);
  // When the leases are free that the keepers of a node's dead agents hold.
  [[nodiscard]] Duration leases_free_at(int node, const std::string& agent) const;
  std::string new_name() { return std::to_string(++names_); }
  void complain(const std::string& what);

  Dice dice;
  Sabotage sabotage;
  Duration now{};
  bool has_faults = true;
  int mishap_percent = 0;  // For each of: dropped, repeated, very late.
  std::deque<Cable> cables;
  // For each turn and each of its attempts, on how many nodes the test really passed.
  std::map<std::string, std::map<std::string, int>> passes;
  std::string complaint;  // The first.

 private:
  std::vector<std::shared_ptr<ProcessTree>> trees_;
  std::set<std::tuple<std::string, std::string, std::uint64_t>> transmitted_;
  int names_ = 0;
};

// What an agent offers its jobs.
struct JobHost {
  World& world;
  int node = 0;
  std::string process;
  std::function<void(const Message&)> send;
  Duration keep_until{};
};

}  // namespace coord::sim
