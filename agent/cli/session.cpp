#include "agent/cli/session.h"

#include <spdlog/spdlog.h>

#include <csignal>

#include "common/base/hash.h"
#include "common/base/version.h"
#include "common/wire/codec.h"

namespace coord {
namespace {

// Until the coordinator says how long it may be silent.
constexpr Duration kFirstTimeout = std::chrono::seconds(30);

}  // namespace

Session::Session(AgentProcess& agent, Socket socket)
    : agent_(agent),
      socket_(std::move(socket)),
      link_(random_token(), monotonic_now()),
      host_{.station = agent.station,
            .keepers = agent.keepers,
            .worker = agent.worker,
            .warden = agent.warden,
            .send =
                [this](const Message& message, std::string_view bytes) {
                  if (!std::holds_alternative<FileChunk>(message)) send_status();
                  send(message, bytes);
                },
            .has_room = [this] { return link_.has_room(); },
            .run = {.node_timeout = kFirstTimeout}} {}

Session::End Session::serve() {
  send(Hello{agent_.station.node.name, agent_.identity, std::string(version())});
  while (!end_ || !jobs_.empty()) {
    wait();
    take_input();
    std::erase_if(jobs_, [](const auto& job) { return job.second.is_done(); });
  }
  agent_.warden.rest();
  // After LostTouch the next session takes this one's place, and the node never counts as missing.
  if (*end_ >= End::Rejected) send(Leave{end_reason_});
  flush();
  return *end_;
}

void Session::wait() {
  Poller poller;
  for (auto& [attempt, job] : jobs_) job.watch(poller);
  agent_.warden.watch(poller);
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
  if (link_.has_peer() && monotonic_now() - link_.last_heard() > host_.run.node_timeout) {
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
    std::optional<Packet> packet = link_.receive(std::move(arrival->envelope), monotonic_now());
    host_.keep_until = link_.last_heard() + host_.run.node_timeout;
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
  if (auto* welcome = std::get_if<Welcome>(&message)) return join(std::move(*welcome));
  if (const auto* reject = std::get_if<Reject>(&message))
    return end(End::Rejected, "refused: " + reject->reason);
  if (std::holds_alternative<Farewell>(message)) return end(End::RunOver, "the run is over");
  if (auto* assign = std::get_if<Assign>(&message)) {
    const AttemptId attempt = assign->assignment.attempt;
    spdlog::info("running {}", one_line(assign->assignment.spec.id));
    jobs_.try_emplace(attempt, host_, std::move(assign->assignment), std::move(bytes));
    return;
  }
  std::visit(
      [&](const auto& about) {
        if constexpr (requires { about.attempt; }) {
          if (const auto job = jobs_.find(about.attempt); job != jobs_.end())
            job->second.receive(message);
        }
      },
      message);
}

void Session::join(Welcome welcome) {
  if (!is_folder(welcome.root)) {
    return end(
        End::Rejected,
        fmt::format("the workspace {} is not on this node; mount or check it out at that path",
                    quote(welcome.root)));
  }
  spdlog::info("joined a run in {}", one_line(welcome.root));
  link_.set_timeout(welcome.node_timeout);
  host_.run = std::move(welcome);
  host_.keep_until = link_.last_heard() + host_.run.node_timeout;
  send(Join{agent_.station.node});
  agent_.warden.serve(host_.run);
  status_ = NodeStatus{.gpus = std::vector<GpuStatus>(agent_.station.node.inventory.gpus.size())};
}

void Session::send(const Message& message, std::string_view bytes) {
  link_.send({encode_message(message), std::string(bytes)});
}

void Session::send_status() {
  if (!status_ || end_) return;
  if (NodeStatus status = agent_.warden.status(); status != *status_)
    send(Status{*(status_ = std::move(status))});
}

void Session::end(End how, const std::string& reason) {
  if (end_ >= how || (end_ == End::RunOver && how != End::Dismissed)) return;
  const bool is_trouble = how == End::LostTouch || how == End::Rejected;
  spdlog::log(is_trouble ? spdlog::level::err : spdlog::level::info, "{}", one_line(reason));
  end_ = how;
  end_reason_ = reason;
  for (auto& [attempt, job] : jobs_) job.abandon();
}

}  // namespace coord
