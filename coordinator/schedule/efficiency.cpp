#include "coordinator/schedule/efficiency.h"
#include "coordinator/schedule/placement.h"

#include <algorithm>

#include "coordinator/state/rounds.h"

namespace coord {
namespace {

struct Stretch {
  Duration time{};
  const ShardSpec* spec = nullptr;
  bool is_chain = false;

  bool operator<(const Stretch& other) const { return time < other.time; }
};

// The start-ups of one suite's processes, each for the GPUs or CPU slots that it held.
struct StartUps {
  double gpu_seconds = 0;
  double cpu_seconds = 0;
  double gpus = 0;
  double cpus = 0;

  void add(const Attempt& attempt, Duration time) {
    for (const Seat& seat : attempt.seats) {
      const double held = static_cast<double>(seat.gpus.size()) * seat.share / kWholeGpu;
      gpus += held;
      cpus += seat.cpus;
      gpu_seconds += held * to_seconds(time);
      cpu_seconds += seat.cpus * to_seconds(time);
    }
  }
};

// None where its cases don't tell, as after a crash.
std::optional<Duration> start_up_of(const Attempt& attempt) {
  const Outcome outcome = attempt.judgement->outcome;
  const std::vector<RankReport>& ranks = attempt.reports.front().ranks;
  if ((!is_green(outcome) && outcome != Outcome::Failed) || ranks.empty()) return std::nullopt;
  return std::max(attempt.end - attempt.start - time_in(ranks.front().account.cases), Duration{});
}

struct Work {
  StartUps start_ups;
  std::map<std::string_view, StartUps> avoidable;  // By suite: those that company would spare.
  double gpu_seconds = 0;
  double held_gpu_seconds = 0;   // With the GPUs that `exclusive` keeps idle.
  double spare_gpu_seconds = 0;  // Of those: what `gpu_memory: auto` would leave to others.
  double tenant_seconds = 0;     // Of attempts on GPUs, each of which would then need a CPU.
  double cpu_seconds = 0;
  std::map<std::string, Duration> locks;
  // By suite: its longest part, and its longest one of a shard that can't be split.
  std::map<std::string_view, Stretch> longest;
  std::map<std::string_view, Stretch> longest_whole;
};

bool can_be_split(const Shard& shard) {
  return !is_one_case(shard.spec) && shard.spec.expect.required.empty() &&
         shard.spec.metrics.empty();
}

// The longest that a split would leave: its start-up, and its longest class or case.
Duration longest_unit(const Shard& shard) {
  Duration start_up{};
  std::map<std::string_view, Duration> units(shard.spec.forecast.units.begin(),
                                             shard.spec.forecast.units.end());
  for (const Attempt& attempt : shard.attempts) {
    if (attempt.reports.front().ranks.empty()) continue;
    std::map<std::string_view, Duration> seen;
    for (const Case& one : attempt.reports.front().ranks.front().account.cases)
      seen[unit_of(shard.spec.framework, one.id)] += one.time;
    Duration rest = attempt.end - attempt.start;
    for (const auto& [name, time] : seen) rest -= units[name] = time;
    if (!seen.empty()) start_up = std::max(rest, Duration{});
  }
  Duration longest{};
  for (const auto& [name, time] : units) longest = std::max(longest, time);
  return start_up + longest;
}

// The part of each of its GPUs that it would have reserved with `gpu_memory: auto`.
double learnt_share(const ShardSpec& spec, const Attempt& attempt, const Gpu& card) {
  const Usage usage = attempt.usage();
  const Demand& demand = spec.demand;
  if (!usage.peak_gpu_mib || grabs_card(*usage.peak_gpu_mib, card.memory_mib) ||
      spec.role != Role::Test || demand.footprint || demand.share < kWholeGpu || demand.exclusive ||
      demand.all_gpus || !demand.on_nodes.empty() || !spec.metrics.empty() ||
      spec.forecast.starts_plain)
    return 1;
  const Demand learnt{.footprint = Footprint{.mib = reservation_for(*usage.peak_gpu_mib)}};
  return std::max(static_cast<double>(learnt.share_of(card)) / kWholeGpu,
                  static_cast<double>(usage.gpu_load) / kFullLoad);
}

void add_seats(const State& state, const Attempt& attempt, Work& work) {
  const ShardSpec& spec = state.spec_of(attempt.turn);
  const double seconds = to_seconds(attempt.end - attempt.start);
  for (const Seat& seat : attempt.seats) {
    const std::vector<Gpu>& all = state.nodes[seat.node].info.inventory.gpus;
    const double gpus = static_cast<double>(seat.gpus.size()) * seat.share / kWholeGpu;
    work.gpu_seconds += gpus * seconds;
    work.held_gpu_seconds +=
        (spec.demand.exclusive ? static_cast<double>(all.size()) : gpus) * seconds;
    work.cpu_seconds += seat.cpus * seconds;
    if (seat.gpus.empty()) continue;
    work.spare_gpu_seconds += gpus * seconds * (1 - learnt_share(spec, attempt, all[seat.gpus[0]]));
    work.tenant_seconds += seconds;
  }
}

void add_work(const State& state, const Shard& shard, Work& work) {
  std::map<int, Duration> parts;
  for (const Attempt& attempt : shard.attempts) {
    if (!attempt.judgement) continue;
    const Duration time = attempt.end - attempt.start;
    parts[attempt.turn.part] += time;
    if (const auto start_up =
            state.ended && !is_one_case(shard.spec) ? start_up_of(attempt) : std::nullopt) {
      work.start_ups.add(attempt, *start_up);
      if (shard.spec.isolation == Isolation::File && fits_company(shard.spec) &&
          parts_of(state, shard) == 1 && attempt.number == 1)
        work.avoidable[shard.spec.suite].add(attempt, *start_up);
    }
    for (const std::string& lock : shard.spec_of(attempt.turn.part).demand.locks)
      work.locks[lock] += time;
    add_seats(state, attempt, work);
  }
  for (const auto& [part, time] : parts) {
    Stretch& longest = work.longest[shard.spec.suite];
    if (longest.spec == nullptr || time > longest.time) longest = {time, &shard.spec};
    if (can_be_split(shard)) continue;
    Stretch& whole = work.longest_whole[shard.spec.suite];
    if (whole.spec == nullptr || time > whole.time) whole = {time, &shard.spec};
  }
}

// The longest shard of each suite, one after the other along `needs`.
class Chains {
 public:
  explicit Chains(const std::map<std::string_view, Stretch>& longest) : longest_(longest) {}

