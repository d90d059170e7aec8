#include "coordinator/core/triage.h"

#include <algorithm>

#include "coordinator/schedule/misfit.h"

#include "coordinator/state/rounds.h"

namespace coord {
namespace {

bool is_failed(const Attempt& attempt) {
  return attempt.judgement && is_failure(attempt.judgement->outcome);
}

std::optional<std::string> quarantine_under(const State& state, const Attempt& attempt) {
  for (const Seat& seat : attempt.seats) {
    const Node& node = state.nodes[seat.node];
    if (node.failed_control) return "node " + node.info.name + " was quarantined";
    for (const int gpu : seat.gpus) {
      if (node.convicted.contains(gpu) && !node.convicted.at(gpu).is_drain)
        return "GPU " + gpu_name(node, gpu) + " was quarantined";
    }
  }
  return std::nullopt;
}

}  // namespace

Triage::Triage(Recorder& run) : run_(run), state_(run.state()) {
  recall_streaks();
  // The run may have broken off between a quarantine and the discounts that follow from it.
  for (ShardIndex index = 0; index < state_.shards.size(); ++index) {
    if (!doubts(index)) continue;
    for (const Attempt& attempt : state_.shards[index].attempts) discount_if_quarantined(attempt);
  }
  recall_streaks();
}

// From the first failure that has no verdict yet. Nothing before that can matter to a control.
void Triage::recall_streaks() {
  streaks_ = {};
  Duration first = Duration::max();
  for (const Shard& shard : state_.shards) {
    for (const Attempt& attempt : shard.attempts) {
      if (!shard.verdict && is_failed(attempt)) first = std::min(first, attempt.start);
    }
  }
  std::vector<const Attempt*> attempts = state_.attempts_since(first);
  std::sort(attempts.begin(), attempts.end(), [](const Attempt* a, const Attempt* b) {
    return std::pair(a->end, a->id) < std::pair(b->end, b->id);
  });
  for (const Attempt* attempt : attempts) {
    if (!is_failed(*attempt) || !state_.shards[attempt->turn.shard].verdict)
      streaks_.observe(state_, *attempt);
  }
}

void Triage::observe(const Attempt& attempt) {
  discount_if_quarantined(attempt);
  streaks_.observe(state_, attempt);
}

bool Triage::might_excuse(const Attempt& attempt) const {
  return quarantine_under(state_, attempt) || streaks_.is_nearly_suspect(state_, attempt);
}

// For an attempt that was already running on the hardware when its control failed.
void Triage::discount_if_quarantined(const Attempt& attempt) {
  const ShardSpec& spec = state_.shards[attempt.turn.shard].spec;
  if (!is_failed(attempt) || spec.role != Role::Test || !spec.demand.on_nodes.empty() ||
      !attempt.turn.only_cases.empty() ||
      failed_only_as_known(state_.shards[attempt.turn.shard], attempt))
    return;
  if (const auto quarantine = quarantine_under(state_, attempt))
    run_.record(AttemptDiscounted{attempt.turn.shard, attempt.id, *quarantine});
}

// A node that can't even set an attempt up, as without a folder for leases, needs no control.
void Triage::count_refusal(NodeIndex node, const NodeReport& report) {
  constexpr int kRefusalsInARow = 3;
  if (report.ending != Ending::Refused) {
    refusals_.erase(node);
  } else if (!report.fault.empty() && ++refusals_[node] == kRefusalsInARow) {
    run_.record(Quarantined{node, std::nullopt, "it can't start attempts: " + report.fault, true});
  }
}

void Triage::follow_nodes() {
  streaks_.follow_nodes(state_);
  for (auto& [control, trial] : trials_) trial.suspect.node = state_.latest_of(trial.suspect.node);
}

ShardSpec Triage::begin(Trial trial) {
  const auto index = static_cast<ShardIndex>(state_.shards.size());
  ShardSpec control = trial.control_failure.empty() ? trial.control : trial.counter;
  control.task_name = fmt::format("{}-{}", control.demand.on_nodes.front(), index);
  trials_.emplace(index, std::move(trial));
  return control;
}

Triage::Finding Triage::end_control(ShardIndex control) {
  Trial trial = std::move(trials_.extract(control).mapped());
  const Hardware suspect = trial.suspect;
  const Judgement verdict = state_.shards[control].verdict.value_or(Judgement{});
  const bool was_counter = !trial.control_failure.empty();
  if (suspect.gpu != Hardware::kWholeNode &&
      state_.nodes[suspect.node].gpu_status(suspect.gpu).state == GpuState::Quarantined)
    return {.discounted = convict(suspect, "")};
  if (!was_counter && is_failure(verdict.outcome)) {
    trial.control_failure = verdict.reason.empty() ? "failed" : verdict.reason;
    return {.goes_on = std::move(trial)};
  }
  if (was_counter && verdict.outcome == Outcome::Passed) {
    return {.discounted =
                convict(suspect, fmt::format("{} ({}), which passed elsewhere before and after",
                                             trial.control.id, trial.control_failure))};
  }
  if (was_counter) streaks_.distrust(trial.control.id);
  streaks_.close(suspect);
  return {};
}

// `evidence` is empty if the driver has given its own.
std::vector<ShardIndex> Triage::convict(Hardware suspect, const std::string& evidence) {
  const Node& node = state_.nodes[suspect.node];
  const bool is_node = suspect.gpu == Hardware::kWholeNode;
  std::vector<Streaks::Strike> strikes = streaks_.close(suspect);
  if (strikes.empty()) return {};
  if (!evidence.empty()) {
    run_.record(Quarantined{suspect.node, is_node ? std::nullopt : std::optional(suspect.gpu),
                            fmt::format("{} in a row failed there, and so did {}",
                                        count_of(strikes.size(), "attempt"), evidence)});
  }
  for (int gpu = 0; is_node && gpu < static_cast<int>(node.taken.size()); ++gpu) {
    for (const Streaks::Strike& strike : streaks_.close({suspect.node, gpu}))
      strikes.push_back(strike);
  }
  const std::string reason =
      (is_node ? "node " + node.info.name : "GPU " + gpu_name(node, suspect.gpu)) +
      " was quarantined";
  std::vector<ShardIndex> shards;
  for (const Streaks::Strike& strike : strikes) {
    const Shard& struck = state_.shards[strike.shard];
    if (!struck.verdict && !struck.find_attempt(strike.attempt)->discounted)
      run_.record(AttemptDiscounted{strike.shard, strike.attempt, reason});
    shards.push_back(strike.shard);
  }
  return shards;
}

void Triage::quarantine_short_nodes() {
  constexpr Duration kTimeToRecover = std::chrono::seconds(2);
  std::set<NodeIndex> short_nodes;
  for (const auto& [name, index] : state_.node_names) {
    const Node& node = state_.nodes[index];
    if (node.is_usable() && !node.status.shortage.empty()) short_nodes.insert(index);
  }
  if (short_nodes.empty()) return;
  for (const Attempt* recent : state_.attempts_since(run_.now() - kTimeToRecover)) {
    for (const Seat& seat : recent->seats) short_nodes.erase(seat.node);
  }
  for (const NodeIndex node : short_nodes)
    run_.record(Quarantined{node, std::nullopt, state_.nodes[node].status.shortage, true});
}

const Node* Triage::awaited_node() const {
  if (!streaks_.has_suspect()) return nullptr;
  const auto awaited = std::find_if(state_.nodes.begin(), state_.nodes.end(), [](const Node& node) {
    return !node.replaced && node.broke_off;
  });
  return awaited == state_.nodes.end() ? nullptr : &*awaited;
}

std::optional<std::set<Hardware>> Triage::barred_to_control(ShardIndex shard) const {
  const auto trial = trials_.find(shard);
  if (trial == trials_.end()) return std::nullopt;
  std::set<Hardware> others = paused();
  if (trial->second.control_failure.empty()) others.erase(trial->second.suspect);
  if (!fits(state_, state_.shards[shard].spec.demand, {Reach::Ever, &others})) others.clear();
  return others;
}

}  // namespace coord
