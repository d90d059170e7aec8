#include "tests/sim/world.h"

#include <algorithm>

namespace coord::sim {

Strings cases_in(const ShardSpec& spec) {
  if (spec.item == kOneCase) return {"f::a"};
  return spec.split == 1 ? Strings{} : Strings{"f::a", "f::b", "f::c", "f::d"};
}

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

void World::forget_gone_trees() {
  std::erase_if(trees_, [&](const auto& tree) { return tree->gone_at() <= now; });
}

void World::start(std::shared_ptr<ProcessTree> tree) {
  forget_gone_trees();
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

std::shared_ptr<Hold> World::hold(Hold wanted) {
  auto held = std::make_shared<Hold>(std::move(wanted));
  holds_.push_back(held);
  return held;
}

Holds World::holds_on(int node) {
  forget_gone_trees();
  std::erase_if(holds_, [](const auto& held) { return held.expired(); });
  Holds found;
  for (const auto& held : holds_) {
    if (held.lock()->node == node) found.push_back(held.lock());
  }
  return found;
}

void World::start_rival(int node, const std::string& gpu, Duration length) {
  for (const auto& held : holds_on(node)) {
    if (held->lease == gpu || (held->lease == "node" && !held->is_shared)) return;
  }
  const std::string name = fmt::format("{:>9}", new_name());
  const Ticket ticket{.name = name, .holder = "another run", .gpus = {gpu}};
  start(std::make_shared<ProcessTree>(ProcessTree{
      .gpus = {gpu},
      .killed_at = now + length,
      .holds = {hold({node, name, "node", true}), hold({node, name, gpu, false, ticket})}}));
}

void World::hold_memory(const std::string& gpu, Duration length) {
  memory_held_until[gpu] = std::max(memory_held_until[gpu], now + length);
}

void World::complain(const std::string& what) {
  if (complaint.empty()) complaint = fmt::format("at {:.3f}s: {}", to_seconds(now), what);
}

}  // namespace coord::sim
