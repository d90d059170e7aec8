#include "coordinator/console/progress.h"

#include <algorithm>

#include "coordinator/report/evidence.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

constexpr std::size_t kWaitsTold = 3;
constexpr std::size_t kRunnersNamed = 3;
constexpr std::size_t kWaiterBytes = 44;  // So that the reason still fits into 80 columns.

Strings waits_of(const Coordinator& core) {
  const State& state = core.state();
  if (state.stopping) return {"stopping: the attempts that still run are being ended"};
  if (core.settled()) return {"finishing: teardown, coverage and the result files"};
  std::vector<Wait> waits;
  for (const auto& [attempt, reason] : state.waiting)
    waits.push_back({state.running.at(attempt), 1, "on its node: " + reason});
  for (Wait& wait : core.waits()) waits.push_back(std::move(wait));

  std::vector<Wait> merged;
  for (Wait& wait : waits) {
    const auto same = std::find_if(merged.begin(), merged.end(),
                                   [&](const auto& one) { return one.reason == wait.reason; });
    if (same != merged.end()) {
      same->count += wait.count;
    } else if (merged.size() < kWaitsTold) {
      merged.push_back(std::move(wait));
    }
  }
  Strings lines;
  for (const auto& [first, count, reason] : merged) {
    lines.push_back(count > 1
                        ? fmt::format("{} shards wait {}", count, reason)
                        : fmt::format("{} waits {}",
                                      shorten(state.shards[first].spec.id, kWaiterBytes), reason));
  }
  if (lines.empty() && state.running.empty())
    lines.emplace_back("planning shards for the tests that were found");
  return lines;
}

}  // namespace

void Progress::Amount::add(const Amount& other, double factor) {
  gpus += other.gpus * factor;
  cpus += other.cpus * factor;
  nodes += other.nodes * factor;
}

void Progress::note(const State& state, const Event& event) {
  if (const auto* attempt = std::get_if<AttemptEnded>(&event)) {
    const ShardIndex index = attempt->turn.shard;
    const Shard& shard = state.shards[index];
    if (shard.spec.role != Role::Test) return;
    const Attempt& ended = *shard.find_attempt(attempt->attempt);
    time_seen_ += ended.end - ended.start;
    ++attempts_seen_;
    if (index < work_.size() && work_[index].parts > 1) count_parts(work_[index], -1);
  } else if (const auto* ended = std::get_if<ShardEnded>(&event)) {
    set_pending(ended->shard, false);
    if (ended->shard < work_.size() && work_[ended->shard].parts > 0)
      count_verdict(work_[ended->shard], state.shards[ended->shard]);
  } else if (const auto* pending = std::get_if<VerdictPending>(&event)) {
    set_pending(pending->shard, true);
  } else if (const auto* started = std::get_if<AttemptStarted>(&event)) {
    set_pending(started->turn.shard, false);
  } else if (const auto* split = std::get_if<ShardSplit>(&event)) {
    if (split->shard < work_.size()) split_since_.push_back(split->shard);
  }
}

void Progress::count_parts(Work& work, int change) {
  work.parts += change;
  if (work.time) {
    known_seconds_.add(work.width, change * to_seconds(*work.time));
    if ((known_parts_[*work.time] += change) == 0) known_parts_.erase(*work.time);
  } else {
    unknown_width_.add(work.width, change);
    unknown_parts_ += change;
  }
}

// The console has told of such a failure, so the counts have it too.
void Progress::set_pending(ShardIndex index, bool is_pending) {
  if (index >= work_.size()) return;
  Work& work = work_[index];
  if (is_pending ? work.parts == 0 : !work.is_pending) return;
  work.is_pending = is_pending;
  pending_ = is_pending ? pending_ + 1 : pending_ - 1;
  count_parts(work, is_pending ? -work.parts : 1);
}

void Progress::count_verdict(Work& work, const Shard& shard) {
  count_parts(work, -work.parts);
  ++ended_;
  failed_ +=
      shard.verdict && is_failure(shard.verdict->outcome) && !shard.verdict->is_known ? 1 : 0;
}

void Progress::take_on(const Coordinator& core, ShardIndex index) {
  const Shard& shard = core.state().shards[index];
  const Demand& demand = shard.spec.demand;
  Work& work = work_[index];
  count_parts(work, -work.parts);
  const double nodes = demand.nodes;
  // The first GPU stands for all.
  const std::vector<Node>& all = core.state().nodes;
  const bool has_gpu = !all.empty() && !all.front().taken.empty();
  const int share = has_gpu ? demand.share_of(all.front().info.inventory.gpus[0]) : demand.share;
  work.width = demand.exclusive || demand.all_gpus
                   ? Amount{.nodes = nodes}
                   : Amount{nodes * demand.gpus * share / kWholeGpu, nodes * demand.cpus};
  work.time = core.estimates().time_of(shard.spec);
  if (work.time) *work.time /= shard.parts_in_repeat();
  const auto done = std::count_if(shard.attempts.begin(), shard.attempts.end(),
                                  [](const Attempt& one) { return one.judgement.has_value(); });
  count_parts(work, std::max(parts_of(core.state(), shard) - static_cast<int>(done), 1));
}

