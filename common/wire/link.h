// Reliable delivery between the coordinator and an agent. ZeroMQ drops messages without a word, so
// a link numbers, acknowledges and resends them. It sees no socket or clock.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "common/base/duration.h"
#include "common/base/fields.h"

namespace coord {

inline constexpr int kWireVersion = 1;

struct Header {
  int version = kWireVersion;
  // Incarnations: each side of each session has a new one. `to` is empty until the first answer.
  std::string from;
  std::string to;
  std::uint64_t number = 0;    // Of this packet, from 1. 0 in a heartbeat.
  std::uint64_t received = 0;  // All packets up to this one have arrived.
  std::uint64_t stored = 0;    // And up to this one, their sender may forget them.
  Duration sent_at{};          // On the sender's clock.
  Duration echo{};             // The latest `sent_at` that the sender has heard.

  COORD_FIELDS(version, from, to, number, received, stored, sent_at, echo)
};

struct Packet {
  std::string message;  // Encoded.
  std::string bytes;
};

struct Envelope {
  Header header;
  Packet packet;
};

class Link {
 public:
  Link(std::string incarnation, Duration now) : self_(std::move(incarnation)), heard_(now) {}

  void send(Packet packet);
  // Returns each of the peer's packets once, and in order.
  std::optional<Packet> receive(Envelope envelope, Duration now);
  // What to put on the socket now: new packets, resends, an acknowledgement or a heartbeat.
  std::vector<Envelope> flush(Duration now);
  [[nodiscard]] Duration next_flush() const;
  // An acknowledgement waits a moment for a packet to travel with. This ends that wait.
  void answer_at_once() { answer_at_ = Duration{}; }

  [[nodiscard]] std::uint64_t received() const { return received_; }
  // Tells the peer that its packets up to `number` are safe with us.
  void mark_stored(std::uint64_t number);

  // The credit window: bulk senders wait while it is shut.
  [[nodiscard]] bool has_room() const { return unstored_bytes_ < kWindowBytes; }
  [[nodiscard]] bool all_received() const { return peer_received_ == sent_; }
  [[nodiscard]] bool has_peer() const { return !peer_.empty(); }
  // True if it was sent to this side by another than its peer, which therefore is gone.
  [[nodiscard]] bool is_from_stranger(const Header& header) const {
    return has_peer() && header.to == self_ && header.from != peer_;
  }
  [[nodiscard]] Duration last_heard() const { return heard_; }
  // The peer has heard this side since then. Unlike `last_heard`, a packet that comes late can't
  // make it later than the truth, so leases count from it.
  [[nodiscard]] Duration last_confirmed() const { return confirmed_; }
  // The heartbeat follows from the time after which the peer gives us up.
  void set_timeout(Duration timeout);

 private:
  static constexpr std::size_t kWindowBytes = 4 << 20;
  // A sender of bulk is answered without delay, long before its window shuts.
  static constexpr std::size_t kBulkBytes = 256 << 10;
  static constexpr Duration kAnswerDelay = std::chrono::milliseconds(50);
  static constexpr Duration kFirstResend = std::chrono::seconds(1);
  static constexpr Duration kLongestResend = std::chrono::seconds(8);

  void acknowledge(const Header& header, Duration now);
  [[nodiscard]] bool has_lost_packets() const;

  std::string self_;
  std::string peer_;

  std::deque<Packet> unstored_;  // The last of them has the number `sent_`.
  std::size_t unstored_bytes_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t flushed_ = 0;
  std::uint64_t peer_received_ = 0;
  Duration resend_at_{};
  Duration resend_wait_ = kFirstResend;

  std::uint64_t received_ = 0;
  std::uint64_t stored_ = 0;
  std::size_t unreleased_bytes_ = 0;  // Received since the peer was last told that all is stored.
  bool owes_answer_ = false;
  std::optional<Duration> answer_at_;

  Duration heard_;
  Duration peer_sent_at_{};
  Duration confirmed_{};
  Duration spoke_{};
  Duration heartbeat_ = std::chrono::seconds(1);
};

}  // namespace coord
