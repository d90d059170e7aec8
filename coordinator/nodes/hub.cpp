#include "coordinator/nodes/hub.h"

#include <algorithm>
#include <utility>

#include "common/base/version.h"
#include "common/wire/codec.h"

namespace coord {

void Hub::drop_silent(Duration now) {
  if (now - oldest_heard_ <= welcome_.node_timeout) return;
  oldest_heard_ = now;
  Strings silent;
  for (const auto& [incarnation, session] : sessions_) {
    oldest_heard_ = std::min(oldest_heard_, session.link.last_heard());
    if (now - session.link.last_heard() > welcome_.node_timeout) silent.push_back(incarnation);
  }
  // An agent that can't be heard may still hear us. Its keepers act a timeout after we fall silent.
  for (const std::string& incarnation : silent) {
    close(incarnation, "silent for " + format_duration(welcome_.node_timeout),
          welcome_.node_timeout + kCancelGrace);
  }
}

bool Hub::is_new_hello(const Envelope& envelope) const {
  const Header& header = envelope.header;
  if (header.number != 1 || !header.to.empty() || closed_.contains(header.from) || over_)
    return false;
  const auto message = decode_message(envelope.packet.message);
  const auto* hello = message ? std::get_if<Hello>(&*message) : nullptr;
  return hello != nullptr && !barred_.contains(hello->process);
}

void Hub::receive(const std::string& route, Envelope envelope, Duration now) {
  const Header header = envelope.header;
  if (header.version != kWireVersion) {
    notice(fmt::format("refused an agent that speaks protocol {}, not {}", header.version,
                       kWireVersion));
    return transmit_(route, {{.from = welcome_.run, .to = header.from}});
  }
  auto found = sessions_.find(header.from);
  if (found == sessions_.end()) {
    // An answer from a stranger tells it at once that its session is over.
    if (!header.to.empty()) transmit_(route, {{.from = "nobody", .to = header.from}});
    if (!is_new_hello(envelope)) return;
    found = sessions_.emplace(header.from, Session{Link(welcome_.run, now)}).first;
    found->second.link.set_timeout(welcome_.node_timeout);
    found->second.serial = ++sessions_begun_;
    agenda_[{Duration{}, sessions_begun_}] = &found->second;
  }
  Session& session = found->second;
  flush_at(session);
  session.route = route;
  std::optional<Packet> packet = session.link.receive(std::move(envelope), now);
  if (!packet) return;
  unmarked_.insert(header.from);
  auto message = decode_message(packet->message);
  if (!message) {
    close(header.from, "it sent a malformed message: " + message.error().message,
          welcome_.node_timeout + kCancelGrace);
  } else if (auto* hello = std::get_if<Hello>(&*message)) {
    if (header.number == 1) greet(session, std::move(*hello));
  } else if (session.welcomed) {
    on_message(header.from, session, std::move(*message), std::move(packet->bytes), now);
  }
}

void Hub::on_message(const std::string& incarnation, Session& session, Message message,
                     std::string bytes, Duration now) {
  if (auto* join = std::get_if<Join>(&message)) {
    if (!session.node && !over_) admit(session, std::move(*join));
  } else if (std::holds_alternative<Fetch>(message)) {
    // One at a time, and only once the last has arrived, which bounds what waits for an agent.
    if (!session.node && session.link.has_room() && !std::exchange(session.fetching, true))
      listener_.on_fetch({incarnation, session.hello.name}, std::move(bytes));
  } else if (const auto* output = std::get_if<HookOutput>(&message)) {
    listener_.on_hook_output({incarnation, session.hello.name}, *output, bytes);
  } else if (const auto* leave = std::get_if<Leave>(&message)) {
    if (!session.node)
      notice(fmt::format("agent {} can't join: {}", session.hello.name, leave->reason));
    session.link.answer_at_once();
    for (Envelope& answer : session.link.flush(now)) transmit_(session.route, std::move(answer));
    close(incarnation, leave->reason, {});
  } else if (session.node) {
    listener_.on_message(*session.node, std::move(message), bytes);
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
  post(session, session.welcomed ? Message(welcome_) : Reject{objection});
}

void Hub::admit(Session& session, Join join) {
  join.node.name = session.hello.name;
  const std::string fault = join.fault;
  const NodeNumber node = listener_.on_join(std::move(join), session.hello);
  if (fault.empty()) {
    session.node = node;
    nodes_[node] = &session;
  } else {
    barred_.insert(session.hello.process);
    session.welcomed = false;
    post(session, Reject{fault});
  }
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
  const auto session = sessions_.extract(incarnation);
  // An agent that never heard an answer to its Hello goes on knocking, and must get another.
  if (session.mapped().link.received() > 1) closed_.insert(incarnation);
  agenda_.erase({session.mapped().due, session.mapped().serial});
  const std::optional<NodeNumber> node = session.mapped().node;
  if (!node) return;
  nodes_.erase(*node);
  if (!over_) listener_.on_loss(*node, reason, hold);
}

void Hub::notice(const std::string& text) {
  constexpr std::size_t kMaxNotices = 100;
  if (noticed_.size() < kMaxNotices && noticed_.insert(text).second)
    listener_.on_notice(one_line(text));
}

void Hub::flush_at(Session& session, Duration due) {
  if (due == session.due) return;
  auto entry = agenda_.extract({std::exchange(session.due, due), session.serial});
  entry.key().first = due;
  agenda_.insert(std::move(entry));
}

void Hub::post(Session& session, const Message& message, std::string bytes) {
  session.link.send({encode_message(message), std::move(bytes)});
  flush_at(session);
}

void Hub::send(NodeNumber node, const Message& message, std::string bytes) {
  if (const auto found = nodes_.find(node); found != nodes_.end())
    post(*found->second, message, std::move(bytes));
}

void Hub::deliver(const Guest& guest, const Delivery& delivery, std::string bytes) {
  const auto found = sessions_.find(guest.session);
  if (found == sessions_.end()) return;
  found->second.fetching = false;
  post(found->second, delivery, std::move(bytes));
}

Duration Hub::flush(Duration now) {
  while (!agenda_.empty()) {
    Session& session = *agenda_.begin()->second;
    if (session.due > now) return session.due;
    for (Envelope& envelope : session.link.flush(now))
      transmit_(session.route, std::move(envelope));
    flush_at(session, std::max(session.link.next_flush(), now + Duration(1)));
  }
  return kLongestDuration;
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
    if (found == sessions_.end()) continue;
    found->second.link.mark_stored(number);
    flush_at(found->second);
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

Strings Hub::preparing() const {
  Strings names;
  for (const auto& [incarnation, session] : sessions_) {
    if (session.welcomed && !session.node) names.push_back(session.hello.name);
  }
  return names;
}

void Hub::give_up_preparing(const std::string& reason) {
  for (auto& [incarnation, session] : sessions_) {
    if (session.welcomed && !session.node)
      admit(session, {.node = {.inventory = {.faulty = true}}, .fault = reason});
  }
}

void Hub::say_farewell() {
  over_ = true;
  for (auto& [incarnation, session] : sessions_) {
    if (session.welcomed) post(session, Farewell{});
  }
}

bool Hub::all_received() const {
  return std::all_of(sessions_.begin(), sessions_.end(), [](const auto& entry) {
    return !entry.second.welcomed || entry.second.link.all_received();
  });
}

}  // namespace coord
