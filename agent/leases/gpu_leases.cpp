#include "agent/leases/gpu_leases.h"

#include "agent/gpu/inventory.h"
#include "agent/process/tree.h"
#include "common/os/process.h"

namespace coord {
namespace {

Duration handover_limit() {
  const char* chosen = std::getenv("COORD_HANDOVER_TIMEOUT");
  return parse_duration(chosen != nullptr ? chosen : "").value_or(std::chrono::seconds(10));
}

}  // namespace

GpuLeases::GpuLeases(const NodeInfo& node, DriverChild& driver, XidRules xids)
    : has_gpus_(!node.inventory.gpus.empty()),
      own_xids_(std::move(xids)),
      driver_(driver),
      monitor_(node.inventory.gpus, driver),
      machine_(node, held_, handover_limit()) {}

void GpuLeases::use_xid_rules(XidRules xids) {
  xids.insert(xids.end(), own_xids_.begin(), own_xids_.end());
  monitor_.set_xid_rules(std::move(xids));
}

void GpuLeases::watch(Poller& poller) {
  if (!machine_.is_active()) return;
  const Duration now = monotonic_now();
  const LeaseMachine::Needs needs = machine_.advance(now);
  poller.wake_in(needs.wake_at - now);
  held_.watch(poller, [this] { machine_.notice_removal(monotonic_now()); });
  if (needs.sample) {
    monitor_.request(*needs.sample, [this](std::vector<GpuSample> samples) {
      GpuSighting sighting = find_owners(std::move(samples));
      weigh_keepers(sighting);
      machine_.observe(std::move(sighting), monotonic_now());
    });
  }
  if (has_gpus_) monitor_.watch(poller);
}

// Not with each sample, since every start and end of an attempt waits for one.
void GpuLeases::weigh_keepers(GpuSighting& sighting) {
  constexpr Duration kInterval = std::chrono::milliseconds(200);
  if (monotonic_now() < weighed_ + kInterval) return;
  weighed_ = monotonic_now();
  for (const auto& [keeper, attempt] : keepers_)
    sighting.host_mib[attempt] = private_mib_under(keeper);
}

void GpuLeases::clear_keeper(AttemptId attempt) {
  std::erase_if(keepers_, [&](const auto& keeper) { return keeper.second == attempt; });
}

void GpuLeases::set_keeper(AttemptId attempt, pid_t keeper) {
  clear_keeper(attempt);
  keepers_[keeper] = attempt;
}

GpuSighting GpuLeases::find_owners(std::vector<GpuSample> samples) const {
  GpuSighting sighting{std::move(samples)};
  for (const GpuSample& sample : sighting.gpus) {
    std::vector<GpuProcess> foreign;
    for (const GpuProcess& process : sample.processes) {
      AttemptId owner = 0;
      for (const pid_t ancestor : lineage_of(process.pid)) {
        if (keepers_.contains(ancestor)) owner = keepers_.at(ancestor);
        sighting.owners[process.pid] = owner;
      }
      if (owner == 0) foreign.push_back(process);
    }
    sighting.holders.push_back(foreign.empty() ? "" : describe_holders(foreign));
  }
  return sighting;
}

}  // namespace coord
