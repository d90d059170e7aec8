#include "agent/session/session.h"

#include <spdlog/spdlog.h>

#include <unistd.h>

#include <csignal>

#include "common/base/hash.h"
#include "common/base/version.h"
#include "common/wire/codec.h"

namespace coord {

Session::Session(AgentProcess& agent, Socket socket)
    : agent_(agent),
      socket_(std::move(socket)),
      link_(random_token(), monotonic_now()),
      agent_node_(agent.agent_node),
      supplies_(agent_node_.node.name, {agent_node_.scratch->path(), agent_node_.scratch->work()},
                [this] { return consumers(); }),
      host_{.agent_node = agent_node_,
            .keepers = agent.keepers,
            .worker = agent.worker,
            .gpu_leases = agent.gpu_leases,
            .condition = *this,
            .session = machine_,
            .link = link_},
      machine_({.info = agent_node_.node,
                .shell = *this,
                .node = *this,
                .leases = agent.gpu_leases.machine(),
                .setup = node_setup_.machine()},
               agent.lifeline < 0) {}

SessionEnd Session::serve() {
  send(Hello{agent_node_.node.name, agent_.identity, std::string(version()), getpid()}, {});
  while (!machine_.is_over()) {
    wait();
    take_input();
    machine_.advance(monotonic_now());
  }
  const SessionEnd how = machine_.leave();
  flush();
  return how;
}

void Session::wait() {
  Poller poller;
  for (auto& [attempt, driver] : attempts_) driver.watch(poller);
  if (machine_.close_done_attempts()) poller.wake_in({});
  agent_.gpu_leases.watch(poller);
  supplies_.watch(poller);
  node_setup_.watch(poller);
  machine_.send_status();
  poller.watch(agent_.signals.fd());
  poller.watch(agent_.worker.fd());
  if (agent_.lifeline >= 0 && machine_.ending() != SessionEnd::Dismissed) {
    poller.watch(agent_.lifeline,
                 [this] { end(SessionEnd::Dismissed, "its coordinator has gone"); });
  }
  flush();
  poller.wake_in(link_.next_flush() - monotonic_now());
  socket_.watch(poller);
  poller.wait();
}

void Session::flush() {
  for (Envelope& envelope : link_.flush(monotonic_now())) socket_.send({}, std::move(envelope));
}

void Session::take_input() {
  while (const auto signal = agent_.signals.next()) {
    if (*signal == SIGCHLD) {
      agent_.keepers.reap();
    } else {
      end(SessionEnd::Dismissed, "its agent was told to stop");
    }
  }
  agent_.worker.deliver();
  if (link_.has_peer()) machine_.check_silence(monotonic_now());
  while (const auto refusal = socket_.take_refusal()) {
    if (refusal->final) end(SessionEnd::Rejected, refusal->reason);
    if (!refusal->final && !std::exchange(warned_, true)) spdlog::warn("{}", refusal->reason);
  }
  while (auto arrival = socket_.receive()) take_packet(std::move(arrival->envelope));
  link_.mark_stored(link_.received());
}

void Session::take_packet(Envelope envelope) {
  if (const int theirs = envelope.header.version; theirs != kWireVersion) {
    return end(SessionEnd::Rejected, fmt::format("the coordinator speaks protocol {}, and this "
                                                 "agent {}; use the same version of coord on both",
                                                 theirs, kWireVersion));
  }
  const Duration now = monotonic_now();
  if (link_.is_from_stranger(envelope.header)) machine_.hear_stranger(now);
  std::optional<Packet> packet = link_.receive(std::move(envelope), now);
  machine_.confirm(link_.last_confirmed());
  if (!packet || machine_.ending()) return;
  if (auto message = decode_message(packet->message)) {
    machine_.receive(std::move(*message), std::move(packet->bytes), now);
  } else {
    end(SessionEnd::Rejected,
        "the coordinator sent a malformed message: " + message.error().message);
  }
}

void Session::send(const Message& message, std::string_view bytes) {
  link_.send({encode_message(message), std::string(bytes)});
}

AttemptMachine& Session::open_attempt(Assignment assignment, std::string input) {
  const AttemptId attempt = assignment.attempt;
  spdlog::info("running {}", one_line(host_.masker.masked(assignment.spec.id)));
  return attempts_.try_emplace(attempt, host_, std::move(assignment), std::move(input))
      .first->second.machine();
}

void Session::on_welcome(const Welcome& run) {
  link_.set_timeout(run.node_timeout);
  host_.run = run;
  host_.masker = Masker(run.masked);
}

void Session::on_joined() {
  spdlog::info("joined a run in {}", one_line(host_.run.root));
  agent_.gpu_leases.use_xid_rules(host_.run.xids);
}

void Session::on_end(SessionEnd how, const std::string& reason) {
  const bool is_trouble = how == SessionEnd::LostTouch || how == SessionEnd::Rejected;
  spdlog::log(is_trouble ? spdlog::level::err : spdlog::level::info, "{}",
              one_line(host_.masker.masked(reason)));
}

bool Session::has_stop_signal() const { return Signals::is_pending({SIGTERM, SIGINT, SIGHUP}); }

Supplies::Consumers Session::consumers() const {
  Supplies::Consumers all;
  for (const auto& [attempt, driver] : attempts_) {
    if (auto consumer = driver.as_consumer()) all.push_back(std::move(*consumer));
  }
  return all;
}

}  // namespace coord
