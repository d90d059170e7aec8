#include "common/wire/socket.h"

#include <netdb.h>

#include <array>
#include <cstring>
#include <zmq.hpp>

#include "common/os/process.h"
#include "common/wire/codec.h"

namespace coord {
namespace {

// Room for a report of a million cases.
constexpr std::int64_t kMaxFrameBytes = 512 << 20;
constexpr std::size_t kMaxFrames = 8;
constexpr int kQueuedMessages = 10000;
constexpr int kWaitingConnections = 4096;
constexpr std::size_t kArrivalsBetweenChecks = 64;
constexpr int kLingerMilliseconds = 200;
constexpr std::string_view kTcp = "tcp://";

// The C calls, since cppzmq throws on the errors that a link shrugs off.
Strings receive_frames(zmq::socket_t& socket) {
  Strings frames;
  frames.reserve(kMaxFrames);
  zmq::message_t frame;
  do {
    if (TEMP_FAILURE_RETRY(zmq_msg_recv(frame.handle(), socket.handle(), ZMQ_DONTWAIT)) < 0) break;
    if (frames.size() < kMaxFrames) frames.push_back(frame.to_string());
  } while (frame.more());
  return frames;
}

void send_frames(zmq::socket_t& socket, const Strings& frames) {
  for (const std::string& frame : frames) {
    const int flags = ZMQ_DONTWAIT | (&frame == &frames.back() ? 0 : ZMQ_SNDMORE);
    if (TEMP_FAILURE_RETRY(zmq_send(socket.handle(), frame.data(), frame.size(), flags)) < 0)
      return;
  }
}

// ZMQ_FD is edge-triggered: it doesn't show messages that already wait.
void watch_socket(zmq::socket_t& socket, Poller& poller, bool is_drained = false) {
  if (!socket) return;
  int events = 0;
  std::size_t size = sizeof events;
  if (!is_drained && (zmq_getsockopt(socket.handle(), ZMQ_EVENTS, &events, &size) != 0 ||
                      (events & ZMQ_POLLIN) != 0)) {
    poller.wake_in({});
  }
  poller.watch(socket.get(zmq::sockopt::fd));
}

Result<> check_endpoint(const std::string& endpoint, const std::optional<Keys>& keys) {
  if (endpoint.starts_with("ipc://")) return {};
  const std::size_t colon = endpoint.rfind(':');
  if (!endpoint.starts_with(kTcp) || colon <= kTcp.size() ||
      !parse_number<std::uint16_t>(std::string_view(endpoint).substr(colon + 1))) {
    return fail("{} is not an address\n  hint: write it like tcp://HOST:5555", quote(endpoint));
  }
  if (!keys) return fail("TCP needs --key\n  hint: `coord keygen DIR` writes the keys");
  return {};
}

// Empty for a socket that is not TCP's.
std::string tcp_host_of(const std::string& endpoint) {
  if (!endpoint.starts_with(kTcp)) return {};
  return endpoint.substr(kTcp.size(), endpoint.rfind(':') - kTcp.size());
}

std::optional<std::string> resolve_host(const std::string& host, int family) {
  const addrinfo wanted{.ai_family = family};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &wanted, &found) != 0) return std::nullopt;
  std::array<char, NI_MAXHOST> address{};
  getnameinfo(found->ai_addr, found->ai_addrlen, address.data(), address.size(), nullptr, 0,
              NI_NUMERICHOST);
  freeaddrinfo(found);
  return address.data();
}

// ZeroMQ binds to an address or an interface, but not to a host name.
std::string with_numeric_host(const std::string& endpoint) {
  const std::string host = tcp_host_of(endpoint);
  const std::string port = endpoint.substr(endpoint.rfind(':'));
  if (const auto address = resolve_host(host, AF_INET))
    return fmt::format("{}{}{}", kTcp, *address, port);
  const auto address = resolve_host(host, AF_INET6);
  return address ? fmt::format("{}[{}]{}", kTcp, *address, port) : endpoint;
}

