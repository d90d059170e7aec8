#include "common/wire/link.h"

#include <algorithm>

namespace coord {
namespace {

constexpr Duration kNever = Duration::max();

std::size_t size_of(const Packet& packet) { return packet.message.size() + packet.bytes.size(); }

}  // namespace

void Link::send(Packet packet) {
  unstored_bytes_ += size_of(packet);
  unstored_.push_back(std::move(packet));
  ++sent_;
}

std::optional<Packet> Link::receive(Envelope envelope, Duration now) {
  const Header& header = envelope.header;
  if (!header.to.empty() && header.to != self_) return std::nullopt;
  if (peer_.empty()) {
    peer_ = header.from;
    confirmed_ = now;  // Its first answer may be to a knock from long ago.
  }
  if (header.from != peer_) return std::nullopt;
  heard_ = now;
  peer_sent_at_ = std::max(peer_sent_at_, header.sent_at);
  confirmed_ = std::max(confirmed_, std::min(header.echo, now));
  acknowledge(header, now);
  if (header.number == 0) return std::nullopt;
  owes_answer_ = true;
  if (header.number != received_ + 1) {
    answer_at_once();
    return std::nullopt;
  }
  ++received_;
  unreleased_bytes_ += size_of(envelope.packet);
  return std::move(envelope.packet);
}

void Link::acknowledge(const Header& header, Duration now) {
  if (header.received > peer_received_ && header.received <= sent_) {
    peer_received_ = header.received;
    resend_wait_ = kFirstResend;
    resend_at_ = now + resend_wait_;
  }
  while (sent_ - unstored_.size() < std::min(header.stored, peer_received_)) {
    unstored_bytes_ -= size_of(unstored_.front());
    unstored_.pop_front();
  }
}

// Packets count as lost only once a later one has arrived without them. Time alone would resend a
// large one on a slow network.
bool Link::has_lost_packets() const {
  return !all_received() && (!has_peer() || confirmed_ > resend_at_ - resend_wait_);
}

std::vector<Envelope> Link::flush(Duration now) {
  if (flushed_ <= peer_received_) {
    flushed_ = peer_received_;
    resend_at_ = now + resend_wait_;
  } else if (now >= resend_at_ && has_lost_packets()) {
    flushed_ = peer_received_;
    // An agent that waits for a coordinator keeps knocking.
    if (has_peer()) resend_wait_ = std::min(2 * resend_wait_, kLongestResend);
    resend_at_ = now + resend_wait_;
  }
  std::vector<Envelope> envelopes;
  const auto add = [&](std::uint64_t number, const Packet& packet) {
    envelopes.push_back(
        {{kWireVersion, self_, peer_, number, received_, stored_, now, peer_sent_at_}, packet});
    owes_answer_ = false;
    answer_at_.reset();
    if (stored_ == received_) unreleased_bytes_ = 0;
    spoke_ = now;
  };
  for (; flushed_ < sent_; ++flushed_)
    add(flushed_ + 1, unstored_[unstored_.size() - (sent_ - flushed_)]);
  if (owes_answer_ && !answer_at_)
    answer_at_ = unreleased_bytes_ < kBulkBytes ? now + kAnswerDelay : now;
  if (now >= std::min(answer_at_.value_or(kNever), spoke_ + heartbeat_)) add(0, {});
  return envelopes;
}

Duration Link::next_flush() const {
  if ((owes_answer_ && !answer_at_) || flushed_ < sent_) return {};
  return std::min(
      {spoke_ + heartbeat_, answer_at_.value_or(kNever), has_lost_packets() ? resend_at_ : kNever});
}

void Link::mark_stored(std::uint64_t number) {
  if (number <= stored_) return;
  stored_ = number;
  owes_answer_ = true;
  if (unreleased_bytes_ >= kBulkBytes) answer_at_once();
}

void Link::set_timeout(Duration timeout) {
  heartbeat_ =
      std::clamp<Duration>(timeout / 6, std::chrono::milliseconds(10), std::chrono::seconds(1));
}

}  // namespace coord
