#include "coordinator/core/placement.h"

#include <algorithm>
#include <tuple>

#include "coordinator/core/gpu_choice.h"

namespace coord {
namespace {

// GPUs of one node that could serve a demand together.
struct Offer {
  NodeIndex node = 0;
  std::vector<int> gpus;
};
// The nodes of one attempt must be alike: by model, and for `gpus: all` by count.
using Offers = std::map<std::pair<std::string_view, std::size_t>, std::vector<Offer>>;

class Search {
 public:
  Search(const State& state, const Demand& demand, const Leeway& leeway)
      : state_(state), demand_(demand), leeway_(leeway) {}

  Offers offers() const {
    Offers all;
    for (const std::string& lock : demand_.locks) {
      const Attempt* own = leeway_.instead_of;
      const bool is_own =
          own != nullptr && contains(state_.shards[own->turn.shard].spec.demand.locks, lock);
      if (!overlooks(Reach::Idle) && !is_own && state_.held_locks.contains(lock)) return all;
    }
    for (NodeIndex index = 0; index < state_.nodes.size(); ++index) {
      if (node_serves(index)) add_offers(index, all);
    }
    std::erase_if(all, [&](const auto& kind) {
      return static_cast<int>(kind.second.size()) < demand_.nodes;
    });
    return all;
  }

 private:
  [[nodiscard]] bool overlooks(Reach reach) const { return leeway_.reach >= reach; }
  [[nodiscard]] bool is_paused(Hardware hardware) const {
    return leeway_.paused != nullptr && leeway_.paused->contains(hardware);
  }

  [[nodiscard]] const Seat* own_seat(NodeIndex index) const {
    if (leeway_.instead_of == nullptr) return nullptr;
    for (const Seat& seat : leeway_.instead_of->seats) {
      if (seat.node == index) return &seat;
    }
    return nullptr;
  }

  [[nodiscard]] bool node_serves(NodeIndex index) const {
    const Node& node = state_.nodes[index];
    if (node.replaced) return false;
    if (!overlooks(Reach::Idle)) {
      const Seat* own = own_seat(index);
      const int others = node.attempts - (own != nullptr ? 1 : 0);
      if (others > 0 && (node.held_alone || demand_.exclusive)) return false;
      if (node.free_cpus + (own != nullptr ? own->cpus : 0) < demand_.cpus) return false;
      if (own == nullptr && demand_.share == kWholeGpu && node.free_gpus < demand_.gpus)
        return false;
    }
    const bool contested =
        node.status.taken_alone || (demand_.exclusive && !node.status.shared_with.empty());
    return (overlooks(Reach::Contested) || !contested) &&
           (overlooks(Reach::AtBest) || node.is_usable()) && !is_paused({index}) &&
           node.info.cpus >= demand_.cpus && demand_.needs.met_by(node.info) &&
           (demand_.on_nodes.empty() || contains(demand_.on_nodes, node.info.name));
  }

  [[nodiscard]] bool is_available(NodeIndex index, int gpu) const {
    const Node& node = state_.nodes[index];
    constexpr std::array kOverlookedBy{Reach::Free, Reach::Contested, Reach::Ever, Reach::AtBest};
    if (!overlooks(kOverlookedBy.at(static_cast<std::size_t>(node.gpu_status(gpu).state))) ||
        is_paused({index, gpu})) {
      return false;
    }
    const Seat* own = own_seat(index);
    const bool is_own =
        own != nullptr && std::find(own->gpus.begin(), own->gpus.end(), gpu) != own->gpus.end();
    return overlooks(Reach::Idle) ||
           node.taken[gpu] - (is_own ? own->share : 0) + demand_.share <= kWholeGpu;
  }

  void add_offers(NodeIndex index, Offers& all) const {
    if (demand_.gpus == 0) return all[{}].push_back({index});
    const GpuInventory& inventory = state_.nodes[index].info.inventory;
    // NCCL doesn't work on MIG instances.
    const bool needs_whole =
        demand_.gpus > 1 || demand_.nodes > 1 || (demand_.all_gpus && inventory.gpus.size() > 1);
    std::map<std::string_view, std::vector<int>> by_model;
    for (int gpu = 0; gpu < static_cast<int>(inventory.gpus.size()); ++gpu) {
      const Gpu& card = inventory.gpus[gpu];
      if (!demand_.needs.met_by(card) || (needs_whole && card.mig)) continue;
      if (demand_.gpus == 1 && !demand_.all_gpus && !demand_.on_gpu.empty() &&
          card.uuid != demand_.on_gpu)
        continue;
      if (is_available(index, gpu)) {
        by_model[demand_.all_gpus && !by_model.empty() ? by_model.begin()->first : card.model]
            .push_back(gpu);
      } else if (demand_.all_gpus) {
        return;
      }
    }
    if (demand_.all_gpus && inventory.faulty) return;
    for (auto& [model, gpus] : by_model) {
      const auto is_wanted = [&](int gpu) {
        return demand_.on_gpu.empty() || inventory.gpus[gpu].uuid == demand_.on_gpu;
      };
      if (static_cast<int>(gpus.size()) < demand_.gpus ||
          std::none_of(gpus.begin(), gpus.end(), is_wanted))
        continue;
      const std::size_t count = demand_.all_gpus ? gpus.size() : 0;
      all[{model, count}].push_back({index, std::move(gpus)});
    }
  }