// With IPv6, ZeroMQ prefers IPv6 where a name has both. The coordinator may listen on IPv4 alone,
// so IPv6 is only for names without IPv4. There is no answer for a name that has no address yet.
std::optional<bool> dials_with_ipv6(const std::string& endpoint) {
  const std::string host = tcp_host_of(endpoint);
  if (host.starts_with('[')) return true;
  if (host.empty() || resolve_host(host, AF_INET)) return false;
  return resolve_host(host, AF_INET6) ? std::optional(true) : std::nullopt;
}

// `*` takes agents of both kinds.
bool listens_with_ipv6(const std::string& endpoint) {
  const std::string host = tcp_host_of(endpoint);
  return host.starts_with('[') || host == "*";
}

}  // namespace

struct Socket::Parts {
  zmq::context_t context;
  zmq::socket_t data;
  zmq::socket_t gate;     // Answers libzmq's questions about clients' keys (ZAP).
  zmq::socket_t monitor;  // Hears of failed handshakes.
  bool listens;
  std::string allowed_key;
  Strings refused_peers;
  std::string unresolved;  // A dialler's endpoint, while its name has no address.
  std::size_t arrivals = 0;
  bool is_drained = false;  // The last use of `data` found no message.

  Parts(zmq::socket_type type, bool has_ipv6)
      : data(context, type), listens(type == zmq::socket_type::router) {
    context.set(zmq::ctxopt::blocky, 0);
    data.set(zmq::sockopt::linger, kLingerMilliseconds);
    data.set(zmq::sockopt::maxmsgsize, kMaxFrameBytes);
    data.set(zmq::sockopt::sndhwm, kQueuedMessages);
    data.set(zmq::sockopt::ipv6, has_ipv6);
  }

  void watch_handshakes(int events) {
    constexpr const char* kMonitor = "inproc://monitor";
    zmq_socket_monitor(data.handle(), kMonitor, events);
    monitor = zmq::socket_t(context, zmq::socket_type::pair);
    monitor.connect(kMonitor);
  }

  // An agent may start before its coordinator has a name.
  void follow_name() {
    const std::optional<bool> has_ipv6 = dials_with_ipv6(unresolved);
    if (!has_ipv6) return;
    const std::string endpoint = std::exchange(unresolved, {});
    if (!*has_ipv6) return;
    zmq_disconnect(data.handle(), endpoint.c_str());
    data.set(zmq::sockopt::ipv6, true);
    zmq_connect(data.handle(), endpoint.c_str());
  }

  // Without this, a CURVE server takes any client that knows its public key.
  void check_keys() {
    if (!gate) return;
    for (Strings request; (request = receive_frames(gate)).size() >= 6;) {
      std::array<char, 41> key{};
      if (request.size() == 7 && request[5] == "CURVE" && request[6].size() == 32) {
        zmq_z85_encode(key.data(), reinterpret_cast<const std::uint8_t*>(request[6].data()), 32);
      }
      const bool allowed = key.data() == allowed_key;
      if (!allowed && !contains(refused_peers, request[3])) refused_peers.push_back(request[3]);
      send_frames(gate, {"1.0", request[1], allowed ? "200" : "400", "", "", ""});
    }
  }
};

