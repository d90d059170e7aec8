// The standard input and output of an agent that coord started through ssh or srun. After a few
// lines of text they are its lifeline, and carry its connection if it can't dial the coordinator.
//
//   "@coord started" ▶   ◀ its keys, on one line   then frames, both ways
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "common/os/fd.h"
#include "common/os/poller.h"

namespace coord {

// Sets coord's lines apart from what a login script prints.
inline constexpr std::string_view kStartUpMark = "@coord ";
inline constexpr std::string_view kStartedWord = "started";

// "CONNECTION LENGTH\n", the bytes, and a newline, since srun holds back an unfinished line.
struct TunnelFrame {
  std::uint32_t connection = 0;  // From 1. A frame of 0 only keeps the lifeline busy.
  std::string_view bytes;        // None: the connection is closed.
};

std::string encode_frame(const TunnelFrame& frame);
// Takes the first frame off `stream`, if the whole of it is there.
Result<std::optional<TunnelFrame>> take_frame(std::string_view& stream);

// Carries one connection at a time: a later one replaces the earlier. It never blocks.
class Tunnel {
 public:
  // The coordinator's end has `dial`, to make a connection for each that the agent's end adopts.
  Tunnel(Fd input, Fd output, std::function<Fd()> dial = nullptr);

  void adopt(Fd connection);
  // So that the network notices a peer that has vanished.
  void beat();
  // The wait then moves the bytes.
  void watch(Poller& poller);
  // Ends the other side's input. What it still sends is read and dropped.
  void hang_up();

  [[nodiscard]] bool is_open() const { return static_cast<bool>(input_); }
  [[nodiscard]] bool was_used() const { return number_ > 0; }
  // Why it was closed, if not by the other side.
  [[nodiscard]] const std::string& fault() const { return fault_; }

 private:
  void read_input();
  void read_connection();
  void write_pending();
  void on_frame(const TunnelFrame& frame);
  void close_connection();

  Fd input_;
  Fd output_;
  std::function<Fd()> dial_;
  Fd connection_;
  std::uint32_t number_ = 0;
  std::string unparsed_;
  std::string to_output_;
  std::string to_connection_;
  std::string fault_;
};

void set_nonblocking(const Fd& fd);
// Appends what a non-blocking descriptor has ready, up to 64 KiB. False at its end.
bool append_ready(const Fd& fd, std::string& bytes);
// Writes what fits, and returns how much that was. None if the reader has gone.
std::optional<std::size_t> write_ready(const Fd& fd, std::string_view bytes);

}  // namespace coord
