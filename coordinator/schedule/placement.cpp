#include "coordinator/schedule/placement.h"

#include <algorithm>
#include <tuple>

#include "coordinator/schedule/gpu_choice.h"

namespace coord {
namespace {

// The nodes of one attempt must be alike: by model, and for `gpus: all` by count.
using Offers = std::map<std::pair<std::string_view, std::size_t>, std::vector<Offer>>;

class Search {
 public:
  Search(const State& state, const Demand& demand, const Leeway& leeway)
      : state_(state), demand_(demand), leeway_(leeway) {}

  // From each kind of node it takes `spare` more than the demand needs, the tightest fits first.
  [[nodiscard]] Offers offers(std::size_t spare = 0) const {
    Offers all;
    for (const std::string& lock : demand_.locks) {
      const Attempt* own = leeway_.instead_of;
      const bool is_own = own != nullptr && contains(state_.spec_of(own->turn).demand.locks, lock);
      if (!overlooks(Reach::Idle) && !is_own && state_.held_locks.contains(lock)) return all;
    }
    for (const std::string& name : std::set(demand_.on_nodes.begin(), demand_.on_nodes.end())) {
      const auto named = state_.node_names.find(name);
      if (named != state_.node_names.end() && node_serves(named->second))
        add_offers(named->second, all);
    }
    for (const RoomIndex::Kind& kind : state_.rooms.kinds()) {
      if (demand_.on_nodes.empty() && could_serve(state_.nodes[kind.first].info))
        add_offers(kind, spare, all);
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

  [[nodiscard]] bool is_paused_in_part(NodeIndex index) const {
    if (leeway_.paused == nullptr || !leeway_.keeps_clear) return false;
    const auto first = leeway_.paused->lower_bound({index, Hardware::kCpus});
    return first != leeway_.paused->end() && first->node == index;
  }

  [[nodiscard]] bool could_serve(const NodeInfo& node) const {
    const std::vector<Gpu>& gpus = node.inventory.gpus;
    return demand_.needs.met_by(node) &&
           std::count_if(gpus.begin(), gpus.end(),
                         [&](const Gpu& gpu) { return demand_.needs.met_by(gpu); }) >= demand_.gpus;
  }

  void add_offers(const RoomIndex::Kind& kind, std::size_t spare, Offers& all) const {
    const bool needs_room = !overlooks(Reach::Idle) && leeway_.instead_of == nullptr;
    const auto& order = demand_.gpus > 0 ? kind.by_gpus : kind.by_cpus;
    auto next = needs_room && demand_.gpus > 0
                    ? order.lower_bound({demand_.gpus * least_share_on(kind), 0})
                    : order.begin();
    std::size_t offered = 0;
    for (bool is_enough = false;
         next != order.end() && !(is_enough && offered >= demand_.nodes + spare); ++next) {
      if (needs_room && demand_.gpus == 0 && -next->first < demand_.cpus) return;
      const std::size_t alike = node_serves(next->second) ? add_offers(next->second, all) : 0;
      offered += alike > 0 ? 1 : 0;
      is_enough |= static_cast<int>(alike) >= demand_.nodes;
    }
  }

  [[nodiscard]] int least_share_on(const RoomIndex::Kind& kind) const {
    int least = demand_.share;
    if (!demand_.footprint) return least;
    for (const Gpu& gpu : state_.nodes[kind.first].info.inventory.gpus)
      least = std::min(least, demand_.footprint->share_of(gpu));
    return least;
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
    if (node.replaced || (!overlooks(Reach::Ever) && !node.status.shortage.empty())) return false;
    // Its server is there already, and holds the node for it.
    const bool is_client = !demand_.service.empty();
    if (!overlooks(Reach::Idle)) {
      const Seat* own = own_seat(index);
      for (const std::string& lock : demand_.node_locks) {
        const bool is_own =
            own != nullptr &&
            contains(state_.spec_of(leeway_.instead_of->turn).demand.node_locks, lock);
        if (!is_own && state_.held_node_locks.contains({index, lock})) return false;
      }
      const int others = node.attempts - (own != nullptr ? 1 : 0);
      if (others > 0 && !is_client && (node.held_alone || demand_.exclusive)) return false;
      if (node.free_cpus + (own != nullptr ? own->cpus : 0) < demand_.cpus) return false;
      if (own == nullptr && demand_.share == kWholeGpu && !demand_.footprint &&
          node.free_gpus < demand_.gpus)
        return false;
    }
    const bool contested =
        node.status.taken_alone || (demand_.exclusive && !node.status.shared_with.empty());
    return (overlooks(Reach::Contested) || !contested || is_client) &&
           (overlooks(Reach::AtBest) || node.is_usable()) && !is_paused({index}) &&
           (demand_.cpus == 0 || !is_paused({index, Hardware::kCpus})) &&
           !(demand_.exclusive && is_paused_in_part(index)) && node.info.cpus >= demand_.cpus &&
           demand_.needs.met_by(node.info);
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
    const Tenancy& tenancy = node.tenancies[gpu];
    if (overlooks(Reach::Idle) || tenancy.attempts.size() == (is_own ? 1 : 0)) return true;
    const int share = demand_.share_of(node.info.inventory.gpus[gpu]);
    const int room = kWholeGpu - node.taken[gpu] + (is_own ? own->share : 0);
    // Shares that the user has chosen don't mix with those of memory, which get controls.
    if (share == kWholeGpu || demand_.footprint.has_value() != (tenancy.packed > 0)) return false;
    if (!demand_.footprint) return share <= room;
    return share <= room - node.gpu_status(gpu).overdrawn &&
           tenancy.load + demand_.footprint->load <= kFullLoad &&
           has_room_for_neighbour(node, *demand_.footprint) &&
           (leeway_.may_join == nullptr || (*leeway_.may_join)({index, gpu}));
  }

  static bool has_room_for_neighbour(const Node& node, const Footprint& footprint) {
    const int busy_slots = node.info.cpus - node.free_cpus + node.slotless;
    return busy_slots < slots_for_sharing(node.info) &&
           (node.info.memory_mib == 0 ||
            reservation_for(node.host_mib + footprint.host_mib) <= node.info.memory_mib);
  }

  // Returns the size of the largest set that it added to.
  std::size_t add_offers(NodeIndex index, Offers& all) const {
    if (demand_.gpus == 0) {
      all[{}].push_back({index});
      return all[{}].size();
    }
    const GpuInventory& inventory = state_.nodes[index].info.inventory;
    // NCCL doesn't work on MIG instances.
    const bool needs_whole =
        demand_.gpus > 1 || demand_.nodes > 1 || (demand_.all_gpus && inventory.gpus.size() > 1);
    std::map<std::string_view, std::vector<int>> by_model;
    for (int gpu = 0; gpu < static_cast<int>(inventory.gpus.size()); ++gpu) {
      const Gpu& card = inventory.gpus[gpu];
      if (!demand_.needs.met_by(card) || (needs_whole && card.mig)) continue;
      // An attempt has the same share of all of its GPUs, so one exclusive card would make it take
      // each of them whole.
      if (card.is_exclusive && demand_.footprint && needs_whole && !overlooks(Reach::Idle))
        continue;
      if (demand_.gpus == 1 && !demand_.all_gpus && !demand_.on_gpu.empty() &&
          card.uuid != demand_.on_gpu)
        continue;
      if (is_available(index, gpu)) {
        by_model[demand_.all_gpus && !by_model.empty() ? by_model.begin()->first : card.model]
            .push_back(gpu);
      } else if (demand_.all_gpus) {
        return 0;
      }
    }
    if (demand_.all_gpus && inventory.faulty) return 0;
    std::size_t largest = 0;
    for (auto& [model, gpus] : by_model) {
      const auto is_wanted = [&](int gpu) {
        return demand_.on_gpu.empty() || inventory.gpus[gpu].uuid == demand_.on_gpu;
      };
      if (static_cast<int>(gpus.size()) < demand_.gpus ||
          std::none_of(gpus.begin(), gpus.end(), is_wanted))
        continue;
      const std::size_t count = demand_.all_gpus ? gpus.size() : 0;
      std::vector<Offer>& alike = all[{model, count}];
      alike.push_back({index, std::move(gpus)});
      largest = std::max(largest, alike.size());
    }
    return largest;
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
      choice.spread,     demand.gpus > 0 ? node.free_gpus : 0,
      -node.free_cpus,   node.attempts,
      offer.node};
  return {cost,
          {.node = offer.node, .gpus = choice.gpus, .cpus = demand.cpus, .share = demand.share}};
}

std::vector<Seat> best_seats(const State& state, const Demand& demand, const Leeway& leeway) {
  std::vector<std::pair<Cost, Seat>> best;
  // A small cluster is searched whole. In a large one, a few of a kind leave little to gain.
  constexpr std::size_t kSmallCluster = 32;
  const std::size_t spare = state.nodes.size() <= kSmallCluster ? kSmallCluster : 1;
  for (const auto& [kind, offers] : Search(state, demand, leeway).offers(spare)) {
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
  return seats;
}

void size_seats(const State& state, const Demand& demand, std::vector<Seat>& seats) {
  int share = 0;
  for (const Seat& seat : seats) {
    for (const int gpu : seat.gpus)
      share = std::max(share, demand.share_of(state.nodes[seat.node].info.inventory.gpus[gpu]));
  }
  for (Seat& seat : seats) {
    if (!seat.gpus.empty()) seat.share = share;
    if (!demand.footprint) continue;
    seat.is_packed = share < kWholeGpu;
    seat.load = demand.footprint->load;
    seat.host_mib = demand.footprint->host_mib;
  }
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

std::vector<std::vector<Offer>> all_offers(const State& state, const Demand& demand,
                                           const Leeway& leeway) {
  std::vector<std::vector<Offer>> sets;
  for (auto& [kind, offers] : Search(state, demand, leeway).offers(state.nodes.size()))
    sets.push_back(std::move(offers));
  return sets;
}

int slots_for_sharing(const NodeInfo& node) {
  return node.cpu_quota > 0 ? std::min(node.cpus, node.cpu_quota) : node.cpus;
}

std::vector<Seat> place(const State& state, const Demand& wish, const Leeway& leeway) {
  Demand demand = settled_demand(state, wish);
  // While a GPU is idle, none is shared by memory.
  std::optional<Footprint> footprint = std::exchange(demand.footprint, std::nullopt);
  std::vector<Seat> seats = best_seats(state, demand, leeway);
  demand.footprint = std::move(footprint);
  if (seats.empty() && demand.footprint) seats = best_seats(state, demand, leeway);
  size_seats(state, demand, seats);
  // Every run takes its nodes in this order, so two can't each hold one that the other waits for.
  std::sort(seats.begin(), seats.end(), [&](const Seat& a, const Seat& b) {
    return state.nodes[a.node].info.name < state.nodes[b.node].info.name;
  });
  return seats;
}

}  // namespace coord
