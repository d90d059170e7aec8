#include "tests/sim/pretend_session.h"

#include <algorithm>

#include "common/base/version.h"
#include "common/wire/codec.h"

namespace coord::sim {

PretendSession::PretendSession(World& world, int node, const NodeInfo& info,
                               const std::string& agent, PretendLeases& leases)
    : world_(world),
      node_(node),
      leases_(leases),
      link_(world.new_name(), world.now),
      machine_({info, *this, *this, leases.machine(), setup_}, true) {
  send(Hello{info.name, agent, std::string(version())}, {});
}

Duration PretendSession::advance() {
  const Duration now = world_.now;
  take_input();
  machine_.advance(now);
  Duration wake = kNever;
  if (machine_.is_over()) {
    end_ = machine_.leave();
  } else {
    for (auto& [id, attempt] : attempts_) wake = std::min(wake, attempt.advance());
    if (machine_.close_done_attempts()) wake = now;
    wake = std::min({wake, leases_.advance(), setup_.advance(now).value_or(kNever)});
    if (hooks_are_busy()) wake = std::min(wake, hook_ends_at_);
    if (!shortage_.empty()) look_for_shortage();
    machine_.send_status();
  }
  for (Envelope& envelope : link_.flush(now))
    world_.transmit(world_.cables[node_].up, std::move(envelope));
  return std::min(wake, link_.next_flush());
}

void PretendSession::take_input() {
  const Duration now = world_.now;
  if (link_.has_peer()) machine_.check_silence(now);
  while (auto envelope = world_.cables[node_].down.take(now)) {
    if (link_.is_from_stranger(envelope->header)) machine_.hear_stranger(now);
    std::optional<Packet> packet = link_.receive(std::move(*envelope), now);
    machine_.confirm(link_.last_confirmed());
    if (packet)
      machine_.receive(decode_message(packet->message).value(), std::move(packet->bytes), now);
  }
  link_.mark_stored(link_.received());
}

void PretendSession::send(const Message& message, std::string_view bytes) {
  if (world_.sabotage == Sabotage::FailuresAreToldLate && std::holds_alternative<Failing>(message))
    return;
  link_.send({encode_message(message), std::string(bytes)});
}

AttemptMachine& PretendSession::open_attempt(Assignment assignment, std::string input) {
  const AttemptId attempt = assignment.attempt;
  const AttemptHost host{world_, node_, machine_, *this, leases_};
  return attempts_.try_emplace(attempt, host, std::move(assignment), input).first->second.machine();
}

std::string PretendSession::look_for_shortage() {
  return shortage_ = world_.is_disk_full(node_) ? "no space is left" : "";
}

}  // namespace coord::sim
