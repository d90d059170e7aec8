#include "agent/gpu/nvml.h"

#include <dlfcn.h>

#include "common/base/text.h"

namespace coord {
namespace {

struct MemoryV1 {
  unsigned long long total = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;  // With the driver's reservation.
};

struct MemoryV2 {
  unsigned version = 0x02000028;
  unsigned long long total = 0;
  unsigned long long reserved = 0;
  unsigned long long free = 0;
  unsigned long long used = 0;
};

template <class Bytes>
Nvml::Memory in_mib(const Bytes& bytes) {
  return {static_cast<std::int64_t>(bytes.total >> 20),
          static_cast<std::int64_t>(bytes.used >> 20)};
}

}  // namespace

Result<Nvml> Nvml::load() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return fail("{}", dlerror());
  return Nvml(library);
}

void* Nvml::symbol(const char* name) const { return dlsym(library_, name); }

std::string Nvml::describe(int status) const {
  const auto function = reinterpret_cast<const char* (*)(int)>(symbol("nvmlErrorString"));
  const char* text = function != nullptr ? function(status) : nullptr;
  return fmt::format("NVML error {}, {}", status, text != nullptr ? text : "unknown");
}

int Nvml::handle_at(unsigned index, Handle& device) const {
  return call_either("nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetHandleByIndex", index, &device);
}

std::optional<Nvml::Memory> Nvml::memory(Handle device) const {
  if (MemoryV2 bytes; call("nvmlDeviceGetMemoryInfo_v2", device, &bytes) == kSuccess)
    return in_mib(bytes);
  if (MemoryV1 bytes; call("nvmlDeviceGetMemoryInfo", device, &bytes) == kSuccess)
    return in_mib(bytes);
  return std::nullopt;
}

Nvml::Instances Nvml::mig_instances(Handle device) const {
  unsigned ceiling = 0;
  Instances instances{.status = call("nvmlDeviceGetMaxMigDeviceCount", device, &ceiling)};
  for (unsigned index = 0; index < ceiling; ++index) {
    Handle instance = nullptr;
    const int status = call("nvmlDeviceGetMigDeviceHandleByIndex", device, index, &instance);
    if (status == kSuccess) {
      instances.handles.push_back(instance);
    } else if (status != kNotFound) {
      instances.status = status;
    }
  }
  return instances;
}

Nvml::Health Nvml::health(Handle device) const {
  constexpr int kUncorrected = 1;
  constexpr int kSinceDriverLoad = 0;
  unsigned long long errors = 0;
  const int ecc =
      call("nvmlDeviceGetTotalEccErrors", device, kUncorrected, kSinceDriverLoad, &errors);
  unsigned ignored = 0;  // Rows that were remapped, or wait for it, don't endanger new work.
  unsigned failed = 0;
  const int rows = call("nvmlDeviceGetRemappedRows", device, &ignored, &ignored, &ignored, &failed);
  // A GPU without ECC answers neither of those, lost or not.
  MemoryV1 bytes;
  for (const int status : {ecc, rows, call("nvmlDeviceGetMemoryInfo", device, &bytes)}) {
    if (status == kGpuIsLost || status == kResetRequired) return {describe(status), true};
  }
  if (ecc == kSuccess && errors > 0) return {count_of(errors, "uncorrected ECC error")};
  if (rows == kSuccess && failed != 0) return {"remapping a row of its memory failed"};
  return {};
}

}  // namespace coord
