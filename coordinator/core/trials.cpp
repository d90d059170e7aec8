// The coordinator's side of "test or hardware?": controls, quarantines, and the verdicts that wait
// for them.
#include "coordinator/core/coordinator.h"
#include "coordinator/schedule/misfit.h"
#include "coordinator/state/tally.h"

namespace coord {

void Coordinator::weigh_evidence() {
  for (const ShardIndex control : std::exchange(ended_trials_, {})) end_trial(control);
  if (state_.stopping) suspicion_.close_all();
  for (const Suspicion::Trial& trial : suspicion_.open_trials(state_))
    add_control(trial.control, trial);
  for (const ShardIndex shard : suspicion_.take_cleared()) {
    if (in_doubt_.contains(shard)) conclude_shard(shard);
  }
}

void Coordinator::add_control(ShardSpec control, Suspicion::Trial trial) {
  const auto index = static_cast<ShardIndex>(state_.shards.size());
  control.task_name = fmt::format("{}-{}", control.demand.on_nodes.front(), index);
  trials_.emplace(index, std::move(trial));
  add({.shards = {std::move(control)}});
}

void Coordinator::end_trial(ShardIndex control) {
  Suspicion::Trial trial = std::move(trials_.extract(control).mapped());
  const Hardware suspect = trial.suspect;
  const Judgement verdict = state_.shards[control].verdict.value_or(Judgement{});
  const bool was_counter = !trial.control_failure.empty();
  if (suspect.gpu != Hardware::kWholeNode &&
      state_.nodes[suspect.node].gpu_status(suspect.gpu).state == GpuState::Quarantined) {
    return convict(suspect, "");
  }
  if (!was_counter && is_failure(verdict.outcome)) {
    trial.control_failure = verdict.reason.empty() ? "failed" : verdict.reason;
    return add_control(trial.counter, trial);
  }
  if (was_counter && verdict.outcome == Outcome::Passed) {
    return convict(suspect, fmt::format("{} ({}), which passed elsewhere before and after",
                                        trial.control.id, trial.control_failure));
  }
  if (was_counter) suspicion_.distrust(trial.control.id);
  suspicion_.close(suspect);
}

// `evidence` is empty if the driver has given its own.
void Coordinator::convict(Hardware suspect, const std::string& evidence) {
  const Node& node = state_.nodes[suspect.node];
  const bool is_node = suspect.gpu == Hardware::kWholeNode;
  std::vector<Suspicion::Strike> strikes = suspicion_.close(suspect);
  if (strikes.empty()) return;
  if (!evidence.empty()) {
    record(Quarantined{suspect.node, is_node ? std::nullopt : std::optional(suspect.gpu),
                       fmt::format("{} in a row failed there, and so did {}",
                                   count_of(strikes.size(), "attempt"), evidence)});
  }
  for (int gpu = 0; is_node && gpu < static_cast<int>(node.taken.size()); ++gpu) {
    for (const Suspicion::Strike& strike : suspicion_.close({suspect.node, gpu}))
      strikes.push_back(strike);
  }
  const std::string reason =
      (is_node ? "node " + node.info.name : "GPU " + gpu_name(node, suspect.gpu)) +
      " was quarantined";
  for (const Suspicion::Strike& strike : strikes) {
    const Shard& struck = state_.shards[strike.shard];
    if (!struck.verdict && !struck.find_attempt(strike.attempt)->discounted) {
      record(AttemptDiscounted{strike.shard, strike.attempt, reason});
    }
  }
  for (const Suspicion::Strike& strike : strikes) {
    if (in_doubt_.contains(strike.shard)) conclude_shard(strike.shard);
  }
}

std::optional<std::string> Coordinator::quarantine_under(const Attempt& attempt) const {
  for (const Seat& seat : attempt.seats) {
    const Node& node = state_.nodes[seat.node];
    if (node.failed_control) return "node " + node.info.name + " was quarantined";
    for (const int gpu : seat.gpus) {
      if (node.convicted.contains(gpu) && node.convicted.at(gpu).reason != kDrainedReason)
        return "GPU " + gpu_name(node, gpu) + " was quarantined";
    }
  }
  return std::nullopt;
}

// For one that was already running there when the control failed.
void Coordinator::discount_if_quarantined(const Attempt& attempt) {
  const ShardSpec& spec = state_.shards[attempt.turn.shard].spec;
  if (!is_failure(attempt.judgement.value_or(Judgement{}).outcome) || spec.role != Role::Test ||
      !spec.demand.on_nodes.empty() || !attempt.turn.only_cases.empty())
    return;
  if (const auto quarantine = quarantine_under(attempt))
    record(AttemptDiscounted{attempt.turn.shard, attempt.id, *quarantine});
}

// A resumed run that has only pending verdicts left must not give them before its nodes are back.
const Node* Coordinator::node_awaited_for_control() const {
  if (in_doubt_.empty() || roster_ == Roster::Final || !suspicion_.has_suspect()) return nullptr;
  const auto awaited = std::find_if(state_.nodes.begin(), state_.nodes.end(), [](const Node& node) {
    return !node.replaced && node.lost == kBrokeOff;
  });
  return awaited == state_.nodes.end() ? nullptr : &*awaited;
}

// So that the results name a node that never came back from a shortage.
void Coordinator::quarantine_short_nodes() {
  constexpr Duration kTimeToRecover = std::chrono::seconds(2);
  std::set<NodeIndex> short_nodes;
  for (const auto& [name, index] : state_.node_names) {
    const Node& node = state_.nodes[index];
    if (node.is_usable() && !node.status.shortage.empty()) short_nodes.insert(index);
  }
  if (short_nodes.empty()) return;
  for (const Attempt* recent : state_.attempts_since(now_ - kTimeToRecover)) {
    for (const Seat& seat : recent->seats) short_nodes.erase(seat.node);
  }
  for (const NodeIndex node : short_nodes)
    record(Quarantined{node, std::nullopt, state_.nodes[node].status.shortage, true});
}

// A node that can't even set an attempt up, as without a folder for leases, needs no control.
void Coordinator::count_refusal(NodeIndex node, const NodeReport& report) {
  constexpr int kRefusalsInARow = 3;
  if (report.ending != Ending::Refused) {
    refusals_.erase(node);
  } else if (!report.fault.empty() && ++refusals_[node] == kRefusalsInARow) {
    record(Quarantined{node, std::nullopt, "it can't start attempts: " + report.fault, true});
  }
}

}  // namespace coord