Outlook Progress::look(const Coordinator& core, Duration now) {
  const State& state = core.state();
  for (const ShardIndex index : std::exchange(split_since_, {})) {
    if (work_[index].parts > 0) take_on(core, index);
  }
  while (work_.size() < state.shards.size()) {
    const auto index = static_cast<ShardIndex>(work_.size());
    const Shard& shard = state.shards[index];
    Work& work = work_.emplace_back();
    if (shard.spec.role != Role::Test) continue;
    ++total_;
    if (shard.verdict) {
      count_verdict(work, shard);
    } else {
      take_on(core, index);
      set_pending(index, shard.pending_verdict.has_value());
    }
  }
  Outlook outlook{
      .now = now, .total = total_, .ended = ended_ + pending_, .failed = failed_ + pending_};
  for (const auto& [id, index] : state.running) {
    if (!state.waiting.contains(id))
      outlook.runners.push_back({&state.shards[index], state.running_attempt(id)});
  }
  std::stable_sort(
      outlook.runners.begin(), outlook.runners.end(),
      [](const Underway& a, const Underway& b) { return a.attempt->start < b.attempt->start; });
  outlook.left = time_left(core, outlook);
  outlook.waits = waits_of(core);
  return outlook;
}

// The work that is left, spread over the cluster, but no less than its longest piece.
std::optional<Duration> Progress::time_left(const Coordinator& core, const Outlook& outlook) const {
  if (outlook.runners.empty() || core.state().stopping) return std::nullopt;
  if (attempts_seen_ == 0 && known_parts_.empty()) return std::nullopt;
  const Duration usual =
      attempts_seen_ > 0 ? time_seen_ / attempts_seen_ : core.estimates().assumed_time();
  Amount seconds = known_seconds_;
  seconds.add(unknown_width_, to_seconds(usual));
  Duration longest{};
  std::int64_t unknown_queued = unknown_parts_;
  std::map<Duration, std::int64_t> known_running;
  for (const auto& [shard, attempt] : outlook.runners) {
    const Work& work = work_[attempt->turn.shard];
    // Until the tests have been found, nobody knows how many there are.
    if (finds_shards(shard->spec)) return std::nullopt;
    if (work.parts == 0) continue;
    const Duration whole = work.time.value_or(usual);
    const Duration spent = std::min(outlook.now - attempt->start, whole);
    seconds.add(work.width, -to_seconds(spent));
    longest = std::max(longest, whole - spent);
    if (work.time) ++known_running[whole];
    if (!work.time) --unknown_queued;
  }
  if (unknown_queued > 0) longest = std::max(longest, usual);
  const auto queued =
      std::find_if(known_parts_.rbegin(), known_parts_.rend(),
                   [&](const auto& one) { return one.second > known_running[one.first]; });
  if (queued != known_parts_.rend()) longest = std::max(longest, queued->first);

  Amount room;
  for (const Node& node : core.state().nodes) {
    if (node.is_usable())
      room.add({static_cast<double>(node.taken.size()), static_cast<double>(node.info.cpus), 1}, 1);
  }
  const double spread =
      std::max(seconds.gpus / std::max(room.gpus, 1.0), seconds.cpus / std::max(room.cpus, 1.0)) +
      seconds.nodes / std::max(room.nodes, 1.0);
  const Duration left = std::max(longest, from_seconds(spread));
  // What has outrun its time may take any time.
  return left < std::chrono::seconds(1) ? std::nullopt : std::optional(left);
}

std::string rough_duration(Duration duration) {
  using namespace std::chrono;
  return format_duration(duration < minutes(2) ? Duration(round<seconds>(duration))
                                               : Duration(round<minutes>(duration)));
}

std::string progress_line(const State& state, const Outlook& outlook) {
  std::string text = fmt::format("After {}: {} of {} ended", rough_duration(outlook.now),
                                 outlook.ended, count_of(outlook.total, "shard"));
  if (outlook.failed > 0) text += fmt::format(", {} failed", outlook.failed);
  text += fmt::format(", {} running", outlook.runners.size());
  if (outlook.left) text += fmt::format(", about {} left", rough_duration(*outlook.left));
  for (std::size_t i = 0; i < std::min(outlook.runners.size(), kRunnersNamed); ++i) {
    const auto& [shard, attempt] = outlook.runners[i];
    text +=
        fmt::format("{} {} ({} on {})", i == 0 ? "; longest:" : ",", shorten(shard->spec.id, 200),
                    rough_duration(outlook.now - attempt->start), place_of(state, *attempt));
  }
  if (outlook.runners.empty() && !outlook.waits.empty())
    text += "; " + shorten(outlook.waits.front(), 400);
  return one_line(text) + "\n";
}

}  // namespace coord
