#include "agent/core/lease_machine.h"

#include <algorithm>
#include <utility>

namespace coord {
namespace {

using namespace std::chrono_literals;

constexpr Duration kWaitingInterval = 40ms;
constexpr Duration kWorkingInterval = 250ms;
constexpr Duration kIdleInterval = 1s;
// The look that ended one attempt also serves the next one's start.
constexpr Duration kFreshLook = 50ms;
// Work without GPUs is only in the way of an exclusive shard, and its lease on the node keeps that
// shard off. Its ticket only gives its name. To post one, or to read the others' tickets, costs
// more than a short test, so both wait this long.
constexpr Duration kTicketDelay = 10ms;

// So that a cleaner has finished before what it removed is made again.
constexpr Duration kAfterRemoval = 10ms;

}  // namespace

LeaseMachine::LeaseMachine(const NodeInfo& node, LeaseStore& store, Duration handover_limit)
    : node_(node),
      store_(store),
      book_(node.inventory.gpus),
      handover_limit_(handover_limit),
      looked_at_(node.inventory.gpus.size(), -kFreshLook) {}

void LeaseMachine::serve(const Welcome& run) {
  serving_ = true;
  only_lists_ = run.only_lists;
  book_.set_busy_percent(run.busy_percent);
  scanned_ = sampled_ = {};
}

void LeaseMachine::claim(const Assignment& assignment, std::string shown_id, Duration now) {
  Entry& entry = entries_[assignment.attempt];
  entry.spec = assignment.spec;
  entry.spec.id = std::move(shown_id);
  if (!takes_leases()) {
    entry.claim.step = Claim::Step::Granted;
    return;
  }
  Ticket ticket = store_.draft_ticket(entry.spec.id);
  const std::vector<Gpu>& all = node_.inventory.gpus;
  for (const Gpu& gpu : assignment.gpus) {
    const auto found =
        std::find_if(all.begin(), all.end(), [&](const Gpu& one) { return one.uuid == gpu.uuid; });
    if (found != all.end()) entry.gpus.push_back(found - all.begin());
    ticket.gpus.push_back(gpu.uuid);
  }
  // A service's client needs no lock on the node, since its server holds one.
  entry.locks_node = assignment.server == 0;
  // Of an attempt's agents on one host the first speaks for all, or they would wait for each other.
  for (int seat = 0; seat < assignment.seat; ++seat)
    entry.locks_node &= assignment.peers.at(seat).host != node_.host;
  ticket.exclusive = entry.locks_node && entry.spec.demand.exclusive;
  entry.ticket = std::move(ticket);
  const bool is_light = !entry.ticket.exclusive && entry.ticket.gpus.empty();
  if (is_light) {
    entry.post_at = now + kTicketDelay;
  } else {
    post_ticket(assignment.attempt, entry);
  }
  if (!is_light || now >= scanned_ + kTicketDelay) scan(now);
  advance_claim(assignment.attempt, entry, now);
}

void LeaseMachine::scan(Duration now) {
  others_ = store_.other_tickets();
  scanned_ = now;
}

void LeaseMachine::restore_leases() {
  for (auto& [attempt, entry] : entries_) {
    LeaseStore::Losses losses = store_.restore(attempt);
    if (!losses.lease_in.empty()) entry.claim.lost_lease_in = std::move(losses.lease_in);
    if (losses.ticket) post_ticket(attempt, entry);
  }
}

void LeaseMachine::notice_removal(Duration now) {
  if (!restore_at_) restore_at_ = now + kAfterRemoval;
}

void LeaseMachine::post_ticket(AttemptId attempt, Entry& entry) {
  entry.post_at.reset();
  const Result<> posted = store_.post_ticket(attempt, entry.ticket);
  if (!posted && entry.claim.step == Claim::Step::Queued)
    entry.claim = {Claim::Step::Refused, posted.error().message};
}

Result<std::string> LeaseMachine::try_leases(AttemptId attempt, const Entry& entry) {
  const std::vector<Gpu>& all = node_.inventory.gpus;
  const bool exclusive = entry.spec.demand.exclusive;
  for (const Ticket& other : others_) {
    if (other.name > entry.ticket.name) break;
    if (entry.locks_node && (exclusive || other.exclusive))
      return "the node is taken by " + other.holder;
    for (const std::size_t gpu : entry.gpus) {
      if (contains(other.gpus, all[gpu].uuid))
        return fmt::format("GPU {} is leased to {}", all[gpu].id, other.holder);
    }
  }
  if (entry.locks_node) {
    const Result<bool> leased = store_.lease_node(attempt, !exclusive);
    COORD_TRY(leased);
    if (!*leased) return "the node is taken by another run";
  }
  for (const std::size_t gpu : entry.gpus) {
    const Result<bool> leased = store_.lease_gpu(attempt, all[gpu].uuid);
    COORD_TRY(leased);
    if (!*leased) return fmt::format("GPU {} is leased to another run", all[gpu].id);
  }
  return "";
}

void LeaseMachine::advance_claim(AttemptId attempt, Entry& entry, Duration now) {
  Claim& claim = entry.claim;
  if (entry.post_at && now >= *entry.post_at) post_ticket(attempt, entry);
  if (claim.step == Claim::Step::Queued) {
    const Result<std::string> obstacle = try_leases(attempt, entry);
    claim.reason = obstacle ? *obstacle : obstacle.error().message;
    if (!obstacle) claim.step = Claim::Step::Refused;
    // All or none, so that no two runs each hold a part.
    if (!claim.reason.empty()) return store_.drop_leases(attempt);
    claim.step = entry.gpus.empty() ? Claim::Step::Granted : Claim::Step::Checking;
    // Another run may have had these GPUs since the last look.
    const auto is_stale = [&](std::size_t gpu) {
      return now >= looked_at_[gpu] + kFreshLook || !others_.empty();
    };
    if (std::ranges::any_of(entry.gpus, is_stale)) want_sample(entry);
  }
  if (samples_done_ < entry.needs_sample) return;
  if (claim.step == Claim::Step::Checking) {
    claim.step = Claim::Step::Granted;
    for (const std::size_t gpu : entry.gpus) {
      if (book_.status(gpu).state == GpuState::Ok) continue;
      claim.step = Claim::Step::Refused;
      found_busy_.insert(gpu);
    }
  }
  // Even an attempt without GPUs may stray onto one.
  if (claim.step == Claim::Step::Granted && takes_leases() && !std::exchange(entry.booked, true)) {
    book_.take(attempt, entry.gpus, entry.spec);
  }
  if (claim.step == Claim::Step::Returning && (book_.is_back(attempt) || now >= entry.return_by))
    release(attempt, entry);
}

void LeaseMachine::give_back(AttemptId attempt, bool hurry, Duration now, bool has_passed) {
  Entry& entry = entries_.at(attempt);
  if (!entry.booked || entry.gpus.empty() || hurry) {
    // The last sample is from before the attempt's end, so what it shows is no leak.
    const bool unchecked = entry.booked && !book_.is_back(attempt);
    release(attempt, entry);
    if (unchecked) entry.claim.use.warnings.clear();
  } else if (entry.claim.step != Claim::Step::Returning) {
    entry.claim.step = Claim::Step::Returning;
    entry.return_by = now + handover_limit_;
    entry.needs_health = !has_passed;
    book_.note_exit(attempt);
    want_sample(entry);
  }
}

void LeaseMachine::release(AttemptId attempt, Entry& entry) {
  if (std::exchange(entry.booked, false)) entry.claim.use = book_.release(attempt);
  entry.claim.step = Claim::Step::Returned;
  store_.drop_leases(attempt);
  store_.drop_ticket(attempt);
  entry.post_at.reset();
}

void LeaseMachine::forget(AttemptId attempt) {
  release(attempt, entries_.at(attempt));
  entries_.erase(attempt);
}

bool LeaseMachine::any_claim_at(Claim::Step step) const {
  return std::any_of(entries_.begin(), entries_.end(),
                     [&](const auto& one) { return one.second.claim.step == step; });
}

std::optional<GpuLook> LeaseMachine::wanted_look() const {
  std::set<std::size_t> gpus;
  bool is_glance = true;
  for (const auto& [attempt, entry] : entries_) {
    if (entry.needs_sample <= samples_begun_) continue;
    gpus.insert(entry.gpus.begin(), entry.gpus.end());
    is_glance &= !entry.needs_health;
  }
  if (gpus.empty()) return std::nullopt;
  return GpuLook{{gpus.begin(), gpus.end()}, is_glance};
}

Duration LeaseMachine::next_round() const {
  const auto awaits_memory = [&](const auto& one) {
    return one.second.claim.step == Claim::Step::Returning &&
           one.second.needs_sample <= samples_done_;
  };
  if (std::ranges::any_of(entries_, awaits_memory)) return sampled_ + kWaitingInterval;
  return sampled_ + (entries_.empty() ? kIdleInterval : kWorkingInterval);
}

LeaseMachine::Needs LeaseMachine::advance(Duration now) {
  Needs needs{.wake_at = Duration::max()};
  const auto wake_at = [&](Duration time) { needs.wake_at = std::min(needs.wake_at, time); };
  const Duration scan_interval =
      any_claim_at(Claim::Step::Queued) ? kWaitingInterval : kWorkingInterval;
  if (now >= scanned_ + scan_interval) {
    const NodeStatus before = status();
    restore_leases();
    scan(now);
    if (status() != before) wake_at(now);
  }
  wake_at(scanned_ + scan_interval);
  if (restore_at_ && now >= *restore_at_) {
    restore_at_.reset();
    restore_leases();
  }
  if (restore_at_) wake_at(*restore_at_);

  for (auto& [attempt, entry] : entries_) {
    const Claim before{entry.claim.step, entry.claim.reason};
    advance_claim(attempt, entry, now);
    if (entry.post_at) wake_at(*entry.post_at);
    if (entry.claim.step != before.step || entry.claim.reason != before.reason) wake_at(now);
  }

  if (node_.inventory.gpus.empty() || samples_begun_ != samples_done_) return needs;
  const Duration due = next_round();
  // The first sample is only a glance, since the inventory has just read the GPUs' health.
  needs.sample = now >= due ? GpuLook{.is_glance = samples_begun_ == 0} : wanted_look();
  if (needs.sample) {
    look_ = *needs.sample;
    ++samples_begun_;
  } else {
    wake_at(due);
  }
  return needs;
}

void LeaseMachine::observe(GpuSighting sighting, Duration now) {
  book_.observe(std::move(sighting), look_);
  for (auto& [attempt, entry] : entries_) entry.fault = fault_under(attempt);
  std::erase_if(found_busy_,
                [&](std::size_t gpu) { return book_.status(gpu).state == GpuState::Ok; });
  ++samples_done_;
  for (const std::size_t gpu : look_.gpus) looked_at_[gpu] = now;
  if (look_.gpus.empty()) std::ranges::fill(looked_at_, sampled_ = now);
}

NodeStatus LeaseMachine::status() const {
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

std::string LeaseMachine::fault_under(AttemptId attempt) const {
  if (const Entry& entry = entries_.at(attempt);
      entry.claim.step >= Claim::Step::Granted && !entry.fault.empty())
    return entry.fault;
  for (const std::size_t gpu : entries_.at(attempt).gpus) {
    if (const GpuStatus status = book_.status(gpu); status.state == GpuState::Quarantined) {
      return fmt::format("GPU {}:{} failed: {}", node_.name, node_.inventory.gpus[gpu].id,
                         status.reason);
    }
  }
  return {};
}

std::string LeaseMachine::describe(AttemptId attempt) const {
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
