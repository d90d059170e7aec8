#include "coordinator/cluster/hub.h"

#include <algorithm>

#include "common/base/hash.h"
#include "common/base/version.h"
#include "common/wire/codec.h"

namespace coord {
namespace {

// So that a flood of arrivals doesn't keep the loop from its timers.
constexpr int kArrivalsInOneGo = 2000;

}  // namespace

Hub::Hub(Socket socket, Welcome welcome, Listener& listener)
    : socket_(std::move(socket)),
      welcome_(std::move(welcome)),
      listener_(listener),
      incarnation_(random_token()) {
  welcome_.run = incarnation_;
}

void Hub::receive(Duration now) {
  for (int taken = 0;; ++taken) {
    // A heartbeat may be among those that still wait.
    if (taken == kArrivalsInOneGo) return;
    std::optional<Arrival> arrival = socket_.receive();
    if (!arrival) break;
    on_arrival(std::move(*arrival), now);
  }
  for (const std::string& address : socket_.take_refused_peers()) {
    notice(fmt::format("refused an agent at {}: its key is not this cluster's", address));
  }
  Strings silent;
  for (const auto& [incarnation, session] : sessions_) {
    if (now - session.link.last_heard() > welcome_.node_timeout) silent.push_back(incarnation);
  }
  // An agent that can't be heard may still hear us. Its keepers act a timeout after we fall silent.
  for (const std::string& incarnation : silent) {
    close(incarnation, "silent for " + format_duration(welcome_.node_timeout),
          welcome_.node_timeout + kCancelGrace);
  }
}

void Hub::on_arrival(Arrival arrival, Duration now) {
  const Header header = arrival.envelope.header;
  if (header.version != kWireVersion) {
    notice(fmt::format("refused an agent that speaks protocol {}, not {}", header.version,
                       kWireVersion));
    return socket_.send(arrival.route, {{.from = incarnation_, .to = header.from}});
  }
  auto found = sessions_.find(header.from);
  if (found == sessions_.end()) {
    if (header.number != 1 || !header.to.empty() || closed_.contains(header.from) || over_) return;
    found = sessions_.emplace(header.from, Session{Link(incarnation_, now)}).first;
    found->second.link.set_timeout(welcome_.node_timeout);
  }
  Session& session = found->second;
  session.route = std::move(arrival.route);
  const std::optional<Packet> packet = session.link.receive(std::move(arrival.envelope), now);
  if (!packet) return;
  unmarked_.insert(header.from);
  auto message = decode_message(packet->message);
  if (!message) {
    close(header.from, "it sent a malformed message: " + message.error().message,
          welcome_.node_timeout + kCancelGrace);
  } else if (auto* hello = std::get_if<Hello>(&*message)) {
    if (header.number == 1) greet(session, std::move(*hello));
  } else if (auto* join = std::get_if<Join>(&*message)) {
    if (session.welcomed && !session.node && !over_) admit(session, std::move(join->node));
  } else if (const auto* leave = std::get_if<Leave>(&*message)) {
    if (!session.node)
      notice(fmt::format("agent {} can't join: {}", session.hello.name, leave->reason));
    for (Envelope& answer : session.link.flush(now)) socket_.send(session.route, std::move(answer));
    close(header.from, leave->reason, {});
  } else if (session.node) {
    listener_.on_message(*session.node, std::move(*message), packet->bytes);
  }
}

void Hub::greet(Session& session, Hello hello) {
  const bool name_taken = std::any_of(sessions_.begin(), sessions_.end(), [&](const auto& entry) {
    const Session& other = entry.second;
    return other.welcomed && other.hello.name == hello.name && other.hello.process != hello.process;
  });
  std::string objection;
  if (hello.version != version()) {
    objection =
        fmt::format("the agent is coord {}, and the coordinator {}", hello.version, version());
  } else if (name_taken) {
    objection = "another agent has this name; give each its own --name";
  }
  session.hello = std::move(hello);
  session.welcomed = objection.empty();
  if (!session.welcomed) notice(fmt::format("refused agent {}: {}", session.hello.name, objection));
  session.link.send({encode_message(session.welcomed ? Message(welcome_) : Reject{objection})});
}

void Hub::admit(Session& session, NodeInfo node) {
  node.name = session.hello.name;
  session.node = listener_.on_join(std::move(node));
  nodes_[*session.node] = &session;
  // An agent starts a new session only when it has ended all the work of its last.
  Strings replaced;
  for (const auto& [incarnation, other] : sessions_) {
    if (&other != &session && other.hello.process == session.hello.process)
      replaced.push_back(incarnation);
  }
  for (const std::string& incarnation : replaced)
    close(incarnation, "it lost touch, and joined again", {});
}

void Hub::close(const std::string& incarnation, const std::string& reason, Duration hold) {
  closed_.insert(incarnation);
  const auto session = sessions_.extract(incarnation);
  const std::optional<NodeNumber> node = session.mapped().node;
  if (!node) return;
  nodes_.erase(*node);
  if (!over_) listener_.on_loss(*node, reason, hold);
}

void Hub::notice(const std::string& text) {
  if (noticed_.insert(text).second) listener_.on_notice(one_line(text));
}

void Hub::send(NodeNumber node, const Message& message, std::string bytes) {
  if (const auto found = nodes_.find(node); found != nodes_.end()) {
    found->second->link.send({encode_message(message), std::move(bytes)});
  }
}

void Hub::flush(Duration now, Poller& poller) {
  for (auto& [incarnation, session] : sessions_) {
    for (Envelope& envelope : session.link.flush(now))
      socket_.send(session.route, std::move(envelope));
    poller.wake_in(session.link.next_flush() - now);
  }
  socket_.watch(poller);
}

Hub::Marks Hub::take_marks() {
  Marks marks;
  for (const std::string& incarnation : std::exchange(unmarked_, {})) {
    const auto found = sessions_.find(incarnation);
    if (found != sessions_.end()) marks.emplace_back(incarnation, found->second.link.received());
  }
  return marks;
}

void Hub::acknowledge(const Marks& marks) {
  for (const auto& [incarnation, number] : marks) {
    const auto found = sessions_.find(incarnation);
    if (found != sessions_.end()) found->second.link.mark_stored(number);
  }
}

void Hub::drop(const std::string& name, const std::string& reason) {
  Strings named;
  for (const auto& [incarnation, session] : sessions_) {
    if (session.hello.name == name) named.push_back(incarnation);
  }
  // Its keepers see at once that it is gone.
  for (const std::string& incarnation : named) close(incarnation, reason, kGrace);
}

void Hub::say_farewell() {
  over_ = true;
  for (auto& [incarnation, session] : sessions_) {
    if (session.welcomed) session.link.send({encode_message(Farewell{})});
  }
}

bool Hub::all_received() const {
  return std::all_of(sessions_.begin(), sessions_.end(), [](const auto& entry) {
    return !entry.second.welcomed || entry.second.link.all_received();
  });
}

}  // namespace coord
