// File descriptors: owning, reading and writing them.
#pragma once

#include <string_view>
#include <utility>

#include "common/base/result.h"

namespace coord {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() { close(); }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close();

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read_end;
  Fd write_end;
};
Result<Pipe> make_pipe();

// The text of errno.
std::string system_error_text();
// "WHAT: " and the text of the error number, which it keeps.
tl::unexpected<Error> system_failure(std::string_view what, int number);

// Writes all of it, and waits where the descriptor is full.
Result<> write_all(int fd, std::string_view bytes);

// Whether a read would return at once, with bytes or at the end of the input.
bool is_readable(int fd);
// Reads once, into `buffer`. Empty at the end of the input, and if nothing is ready.
Result<std::string_view> read_some(int fd, std::string& buffer);

}  // namespace coord
