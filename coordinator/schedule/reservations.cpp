#include "coordinator/schedule/reservations.h"

#include <algorithm>

namespace coord {
namespace {

// What it would take to give one node to the demand. The least is the best.
struct Prospect {
  Duration wait{};
  int busy = 0;
  std::vector<Hardware> hardware;

  bool operator<(const Prospect& other) const {
    return std::tie(wait, busy, hardware) < std::tie(other.wait, other.busy, other.hardware);
  }
};

Prospect prospect_of(const State& state, const Timetable& timetable, const Demand& demand,
                     const Offer& offer, Duration now) {
  Prospect prospect;
  const Node& node = state.nodes[offer.node];
  if (demand.exclusive || node.held_alone || node.free_cpus < demand.cpus) {
    prospect.wait = timetable.busy_for(state, {offer.node}, now).value_or(Duration{});
    prospect.busy =
        demand.exclusive || node.held_alone ? node.attempts : demand.cpus - node.free_cpus;
  }
  if (demand.exclusive) {
    prospect.hardware = {{offer.node}};
    return prospect;
  }
  if (demand.cpus > 0) prospect.hardware = {{offer.node, Hardware::kCpus}};
  std::vector<std::tuple<std::optional<Duration>, int, int>> gpus;
  gpus.reserve(offer.gpus.size());
  for (const int gpu : offer.gpus)
    gpus.emplace_back(timetable.busy_for(state, {offer.node, gpu}, now), node.taken[gpu], gpu);
  std::sort(gpus.begin(), gpus.end());
  if (!demand.all_gpus) gpus.resize(demand.gpus);
  for (const auto& [wait, taken, gpu] : gpus) {
    prospect.wait = std::max(prospect.wait, wait.value_or(Duration{}));
    prospect.busy += taken;
    prospect.hardware.push_back({offer.node, gpu});
  }
  return prospect;
}

}  // namespace

void Timetable::note(const State& state, const std::vector<Seat>& seats, bool exclusive, End end) {
  ends_.resize(state.nodes.size());
  for (const Seat& seat : seats) {
    const Node& node = state.nodes[seat.node];
    std::vector<End>& ends = ends_[seat.node];
    ends.resize(node.taken.size() + 1);
    ends[0] = node.attempts > 1 ? std::max(ends[0], end) : end;
    if (exclusive) std::fill(ends.begin(), ends.end(), end);
    for (const int gpu : seat.gpus)
      ends[gpu + 1] = node.taken[gpu] > seat.share ? std::max(ends[gpu + 1], end) : end;
  }
}

std::optional<Duration> Timetable::busy_for(const State& state, Hardware hardware,
                                            Duration now) const {
  const Node& node = state.nodes[hardware.node];
  if (hardware.gpu == Hardware::kWholeNode
          ? node.attempts == 0
          : node.tenancies[hardware.gpu].attempts.empty() && !node.held_alone)
    return std::nullopt;
  const End& end = ends_[hardware.node][hardware.gpu + 1];
  if (end.time >= now) return end.time - now;
  return end.is_filler ? Duration{} : now - end.time;
}

void Reservations::add(const State& state, const Timetable& timetable, const Demand& wish,
                       Duration now) {
  constexpr std::size_t kMostReservations = 16;
  const bool is_for_gpus = wish.gpus > 0 || wish.exclusive;
  const auto wants_the_same = [&](const Reservation& one) {
    return one.needs == wish.needs && one.on_nodes == wish.on_nodes &&
           one.is_for_gpus == is_for_gpus;
  };
  const auto is_held = [&](const std::string& lock) { return state.held_locks.contains(lock); };
  if (list_.size() == kMostReservations ||
      std::any_of(list_.begin(), list_.end(), wants_the_same) ||
      std::any_of(wish.locks.begin(), wish.locks.end(), is_held)) {
    return;
  }
  const Demand demand = settled_demand(state, wish);
  std::vector<Prospect> best;
  for (const std::vector<Offer>& offers : all_offers(
           state, demand,
           {.reach = Reach::Idle, .paused = &barred_to(std::nullopt), .keeps_clear = !empty()})) {
    std::vector<Prospect> prospects;
    prospects.reserve(offers.size());
    for (const Offer& offer : offers)
      prospects.push_back(prospect_of(state, timetable, demand, offer, now));
    std::partial_sort(prospects.begin(), prospects.begin() + demand.nodes, prospects.end());
    prospects.resize(demand.nodes);
    if (best.empty() || prospects.back() < best.back()) best = std::move(prospects);
  }
  // If none of this run's attempts is in its way, then another run is, and it will queue on the
  // node.
  if (std::none_of(best.begin(), best.end(), [](const Prospect& one) { return one.busy > 0; }))
    return;
  Reservation reservation{wish.needs, wish.on_nodes, is_for_gpus, best.back().wait};
  for (const Prospect& one : best)
    reservation.hardware.insert(reservation.hardware.end(), one.hardware.begin(),
                                one.hardware.end());
  list_.push_back(std::move(reservation));
}

const std::set<Hardware>& Reservations::barred_to(std::optional<Duration> time) {
  if (list_.empty()) return paused_;
  barred_ = paused_;
  for (const Reservation& one : list_) {
    if (!time || *time > one.gap) barred_.insert(one.hardware.begin(), one.hardware.end());
  }
  return barred_;
}

std::optional<Duration> Reservations::longest_gap() const {
  std::optional<Duration> longest;
  for (const Reservation& one : list_) longest = std::max(longest, std::optional(one.gap));
  return longest;
}

}  // namespace coord
