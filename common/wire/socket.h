// The two ends of the ZeroMQ connection. TCP always means CURVE, with the peer's key checked.
#pragma once

#include <memory>
#include <optional>

#include "common/base/text.h"
#include "common/os/poller.h"
#include "common/wire/keys.h"
#include "common/wire/link.h"

namespace coord {

struct Arrival {
  std::string route;  // Where an answer goes. Empty on an agent.
  Envelope envelope;
};

class Socket {
 public:
  // `endpoint` is tcp://HOST:PORT, which needs keys, or ipc://PATH in a private folder.
  static Result<Socket> listen(const std::string& endpoint, const std::optional<Keys>& keys);
  static Result<Socket> dial(const std::string& endpoint, const std::optional<Keys>& keys);

  Socket(Socket&&) noexcept;
  Socket& operator=(Socket&&) noexcept;
  ~Socket();

  // With the port that was picked, if it was 0.
  [[nodiscard]] std::string endpoint() const;

  // Never blocks, and may drop the envelope: the link resends it.
  void send(const std::string& route, Envelope envelope);
  // Passes over what is malformed.
  std::optional<Arrival> receive();

  // Call it last before each wait, since sending can swallow the socket's wake-up.
  void watch(Poller& poller);

  // For a listener: a line for each peer that it has refused since the last call.
  Strings take_refusals();
  // For a dialler: why the last handshake failed, if it did.
  struct Refusal {
    std::string reason;
    bool final = false;
  };
  std::optional<Refusal> take_refusal();

 private:
  struct Parts;
  explicit Socket(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace coord
