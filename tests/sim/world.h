// What the parties of a simulation share: chance, the clock, the network, and the pretend
// processes.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "agent/core/lease_store.h"
#include "common/model/gpu_sample.h"
#include "common/model/messages.h"
#include "common/wire/link.h"
#include "tests/sim/cards.h"

namespace coord::sim {

using namespace std::chrono_literals;

inline constexpr Duration kNodeTimeout = 6s;
inline constexpr Duration kNever = kLongestDuration;

// A shard's `item` says how its pretend test behaves. Any other passes.
inline constexpr std::string_view kUnsteady = "unsteady";  // Fails every other time.
inline constexpr std::string_view kHangs = "hangs";
inline constexpr std::string_view kOneCase = "one case";  // And does as `Cards::tests` says.
// What a test sends as it fails by its own fault.
inline constexpr std::string_view kFailureLog = "failure.log";

// Only a shard that may be split has several.
Strings cases_in(const ShardSpec& spec);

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
enum class Sabotage {
  None,
  KeepersIgnoreDeadlines,
  AgentsIgnoreGpus,
  NoResends,
  DiskForgets,
  FailuresAreToldLate
};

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

// A lease or a ticket in a node's lease folder. It lasts while an agent or a keeper has a copy.
struct Hold {
  int node = 0;
  std::string agent;
  std::string lease;
  bool is_shared = false;
  std::optional<Ticket> ticket;
};
using Holds = std::vector<std::shared_ptr<Hold>>;

// Every test that ends on it fails.
struct BadGpu {
  std::string uuid;
  Duration since = kNever;
  bool has_xid = false;  // Without one, only a control can tell.
};

// The processes under one keeper. They need no agent to end, so their end is worked out on demand.
struct ProcessTree {
  std::string attempt;  // Unique over all coordinators.
  std::string turn;     // Empty once the test itself is gone, and `after` runs.
  Strings locks;
  Strings gpus;
  int share = kWholeGpu;
  bool ignores_sigterm = false;
  Duration deadline = kNever;
  Duration killed_at = kNever;
  Holds holds;

  void terminate(Duration now, Duration grace);
  [[nodiscard]] Duration gone_at() const;
};

class World {
 public:
  World(std::uint64_t seed, Sabotage chosen) : dice(seed), sabotage(chosen) {}

  void transmit(Cable::Direction& direction, Envelope envelope);
  // Complains if the newcomer must not run beside those that live.
  void start(std::shared_ptr<ProcessTree> tree);
  std::shared_ptr<Hold> hold(Hold wanted);
  Holds holds_on(int node);
  // A test of another run takes that GPU for a time, if it is free.
  void start_rival(int node, const std::string& gpu, Duration length);
  void hold_memory(const std::string& gpu, Duration length);
  [[nodiscard]] bool is_broken(const std::string& gpu) const {
    return gpu == bad_gpu.uuid && now >= bad_gpu.since;
  }
  [[nodiscard]] bool is_disk_full(int node) const {
    return disk_full_until.contains(node) && now < disk_full_until.at(node);
  }
  std::string new_name() { return std::to_string(++names_); }
  void complain(const std::string& what);

  Dice dice;
  Sabotage sabotage;
  Duration now{};
  bool has_faults = true;
  int mishap_percent = 0;  // For each of: dropped, repeated, very late.
  std::deque<Cable> cables;
  Cards cards;
  int busy_percent = kDefaultBusyPercent;
  BadGpu bad_gpu;
  std::map<std::string, Duration> memory_held_until;  // By GPU.
  std::map<int, Duration> disk_full_until;            // By node.
  // An agent that is killed just after a test has failed, when the failure is easiest to lose.
  struct Ambush {
    Duration at = kNever;
    int node = 0;
  } ambush;

  std::set<std::string> met_bad_gpu;                          // Shards.
  std::map<std::string, std::set<std::string>> passed_cases;  // By shard.
  // For each turn and each of its attempts, on how many nodes the test really passed.
  std::map<std::string, std::map<std::string, int>> passes;
  std::string complaint;  // The first.

 private:
  void forget_gone_trees();

  std::vector<std::shared_ptr<ProcessTree>> trees_;
  std::vector<std::weak_ptr<Hold>> holds_;
  std::set<std::tuple<std::string, std::string, std::uint64_t>> transmitted_;
  int names_ = 0;
};

}  // namespace coord::sim
