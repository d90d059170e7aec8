#include "coordinator/slices/division.h"

#include <algorithm>
#include <numeric>

namespace coord {
namespace {

using Shards = std::span<const ShardSpec* const>;

// Times are in hundredths of a second, and widths in hundredths of a GPU or of a CPU slot. With
// these limits, the sums of a million shards fit.
constexpr std::int64_t kLongestTicks = 10'000'000;
constexpr std::int64_t kWidest = 100'000;

// What a runner has to do, if it is just as wide as the widest shard.
struct Workload {
  std::int64_t area = 0;
  std::int64_t full_time = 0;       // Of the shards that leave room for no other.
  std::int64_t longest_narrow = 0;  // Of the others.

  [[nodiscard]] Workload with(const Workload& more) const {
    return {area + more.area, full_time + more.full_time,
            std::max(longest_narrow, more.longest_narrow)};
  }
  [[nodiscard]] std::int64_t least_time(std::int64_t width) const {
    return std::max(area / width, full_time + longest_narrow);
  }
};

// Shards that must be in one slice.
struct Bundle {
  std::vector<std::size_t> members;
  Workload work;
};

std::vector<Bundle> bundles_of(Shards shards) {
  std::vector<std::size_t> leaders(shards.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](std::size_t index) {
    while (leaders[index] != index) index = leaders[index] = leaders[leaders[index]];
    return index;
  };
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> first_with;
  for (std::size_t index = 0; index < shards.size(); ++index) {
    const auto tie = [&](std::string_view kind, const std::string& name) {
      const std::size_t other = first_with.try_emplace({kind, name}, index).first->second;
      leaders[leader_of(index)] = leader_of(other);
    };
    const ShardSpec& spec = *shards[index];
    tie("id", spec.id);
    for (const std::string& id : spec.waits_for) tie("id", id);
    for (const std::string& id : spec.depends_on) tie("id", id);
    for (const std::string& lock : spec.demand.locks) tie("lock", lock);
    for (const ShardSpec& part : spec.apart) {
      for (const std::string& lock : part.demand.locks) tie("lock", lock);
    }
    if (!spec.demand.affinity.empty()) tie("node", spec.demand.affinity);
  }
  std::vector<Bundle> bundles(shards.size());
  for (std::size_t index = 0; index < shards.size(); ++index)
    bundles[leader_of(index)].members.push_back(index);
  std::erase_if(bundles, [](const Bundle& bundle) { return bundle.members.empty(); });
  return bundles;
}

std::int64_t ticks_of(Duration time) {
  return std::clamp<std::int64_t>(time / std::chrono::milliseconds(10), 1, kLongestTicks);
}

// For the shards without an estimate: the mean of the others.
std::int64_t usual_ticks(Shards shards) {
  std::int64_t sum = 0;
  std::int64_t count = 0;
  for (const ShardSpec* spec : shards) {
    if (!spec->estimate) continue;
    sum += ticks_of(*spec->estimate);
    ++count;
  }
  return count > 0 ? sum / count : ticks_of(std::chrono::seconds(1));
}

int gpus_of(const ShardSpec& spec) {
  return spec.demand.gpus + (spec.service ? spec.service->gpus : 0);
}

std::int64_t width_of(const ShardSpec& spec) {
  const std::int64_t units = gpus_of(spec) > 0 ? gpus_of(spec) : spec.demand.cpus;
  return std::clamp<std::int64_t>(units * spec.demand.nodes * spec.demand.share * 100 / kWholeGpu,
                                  1, kWidest);
}

// Gives each bundle its work, and returns the width of the runner that this assumes.
std::int64_t weigh(std::span<Bundle> bundles, Shards shards) {
  std::int64_t widest = 1;
  for (const Bundle& bundle : bundles) {
    for (const std::size_t index : bundle.members)
      widest = std::max(widest, width_of(*shards[index]));
  }
  const std::int64_t usual = usual_ticks(shards);
  for (Bundle& bundle : bundles) {
    for (const std::size_t index : bundle.members) {
      const ShardSpec& spec = *shards[index];
      if (!spec.skip.empty()) continue;
      const std::int64_t ticks = spec.estimate ? ticks_of(*spec.estimate) : usual;
      const std::int64_t width =
          spec.demand.all_gpus || spec.demand.exclusive ? widest : width_of(spec);
      bundle.work = bundle.work.with(
          {ticks * width, width == widest ? ticks : 0, width == widest ? 0 : ticks});
    }
  }
  return widest;
}

}  // namespace

std::vector<int> divide(Shards shards, int slices) {
  std::vector<Bundle> bundles = bundles_of(shards);
  std::vector<int> slice_of(shards.size());
  std::vector<std::size_t> counts(slices);
  // The largest first, each to the slice with the least work that can take it and end on time.
  const auto share_out = [&](std::span<Bundle> alike) {
    const std::int64_t width = weigh(alike, shards);
    std::stable_sort(alike.begin(), alike.end(),
                     [](const Bundle& a, const Bundle& b) { return a.work.area > b.work.area; });
    Workload all;
    for (const Bundle& bundle : alike) all = all.with(bundle.work);
    const std::int64_t even_time = all.area / width / slices;
    std::vector<Workload> loads(slices);
    for (const Bundle& bundle : alike) {
      const auto cost_in = [&](int slice) {
        return std::tuple(std::max(loads[slice].with(bundle.work).least_time(width), even_time),
                          loads[slice].area, counts[slice]);
      };
      int best = 0;
      for (int slice = 1; slice < slices; ++slice)
        best = cost_in(slice) < cost_in(best) ? slice : best;
      loads[best] = loads[best].with(bundle.work);
      counts[best] += bundle.members.size();
      for (const std::size_t index : bundle.members) slice_of[index] = best;
    }
  };
  // Shards without GPUs run beside the others, so each kind is spread by itself.
  const auto on_cpus =
      std::stable_partition(bundles.begin(), bundles.end(), [&](const Bundle& one) {
        return std::ranges::any_of(one.members,
                                   [&](std::size_t i) { return gpus_of(*shards[i]) > 0; });
      });
  share_out({bundles.begin(), on_cpus});
  share_out({on_cpus, bundles.end()});
  return slice_of;
}

}  // namespace coord
