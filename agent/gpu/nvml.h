// NVML's calls and their versions, through dlopen.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "agent/gpu/questions.h"
#include "common/base/result.h"

namespace coord {

class Nvml {
 public:
  using Handle = void*;

  static constexpr int kSuccess = 0;
  static constexpr int kNotSupported = 3;
  static constexpr int kNotFound = 6;
  static constexpr int kInsufficientSize = 7;
  static constexpr int kDriverNotLoaded = 9;
  static constexpr int kFunctionNotFound = 13;
  static constexpr int kGpuIsLost = 15;
  static constexpr int kResetRequired = 16;
  static constexpr int kUnknownError = 999;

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
    // An integrated GPU has no memory of its own, so an error here need not be a fault.
    int status = kSuccess;
  };
  [[nodiscard]] Memory memory(Handle device) const;

  // `kind` is Compute, Graphics or MPSCompute. One that `processes` has is not added again.
  void add_processes(Handle device, std::string_view kind,
                     std::vector<GpuProcess>& processes) const;

  struct Instances {
    std::vector<Handle> handles;
    int status = kSuccess;  // Of an index that could not be read.
  };
  [[nodiscard]] Instances mig_instances(Handle device) const;

  // `memory_status` is that of a call just made. A GPU without ECC has no other way to say that it
  // is lost.
  [[nodiscard]] Health health(Handle device, int memory_status) const;
  [[nodiscard]] int compute_mode(Handle device) const;
  // Why CUDA can't start on a sound GPU. Empty if it can.
  [[nodiscard]] std::string obstacle(Handle device, int compute_mode) const;

  // Call it once NVML has started.
  const std::string& read_driver_version();

 private:
  static constexpr unsigned kTextBytes = 96;

  explicit Nvml(void* library) : library_(library) {}
  [[nodiscard]] void* symbol(const char* name) const;

  // None where the driver is too old to tell.
  [[nodiscard]] std::optional<unsigned> recovery_action(Handle device) const;

  void* library_;
  std::string driver_;
};

}  // namespace coord
