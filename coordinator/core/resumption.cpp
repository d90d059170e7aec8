// From the state in a journal to a core that goes on.
#include <algorithm>

#include "coordinator/core/coordinator.h"
#include "coordinator/metrics/measures.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {

Coordinator::Coordinator(State earlier, Duration node_timeout, Duration hold,
                         const std::vector<ShardEnded>& salvaged)
    : state_(std::move(earlier)), now_(state_.now), resumed_hold_(now_ + hold) {
  record(RunResumed{node_timeout});
  while (!state_.running.empty()) close_broken_attempt(state_.running.begin()->first);
  for (const ShardEnded& failure : salvaged) {
    if (failure.shard >= state_.shards.size()) {
      add_problem({.kind = Problem::Kind::Failed,
                   .text = "a shard had failed in the journal's dropped lines: " +
                           one_line(failure.verdict.reason)});
    } else if (const Shard& shard = state_.shards[failure.shard];
               !shard.verdict && shard.spec.role == Role::Test) {
      record(failure);
    }
  }

  const auto count = static_cast<ShardIndex>(state_.shards.size());
  for (ShardIndex index = 0; index < count; ++index) {
    const Shard& shard = state_.shards[index];
    if (shard.superseded && !shard.verdict)
      record(ShardEnded{index, {Outcome::NotRun, std::string(kBrokeOff)}});
    if (!shard.superseded) earlier_ids_.emplace(shard.spec.role, shard.spec.id);
    dependencies_.add(state_, index);
    if (!shard.has_unheard_attempt()) continue;
    for (const std::string& lock : shard.spec.demand.locks) locks_held_until_[lock] = resumed_hold_;
  }
  for (ShardIndex index = 0; index < count; ++index) {
    if (state_.shards[index].verdict) {
      dependencies_.ended(state_, index);
      if (fails_run(state_.shards[index])) failures_.insert(index);
    } else {
      open_[index] = {};
      estimates_.add(state_.shards[index].spec);
      to_admit_.push_back(index);
    }
  }
  recall_suspicion();
  // The run may have broken off between a quarantine and the discounts that follow from it.
  for (const auto& [index, open] : open_) {
    if (!suspicion_.doubts(index)) continue;
    for (const Attempt& attempt : state_.shards[index].attempts) discount_if_quarantined(attempt);
  }
  recall_suspicion();
}

// From the first failure that has no verdict yet. Nothing before that can matter to a control.
void Coordinator::recall_suspicion() {
  const auto has_failed = [](const Attempt& attempt) {
    return is_failure(attempt.judgement.value_or(Judgement{}).outcome);
  };
  suspicion_ = {};
  Duration first = Duration::max();
  for (const auto& [index, open] : open_) {
    for (const Attempt& attempt : state_.shards[index].attempts) {
      if (has_failed(attempt)) first = std::min(first, attempt.start);
    }
  }
  std::vector<const Attempt*> attempts = state_.attempts_since(first);
  std::sort(attempts.begin(), attempts.end(), [](const Attempt* a, const Attempt* b) {
    return std::pair(a->end, a->id) < std::pair(b->end, b->id);
  });
  for (const Attempt* attempt : attempts) {
    if (!has_failed(*attempt) || open_.contains(attempt->turn.shard))
      suspicion_.observe(state_, *attempt);
  }
}

void Coordinator::close_broken_attempt(AttemptId id) {
  const Attempt& attempt = *state_.running_attempt(id);
  const Judgement lost{Outcome::Lost, std::string(kBrokeOff)};
  Judgement judgement = lost;
  bool was_refused = false;
  bool has_lost_node = false;
  for (const NodeReport& report : attempt.reports) {
    was_refused |= report.ending == Ending::Refused;
    has_lost_node |= report.ending == Ending::Lost;
    // One node had seen it fail, so a second try must not turn it green.
    if (report.ending == Ending::TimedOut ||
        (report.ending == Ending::Finished && !report.fault.empty()))
      judgement = judge(state_.shards[attempt.turn.shard].spec, {&report, 1});
    for (const RankReport& rank : report.ranks) {
      if (report.ending <= Ending::TimedOut && !rank.interrupted &&
          is_failure(rank.account.outcome))
        judgement = {rank.account.outcome,
                     fmt::format("rank {}: {}", rank.rank, rank.account.reason)};
    }
  }
  // Then the failure that one node saw may only follow from that.
  if (has_lost_node) judgement = lost;
  const bool was_whole = attempt.awaited.empty() && !was_refused;
  if (was_whole)
    judgement = weigh_readings(state_, attempt,
                               judge(state_.shards[attempt.turn.shard].spec, attempt.reports));
  judgement = with_first_failure(attempt, std::move(judgement));
  for (const std::size_t seat : std::set(attempt.awaited))
    record(NodeReported{id, seat, {.ending = Ending::Lost, .fault = lost.reason}});
  record(AttemptEnded{
      id, {attempt.turn.shard, attempt.turn.part, attempt.turn.round}, judgement, !was_whole});
}

std::vector<Expand> Coordinator::ended_tasks() const {
  std::vector<Expand> tasks;
  for (ShardIndex index = 0; index < state_.shards.size(); ++index) {
    const Shard& task = state_.shards[index];
    if (!finds_shards(task.spec) || !task.verdict) continue;
    Findings found =
        task.attempts.empty() ? Findings{} : task.attempts.back().reports.front().findings;
    tasks.push_back({index, with_nodes(task.spec, std::move(found), task.nodes_at_end),
                     is_green(task.verdict->outcome)});
  }
  return tasks;
}

}  // namespace coord
