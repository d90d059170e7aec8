// The life of each shard, from its arrival to its verdict:
//
//   Admitting ▶ (Splitting) ▶ (Gathering) ▶ Working ◀▶ (OnTrial, InDoubt) ▶ (Expanding) ▶ its
//   verdict
#pragma once

#include "coordinator/core/dependencies.h"
#include "coordinator/core/scheduler.h"
#include "coordinator/core/start_triage.h"

namespace coord {

// The findings of a task, with the first `joined` nodes if the task awaited them.
Findings with_nodes(const State& state, const ShardSpec& task, Findings findings,
                    std::size_t joined);

class Shards {
 public:
  // The state's shards that have no verdict are admitted again. A shard whose node never reported
  // may still run there, so it waits until `earlier_tests_end`.
  Shards(Recorder& run, Scheduler& scheduler, const Triage& triage, StartTriage& starts,
         Duration earlier_tests_end);

  // Add all shards of a batch before `admit_ready`.
  void add(ShardSpec spec);
  void admit_ready();
  // Both need the scheduler's estimates to be up to date.
  void split_ready();
  void gather_ready();
  // Of an attempt that runs. It may have told of a failed case.
  void on_news(const Attempt& attempt);
  void on_closed(const ClosedAttempt& closed);
  void on_departure(const Departure& departure);
  // The shards that this task stood for have been added.
  void on_expanded(ShardIndex task);
  // The doubt about its hardware may have ended.
  void reconsider(ShardIndex shard);
  // The doubt about its start may have ended.
  void end_trial(ShardIndex shard);
  // For a shard with a verdict, and again once its failures are attributed.
  void count_if_failed(ShardIndex shard);
  // Call it when the run has begun to stop.
  void stop();
  // Call it when only held shards are left. They wait for each other, so they end as not run.
  void end_held();
  std::vector<ShardIndex> take_ended_controls() { return std::exchange(ended_controls_, {}); }

  [[nodiscard]] bool all_ended() const { return open_.empty(); }
  // How many shards count against --max-failures. A shard counts from its first failed case that no
  // retry or control can save, and while its hardware is in doubt.
  [[nodiscard]] std::size_t failures() const { return failures_.size(); }
  [[nodiscard]] std::vector<ShardIndex> in_doubt() const;
  [[nodiscard]] bool are_all_in_doubt() const { return in_doubt().size() == open_.size(); }
  // No shard moves on without an attempt or a verdict from elsewhere.
  [[nodiscard]] bool are_at_rest() const;
  [[nodiscard]] std::vector<Wait> waits() const;

 private:
  // It is about to be checked, or `dependencies_` holds it.
  struct Admitting {};
  struct Splitting {
    std::optional<ShardIndex> census;
  };
  // It waits to be put in a company, or for its part of the company's attempt.
  struct Gathering {};
  // Its parts are queued or run.
  struct Working {
    int parts_left = 0;
    int refusals = 0;
    std::string unfinished;  // Why a part was dropped.
    bool is_failed = false;  // That reason is a failure.
  };
  // It waits for the controls of its start.
  struct OnTrial {
    Working work;
  };
  // Its verdict is pending, until its hardware is cleared or convicted.
  struct InDoubt {
    Working work;
  };
  // A task whose findings the planner turns into shards.
  struct Expanding {
    Judgement verdict;
  };
  using Phase = std::variant<Admitting, Splitting, Gathering, Working, OnTrial, InDoubt, Expanding>;

  Working& working(ShardIndex shard) { return std::get<Working>(open_.at(shard)); }
  void count_failure_early(const Attempt& attempt);
  // The base may have this failure too, so it counts against --max-failures only once its label is
  // not `known`. An empty `case_id` stands for any case.
  [[nodiscard]] bool may_be_spared(const Shard& shard, std::string_view case_id = {}) const;
  void open(ShardIndex shard);
  void admit(ShardIndex shard);
  void queue_or_gather(ShardIndex index);
  void queue_parts(ShardIndex index);
  void gather(const std::vector<ShardIndex>& shards);
  void disband(const Shard& company);
  void queue_again(const Withdrawn& withdrawn);
  void queue_follow_up(const Attempt& ended, std::optional<Duration> lives_until);
  void drop_part(ShardIndex shard, const std::string& reason);
  void finish_part(ShardIndex shard);
  void conclude(ShardIndex index, Working work);
  void expand(ShardIndex task, Findings findings, Judgement verdict);
  void end_unrun(ShardIndex index, const std::string& reason);
  void end(ShardIndex shard, Judgement verdict);

  Recorder& run_;
  const State& state_;
  Scheduler& scheduler_;
  const Triage& triage_;
  StartTriage& starts_;
  Duration earlier_tests_end_;
  std::map<ShardIndex, Phase> open_;  // Those without a verdict.
  Dependencies dependencies_;
  std::map<ShardIndex, ShardIndex> counted_;  // The test of each census that is open.
  std::set<ShardIndex> failures_;
  // The shards whose turn it is to move on, in order.
  std::deque<ShardIndex> to_admit_;
  std::vector<ShardIndex> to_split_;
  std::vector<ShardIndex> to_gather_;
  std::vector<ShardIndex> ended_controls_;
};

}  // namespace coord
