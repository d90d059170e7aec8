#include "tests/sim/pretend_agent.h"

#include <algorithm>

#include "common/base/version.h"
#include "common/wire/codec.h"
#include "tests/sim/pretend_job.h"

namespace coord::sim {

PretendAgent::PretendAgent(World& world, int node, NodeInfo info)
    : world_(world),
      cable_(world.cables[node]),
      info_(std::move(info)),
      host_{world, node, world.new_name(),
            [this](const Message& message) { link_.send({encode_message(message)}); }} {
  begin_session();
}

PretendAgent::~PretendAgent() {
  for (auto& [attempt, job] : jobs_) job->orphan();
}

void PretendAgent::begin_session() {
  ending_ = false;
  link_ = Link(world_.new_name(), world_.now);
  host_.send(Hello{info_.name, host_.process, std::string(version())});
}

void PretendAgent::end_session() {
  if (std::exchange(ending_, true)) return;
  for (auto& [attempt, job] : jobs_) job->abandon();
}

void PretendAgent::advance() {
  take_input();
  for (auto& [attempt, job] : jobs_) job->advance();
  std::erase_if(jobs_, [](const auto& job) { return job.second->is_done(); });
  if (ending_ && jobs_.empty()) begin_session();
  for (Envelope& envelope : link_.flush(world_.now))
    world_.transmit(cable_.up, std::move(envelope));
  wake_ = link_.next_flush();
  for (const auto& [attempt, job] : jobs_) wake_ = std::min(wake_, job->next_wake());
}

void PretendAgent::take_input() {
  if (link_.has_peer() && world_.now - link_.last_confirmed() > kNodeTimeout) end_session();
  while (auto envelope = cable_.down.take(world_.now)) {
    if (link_.is_from_stranger(envelope->header)) end_session();
    const std::optional<Packet> packet = link_.receive(std::move(*envelope), world_.now);
    host_.keep_until = link_.last_confirmed() + kNodeTimeout;
    if (packet && !ending_) on_packet(*packet);
  }
  link_.mark_stored(link_.received());
}

void PretendAgent::on_packet(const Packet& packet) {
  Message message = decode_message(packet.message).value();
  if (const auto* welcome = std::get_if<Welcome>(&message)) {
    link_.set_timeout(welcome->node_timeout);
    return host_.send(Join{info_});
  }
  if (auto* assign = std::get_if<Assign>(&message)) {
    const AttemptId attempt = assign->assignment.attempt;
    jobs_.emplace(attempt,
                  std::make_unique<PretendJob>(host_, std::move(assign->assignment), packet.bytes));
    return;
  }
  rejected_ |= std::holds_alternative<Reject>(message);
  std::visit(
      [&](const auto& about) {
        if constexpr (requires { about.attempt; }) {
          if (const auto job = jobs_.find(about.attempt); job != jobs_.end())
            job->second->receive(message);
        }
      },
      message);
}

}  // namespace coord::sim
