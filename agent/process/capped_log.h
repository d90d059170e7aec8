// Passes on the start of a stream as it comes, and its end when it is finished.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace coord {

class CappedLog {
 public:
  static constexpr std::size_t kHeadBytes = 8 << 20;
  static constexpr std::size_t kTailBytes = 2 << 20;

  using Sink = std::function<void(std::string_view)>;

  explicit CappedLog(Sink sink) : sink_(std::move(sink)) {}

  void write(std::string_view bytes);
  void finish();
  // False once `write` no longer calls the sink.
  [[nodiscard]] bool is_passing_on() const { return total_ < kHeadBytes; }

 private:
  Sink sink_;
  std::uint64_t total_ = 0;
  std::string ring_;
};

}  // namespace coord
