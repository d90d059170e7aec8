#pragma once

#include "coordinator/schedule/queue.h"
#include "coordinator/schedule/urgency.h"

namespace coord {

// How long shards should take on this cluster, and so where they stand in the queue.
class Estimates {
 public:
  void add(const ShardSpec& spec);
  // Call it when the nodes may have changed. True if their size has.
  bool see_nodes(const State& state);
  // True once, if what has been added or seen changes the standing of turns that wait already.
  bool take_revised(const State& state);

  // Of the whole shard, unsplit. History counts before `estimate`.
  [[nodiscard]] std::optional<Duration> time_of(const ShardSpec& spec) const;
  [[nodiscard]] std::optional<Duration> time_of(const State& state, const WorkItem& turn) const;
  // Of a company. None unless the time of at least one member is known.
  [[nodiscard]] std::optional<Duration> time_of(const State& state,
                                                const std::vector<Companion>& company) const;
  // Takes each attempt that has been judged.
  void observe(const ShardSpec& spec, Duration time);
  // To tell whether a turn fits a gap: its time, or else the longest that its suite's shards have
  // taken in this run.
  [[nodiscard]] std::optional<Duration> guess_for(const State& state, const WorkItem& turn) const;
  // For a shard of which nothing is known: the mean of the others.
  [[nodiscard]] Duration assumed_time() const;
  // The same, by the length of its file where that is known.
  [[nodiscard]] Duration assumed_time(const ShardSpec& spec) const;
  Standing standing_of(const State& state, const WorkItem& turn);

  [[nodiscard]] Queue::Scale scale() const { return {assumed_time(), std::max(node_gpus_, 1)}; }
  [[nodiscard]] bool has_chains() const { return has_chains_; }

  // The time that all known tests would take, if they could be spread evenly.
  [[nodiscard]] Duration even_time() const;
  // So many attempts with this demand could run side by side.
  [[nodiscard]] int room_for(const Demand& demand) const;

 private:
  // The work of some shards.
  struct Load {
    Duration longest{};
    double gpu_seconds = 0;
    double cpu_seconds = 0;
    // Of those whose times are unknown.
    double unknown_gpus = 0;
    double unknown_cpus = 0;
    bool has_unknown = false;

    void add(const Demand& demand, std::optional<Duration> time);
  };
  struct Suite {
    Load load;
    std::set<std::string> needed_by;
    std::optional<Duration> tail;
    std::optional<Duration> longest_seen;
  };

  [[nodiscard]] Urgency::Job job_of(const ShardSpec& spec, Duration time) const;
  double urgency_of(const State& state, const WorkItem& turn, std::optional<Duration> time);
  [[nodiscard]] Duration spread(const Load& load) const;
  Duration tail_of(Suite& suite);
  void forget_tails();

  std::map<std::string, Suite> suites_;
  Load all_;
  // The shards under each lock run in turn: their known time, and how many have none.
  std::map<std::string, std::pair<Duration, int>> locks_;
  double known_seconds_ = 0;
  std::size_t known_ = 0;
  std::set<std::string> models_;
  int gpus_ = 0;
  int cpus_ = 0;
  int node_gpus_ = 0;
  Urgency urgency_;
  bool has_chances_ = false;
  bool has_chains_ = false;
  bool has_tails_ = false;
  bool depends_on_models_ = false;
  bool is_revised_ = false;
};

}  // namespace coord
