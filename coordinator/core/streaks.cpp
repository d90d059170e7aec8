#include "coordinator/core/streaks.h"

#include <algorithm>

#include "coordinator/state/rounds.h"

namespace coord {
namespace {

constexpr std::size_t kFailuresInARow = 3;
constexpr std::size_t kPassesKept = 200;

// One test that fails again and again is no sign of bad hardware.
bool enough_shards(const std::vector<Streaks::Strike>& strikes, bool without_gpus_only) {
  std::set<ShardIndex> shards;
  for (const Streaks::Strike& strike : strikes) {
    if (!(without_gpus_only && strike.used_gpus)) shards.insert(strike.shard);
    if (shards.size() == kFailuresInARow) return true;
  }
  return false;
}

// It must be able to run a second time, anywhere, and by itself.
bool can_be_control(const ShardSpec& spec) {
  return spec.role == Role::Test && spec.split == 1 && spec.apart.empty() && !spec.service &&
         spec.demand.nodes == 1 && spec.demand.on_nodes.empty() && spec.demand.affinity.empty() &&
         spec.waits_for.empty() && spec.depends_on.empty();
}

}  // namespace

void Streaks::observe(const State& state, const Attempt& attempt) {
  const ShardSpec& spec = state.shards[attempt.turn.shard].spec;
  const Outcome outcome = attempt.judgement.value_or(Judgement{}).outcome;
  if (!attempt.turn.only_cases.empty() ||
      failed_only_as_known(state.shards[attempt.turn.shard], attempt))
    return;
  // A shard that `each` pinned there is meant to find the fault.
  const bool strikes =
      is_failure(outcome) && spec.role == Role::Test && spec.demand.on_nodes.empty();
  const auto note = [&](Hardware hardware, bool has_rival) {
    if (outcome == Outcome::Passed) close(hardware);
    if (!strikes || !has_rival) return;
    streaks_.try_emplace(hardware, Streak{attempt.start})
        .first->second.strikes.push_back(
            {attempt.turn.shard, attempt.id, !attempt.seats.front().gpus.empty()});
    ++strikes_[hardware];
    ++doubted_[attempt.turn.shard];
  };
  const bool has_other_node = state.node_names.size() > 1;
  for (const Seat& seat : attempt.seats) {
    const NodeIndex node = state.latest_of(seat.node);
    note({node}, has_other_node);
    for (const int gpu : seat.gpus)
      note({node, gpu}, has_other_node || state.nodes[node].taken.size() > 1);
  }
  if (outcome == Outcome::Passed && can_be_control(spec) && attempt.turn.round == 0) {
    passes_.push_back(
        {attempt.turn.shard, attempt.seats.front(), attempt.end, attempt.end - attempt.start});
    passes_.back().seat.node = state.latest_of(passes_.back().seat.node);
    if (passes_.size() > kPassesKept) passes_.pop_front();
  }
  has_news_ = true;
}

void Streaks::follow_nodes(const State& state) {
  const auto latest = [&](Hardware old) { return Hardware{state.latest_of(old.node), old.gpu}; };
  strikes_.clear();
  for (auto& [hardware, streak] : std::exchange(streaks_, {})) {
    Streak& moved = streaks_.try_emplace(latest(hardware), Streak{streak.since}).first->second;
    moved.strikes.insert(moved.strikes.end(), streak.strikes.begin(), streak.strikes.end());
    strikes_[latest(hardware)] = static_cast<int>(moved.strikes.size());
  }
  for (const Hardware hardware : std::exchange(paused_, {})) paused_.insert(latest(hardware));
  for (Pass& pass : passes_) pass.seat.node = state.latest_of(pass.seat.node);
  has_news_ = true;
}

bool Streaks::has_suspect() const {
  return std::any_of(streaks_.begin(), streaks_.end(),
                     [](const auto& one) { return enough_shards(one.second.strikes, false); });
}

bool Streaks::is_nearly_suspect(const State& state, const Attempt& attempt) const {
  return std::any_of(attempt.seats.begin(), attempt.seats.end(), [&](const Seat& seat) {
    const NodeIndex node = state.latest_of(seat.node);
    int most = strikes_on({node});
    for (const int gpu : seat.gpus) most = std::max(most, strikes_on({node, gpu}));
    return static_cast<std::size_t>(most) + 1 >= kFailuresInARow;
  });
}

int Streaks::strikes_on(Hardware hardware) const {
  return strikes_.contains(hardware) ? strikes_.at(hardware) : 0;
}

bool Streaks::is_suspect(const State& state, Hardware hardware, const Streak& streak) const {
  const Node& node = state.nodes[hardware.node];
  if (!node.is_usable() || paused_.contains(hardware) || paused_.contains({hardware.node}) ||
      !enough_shards(streak.strikes, false)) {
    return false;
  }
  if (hardware.gpu != Hardware::kWholeNode || enough_shards(streak.strikes, true)) return true;
  // One bad GPU that fails fast makes a streak for its node too.
  int usable = 0;
  for (int gpu = 0; gpu < static_cast<int>(node.taken.size()); ++gpu) {
    if (node.gpu_status(gpu).state >= GpuState::Busy) continue;
    if (strikes_on({hardware.node, gpu}) == 0) return false;
    ++usable;
  }
  return usable > 1;
}

// A node is tried on its best GPU, if it has one.
int Streaks::gpu_to_try(const State& state, Hardware suspect) const {
  const Node& node = state.nodes[suspect.node];
  if (suspect.gpu != Hardware::kWholeNode) return suspect.gpu;
  int best = Hardware::kWholeNode;
  for (int gpu = 0; gpu < static_cast<int>(node.taken.size()); ++gpu) {
    if (node.gpu_status(gpu).state >= GpuState::Busy) continue;
    if (best == Hardware::kWholeNode ||
        strikes_on({suspect.node, gpu}) < strikes_on({suspect.node, best}))
      best = gpu;
  }
  return best;
}

ShardSpec Streaks::as_control(const State& state, ShardSpec spec, Hardware place) const {
  const NodeInfo& node = state.nodes[place.node].info;
  spec.role = Role::Control;
  spec.suite.clear();
  spec.needs.clear();
  spec.retry = {};
  spec.coverage.reset();
  forgo_preloading(spec);
  spec.demand.footprint.reset();
  spec.demand.on_nodes = {node.name};
  if (spec.demand.gpus > 0) spec.demand.on_gpu = node.inventory.gpus[place.gpu].uuid;
  return spec;
}

std::optional<Trial> Streaks::choose_control(const State& state, Hardware suspect,
                                             const Streak& streak) const {
  const Hardware tried{suspect.node, gpu_to_try(state, suspect)};
  const auto model_of = [&](NodeIndex node, int gpu) {
    return state.nodes[node].info.inventory.gpus[gpu].model;
  };
  // The best control needs at most one GPU and is from the suite that failed. Of those, the
  // shortest is taken.
  const std::string& suite = state.shards[streak.strikes.back().shard].spec.suite;
  std::multimap<std::tuple<bool, bool, Duration>, const Pass*> candidates;
  for (const Pass& pass : passes_) {
    const ShardSpec& spec = state.shards[pass.shard].spec;
    const std::vector<int>& gpus = pass.seat.gpus;
    const bool is_gpu = suspect.gpu != Hardware::kWholeNode;
    const bool ran_there =
        pass.seat.node == suspect.node &&
        (!is_gpu || std::find(gpus.begin(), gpus.end(), suspect.gpu) != gpus.end());
    // A commit may break one model of GPU alone, so a pass on another proves nothing.
    const bool is_alike =
        gpus.empty() ? !is_gpu
                     : tried.gpu != Hardware::kWholeNode &&
                           model_of(pass.seat.node, gpus[0]) == model_of(tried.node, tried.gpu);
    if (pass.end < streak.since || ran_there || !is_alike || distrusted_.contains(spec.id))
      continue;
    candidates.emplace(std::tuple(gpus.size() > 1, spec.suite != suite, pass.time), &pass);
  }
  for (const auto& [rank, pass] : candidates) {
    const ShardSpec& spec = state.shards[pass->shard].spec;
    const Hardware origin{pass->seat.node,
                          pass->seat.gpus.empty() ? Hardware::kWholeNode : pass->seat.gpus[0]};
    Trial trial{suspect, as_control(state, spec, tried), as_control(state, spec, origin)};
    if (fits(state, trial.control.demand, {Reach::Ever}) &&
        fits(state, trial.counter.demand, {Reach::Ever}))
      return trial;
  }
  return std::nullopt;
}

std::vector<Trial> Streaks::open_trials(const State& state) {
  std::vector<Trial> trials;
  if (!std::exchange(has_news_, false)) return trials;
  for (const auto& [hardware, streak] : streaks_) {
    if (!is_suspect(state, hardware, streak)) continue;
    if (auto trial = choose_control(state, hardware, streak)) {
      paused_.insert(hardware);
      trials.push_back(std::move(*trial));
    }
  }
  return trials;
}

std::vector<Streaks::Strike> Streaks::close(Hardware suspect) {
  paused_.erase(suspect);
  strikes_.erase(suspect);
  auto streak = streaks_.extract(suspect);
  if (!streak) return {};
  has_news_ = true;
  for (const Strike& strike : streak.mapped().strikes) {
    if (--doubted_[strike.shard] > 0) continue;
    doubted_.erase(strike.shard);
    cleared_.push_back(strike.shard);
  }
  return std::move(streak.mapped().strikes);
}

void Streaks::close_all() {
  while (!streaks_.empty()) close(streaks_.begin()->first);
}

}  // namespace coord
