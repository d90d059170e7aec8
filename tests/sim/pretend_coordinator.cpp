#include "tests/sim/pretend_coordinator.h"

#include <algorithm>

namespace coord::sim {

std::string turn_name(const std::string& shard, int part, int round) {
  return fmt::format("{} part {} round {}", shard, part, round);
}

PretendCoordinator::PretendCoordinator(World& world, Disk& disk, Coordinator core,
                                       const Workload& workload)
    : world_(world),
      disk_(disk),
      workload_(workload),
      core_(std::move(core)),
      name_(world.new_name()),
      hub_(
          [&world](const std::string& route, Envelope envelope) {
            world.transmit(world.cables[std::stoi(route)].down, std::move(envelope));
          },
          {.node_timeout = kNodeTimeout, .run = name_, .busy_percent = world.busy_percent}, *this),
      began_(world.now - core_.state().now) {
  core_.set_roster(Roster::Open);
  Batch batch{workload.first};
  for (const Expand& task : core_.ended_tasks()) {
    for (ShardSpec& spec : shards_found(task).shards) batch.shards.push_back(std::move(spec));
  }
  core_.add(std::move(batch));
}

Batch PretendCoordinator::shards_found(const Expand& task) const {
  Batch batch;
  for (const FoundItem& item : task.findings.items) {
    std::copy_if(workload_.found.begin(), workload_.found.end(), std::back_inserter(batch.shards),
                 [&](const ShardSpec& spec) { return spec.id == item.name; });
  }
  return batch;
}

void PretendCoordinator::advance() {
  const Duration now = world_.now - began_;
  core_.set_time(now);
  for (std::size_t node = 0; node < world_.cables.size(); ++node) {
    while (auto envelope = world_.cables[node].up.take(world_.now))
      hub_.receive(std::to_string(node), std::move(*envelope), now);
  }
  hub_.drop_silent(now);
  carry_out(core_.step());
  has_died_ |= write_failed_ && core_.settled();
  if (has_died_) return;
  if (!write_failed_) store_and_acknowledge();
  const Duration due = std::max(core_.next_timer().value_or(kNever), now + 1ms);
  wake_ = began_ + std::min({hub_.flush(now), due, now + 1s});
  if (sync_) wake_ = std::min(wake_, sync_->done_at);
}

void PretendCoordinator::interrupt() {
  core_.stop(StopCause::Signal, "interrupted");
  core_.abandon_attempts();
  carry_out(core_.step());
}

Duration PretendCoordinator::next_wake() const {
  Duration wake = wake_;
  for (const Cable& cable : world_.cables) wake = std::min(wake, cable.up.next_arrival());
  return wake;
}

void PretendCoordinator::write(std::vector<Entry> entries) {
  if (entries.empty() || write_failed_) return;
  has_died_ = is_doomed_;
  write_failed_ = is_disk_full_;
  if (has_lost_entries()) entries.resize(world_.dice.below(entries.size() + 1));
  disk_.append(std::move(entries));
  if (!write_failed_) return;
  sync_.reset();
  core_.stop(StopCause::Trouble, "the disk is full");
}

void PretendCoordinator::carry_out(Step step) {
  write(std::move(step.entries));
  if (has_died_) return;
  for (const Send& send : step.sends) {
    std::string label;
    if (const auto* assign = std::get_if<Assign>(&send.message)) {
      // No test starts that the journal lacks, so no node will ever report on this one.
      if (write_failed_) {
        has_died_ = true;
        continue;
      }
      const Assignment& given = assign->assignment;
      const Attempt* attempt = core_.state().running_attempt(given.attempt);
      const WorkItem turn = attempt != nullptr ? attempt->turn : WorkItem{};
      // A census or a control has the id of its test, and a resumed run makes new ones.
      const std::string shard =
          given.spec.role == Role::Test ? given.spec.id : fmt::format("task {}", turn.shard);
      label =
          fmt::format("{}.{}\n{}", name_, given.attempt, turn_name(shard, turn.part, turn.round));
    }
    hub_.send(send.node, send.message, std::move(label));
  }
  if (step.expansions.empty()) return;
  for (const Expand& task : step.expansions) core_.expanded(task.task, shards_found(task));
  if (!has_died_) carry_out(core_.step());
}

void PretendCoordinator::store_and_acknowledge() {
  if (sync_ && world_.now >= sync_->done_at) {
    disk_.sync(sync_->length);
    for (std::string& shard : sync_->failure_logs) disk_.store_failure(std::move(shard));
    hub_.acknowledge(sync_->marks);
    sync_.reset();
  }
  if (sync_) return;
  if (Hub::Marks marks = hub_.take_marks(); !marks.empty())
    sync_ = {world_.now + world_.dice.up_to(1s), disk_.entries().size(), std::move(marks),
             std::exchange(failure_logs_, {})};
}

Hub::NodeNumber PretendCoordinator::on_join(Join join, const Hello& /*hello*/) {
  return core_.node_joined(std::move(join.node));
}

void PretendCoordinator::on_loss(Hub::NodeNumber node, const std::string& reason, Duration hold) {
  core_.node_lost(node, reason, hold);
}

void PretendCoordinator::on_message(Hub::NodeNumber node, Message message,
                                    std::string_view /*bytes*/) {
  if (const auto* chunk = std::get_if<FileChunk>(&message); chunk && chunk->path == kFailureLog) {
    if (const Attempt* attempt = core_.state().running_attempt(chunk->attempt))
      failure_logs_.push_back(core_.state().shards[attempt->turn.shard].spec.id);
  }
  core_.receive(node, std::move(message));
}

}  // namespace coord::sim
