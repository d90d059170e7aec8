#include "agent/cli/session.h"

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
      station_(agent.station),
      supplies_(station_.node.name, {station_.scratch->path(), station_.scratch->work()},
                [this] { return consumers(); }),
      host_{.station = station_,
            .keepers = agent.keepers,
            .worker = agent.worker,
            .warden = agent.warden,
            .supplies = supplies_,
            .send = [this](const Message& message,
                           std::string_view bytes) { send_for_job(message, bytes); },
            .link = link_,
            .run = {.node_timeout = kFirstTimeout}} {
  station_.spare_folders = std::make_shared<SpareFolders>();
}

Session::End Session::serve() {
  send(Hello{agent_.station.node.name, agent_.identity, std::string(version()), getpid()});
  while (!end_ || stay_.phase() != Stay::Phase::Over) {
    wait();
    take_input();
    follow_stay();
  }
  agent_.warden.rest();
  // After LostTouch the next session takes this one's place, and the node never counts as missing.
  if (*end_ >= End::Rejected) send(Leave{end_reason_});
  link_.answer_at_once();
  flush();
  return *end_;
}

void Session::wait() {
  Poller poller;
  for (auto& [attempt, job] : jobs_) job.watch(poller);
  const auto done = std::erase_if(jobs_, [](const auto& job) { return job.second.is_done(); });
  if (done > 0 && (end_ || owes_torn_down_)) poller.wake_in({});
  agent_.warden.watch(poller);
  supplies_.watch(poller);
  stay_.watch(poller);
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
    return stay_.receive(*delivery, std::move(bytes));
  if (std::holds_alternative<TearDown>(message)) {
    owes_torn_down_ = true;
    return;
  }
  if (const auto* reject = std::get_if<Reject>(&message)) {
    // One that serves run after run may suit the next.
    const bool stays = stay_.phase() != Stay::Phase::Absent && agent_.lifeline < 0;
    return end(stays ? End::LostTouch : End::Rejected, "refused: " + reject->reason);
  }
  if (std::holds_alternative<Farewell>(message)) {
    link_.answer_at_once();  // The coordinator waits for that.
    return end(End::RunOver, "the run is over");
  }
  if (auto* assign = std::get_if<Assign>(&message)) {
    const AttemptId attempt = assign->assignment.attempt;
    spdlog::info("running {}", one_line(host_.masker.masked(assign->assignment.spec.id)));
    jobs_.try_emplace(attempt, host_, std::move(assign->assignment), std::move(bytes));
    return;
  }
  if (const auto job = jobs_.find(attempt_of(message)); job != jobs_.end())
    job->second.receive(message);
}

void Session::on_welcome(Welcome welcome) {
  if (stay_.phase() != Stay::Phase::Absent) return;
  link_.set_timeout(welcome.node_timeout);
  host_.run = std::move(welcome);
  host_.masker = Masker(host_.run.masked);
  host_.keep_until = link_.last_confirmed() + host_.run.node_timeout;
  stay_.begin();
}

void Session::follow_stay() {
  // A coordinator that asked for `teardown`, and says farewell, has given up on it.
  const Duration limit = owes_torn_down_ && end_ == End::RunOver ? Duration{} : kUnheardTeardown;
  if (jobs_.empty() && (end_ || owes_torn_down_))
    stay_.end(end_ ? std::optional(limit) : std::nullopt);
  if (end_) return;
  if (stay_.phase() == Stay::Phase::Ready && !status_) {
    spdlog::info("joined a run in {}", one_line(host_.run.root));
    send(Join{station_.node, stay_.has_copy()});
    agent_.warden.serve(host_.run);
    status_ = NodeStatus{.gpus = std::vector<GpuStatus>(station_.node.inventory.gpus.size())};
  }
  if (stay_.phase() != Stay::Phase::Over) return;
  // The coordinator answers this with Reject.
  if (!status_ && !std::exchange(told_fault_, true))
    send(Join{station_.node, stay_.has_copy(), stay_.fault()});
  if (std::exchange(owes_torn_down_, false)) send(TornDown{stay_.late_fault()});
}

Supplies::Consumers Session::consumers() const {
  Supplies::Consumers all;
  for (const auto& [attempt, job] : jobs_) {
    if (auto consumer = job.as_consumer()) all.push_back(std::move(*consumer));
  }
  return all;
}

void Session::send_for_job(const Message& message, std::string_view bytes) {
  if (!std::holds_alternative<FileChunk>(message)) send_status();
  send(message, bytes);
}

void Session::send(const Message& message, std::string_view bytes) {
  link_.send({encode_message(message), std::string(bytes)});
}

void Session::send_status() {
  if (!status_ || end_) return;
  NodeStatus status = agent_.warden.status();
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
  for (auto& [attempt, job] : jobs_) job.abandon();
}

}  // namespace coord
