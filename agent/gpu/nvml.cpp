#include "agent/gpu/nvml.h"

#include <dlfcn.h>
#include <algorithm>
#include <array>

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

struct ProcessV1 {
  unsigned pid = 0;
  unsigned long long bytes = 0;
};

struct ProcessV2 : ProcessV1 {
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

struct WideProcess : ProcessV2 {
  unsigned long long protected_bytes = 0;
};

struct FieldValue {
  unsigned field = 0;
  unsigned scope = 0;
  long long timestamp = 0;
  long long latency = 0;
  int type = 0;
  int status = Nvml::kNotSupported;
  unsigned value = 0;  // The start of a union of eight bytes.
  unsigned rest = 0;
};

struct FabricInfo {
  std::array<unsigned char, 16> cluster{};
  int status = 0;
  unsigned clique = 0;
  unsigned char state = 0;
};

// These drivers changed the entries of the _v3 calls, and later ones changed them back.
bool has_wide_processes(std::string_view driver) {
  const std::vector<std::string_view> parts = split(driver, '.');
  const int minor = parts.size() > 1 ? parse_number<int>(parts[1]).value_or(0) : 0;
  return parts.front() == "535" && minor >= 43 && minor <= 86;
}

// False if this version of the call gives no list.
template <class Entry>
bool add_entries(const Nvml& nvml, const std::string& name, Nvml::Handle handle,
                 std::vector<GpuProcess>& processes) {
  std::vector<Entry> entries;
  unsigned count = 0;
  unsigned room = 0;
  int status = Nvml::kInsufficientSize;
  // The list can grow between two calls.
  for (int tries = 0; tries < 4 && status == Nvml::kInsufficientSize; ++tries) {
    room = count += 32;
    // Twice the room, in case yet another driver has larger entries.
    entries.resize(2 * std::size_t{room});
    status = nvml.call(name.c_str(), handle, &count, entries.data());
  }
  if (status != Nvml::kSuccess) return false;
  entries.resize(std::min(count, room));
  for (const Entry& entry : entries) {
    GpuProcess process{.pid = static_cast<int>(entry.pid)};
    if (entry.bytes != ~0ULL) process.used_mib = static_cast<std::int64_t>(entry.bytes >> 20);
    if (std::ranges::count(processes, process.pid, &GpuProcess::pid) == 0)
      processes.push_back(process);
  }
  return true;
}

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

const std::string& Nvml::read_driver_version() {
  read_text("nvmlSystemGetDriverVersion", driver_);
  return driver_;
}

Nvml::Memory Nvml::memory(Handle device) const {
  if (MemoryV2 bytes; call("nvmlDeviceGetMemoryInfo_v2", device, &bytes) == kSuccess)
    return in_mib(bytes);
  MemoryV1 bytes;
  const int status = call("nvmlDeviceGetMemoryInfo", device, &bytes);
  return status == kSuccess ? in_mib(bytes) : Memory{.status = status};
}

void Nvml::add_processes(Handle device, std::string_view kind,
                         std::vector<GpuProcess>& processes) const {
  const std::string name = fmt::format("nvmlDeviceGet{}RunningProcesses", kind);
  const auto add_newest =
      has_wide_processes(driver_) ? add_entries<WideProcess> : add_entries<ProcessV2>;
  if (!add_newest(*this, name + "_v3", device, processes) &&
      !add_entries<ProcessV2>(*this, name + "_v2", device, processes))
    add_entries<ProcessV1>(*this, name, device, processes);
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

std::optional<unsigned> Nvml::recovery_action(Handle device) const {
  constexpr unsigned kRecoveryAction = 230;
  FieldValue answer{.field = kRecoveryAction};
  if (call("nvmlDeviceGetFieldValues", device, 1, &answer) != kSuccess || answer.status != kSuccess)
    return std::nullopt;
  return answer.value;
}

int Nvml::compute_mode(Handle device) const {
  int mode = 0;
  call("nvmlDeviceGetComputeMode", device, &mode);
  return mode;
}

std::string Nvml::obstacle(Handle device, int compute_mode) const {
  constexpr int kProhibited = 2;
  constexpr unsigned char kNoFabric = 0;
  constexpr unsigned char kFabricCompleted = 3;
  if (compute_mode == kProhibited) return "its compute mode is prohibited";
  FabricInfo fabric;
  if (call("nvmlDeviceGetGpuFabricInfo", device, &fabric) != kSuccess || fabric.state == kNoFabric)
    return {};
  if (fabric.state != kFabricCompleted) return "its NVLink fabric has not started";
  return fabric.status == kSuccess
             ? ""
             : "its NVLink fabric failed to start: " + describe(fabric.status);
}

Health Nvml::health(Handle device, int memory_status) const {
  constexpr auto kActions = std::to_array<std::string_view>(
      {"", "a reset", "a reboot of the node", "an end to its peer traffic", "a drain and a reset"});
  constexpr int kUncorrected = 1;
  constexpr int kSinceDriverLoad = 0;
  unsigned long long errors = 0;
  const int ecc =
      call("nvmlDeviceGetTotalEccErrors", device, kUncorrected, kSinceDriverLoad, &errors);
  unsigned ignored = 0;  // Rows that were remapped, or wait for it, don't endanger new work.
  unsigned failed = 0;
  const int rows = call("nvmlDeviceGetRemappedRows", device, &ignored, &ignored, &ignored, &failed);
  for (const int status : {ecc, rows, memory_status}) {
    if (status == kGpuIsLost || status == kResetRequired)
      return {describe(status), status == kResetRequired};
  }
  // A sound GPU may give an unknown error for one call, so it takes two.
  if (memory_status == kUnknownError && (ecc == kUnknownError || rows == kUnknownError))
    return {describe(kUnknownError)};

  const std::optional<unsigned> action = recovery_action(device);
  Health found{.has_recovery_action = action.has_value()};
  if (ecc == kSuccess) found.ecc_errors = static_cast<std::int64_t>(errors);
  if (rows == kSuccess && failed != 0) {
    found.fault = "remapping a row of its memory failed";
  } else if (const unsigned code = action.value_or(0); code != 0) {
    found.may_end = true;
    found.fault = code < kActions.size()
                      ? fmt::format("the driver asks for {}", kActions.at(code))
                      : fmt::format("the driver asks for recovery action {}", code);
  }
  return found;
}

}  // namespace coord
