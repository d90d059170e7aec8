// NVML through dlopen, so that coord builds and starts without a CUDA toolkit or a driver. Any call
// may hang or crash with a bad driver: only the child process uses this.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/base/result.h"

namespace coord {

class Nvml {
 public:
  using Handle = void*;

  static constexpr int kSuccess = 0;
  static constexpr int kNotFound = 6;
  static constexpr int kInsufficientSize = 7;
  static constexpr int kDriverNotLoaded = 9;
  static constexpr int kFunctionNotFound = 13;
  static constexpr int kGpuIsLost = 15;
  static constexpr int kResetRequired = 16;

  static Result<Nvml> load();

  // Names carry their version: the plain ones are those of the old ABI.
  template <class... Args>
  int call(const char* name, Args... args) const {
    const auto function = reinterpret_cast<int (*)(Args...)>(symbol(name));
    return function != nullptr ? function(args...) : kFunctionNotFound;
  }

  // Calls the second where the library lacks the first.
  template <class... Args>
  int call_either(const char* name, const char* older_name, Args... args) const {
    return call(symbol(name) != nullptr ? name : older_name, args...);
  }

  // For the calls that end in a buffer and its size. Keeps `text` on failure.
  template <class... Args>
  int read_text(const char* name, std::string& text, Args... args) const {
    std::string buffer(kTextBytes + 1, '\0');
    const int status = call(name, args..., buffer.data(), kTextBytes);
    if (status == kSuccess) text = buffer.substr(0, buffer.find('\0'));
    return status;
  }

  [[nodiscard]] std::string describe(int status) const;

  int handle_at(unsigned index, Handle& device) const;

  struct Memory {
    std::int64_t total_mib = 0;
    std::int64_t used_mib = 0;
  };
  // An integrated GPU has none of its own, and is healthy all the same.
  [[nodiscard]] std::optional<Memory> memory(Handle device) const;

  struct Instances {
    std::vector<Handle> handles;
    int status = kSuccess;  // Of an index that could not be read.
  };
  [[nodiscard]] Instances mig_instances(Handle device) const;

  struct Health {
    std::string fault;
    bool off_line = false;  // Lost, or waiting for a reset.
  };
  [[nodiscard]] Health health(Handle device) const;

 private:
  static constexpr unsigned kTextBytes = 96;

  explicit Nvml(void* library) : library_(library) {}
  [[nodiscard]] void* symbol(const char* name) const;

  void* library_;
};

}  // namespace coord