  Stretch longest() {
    Stretch best;
    for (const auto& [suite, stretch] : longest_) best = std::max(best, ending_in(suite));
    return best;
  }

 private:
  Stretch ending_in(std::string_view suite) {
    const auto own = longest_.find(suite);
    if (own == longest_.end()) return {};
    const auto [known, is_new] = chains_.try_emplace(suite, own->second);
    if (!is_new) return known->second;
    Duration before{};
    for (const std::string& needed : own->second.spec->needs)
      before = std::max(before, ending_in(needed).time);
    return known->second = {own->second.time + before, own->second.spec, before > Duration{}};
  }

  const std::map<std::string_view, Stretch>& longest_;
  std::map<std::string_view, Stretch> chains_;
};

std::optional<Efficiency::StartUp> total_start_up(const Work& work) {
  const StartUps& all = work.start_ups;
  if (all.gpus > 0 && work.gpu_seconds > 0)
    return Efficiency::StartUp{all.gpu_seconds, all.gpu_seconds / work.gpu_seconds, true};
  if (all.cpus > 0 && work.cpu_seconds > 0)
    return Efficiency::StartUp{all.cpu_seconds, all.cpu_seconds / work.cpu_seconds};
  return std::nullopt;
}

// Each suite would still start once on each GPU and CPU slot.
Duration spread_in_company(const Work& work, double gpus, double cpus) {
  double gpu_seconds = work.held_gpu_seconds;
  double cpu_seconds = work.cpu_seconds;
  for (const auto& [suite, own] : work.avoidable) {
    if (own.gpus > gpus) gpu_seconds -= own.gpu_seconds * (1 - gpus / own.gpus);
    if (own.cpus > cpus) cpu_seconds -= own.cpu_seconds * (1 - cpus / own.cpus);
  }
  return from_seconds(
      std::max(gpu_seconds / std::max(gpus, 1.0), cpu_seconds / std::max(cpus, 1.0)));
}

}  // namespace

std::optional<Efficiency> efficiency_of(const State& state) {
  Work work;
  for (const Shard& shard : state.shards) {
    if (shard.spec.role == Role::Test) add_work(state, shard, work);
    if (shard.spec.role == Role::Service && !shard.attempts.empty() &&
        shard.attempts.back().judgement)
      add_seats(state, shard.attempts.back(), work);
  }
  const Stretch chain = Chains(work.longest).longest();
  if (chain.spec == nullptr) return std::nullopt;
  double gpus = 0;
  double cpus = 0;
  double tenants = 0;
  for (const auto& [name, index] : state.node_names) {
    const Node& node = state.nodes[index];
    tenants += std::max(static_cast<int>(node.taken.size()), slots_for_sharing(node.info));
    gpus += static_cast<double>(state.nodes[index].taken.size());
    cpus += state.nodes[index].info.cpus;
  }
  const Duration by_gpus = from_seconds(work.held_gpu_seconds / std::max(gpus, 1.0));
  const Duration by_cpus = from_seconds(work.cpu_seconds / std::max(cpus, 1.0));

  using enum Efficiency::Limit;
  Efficiency result{.time = state.now,
                    .lower_bound = chain.time,
                    .limit = chain.is_chain ? Chain : Shard,
                    .limited_by = chain.spec->id};
  const auto consider = [&](Duration bound, Efficiency::Limit limit, const std::string& name) {
    if (bound > result.lower_bound)
      std::tie(result.lower_bound, result.limit, result.limited_by) =
          std::tuple(bound, limit, name);
  };
  Duration by_locks{};
  for (const auto& [lock, time] : work.locks) {
    consider(time, Lock, lock);
    by_locks = std::max(by_locks, time);
  }
  consider(by_gpus, Gpus, {});
  consider(by_cpus, Cpus, {});
  if (gpus > 0)
    result.gpu_use =
        std::min(1.0, work.gpu_seconds / gpus / to_seconds(std::max(state.now, Duration(1))));
  result.bound_with_twice_the_nodes = std::max({chain.time, by_locks, by_gpus / 2, by_cpus / 2});
  result.start_up = total_start_up(work);
  if (const Duration in_company =
          std::max({chain.time, by_locks, spread_in_company(work, gpus, cpus)});
      in_company < result.lower_bound * 9 / 10)
    result.bound_with_isolate_none = in_company;
  const double packed = (work.held_gpu_seconds - work.spare_gpu_seconds) / std::max(gpus, 1.0);
  if (const Duration sharing =
          std::max({chain.time, by_locks, by_cpus,
                    from_seconds(std::max(packed, work.tenant_seconds / std::max(tenants, 1.0)))});
      work.spare_gpu_seconds > 0 && sharing < result.lower_bound * 9 / 10)
    result.bound_with_gpu_memory = sharing;
  if (result.limit != Shard && result.limit != Chain) return result;

  const auto limiting = std::find_if(state.shards.begin(), state.shards.end(),
                                     [&](const auto& shard) { return &shard.spec == chain.spec; });
  const Duration with_split = std::max({Chains(work.longest_whole).longest().time,
                                        longest_unit(*limiting), by_locks, by_gpus, by_cpus});
  if (can_be_split(*limiting) && limiting->spec.split != kSplitAuto &&
      with_split < result.lower_bound * 9 / 10)
    result.bound_with_split = with_split;
  return result;
}

}  // namespace coord
