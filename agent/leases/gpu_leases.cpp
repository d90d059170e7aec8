#include "agent/leases/gpu_leases.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "agent/gpu/holders.h"
#include "agent/process/tree.h"
#include "common/os/process.h"

namespace coord {
namespace {

using namespace std::chrono_literals;
using ClaimStep = GpuLeases::Claim::Step;

constexpr Duration kWaitingInterval = 40ms;
constexpr Duration kWorkingInterval = 250ms;
constexpr Duration kIdleInterval = 1s;
// Work without GPUs is in no one's way but an exclusive shard's, which its lease keeps off. Its
// ticket only names it, and that or a look at the others' costs more than a short test does.
constexpr Duration kTicketDelay = 10ms;

// So that a cleaner has finished before what it removed is made again.
constexpr Duration kAfterRemoval = 10ms;

Duration handover_limit() {
  const char* chosen = std::getenv("COORD_HANDOVER_TIMEOUT");
  return parse_duration(chosen != nullptr ? chosen : "").value_or(10s);
}

const std::string& user_name() {
  static const std::string name = [] {
    const passwd* user = getpwuid(getuid());
    return user != nullptr ? std::string(user->pw_name) : std::to_string(getuid());
  }();
  return name;
}

}  // namespace

GpuLeases::GpuLeases(const NodeInfo& node, XidRules xids)
    : node_(node),
      own_xids_(std::move(xids)),
      monitor_(node.inventory.gpus),
      book_(node.inventory.gpus),
      handover_limit_(handover_limit()) {}

void GpuLeases::serve(const Welcome& run) {
  serving_ = true;
  only_lists_ = run.only_lists;
  book_.set_busy_percent(run.busy_percent);
  XidRules xids = run.xids;
  xids.insert(xids.end(), own_xids_.begin(), own_xids_.end());
  monitor_.set_xid_rules(std::move(xids));
  scanned_ = sampled_ = {};
}

void GpuLeases::claim(const Assignment& assignment, std::string shown_id) {
  Entry& entry = entries_[assignment.attempt];
  entry.spec = assignment.spec;
  entry.spec.id = std::move(shown_id);
  if (!takes_leases()) {
    entry.claim.step = ClaimStep::Granted;
    return;
  }
  Ticket ticket{.name = folder_.next_name(),
                .holder = fmt::format("{} of user {}'s run (agent pid {})", entry.spec.id,
                                      user_name(), getpid())};
  const std::vector<Gpu>& all = node_.inventory.gpus;
  for (const Gpu& gpu : assignment.gpus) {
    const auto found =
        std::find_if(all.begin(), all.end(), [&](const Gpu& one) { return one.uuid == gpu.uuid; });
    if (found != all.end()) entry.gpus.push_back(found - all.begin());
    ticket.gpus.push_back(gpu.uuid);
  }
  // Of an attempt's agents on one host the first speaks for all, or they would wait for each other.
  for (int seat = 0; seat < assignment.seat; ++seat)
    entry.locks_node &= assignment.peers.at(seat).host != node_.host;
  ticket.exclusive = entry.locks_node && entry.spec.demand.exclusive;
  entry.wording = std::move(ticket);
  const Duration now = monotonic_now();
  const bool is_light = !entry.wording.exclusive && entry.wording.gpus.empty();
  if (is_light) {
    entry.post_at = now + kTicketDelay;
  } else {
    post_ticket(entry);
  }
  if (!is_light || now >= scanned_ + kTicketDelay) scan(now);
  advance(assignment.attempt, entry, now);
}

void GpuLeases::scan(Duration now) {
  others_ = folder_.others();
  scanned_ = now;
}

void GpuLeases::restore_leases() {
  for (auto& [attempt, entry] : entries_) {
    for (const auto& lease : entry.leases) entry.claim.lost_lease |= !folder_.restore(*lease);
    if (!entry.ticket || !entry.ticket->was_removed()) continue;
    entry.ticket.reset();
    post_ticket(entry);
  }
}

void GpuLeases::post_ticket(Entry& entry) {
  entry.post_at.reset();
  if (auto posted = folder_.post(entry.wording)) {
    entry.ticket = std::move(*posted);
  } else if (entry.claim.step == ClaimStep::Queued) {
    entry.claim = {ClaimStep::Refused, posted.error().message};
  }
}

Result<std::string> GpuLeases::try_leases(Entry& entry) {
  const std::vector<Gpu>& all = node_.inventory.gpus;
  const bool exclusive = entry.spec.demand.exclusive;
  for (const Ticket& other : others_) {
    if (other.name > entry.wording.name) break;
    if (entry.locks_node && (exclusive || other.exclusive))
      return "the node is taken by " + other.holder;
    for (const std::size_t gpu : entry.gpus) {
      if (contains(other.gpus, all[gpu].uuid))
        return fmt::format("GPU {} is leased to {}", all[gpu].id, other.holder);
    }
  }
  // All or none, so that no two runs each hold a part.
  std::vector<std::shared_ptr<Lease>> leases;
  if (entry.locks_node) {
    auto lease = folder_.try_lease("node", !exclusive);
    COORD_TRY(lease);
    if (!*lease) return "the node is taken by another run";
    leases.push_back(std::move(*lease));
  }
  for (const std::size_t gpu : entry.gpus) {
    std::shared_ptr<Lease> held = gpu_leases_[gpu].lock();
    if (!held) {
      auto lease = folder_.try_lease(all[gpu].uuid, false);
      COORD_TRY(lease);
      if (!*lease) return fmt::format("GPU {} is leased to another run", all[gpu].id);
      gpu_leases_[gpu] = held = std::move(*lease);
    }
    leases.push_back(std::move(held));
  }
  entry.leases = std::move(leases);
  return "";
}

void GpuLeases::advance(AttemptId attempt, Entry& entry, Duration now) {
  Claim& claim = entry.claim;
  if (entry.post_at && now >= *entry.post_at) post_ticket(entry);
  if (claim.step == ClaimStep::Queued) {
    const Result<std::string> obstacle = try_leases(entry);
    claim.reason = obstacle ? *obstacle : obstacle.error().message;
    if (!obstacle) claim.step = ClaimStep::Refused;
    if (!claim.reason.empty()) return;
    claim.step = entry.gpus.empty() ? ClaimStep::Granted : ClaimStep::Checking;
    if (!entry.gpus.empty()) want_sample(entry);
  }
  if (samples_done_ < entry.needs_sample) return;
  if (claim.step == ClaimStep::Checking) {
    claim.step = ClaimStep::Granted;
    for (const std::size_t gpu : entry.gpus) {
      if (book_.status(gpu).state == GpuState::Ok) continue;
      claim.step = ClaimStep::Refused;
      found_busy_.insert(gpu);
    }
  }
  // Even an attempt without GPUs may stray onto one.
  if (claim.step == ClaimStep::Granted && takes_leases() && !std::exchange(entry.booked, true)) {
    book_.take(attempt, entry.gpus, entry.spec);
  }
  if (claim.step == ClaimStep::Returning && (book_.is_back(attempt) || now >= entry.return_by))
    release(attempt, entry);
}

void GpuLeases::give_back(AttemptId attempt, bool hurry) {
  Entry& entry = entries_.at(attempt);
  entry.keeper = 0;
  if (!entry.booked || entry.gpus.empty() || hurry) {
    // The last sample is from before its end, so what it shows is no leak.
    const bool unchecked = entry.booked && !book_.is_back(attempt);
    release(attempt, entry);
    if (unchecked) entry.claim.use.warnings.clear();
  } else if (entry.claim.step != ClaimStep::Returning) {
    entry.claim.step = ClaimStep::Returning;
    entry.return_by = monotonic_now() + handover_limit_;
    want_sample(entry);
  }
}

void GpuLeases::release(AttemptId attempt, Entry& entry) {
  if (std::exchange(entry.booked, false)) entry.claim.use = book_.release(attempt);
  entry.claim.step = ClaimStep::Returned;
  entry.leases.clear();
  entry.ticket.reset();
  entry.post_at.reset();
}

void GpuLeases::forget(AttemptId attempt) {
  release(attempt, entries_.at(attempt));
  entries_.erase(attempt);
}

void GpuLeases::watch(Poller& poller) {
  if (!serving_ || !takes_leases()) return;
  const auto any_at = [&](ClaimStep step) {
    return std::any_of(entries_.begin(), entries_.end(),
                       [&](const auto& one) { return one.second.claim.step == step; });
  };
  const Duration now = monotonic_now();
  const Duration usual = entries_.empty() ? kIdleInterval : kWorkingInterval;
  const Duration scan_interval = any_at(ClaimStep::Queued) ? kWaitingInterval : kWorkingInterval;
  if (now >= scanned_ + scan_interval) {
    const NodeStatus before = status();
    restore_leases();
    scan(now);
    if (status() != before) poller.wake_in({});
  }
  poller.wake_in(scanned_ + scan_interval - now);
  folder_.watch(poller, [this] {
    if (!restore_at_) restore_at_ = monotonic_now() + kAfterRemoval;
  });
  if (restore_at_ && now >= *restore_at_) {
    restore_at_.reset();
    restore_leases();
  }
  if (restore_at_) poller.wake_in(*restore_at_ - now);

  for (auto& [attempt, entry] : entries_) {
    const Claim before{entry.claim.step, entry.claim.reason};
    advance(attempt, entry, now);
    if (entry.post_at) poller.wake_in(*entry.post_at - now);
    if (entry.claim.step != before.step || entry.claim.reason != before.reason) poller.wake_in({});
  }

  if (node_.inventory.gpus.empty()) return;
  if (samples_begun_ == samples_done_) {
    const Duration due = samples_wanted_ > samples_begun_
                             ? now
                             : sampled_ + (any_at(ClaimStep::Returning) ? kWaitingInterval : usual);
    if (now >= due) {
      ++samples_begun_;
      monitor_.request([this](std::vector<GpuSample> samples) { on_samples(std::move(samples)); });
    } else {
      poller.wake_in(due - now);
    }
  }
  monitor_.watch(poller);
}

void GpuLeases::on_samples(std::vector<GpuSample> samples) {
  std::map<pid_t, AttemptId> keepers;
  for (const auto& [attempt, entry] : entries_) {
    if (entry.keeper != 0) keepers[entry.keeper] = attempt;
  }
  Sighting sighting{std::move(samples)};
  for (const GpuSample& sample : sighting.gpus) {
    std::vector<GpuProcess> foreign;
    for (const GpuProcess& process : sample.processes) {
      AttemptId owner = 0;
      for (const pid_t ancestor : lineage_of(process.pid)) {
        if (keepers.contains(ancestor)) owner = keepers[ancestor];
        sighting.owners[process.pid] = owner;
      }
      if (owner == 0) foreign.push_back(process);
    }
    sighting.holders.push_back(foreign.empty() ? "" : describe_holders(foreign));
  }
  book_.observe(std::move(sighting));
  std::erase_if(found_busy_,
                [&](std::size_t gpu) { return book_.status(gpu).state == GpuState::Ok; });
  ++samples_done_;
  sampled_ = monotonic_now();
}

NodeStatus GpuLeases::status() const {
  NodeStatus status;
  const std::vector<Gpu>& all = node_.inventory.gpus;
  for (std::size_t gpu = 0; gpu < all.size(); ++gpu) {
    GpuStatus& own = status.gpus.emplace_back(book_.status(gpu));
    const auto other = std::find_if(others_.begin(), others_.end(), [&](const Ticket& one) {
      return contains(one.gpus, all[gpu].uuid);
    });
    // What another run's test uses is no reason not to queue behind it.
    if (other != others_.end() && own.state != GpuState::Quarantined && !found_busy_.contains(gpu))
      own = {GpuState::Leased, "leased to " + other->holder};
  }
  for (const Ticket& other : others_) {
    if (status.shared_with.empty()) status.shared_with = other.holder;
    status.taken_alone |= other.exclusive;
  }
  return status;
}

std::vector<int> GpuLeases::leases_of(AttemptId attempt) const {
  const Entry& entry = entries_.at(attempt);
  std::vector<int> fds;
  if (entry.ticket) fds.push_back(entry.ticket->fd());
  for (const auto& lease : entry.leases) fds.push_back(lease->lock.get());
  return fds;
}

std::string GpuLeases::fault_under(AttemptId attempt) const {
  for (const std::size_t gpu : entries_.at(attempt).gpus) {
    if (const GpuStatus status = book_.status(gpu); status.state == GpuState::Quarantined) {
      return fmt::format("GPU {}:{} failed: {}", node_.name, node_.inventory.gpus[gpu].id,
                         status.reason);
    }
  }
  return {};
}

std::string GpuLeases::describe(AttemptId attempt) const {
  if (node_.inventory.simulated)
    return "The GPUs are simulated, so they have no memory or utilisation to show.\n";
  std::string text;
  for (const std::size_t gpu : entries_.at(attempt).gpus) {
    const GpuSample& sample = book_.sample(gpu);
    const Gpu& card = node_.inventory.gpus[gpu];
    text += fmt::format("GPU {}: {}, {}\n", card.id,
                        sample.used_mib
                            ? fmt::format("{} of {} MiB in use", *sample.used_mib, card.memory_mib)
                            : "memory unknown",
                        sample.utilisation ? fmt::format("{}% utilisation", *sample.utilisation)
                                           : "utilisation unknown");
  }
  return text;
}

}  // namespace coord
