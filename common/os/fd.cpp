#include "common/os/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <system_error>

namespace coord {

void Fd::close() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail("can't make a pipe: {}", system_error_text());
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

std::string system_error_text() { return std::generic_category().message(errno); }

tl::unexpected<Error> system_failure(std::string_view what, int number) {
  return fail(Error{fmt::format("{}: {}", what, std::generic_category().message(number)), number});
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room{.fd = fd, .events = POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return fail("{}", system_error_text());
    }
  }
  return {};
}

bool is_readable(int fd) {
  pollfd input{.fd = fd, .events = POLLIN};
  return poll(&input, 1, 0) > 0;
}

Result<std::string_view> read_some(int fd, std::string& buffer) {
  constexpr std::size_t kChunkBytes = 64 << 10;
  if (buffer.size() < kChunkBytes) buffer.resize(kChunkBytes);
  const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
  if (count < 0 && errno != EAGAIN) return fail("{}", system_error_text());
  return std::string_view(buffer.data(), count < 0 ? 0 : count);
}

}  // namespace coord
