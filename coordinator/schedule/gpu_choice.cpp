#include "coordinator/schedule/gpu_choice.h"

#include <algorithm>
#include <tuple>

namespace coord {
namespace {

// Every set of 8 GPUs is tried. Beyond that, sets are grown from each GPU in turn.
constexpr std::size_t kMostForEverySet = 8;

class Chooser {
 public:
  Chooser(const Node& node, const std::vector<int>& candidates, const Demand& demand,
          const std::function<int(int)>& strikes_on)
      : node_(node), candidates_(candidates), demand_(demand), strikes_on_(strikes_on) {}

  GpuChoice choose() {
    const auto count = static_cast<std::size_t>(demand_.gpus);
    if (demand_.all_gpus || candidates_.size() == count) return describe(candidates_);
    if (candidates_.size() <= kMostForEverySet) {
      std::vector<int> set;
      try_every_set(set, 0, count);
    } else {
      for (const int first : candidates_) consider(grown_from(first, count));
    }
    std::sort(best_.begin(), best_.end());
    return describe(best_);
  }

 private:
  using Merit = std::tuple<int, int, int, int, int, int>;

  [[nodiscard]] const Gpu& card(int gpu) const { return node_.info.inventory.gpus[gpu]; }

  [[nodiscard]] int link(int a, int b) const {
    const std::vector<GpuLink>& links = card(a).links;
    return static_cast<std::size_t>(b) < links.size() ? static_cast<int>(links[b]) : 0;
  }

  // A good link counts for more than several poor ones.
  [[nodiscard]] int worth(int gpu, const std::vector<int>& others) const {
    int sum = 0;
    for (const int other : others) sum += other == gpu ? 0 : 1 << (2 * link(gpu, other));
    return sum;
  }

  [[nodiscard]] GpuChoice describe(const std::vector<int>& set) const {
    GpuChoice choice{.gpus = set, .weakest_link = static_cast<int>(GpuLink::NvLink)};
    for (const int gpu : set) {
      choice.contested += node_.gpu_status(gpu).state == GpuState::Leased ? 1 : 0;
      choice.memory_mib = std::max(choice.memory_mib, card(gpu).memory_mib);
      choice.spread += demand_.footprint ? node_.taken[gpu] : -node_.taken[gpu];
      choice.strikes += strikes_on_(gpu);
      for (const int other : set) {
        if (other != gpu) choice.weakest_link = std::min(choice.weakest_link, link(gpu, other));
      }
    }
    return choice;
  }

  void consider(const std::vector<int>& set) {
    const auto is_wanted = [&](int gpu) {
      return demand_.on_gpu.empty() || card(gpu).uuid == demand_.on_gpu;
    };
    if (std::none_of(set.begin(), set.end(), is_wanted)) return;
    int within = 0;
    int in_all = 0;
    for (const int gpu : set) {
      within += worth(gpu, set);
      in_all += worth(gpu, candidates_);
    }
    const GpuChoice choice = describe(set);
    const Merit merit{-choice.contested, choice.weakest_link, within,
                      -choice.strikes,   -choice.spread,      -in_all};
    if (best_.empty() || merit > best_merit_) std::tie(best_, best_merit_) = std::pair(set, merit);
  }

  void try_every_set(std::vector<int>& set, std::size_t from, std::size_t count) {
    if (set.size() == count) return consider(set);
    for (std::size_t next = from; next < candidates_.size(); ++next) {
      set.push_back(candidates_[next]);
      try_every_set(set, next + 1, count);
      set.pop_back();
    }
  }

  [[nodiscard]] std::vector<int> grown_from(int first, std::size_t count) const {
    std::vector<int> set{first};
    if (count == 1) return set;
    std::vector<int> rest = candidates_;
    std::erase(rest, first);
    std::stable_sort(rest.begin(), rest.end(),
                     [&](int a, int b) { return link(first, a) > link(first, b); });
    set.insert(set.end(), rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(count - 1));
    return set;
  }

  const Node& node_;
  const std::vector<int>& candidates_;
  const Demand& demand_;
  const std::function<int(int)>& strikes_on_;
  std::vector<int> best_;
  Merit best_merit_;
};

}  // namespace

GpuChoice choose_gpus(const Node& node, const std::vector<int>& candidates, const Demand& demand,
                      const std::function<int(int)>& strikes_on) {
  return Chooser(node, candidates, demand, strikes_on).choose();
}

}  // namespace coord