  const State& state_;
  const Demand& demand_;
  const Leeway& leeway_;
};

// The least is the best.
using Cost = std::tuple<int, int, std::int64_t, int, int, int, int, int, NodeIndex>;

std::pair<Cost, Seat> best_seat(const State& state, const Demand& demand, const Offer& offer,
                                const Leeway& leeway) {
  const Node& node = state.nodes[offer.node];
  const auto strikes_on = [&](int gpu) {
    return leeway.strikes != nullptr && leeway.strikes->contains({offer.node, gpu})
               ? leeway.strikes->at({offer.node, gpu})
               : 0;
  };
  const GpuChoice choice = choose_gpus(node, offer.gpus, demand, strikes_on);
  // The tightest fit keeps whole nodes free for wide shards. Work without GPUs spreads out.
  const Cost cost{
      choice.contested,  -choice.weakest_link,
      choice.memory_mib, demand.gpus > 0 ? choice.strikes : strikes_on(Hardware::kWholeNode),
      -choice.taken,     demand.gpus > 0 ? node.free_gpus : 0,
      -node.free_cpus,   node.attempts,
      offer.node};
  return {cost,
          {.node = offer.node, .gpus = choice.gpus, .cpus = demand.cpus, .share = demand.share}};
}

// The largest count, from `most` down, with which the demand fits.
int largest_fit(const State& state, Demand& demand, int& count, int most, Reach reach) {
  for (count = most; count > 0 && Search(state, demand, {reach}).offers().empty();) --count;
  return count;
}

}  // namespace

Demand settled_demand(const State& state, Demand demand) {
  const auto most_of = [&](auto measure) {
    int most = 0;
    for (const Node& node : state.nodes) most = std::max(most, static_cast<int>(measure(node)));
    return most;
  };
  if (std::exchange(demand.gpus_shrink, false)) {
    const int most =
        std::min(demand.gpus, most_of([](const Node& node) { return node.taken.size(); }));
    // It waits for busy GPUs only if it could have none otherwise.
    if (largest_fit(state, demand, demand.gpus, most, Reach::Idle) == 0) {
      largest_fit(state, demand, demand.gpus, std::min(most, 1), Reach::Ever);
    }
    if (Search(state, demand, {Reach::Ever}).offers().empty()) demand.needs = {};
  }
  if (std::exchange(demand.cpus_shrink, false)) {
    const int most =
        std::min(demand.cpus, most_of([](const Node& node) { return node.info.cpus; }));
    demand.cpus = std::max(1, largest_fit(state, demand, demand.cpus, most, Reach::Ever));
  }
  if (const auto home = state.affinities.find(demand.affinity);
      home != state.affinities.end() && demand.on_nodes.empty()) {
    demand.on_nodes = {state.nodes[home->second].info.name};
    if (Search(state, demand, {Reach::Ever}).offers().empty()) demand.on_nodes.clear();
  }
  return demand;
}

bool fits(const State& state, const Demand& demand, const Leeway& leeway) {
  return !Search(state, settled_demand(state, demand), leeway).offers().empty();
}

std::vector<Seat> place(const State& state, const Demand& wish, const Leeway& leeway) {
  const Demand demand = settled_demand(state, wish);
  std::vector<std::pair<Cost, Seat>> best;
  for (const auto& [kind, offers] : Search(state, demand, leeway).offers()) {
    std::vector<std::pair<Cost, Seat>> seats;
    seats.reserve(offers.size());
    for (const Offer& offer : offers) seats.push_back(best_seat(state, demand, offer, leeway));
    std::partial_sort(seats.begin(), seats.begin() + demand.nodes, seats.end(),
                      [](const auto& a, const auto& b) { return a.first < b.first; });
    seats.resize(demand.nodes);
    if (best.empty() || seats.back().first < best.back().first) best = std::move(seats);
  }
  std::vector<Seat> seats;
  seats.reserve(best.size());
  for (auto& [cost, seat] : best) seats.push_back(std::move(seat));
  // Every run takes its nodes in this order, so two can't each hold one that the other waits for.
  std::sort(seats.begin(), seats.end(), [&](const Seat& a, const Seat& b) {
    return state.nodes[a.node].info.name < state.nodes[b.node].info.name;
  });
  return seats;
}

}  // namespace coord