Socket::Socket(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Socket::Socket(Socket&&) noexcept = default;
Socket& Socket::operator=(Socket&&) noexcept = default;
Socket::~Socket() = default;

Result<Socket> Socket::listen(const std::string& endpoint, const std::optional<Keys>& keys) try {
  COORD_TRY(check_endpoint(endpoint, keys));
  raise_file_limit();  // Each agent takes a descriptor or more.
  auto parts = std::make_unique<Parts>(zmq::socket_type::router, listens_with_ipv6(endpoint));
  parts->data.set(zmq::sockopt::backlog, kWaitingConnections);
  if (keys) {
    parts->allowed_key = keys->peer_key;
    parts->gate = zmq::socket_t(parts->context, zmq::socket_type::rep);
    parts->gate.bind("inproc://zeromq.zap.01");
    parts->data.set(zmq::sockopt::zap_domain, "coord");
    parts->data.set(zmq::sockopt::curve_server, true);
    parts->watch_handshakes(ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL);
    parts->data.set(zmq::sockopt::curve_secretkey, keys->secret_key);
  }
  if (zmq_bind(parts->data.handle(), endpoint.c_str()) != 0) {
    const std::string numeric = errno == ENODEV ? with_numeric_host(endpoint) : endpoint;
    parts->data.set(zmq::sockopt::ipv6, listens_with_ipv6(numeric));
    parts->data.bind(numeric);
  }
  return Socket(std::move(parts));
} catch (const zmq::error_t& error) {
  return fail("can't listen on {}: {}", one_line(endpoint), error.what());
}

Result<Socket> Socket::dial(const std::string& endpoint, const std::optional<Keys>& keys) try {
  COORD_TRY(check_endpoint(endpoint, keys));
  const std::optional<bool> has_ipv6 = dials_with_ipv6(endpoint);
  auto parts = std::make_unique<Parts>(zmq::socket_type::dealer, has_ipv6.value_or(false));
  if (!has_ipv6) parts->unresolved = endpoint;
  if (keys) {
    parts->data.set(zmq::sockopt::curve_serverkey, keys->peer_key);
    parts->data.set(zmq::sockopt::curve_publickey, keys->public_key);
    parts->data.set(zmq::sockopt::curve_secretkey, keys->secret_key);
    parts->watch_handshakes(ZMQ_EVENT_HANDSHAKE_FAILED_AUTH | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                            ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL);
  }
  parts->data.connect(endpoint);
  return Socket(std::move(parts));
} catch (const zmq::error_t& error) {
  return fail("can't connect to {}: {}", one_line(endpoint), error.what());
}

std::string Socket::endpoint() const { return parts_->data.get(zmq::sockopt::last_endpoint); }

void Socket::send(const std::string& route, Envelope envelope) {
  Strings frames = encode_envelope(std::move(envelope));
  if (parts_->listens) frames.insert(frames.begin(), route);
  if (!parts_->unresolved.empty()) parts_->follow_name();
  send_frames(parts_->data, frames);
  parts_->is_drained = false;
}

std::optional<Arrival> Socket::receive() {
  while (true) {
    Strings frames = receive_frames(parts_->data);
    parts_->is_drained = frames.empty();
    // Each look costs system calls, so it isn't taken for every message.
    if (frames.empty() || ++parts_->arrivals % kArrivalsBetweenChecks == 0) parts_->check_keys();
    if (frames.empty()) return std::nullopt;
    std::string route;
    if (parts_->listens) {
      route = std::move(frames.front());
      frames.erase(frames.begin());
    }
    if (auto envelope = decode_envelope(std::move(frames))) {
      return Arrival{std::move(route), std::move(*envelope)};
    }
  }
}

void Socket::watch(Poller& poller) {
  watch_socket(parts_->data, poller, parts_->is_drained);
  watch_socket(parts_->gate, poller);
  watch_socket(parts_->monitor, poller);
}

Strings Socket::take_refusals() {
  Strings texts;
  for (const std::string& address : std::exchange(parts_->refused_peers, {}))
    texts.push_back(fmt::format("refused an agent at {}: its key is not this cluster's", address));
  while (parts_->monitor && !receive_frames(parts_->monitor).empty())
    texts.emplace_back("refused a client that has no key, or the key of another cluster");
  return texts;
}

std::optional<Socket::Refusal> Socket::take_refusal() {
  if (!parts_->monitor) return std::nullopt;
  const Strings event = receive_frames(parts_->monitor);
  std::uint16_t kind = 0;
  if (event.empty() || event[0].size() < sizeof kind) return std::nullopt;
  std::memcpy(&kind, event[0].data(), sizeof kind);
  if (kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
    return Refusal{"the coordinator refused this key", true};
  // This is all that a client learns when it has the wrong key for the server.
  return Refusal{
      "the handshake failed: is the key from the same `coord keygen` as the coordinator's?"};
}

}  // namespace coord
