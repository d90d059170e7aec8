#include "tests/sim/pretend_leases.h"

#include <algorithm>

namespace coord::sim {

PretendLeases::PretendLeases(World& world, int node, const NodeInfo& info, std::string agent)
    : world_(world),
      node_(node),
      info_(info),
      agent_(std::move(agent)),
      started_(world.now),
      machine_(info, *this, kHandOverLimit) {}

Duration PretendLeases::advance() {
  if (!machine_.is_active()) return kNever;
  const LeaseMachine::Needs needs = machine_.advance(world_.now);
  if (!needs.sample) return needs.wake_at;
  machine_.observe(sample(), world_.now);
  return world_.now;
}

GpuSighting PretendLeases::sample() {
  GpuSighting sighting;
  for (const Gpu& gpu : info_.inventory.gpus) {
    GpuSample& seen = sighting.gpus.emplace_back();
    seen.used_mib = world_.now < world_.memory_held_until[gpu.uuid] ? gpu.memory_mib / 2 : 0;
    const Cards& cards = world_.cards;
    *seen.used_mib += cards.used_mib(gpu.uuid);
    if (cards.shows_utilisation)
      seen.utilisation = static_cast<int>(kFullLoad * std::min(cards.load_on(gpu.uuid), 1.0));
    for (const auto& program : cards.programs_on(gpu.uuid)) {
      if (!cards.shows_processes) break;
      const auto pid = static_cast<int>(program->attempt);
      seen.processes.push_back({pid, program->held_mib});
      sighting.owners[pid] = program->attempt;
    }
    // The driver tells of an Xid only those who were listening.
    const BadGpu& bad = world_.bad_gpu;
    if (bad.has_xid && world_.is_broken(gpu.uuid) && started_ <= bad.since) seen.fault = "Xid 79";
    if (!gpu.fault.empty()) seen.fault = gpu.fault;
  }
  return sighting;
}

Holds PretendLeases::holds_of(AttemptId attempt) const {
  Holds holds = leases_.contains(attempt) ? leases_.at(attempt) : Holds{};
  if (tickets_.contains(attempt)) holds.push_back(tickets_.at(attempt));
  return holds;
}

Ticket PretendLeases::draft_ticket(const std::string& shard) {
  return {.name = fmt::format("{:>9}", world_.new_name()), .holder = shard};
}

Result<> PretendLeases::post_ticket(AttemptId attempt, const Ticket& ticket) {
  tickets_[attempt] = world_.hold({.node = node_, .agent = agent_, .ticket = ticket});
  return {};
}

std::vector<Ticket> PretendLeases::other_tickets() {
  std::vector<Ticket> tickets;
  for (const auto& hold : world_.holds_on(node_)) {
    if (hold->ticket && hold->agent != agent_) tickets.push_back(*hold->ticket);
  }
  std::sort(tickets.begin(), tickets.end(), [](auto& a, auto& b) { return a.name < b.name; });
  return tickets;
}

Result<bool> PretendLeases::lease_node(AttemptId attempt, bool shared) {
  for (const auto& hold : world_.holds_on(node_)) {
    if (hold->lease == "node" && !(shared && hold->is_shared)) return false;
  }
  leases_[attempt].push_back(world_.hold({node_, agent_, "node", shared}));
  return true;
}

Result<bool> PretendLeases::lease_gpu(AttemptId attempt, const std::string& uuid) {
  for (const auto& hold : world_.holds_on(node_)) {
    if (hold->lease == uuid && hold->agent != agent_) return false;
  }
  leases_[attempt].push_back(world_.hold({node_, agent_, uuid}));
  return true;
}

}  // namespace coord::sim
