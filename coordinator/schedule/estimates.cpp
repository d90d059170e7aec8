#include "coordinator/schedule/estimates.h"

#include <algorithm>

#include "coordinator/state/tally.h"

namespace coord {

void Estimates::Load::add(const Demand& demand, std::optional<Duration> time) {
  const double gpus = static_cast<double>(demand.gpus) * demand.nodes * demand.share / kWholeGpu;
  const double cpus = static_cast<double>(demand.cpus) * demand.nodes;
  if (time) {
    longest = std::max(longest, *time);
    gpu_seconds += gpus * to_seconds(*time);
    cpu_seconds += cpus * to_seconds(*time);
  } else {
    unknown_gpus += gpus;
    unknown_cpus += cpus;
    has_unknown = true;
  }
}

void Estimates::add(const ShardSpec& spec) {
  if (!spec.skip.empty() || (spec.role != Role::Test && !finds_shards(spec))) return;
  const std::optional<Duration> time = time_of(spec);
  // A task stands for one of the shards that it will find.
  suites_[spec.suite].load.add(spec.role == Role::Test ? spec.demand : Demand{}, time);
  for (const std::string& name : spec.needs) suites_[name].needed_by.insert(spec.suite);
  has_chains_ |= !spec.needs.empty();
  depends_on_models_ |= spec.forecast.times.size() > 1;
  if (!spec.needs.empty()) forget_tails();
  if (spec.role != Role::Test) return;
  has_chances_ |= spec.forecast.failure_chance > 0;
  is_revised_ |= has_chances_;
  all_.add(spec.demand, time);
  for (const std::string& lock : spec.demand.locks) {
    auto& [known, unknown] = locks_[lock];
    known = std::min(known + time.value_or(Duration{}), kLongestDuration);
    unknown += time ? 0 : 1;
  }
  known_ += time ? 1 : 0;
  known_seconds_ += to_seconds(time.value_or(Duration{}));
}

void Estimates::forget_tails() {
  is_revised_ = true;
  if (!std::exchange(has_tails_, false)) return;
  for (auto& [name, suite] : suites_) suite.tail.reset();
}

bool Estimates::see_nodes(const State& state) {
  const std::pair before(gpus_, cpus_);
  std::set<std::string> models;
  gpus_ = cpus_ = node_gpus_ = 0;
  for (const Node& node : state.nodes) {
    if (!node.is_usable()) continue;
    for (const Gpu& gpu : node.info.inventory.gpus) models.insert(gpu.model);
    gpus_ += static_cast<int>(node.taken.size());
    cpus_ += std::clamp(node.info.cpus, 0, 1 << 16);
    node_gpus_ = std::max(node_gpus_, static_cast<int>(node.taken.size()));
  }
  const bool has_changed = before != std::pair(gpus_, cpus_) || models != models_;
  if (has_changed && (has_chains_ || depends_on_models_ || has_chances_)) forget_tails();
  models_ = std::move(models);
  return has_changed;
}

std::optional<Duration> Estimates::time_of(const ShardSpec& spec) const {
  // The mean over this cluster's models, or else over any.
  for (const bool takes_any : {false, true}) {
    Duration sum{};
    int count = 0;
    for (const auto& [model, time] : spec.forecast.times) {
      if (!takes_any && !models_.contains(model)) continue;
      sum += time;
      ++count;
    }
    if (count > 0) return sum / count;
  }
  return spec.estimate;
}

std::optional<Duration> Estimates::time_of(const State& state, const WorkItem& turn) const {
  const Shard& shard = state.shards[turn.shard];
  if (shard.spec.role == Role::Service) return shard.spec.estimate;
  if (!runs_tests(shard.spec) || turn.retries_cases) return std::nullopt;
  const Portion* portion = shard.portion_of(turn.part);
  return portion != nullptr ? portion->time : time_of(shard.spec_of(turn.part));
}

std::optional<Duration> Estimates::time_of(const State& state,
                                           const std::vector<Companion>& company) const {
  Duration sum{};
  bool is_known = false;
  for (const Companion& member : company) {
    const std::optional<Duration> time = time_of(state.shards[member.shard].spec);
    is_known |= time.has_value();
    sum = std::min(sum + time.value_or(assumed_time(state.shards[member.shard].spec)),
                   kLongestDuration);
  }
  return is_known ? std::optional(sum) : std::nullopt;
}

void Estimates::observe(const ShardSpec& spec, Duration time) {
  if (spec.role != Role::Test) return;
  std::optional<Duration>& longest = suites_[spec.suite].longest_seen;
  longest = std::max(longest.value_or(Duration(1)), time);
}

std::optional<Duration> Estimates::guess_for(const State& state, const WorkItem& turn) const {
  if (const std::optional<Duration> time = time_of(state, turn)) return time;
  const auto suite = suites_.find(state.shards[turn.shard].spec.suite);
  return suite != suites_.end() ? suite->second.longest_seen : std::nullopt;
}

Duration Estimates::assumed_time() const {
  return known_ > 0 ? from_seconds(known_seconds_ / static_cast<double>(known_))
                    : Queue::Scale{}.assumed_time;
}

Duration Estimates::assumed_time(const ShardSpec& spec) const {
  if (spec.size_percent <= 0) return assumed_time();
  return from_seconds(to_seconds(assumed_time()) * spec.size_percent / 100);
}

Duration Estimates::spread(const Load& load) const {
  const double assumed = to_seconds(assumed_time());
  return from_seconds(
      std::max((load.gpu_seconds + load.unknown_gpus * assumed) / std::max(gpus_, 1),
               (load.cpu_seconds + load.unknown_cpus * assumed) / std::max(cpus_, 1)));
}

Duration Estimates::even_time() const { return spread(all_); }

int Estimates::room_for(const Demand& demand) const {
  const std::int64_t gpus = demand.exclusive || demand.all_gpus
                                ? std::int64_t{node_gpus_} * kWholeGpu
                                : std::int64_t{demand.gpus} * demand.share;
  const std::int64_t on_one_node =
      gpus > 0 ? std::int64_t{gpus_} * kWholeGpu / gpus : cpus_ / std::max(demand.cpus, 1);
  return demand.locks.empty() ? static_cast<int>(on_one_node / demand.nodes) : 1;
}

Duration Estimates::tail_of(Suite& suite) {
  if (suite.tail) return *suite.tail;
  has_tails_ = true;
  suite.tail = Duration{};
  Duration tail{};
  for (const std::string& name : suite.needed_by) {
    Suite& next = suites_[name];
    const Duration own = std::max({next.load.longest, spread(next.load),
                                   next.load.has_unknown ? assumed_time() : Duration{}});
    tail = std::max(tail, std::min(own + tail_of(next), kLongestDuration));
  }
  suite.tail = tail;
  return tail;
}

Urgency::Job Estimates::job_of(const ShardSpec& spec, Duration time) const {
  return {spec.forecast.failure_chance, to_seconds(time), 1.0 / std::max(room_for(spec.demand), 1)};
}

bool Estimates::take_revised(const State& state) {
  if (!std::exchange(is_revised_, false)) return false;
  std::vector<Urgency::Job> jobs;
  for (const Shard& shard : state.shards) {
    if (has_chances_ && shard.spec.role == Role::Test && !shard.verdict)
      jobs.push_back(job_of(shard.spec, time_of(shard.spec).value_or(assumed_time(shard.spec))));
  }
  urgency_ = Urgency(std::move(jobs));
  return true;
}

double Estimates::urgency_of(const State& state, const WorkItem& turn,
                             std::optional<Duration> time) {
  const Shard& shard = state.shards[turn.shard];
  if (!has_chances_ || !runs_tests(shard.spec)) return 0;
  Urgency::Job job = job_of(shard.spec, time.value_or(assumed_time(shard.spec)));
  for (const Companion& member : shard.spec.company)
    job.chance += state.shards[member.shard].spec.forecast.failure_chance;
  job.chance /= shard.parts_in_repeat();
  // A failure counts only when its retry has failed too.
  if (turn.round > 0) job.chance = 1;
  return urgency_.of(job, !suites_[shard.spec.suite].needed_by.empty());
}

Standing Estimates::standing_of(const State& state, const WorkItem& turn) {
  using enum Standing::Tier;
  const ShardSpec& spec = state.shards[turn.shard].spec;
  const std::optional<Duration> time = time_of(state, turn);
  Duration in_turn{};
  // Among those of unknown time, the long files go first.
  if (!time && spec.size_percent > 0)
    in_turn = assumed_time(spec) / state.shards[turn.shard].parts_in_repeat();
  for (const std::string& lock : spec.demand.locks) {
    const auto [known, unknown] = locks_[lock];
    const Duration all = from_seconds(to_seconds(known) + unknown * to_seconds(assumed_time()));
    in_turn = std::max(in_turn, all - time.value_or(assumed_time()));
  }
  const bool is_client = !state.spec_of(turn).demand.service.empty();
  const bool is_task = !runs_tests(spec) && spec.role != Role::Service;
  return {is_client        ? Client
          : turn.goes_last ? Last
          : is_task        ? Task
                           : Usual,
          time, in_turn + (has_chains_ ? tail_of(suites_[spec.suite]) : Duration{}),
          urgency_of(state, turn, time)};
}

}  // namespace coord
