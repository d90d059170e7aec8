#include "tests/sim/pretend_coordinator.h"

#include <algorithm>

namespace coord::sim {

std::string turn_name(const std::string& shard, int part, int round) {
  return fmt::format("{} part {} round {}", shard, part, round);
}

PretendCoordinator::PretendCoordinator(World& world, Disk& disk, Coordinator core,
                                       std::vector<ShardSpec> shards)
    : world_(world),
      disk_(disk),
      core_(std::move(core)),
      name_(world.new_name()),
      hub_(
          [&world](const std::string& route, Envelope envelope) {
            world.transmit(world.cables[std::stoi(route)].down, std::move(envelope));
          },
          {.node_timeout = kNodeTimeout, .run = name_}, *this),
      began_(world.now - core_.state().now) {
  core_.set_roster(Roster::Open);
  core_.add({std::move(shards)});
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
  if (has_died_) return;
  store_and_acknowledge();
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

void PretendCoordinator::carry_out(Step step) {
  has_died_ = is_doomed_ && !step.entries.empty();
  if (has_died_) {
    step.entries.resize(world_.dice.below(step.entries.size() + 1));
    step.sends.clear();
  }
  disk_.append(std::move(step.entries));
  for (const Send& send : step.sends) {
    std::string label;
    if (const auto* assign = std::get_if<Assign>(&send.message)) {
      const Assignment& given = assign->assignment;
      const Attempt* attempt = core_.state().running_attempt(given.attempt);
      const WorkItem turn = attempt != nullptr ? attempt->turn : WorkItem{};
      const std::string& shard =
          given.spec.task_name.empty() ? given.spec.id : given.spec.task_name;
      label =
          fmt::format("{}.{}\n{}", name_, given.attempt, turn_name(shard, turn.part, turn.round));
    }
    hub_.send(send.node, send.message, std::move(label));
  }
}

void PretendCoordinator::store_and_acknowledge() {
  if (sync_ && world_.now >= sync_->done_at) {
    disk_.sync(sync_->length);
    hub_.acknowledge(sync_->marks);
    sync_.reset();
  }
  if (sync_) return;
  if (Hub::Marks marks = hub_.take_marks(); !marks.empty())
    sync_ = {world_.now + world_.dice.up_to(1s), disk_.entries().size(), std::move(marks)};
}

Hub::NodeNumber PretendCoordinator::on_join(Join join, const Hello& /*hello*/) {
  return core_.node_joined(std::move(join.node));
}

void PretendCoordinator::on_loss(Hub::NodeNumber node, const std::string& reason, Duration hold) {
  core_.node_lost(node, reason, hold);
}

void PretendCoordinator::on_message(Hub::NodeNumber node, Message message,
                                    std::string_view /*bytes*/) {
  core_.receive(node, std::move(message));
}

}  // namespace coord::sim
