#include "common/wire/tunnel.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/base/text.h"

namespace coord {
namespace {

constexpr std::size_t kMaxTunnelFrameBytes = 64 << 10;
constexpr std::size_t kMaxTunnelHeaderBytes = 20;
// Above this a reader pauses, which slows the sender.
constexpr std::size_t kMaxPendingBytes = 256 << 10;

}  // namespace

void set_nonblocking(const Fd& fd) {
  fcntl(fd.get(), F_SETFL, fcntl(fd.get(), F_GETFL) | O_NONBLOCK);
}

bool append_ready(const Fd& fd, std::string& bytes) {
  std::array<char, kMaxTunnelFrameBytes> buffer;
  const ssize_t count = TEMP_FAILURE_RETRY(read(fd.get(), buffer.data(), buffer.size()));
  if (count <= 0) return count < 0 && errno == EAGAIN;
  bytes.append(buffer.data(), count);
  return true;
}

std::optional<std::size_t> write_ready(const Fd& fd, std::string_view bytes) {
  if (bytes.empty()) return 0;
  const ssize_t count = TEMP_FAILURE_RETRY(write(fd.get(), bytes.data(), bytes.size()));
  if (count >= 0) return count;
  if (errno == EAGAIN) return 0;
  return std::nullopt;
}

std::string encode_frame(const TunnelFrame& frame) {
  return fmt::format("{} {}\n{}\n", frame.connection, frame.bytes.size(), frame.bytes);
}

Result<std::optional<TunnelFrame>> take_frame(std::string_view& stream) {
  const std::string_view start = stream.substr(0, kMaxTunnelHeaderBytes);
  const std::size_t newline = start.find('\n');
  if (newline == std::string_view::npos && start.size() < kMaxTunnelHeaderBytes)
    return std::nullopt;
  const auto stray = [&] { return fail("stray text in its standard output: {}", quote(start)); };
  const auto words = split(start.substr(0, newline), ' ');
  if (newline == std::string_view::npos || words.size() != 2) return stray();
  const auto connection = parse_number<std::uint32_t>(words[0]);
  const auto length = parse_number<std::size_t>(words[1]);
  if (!connection || !length || *length > kMaxTunnelFrameBytes) return stray();
  const std::size_t end = newline + 1 + *length;
  if (stream.size() <= end) return std::nullopt;
  if (stream[end] != '\n') return stray();
  const TunnelFrame frame{*connection, stream.substr(newline + 1, *length)};
  stream.remove_prefix(end + 1);
  return frame;
}

Tunnel::Tunnel(Fd input, Fd output, std::function<Fd()> dial)
    : input_(std::move(input)), output_(std::move(output)), dial_(std::move(dial)) {
  set_nonblocking(input_);
  set_nonblocking(output_);
}

void Tunnel::adopt(Fd connection) {
  connection_ = std::move(connection);
  set_nonblocking(connection_);
  to_connection_.clear();
  ++number_;
}

void Tunnel::beat() {
  if (to_output_.empty()) to_output_ = encode_frame({});
}

void Tunnel::watch(Poller& poller) {
  // Without POLLIN the wait still ends when the other side has gone.
  if (input_) {
    poller.watch(
        input_.get(), [this] { read_input(); },
        to_connection_.size() < kMaxPendingBytes ? POLLIN : 0);
  }
  if (connection_ && to_output_.size() < kMaxPendingBytes)
    poller.watch(connection_.get(), [this] { read_connection(); });
  const auto write = [this] { write_pending(); };
  if (connection_ && !to_connection_.empty()) poller.watch(connection_.get(), write, POLLOUT);
  if (output_ && !to_output_.empty()) poller.watch(output_.get(), write, POLLOUT);
}

void Tunnel::hang_up() {
  output_.close();
  connection_.close();
  to_connection_.clear();
}

void Tunnel::read_input() {
  if (!append_ready(input_, unparsed_)) input_.close();
  std::string_view rest = unparsed_;
  while (input_) {
    const auto frame = take_frame(rest);
    if (!frame) {
      fault_ = frame.error().message;
      input_.close();
    } else if (*frame) {
      on_frame(**frame);
    } else {
      break;
    }
  }
  unparsed_.erase(0, unparsed_.size() - rest.size());
  write_pending();
}

void Tunnel::on_frame(const TunnelFrame& frame) {
  if (!output_) return;
  if (dial_ && frame.connection > number_) {
    adopt(dial_());
    number_ = frame.connection;
    if (!connection_) return close_connection();
  }
  if (frame.connection != number_ || !connection_) return;
  to_connection_ += frame.bytes;
  if (!frame.bytes.empty()) return;
  write_pending();
  connection_.close();
  to_connection_.clear();
}

void Tunnel::read_connection() {
  if (!connection_) return;
  std::string bytes;
  if (!append_ready(connection_, bytes)) close_connection();
  if (!bytes.empty()) to_output_ += encode_frame({number_, bytes});
  write_pending();
}

void Tunnel::write_pending() {
  if (const auto count = write_ready(connection_, to_connection_)) {
    to_connection_.erase(0, *count);
  } else {
    close_connection();
  }
  if (const auto count = write_ready(output_, to_output_)) {
    to_output_.erase(0, *count);
  } else {
    to_output_.clear();
    hang_up();
  }
}

void Tunnel::close_connection() {
  connection_.close();
  to_connection_.clear();
  to_output_ += encode_frame({number_, {}});
}

}  // namespace coord
