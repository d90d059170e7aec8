#include "tests/sim/world.h"

#include <algorithm>

namespace coord::sim {

std::uint64_t Dice::next() {
  std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
  return mixed ^ (mixed >> 31);
}

Duration Cable::Direction::next_arrival() const {
  return in_flight.empty() ? kNever : in_flight.begin()->first;
}

std::optional<Envelope> Cable::Direction::take(Duration now) {
  if (next_arrival() > now) return std::nullopt;
  return std::move(in_flight.extract(in_flight.begin()).mapped());
}

void ProcessTree::terminate(Duration now, Duration grace) {
  killed_at = std::min(killed_at, ignores_sigterm ? now + grace : now);
}

Duration ProcessTree::gone_at() const {
  return std::min(killed_at, ignores_sigterm ? deadline + kCancelGrace : deadline);
}

void World::transmit(Cable::Direction& direction, Envelope envelope) {
  const Header& header = envelope.header;
  if (sabotage == Sabotage::NoResends && header.number > 1 &&
      !transmitted_.emplace(header.from, header.to, header.number).second)
    return;
  const auto mishap = [&] { return has_faults && dice.percent(mishap_percent); };
  if ((now < direction.cut_until && !direction.keeps) || mishap()) return;
  const auto arrival = [&] {
    return std::max(now, direction.cut_until) + (mishap() ? dice.up_to(2 * kNodeTimeout) : 5ms);
  };
  if (mishap()) direction.in_flight.emplace(arrival(), envelope);
  direction.in_flight.emplace(arrival(), std::move(envelope));
}

void World::start(std::shared_ptr<ProcessTree> tree) {
  std::erase_if(trees_, [&](const auto& other) { return other->gone_at() <= now; });
  for (const std::string& gpu : tree->gpus) {
    int taken = tree->share;
    for (const auto& other : trees_) taken += contains(other->gpus, gpu) ? other->share : 0;
    if (taken > kWholeGpu) complain(fmt::format("GPU {} has two holders", gpu));
  }
  for (const auto& other : trees_) {
    if (other->attempt == tree->attempt || tree->turn.empty() || other->turn.empty()) continue;
    if (other->turn == tree->turn) complain(fmt::format("{} runs twice at once", tree->turn));
    for (const std::string& lock : tree->locks) {
      if (contains(other->locks, lock))
        complain(fmt::format("{} and {} both hold a lock", tree->turn, other->turn));
    }
  }
  trees_.push_back(std::move(tree));
}

Duration World::leases_free_at(int node, const std::string& agent) const {
  Duration free_at = now;
  for (const auto& tree : trees_) {
    if (tree->node == node && tree->agent != agent) free_at = std::max(free_at, tree->gone_at());
  }
  return free_at;
}

void World::complain(const std::string& what) {
  if (complaint.empty()) complaint = fmt::format("at {:.3f}s: {}", to_seconds(now), what);
}

}  // namespace coord::sim
