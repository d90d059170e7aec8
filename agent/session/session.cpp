#include "agent/session/session.h"

#include <spdlog/spdlog.h>

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/base/hash.h"
#include "common/base/version.h"
#include "common/wire/codec.h"

namespace coord {
namespace {

// Until the coordinator says how long it may be silent.
constexpr Duration kFirstTimeout = std::chrono::seconds(30);
constexpr Duration kUnheardTeardown = std::chrono::minutes(2);

}  // namespace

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
            .supplies = supplies_,
            .send = [this](const Message& message,
                           std::string_view bytes) { send_for_attempt(message, bytes); },
            .link = link_,
            .run = {.node_timeout = kFirstTimeout}} {}

Session::End Session::serve() {
  send(Hello{agent_.agent_node.node.name, agent_.identity, std::string(version()), getpid()});
  while (!end_ || node_setup_.phase() != NodeSetup::Phase::Over) {
    wait();
    take_input();
    follow_node_setup();
  }
  agent_.gpu_leases.rest();
  // After LostTouch the next session takes this one's place, and the node never counts as missing.
  if (*end_ >= End::Rejected) send(Leave{end_reason_});
  link_.answer_at_once();
  flush();
  return *end_;
}

void Session::wait() {
  Poller poller;
  for (auto& [attempt, driver] : attempts_) driver.watch(poller);
  const auto done =
      std::erase_if(attempts_, [](const auto& driver) { return driver.second.is_done(); });
  if (done > 0 && (end_ || owes_torn_down_)) poller.wake_in({});
  agent_.gpu_leases.watch(poller);
  supplies_.watch(poller);
  node_setup_.watch(poller);
  send_status();
  poller.watch(agent_.signals.fd());
  poller.watch(agent_.worker.fd());
  if (agent_.lifeline >= 0 && end_ != End::Dismissed) {
    poller.watch(agent_.lifeline, [this] { end(End::Dismissed, "its coordinator has gone"); });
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
      end(End::Dismissed, "its agent was told to stop");
    }
  }
  agent_.worker.deliver();
  // Before reading: after a freeze, what waits in the socket is old news.
  if (link_.has_peer() && monotonic_now() - link_.last_confirmed() > host_.run.node_timeout) {
    end(End::LostTouch,
        "the coordinator was silent for " + format_duration(host_.run.node_timeout));
  }
  while (const auto refusal = socket_.take_refusal()) {
    if (refusal->final) end(End::Rejected, refusal->reason);
    if (!refusal->final && !std::exchange(warned_, true)) spdlog::warn("{}", refusal->reason);
  }
  while (auto arrival = socket_.receive()) {
    if (const int theirs = arrival->envelope.header.version; theirs != kWireVersion) {
      end(End::Rejected, fmt::format("the coordinator speaks protocol {}, and this agent {}",
                                     theirs, kWireVersion));
      continue;
    }
    if (link_.is_from_stranger(arrival->envelope.header))
      end(End::LostTouch, "the coordinator has given this node up, or was started again");
    std::optional<Packet> packet = link_.receive(std::move(arrival->envelope), monotonic_now());
    host_.keep_until = link_.last_confirmed() + host_.run.node_timeout;
    if (!packet || end_) continue;
    if (auto message = decode_message(packet->message)) {
      on_message(std::move(*message), std::move(packet->bytes));
    } else {
      end(End::Rejected, "the coordinator sent a malformed message: " + message.error().message);
    }
  }
  link_.mark_stored(link_.received());
}

void Session::on_message(Message message, std::string bytes) {
  if (auto* welcome = std::get_if<Welcome>(&message)) return on_welcome(std::move(*welcome));
  if (const auto* delivery = std::get_if<Delivery>(&message))
    return node_setup_.receive(*delivery, std::move(bytes));
  if (std::holds_alternative<TearDown>(message)) {
    owes_torn_down_ = true;
    return;
  }
  if (const auto* reject = std::get_if<Reject>(&message)) {
    // One that serves run after run may suit the next.
    const bool stays = node_setup_.phase() != NodeSetup::Phase::Absent && agent_.lifeline < 0;
    return end(stays ? End::LostTouch : End::Rejected, "refused: " + reject->reason);
  }
  if (std::holds_alternative<Farewell>(message)) {
    link_.answer_at_once();  // The coordinator waits for that.
    return end(End::RunOver, "the run is over");
  }
  if (auto* assign = std::get_if<Assign>(&message)) {
    const AttemptId attempt = assign->assignment.attempt;
    spdlog::info("running {}", one_line(host_.masker.masked(assign->assignment.spec.id)));
    attempts_.try_emplace(attempt, host_, std::move(assign->assignment), std::move(bytes));
    return;
  }
  if (const auto driver = attempts_.find(attempt_of(message)); driver != attempts_.end())
    driver->second.receive(message);
}

void Session::on_welcome(Welcome welcome) {
  if (node_setup_.phase() != NodeSetup::Phase::Absent) return;
  link_.set_timeout(welcome.node_timeout);
  host_.run = std::move(welcome);
  host_.masker = Masker(host_.run.masked);
  host_.keep_until = link_.last_confirmed() + host_.run.node_timeout;
  node_setup_.begin();
}

void Session::follow_node_setup() {
  // A coordinator that asked for `teardown`, and says farewell, has given up on it.
  const Duration limit = owes_torn_down_ && end_ == End::RunOver ? Duration{} : kUnheardTeardown;
  if (attempts_.empty() && (end_ || owes_torn_down_))
    node_setup_.end(end_ ? std::optional(limit) : std::nullopt);
  if (end_) return;
  if (node_setup_.phase() == NodeSetup::Phase::Ready && !status_) {
    spdlog::info("joined a run in {}", one_line(host_.run.root));
    send(Join{agent_node_.node, node_setup_.has_copy()});
    agent_.gpu_leases.serve(host_.run);
    status_ = NodeStatus{.gpus = std::vector<GpuStatus>(agent_node_.node.inventory.gpus.size())};
  }
  if (node_setup_.phase() != NodeSetup::Phase::Over) return;
  // The coordinator answers this with Reject.
  if (!status_ && !std::exchange(told_fault_, true))
    send(Join{agent_node_.node, node_setup_.has_copy(), node_setup_.fault()});
  if (std::exchange(owes_torn_down_, false)) send(TornDown{node_setup_.late_fault()});
}

Supplies::Consumers Session::consumers() const {
  Supplies::Consumers all;
  for (const auto& [attempt, driver] : attempts_) {
    if (auto consumer = driver.as_consumer()) all.push_back(std::move(*consumer));
  }
  return all;
}

void Session::send_for_attempt(const Message& message, std::string_view bytes) {
  if (!std::holds_alternative<FileChunk>(message)) send_status();
  send(message, bytes);
}

void Session::send(const Message& message, std::string_view bytes) {
  link_.send({encode_message(message), std::string(bytes)});
}

void Session::send_status() {
  if (!status_ || end_) return;
  NodeStatus status = agent_.gpu_leases.status();
  status.shortage = supplies_.shortage();
  if (status != *status_) send(Status{*(status_ = std::move(status))});
}

void Session::end(End how, const std::string& reason) {
  if (end_ >= how || (end_ == End::RunOver && how != End::Dismissed)) return;
  const bool is_trouble = how == End::LostTouch || how == End::Rejected;
  spdlog::log(is_trouble ? spdlog::level::err : spdlog::level::info, "{}",
              one_line(host_.masker.masked(reason)));
  end_ = how;
  end_reason_ = reason;
  for (auto& [attempt, driver] : attempts_) driver.abandon();
}

}  // namespace coord
