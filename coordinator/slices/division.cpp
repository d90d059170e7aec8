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

constexpr std::int64_t kOneGpu = 100;

// What some shards ask of a runner that is just as wide as the widest shard.
struct Workload {
  std::int64_t area = 0;
  std::int64_t full_time = 0;       // Of the shards that leave room for no other.
  std::int64_t longest_narrow = 0;  // Of the others.

  [[nodiscard]] Workload with(const Workload& more) const {
    return {area + more.area, full_time + more.full_time,
            std::max(longest_narrow, more.longest_narrow)};
  }
};

// A slice's runner. Its narrow shards run side by side in lanes, and its widest ones after those.
class Runner {
 public:
  explicit Runner(std::int64_t width)
      : width_(width), lanes_(std::max<std::int64_t>(width / kOneGpu, 1)) {}

  [[nodiscard]] std::int64_t area() const { return work_.area; }
  [[nodiscard]] std::int64_t time_with(const Workload& more) const {
    const Workload all = work_.with(more);
    const std::int64_t narrow = std::max({lanes_.back(), place(more).end, all.longest_narrow});
    return std::max(all.area / width_, all.full_time + narrow);
  }
  // Whether it fits in lanes that would be idle while a longer shard runs.
  [[nodiscard]] bool has_gap_for(const Workload& more) const {
    return more.full_time == 0 && place(more).end <= lanes_.back();
  }
  void add(const Workload& more) {
    const Place taken = place(more);
    // The lanes aren't lined up first, since the scheduler would fill the gaps which that leaves.
    for (std::int64_t lane = 0; lane < taken.lanes; ++lane) lanes_[lane] += taken.time;
    std::inplace_merge(lanes_.begin(), lanes_.begin() + taken.lanes, lanes_.end());
    work_ = work_.with(more);
  }

 private:
  struct Place {
    std::int64_t lanes = 0;
    std::int64_t time = 0;
    std::int64_t end = 0;
  };
  [[nodiscard]] Place place(const Workload& more) const {
    if (more.longest_narrow == 0) return {};
    const std::int64_t lane_time = (more.area - more.full_time * width_) / kOneGpu;
    const auto lanes =
        std::clamp<std::int64_t>(lane_time / more.longest_narrow, 1, std::ssize(lanes_));
    return {lanes, lane_time / lanes, lanes_[lanes - 1] + lane_time / lanes};
  }

  std::int64_t width_;
  std::vector<std::int64_t> lanes_;  // When each ends, the earliest first.
  Workload work_;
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
  return std::clamp<std::int64_t>(
      units * spec.demand.nodes * spec.demand.share * kOneGpu / kWholeGpu, 1, kWidest);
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
  // The largest first. Of the slices that can take it and end on time, each goes to one with a gap
  // for it, or else to the one with the least work.
  const auto share_out = [&](std::span<Bundle> alike) {
    const std::int64_t width = weigh(alike, shards);
    std::stable_sort(alike.begin(), alike.end(),
                     [](const Bundle& a, const Bundle& b) { return a.work.area > b.work.area; });
    Workload all;
    for (const Bundle& bundle : alike) all = all.with(bundle.work);
    const std::int64_t even_time = all.area / width / slices;
    std::vector<Runner> runners(slices, Runner(width));
    for (const Bundle& bundle : alike) {
      const auto cost_in = [&](int slice) {
        const Runner& runner = runners[slice];
        return std::tuple(std::max(runner.time_with(bundle.work), even_time),
                          !runner.has_gap_for(bundle.work), runner.area(), counts[slice]);
      };
      int best = 0;
      for (int slice = 1; slice < slices; ++slice)
        best = cost_in(slice) < cost_in(best) ? slice : best;
      runners[best].add(bundle.work);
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
