#include "agent/gpu/nvml.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>

namespace coord {
namespace {

constexpr int kSuccess = 0;
constexpr int kDriverNotLoaded = 9;
constexpr int kFunctionNotFound = 13;

using Handle = void*;

struct Memory {
  unsigned long long total = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

class Library {
 public:
  explicit Library(void* handle) : handle_(handle) {}

  // Names carry their version: the plain ones are those of the old ABI.
  template <class... Args>
  int call(const char* name, Args... args) const {
    const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(handle_, name));
    return function != nullptr ? function(args...) : kFunctionNotFound;
  }

  [[nodiscard]] std::string describe(int status) const {
    const auto function = reinterpret_cast<const char* (*)(int)>(dlsym(handle_, "nvmlErrorString"));
    const char* text = function != nullptr ? function(status) : nullptr;
    return fmt::format("NVML error {}, {}", status, text != nullptr ? text : "unknown");
  }

  int read_text(const char* name, Handle device, std::string& text) const {
    std::array<char, 97> buffer{};
    const int status = call(name, device, buffer.data(), static_cast<unsigned>(buffer.size() - 1));
    if (status == kSuccess) text = buffer.data();
    return status;
  }

 private:
  void* handle_;
};

Device read_device(const Library& nvml, unsigned index) {
  Device device{.gpu = {.model = "unknown model"}};
  Handle handle = nullptr;
  int status = nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &handle);
  if (status == kSuccess) status = nvml.read_text("nvmlDeviceGetUUID", handle, device.gpu.uuid);
  if (status != kSuccess) return {.fault = nvml.describe(status)};
  nvml.read_text("nvmlDeviceGetName", handle, device.gpu.model);

  unsigned mig_now = 0;
  unsigned mig_pending = 0;
  if (nvml.call("nvmlDeviceGetMigMode", handle, &mig_now, &mig_pending) == kSuccess &&
      mig_now == 1) {
    device.fault = "it is in MIG mode";
  }
  // An integrated GPU has no memory of its own, and is healthy all the same.
  if (Memory memory; nvml.call("nvmlDeviceGetMemoryInfo", handle, &memory) == kSuccess) {
    device.gpu.memory_mib = static_cast<std::int64_t>(memory.total >> 20);
  }
  return device;
}

}  // namespace

DriverView read_nvml() {
  void* handle = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr)
    return {.failure = fmt::format("no library: {}", dlerror()), .no_library = true};
  const Library nvml(handle);
  unsigned count = 0;
  int status = nvml.call("nvmlInit_v2");
  if (status == kSuccess) status = nvml.call("nvmlDeviceGetCount_v2", &count);
  if (status != kSuccess) {
    return {.failure =
                fmt::format("no driver{}: {}", status == kDriverNotLoaded ? "" : " that works",
                            nvml.describe(status))};
  }
  DriverView view;
  for (unsigned index = 0; index < count; ++index) view.devices.push_back(read_device(nvml, index));
  nvml.call("nvmlShutdown");
  return view;
}

}  // namespace coord
