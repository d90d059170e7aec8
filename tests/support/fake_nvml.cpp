// A stand-in for libnvidia-ml.so.1; see fake_gpus.py. With FAKE_NVML_OLD it has only the symbols of
// an old driver.
#include <fcntl.h>
#include <sys/file.h>
#include <algorithm>
#include <cstring>

#include "tests/support/fake_nvml_machine.h"
#include "tests/support/fake_nvml_types.h"

namespace {

using fake::Device;
using fake::machine;

constexpr unsigned long long kReservedMib = 559;

Device& device_of(nvmlDevice_t handle) { return *reinterpret_cast<Device*>(handle); }
nvmlDevice_t handle_of(Device& device) { return reinterpret_cast<nvmlDevice_t>(&device); }
nvmlReturn_t status(int code) { return static_cast<nvmlReturn_t>(code); }

template <class Answer>
nvmlReturn_t ask(nvmlDevice_t handle, Answer answer) {
  const int trouble = device_of(handle).touch();
  return status(trouble != 0 ? trouble : answer(device_of(handle)));
}

int copy_text(const std::string& text, char* buffer, unsigned length) {
  if (text.size() >= length) return 7;
  std::snprintf(buffer, length, "%s", text.c_str());
  return 0;
}

bool in_mig_mode(const Device& gpu) { return gpu.is("mig") || gpu.is("mig_empty"); }

int memory_status(const Device& gpu) {
  if (gpu.is("no_memory")) return 3;
  return in_mig_mode(gpu) && gpu.slot < 0 ? 4 : 0;
}

template <class Info>
nvmlReturn_t list_processes(nvmlDevice_t handle, unsigned* count, Info* infos) {
  return ask(handle, [&](const Device& gpu) {
    if (gpu.is("no_processes")) return 3;
    auto processes = gpu.processes();
    if (gpu.is("gvisor") && !processes.empty()) processes = {{1, gpu.used_mib()}};
    const unsigned room = *count;
    *count = processes.size();
    if (room < processes.size()) return 7;
    auto* place = reinterpret_cast<char*>(infos);
    for (const auto& [pid, mib] : processes) {
      const Info info{pid, gpu.is("no_memory") || gpu.is("wddm") ? ~0ULL : mib << 20};
      const std::size_t stride = gpu.is("r535") ? 32 : sizeof info;
      std::memset(place, 0, stride);
      std::memcpy(place, &info, sizeof info);
      place += stride;
    }
    return 0;
  });
}

nvmlReturn_t next_event(nvmlEventData_t* data) {
  (void)Device{.index = -1}.touch();
  for (Device& gpu : machine().devices) {
    const auto xid = gpu.sends_events ? fake::number_in(gpu.file("xid")) : std::nullopt;
    if (!xid || unlink(gpu.file("xid").c_str()) != 0) continue;
    data->device = handle_of(gpu);
    data->eventType = 8;
    data->eventData = *xid;
    if (const auto instance = fake::number_in(gpu.file("instance")))
      data->gpuInstanceId = *instance;
    return status(0);
  }
  return status(10);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

// No part of NVML: the calling process holds so many MiB of a GPU, in place of what it held. It is
// refused, with 0, if they don't fit beside those of the others.
int fakeHoldMemory(unsigned index, unsigned long long mib) {
  const Device& gpu = machine().devices.at(index);
  const int lock = open(gpu.file("lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  flock(lock, LOCK_EX);
  const auto own = gpu.file("use") += "-" + std::to_string(getpid());
  const auto others = gpu.used_mib() - fake::number_in(own).value_or(0);
  const bool fits = others + mib <= gpu.total_mib() - kReservedMib;
  if (fits) std::ofstream(own) << mib << '\n';
  close(lock);
  return fits ? 1 : 0;
}

nvmlReturn_t nvmlInit_v2() {
  const std::string first = machine().devices.empty() ? "" : machine().devices.front().traits;
  std::ofstream(fake::state_folder() / "starts", std::ios::app) << "start\n";
  if (first == "crash") std::abort();
  if (first == "stuck") fake::hang();
  if (first == "no_driver") std::puts("WARNING: the toolkit's stub prints a banner like this");
  if (first == "mismatch" || access((fake::state_folder() / "mismatch").c_str(), F_OK) == 0)
    return status(18);
  return status(first == "no_driver" ? 9 : first == "denied" ? 4 : 0);
}

nvmlReturn_t nvmlShutdown() { return status(0); }

const char* nvmlErrorString(nvmlReturn_t result) {
  switch (static_cast<int>(result)) {
    case 3: return "Not Supported";
    case 4: return "Insufficient Permissions";
    case 6: return "Not Found";
    case 9: return "Driver Not Loaded";
    case 15: return "GPU is lost";
    case 16: return "GPU requires reset";
    case 18: return "Driver/library version mismatch";
    default: return "Unknown Error";
  }
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  return status(copy_text(
      machine().gpu_count > 0 && machine().devices[0].is("r535") ? "535.54.03" : "550.54.15",
      version, length));
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  *count = machine().gpu_count;
  return status(0);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* handle) {
  if (index >= machine().gpu_count) return status(2);
  *handle = handle_of(machine().devices[index]);
  return status(device_of(*handle).touch());
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* handle) {
  for (Device& gpu : machine().devices) {
    if (gpu.uuid() != uuid) continue;
    *handle = handle_of(gpu);
    return status(gpu.touch());
  }
  return status(6);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t handle, char* uuid, unsigned length) {
  return ask(handle, [&](const Device& gpu) { return copy_text(gpu.uuid(), uuid, length); });
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t handle, char* name, unsigned length) {
  return ask(handle, [&](const Device& gpu) {
    const std::string model = gpu.is("t4")     ? "Fake T4"
                              : gpu.is("l4")   ? "Fake L4"
                              : gpu.is("a100") ? "Fake A100"
                                               : "Fake H100";
    return copy_text(model + (gpu.slot >= 0 ? " MIG 1g.10gb" : ""), name, length);
  });
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t handle, int* major, int* minor) {
  return ask(handle, [&](const Device& gpu) {
    *major = gpu.is("t4") ? 7 : gpu.is("a100") ? 8 : 9;
    *minor = gpu.is("t4") ? 5 : 0;
    return gpu.slot >= 0 ? 2 : 0;
  });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t handle, nvmlMemory_t* memory) {
  return ask(handle, [&](const Device& gpu) {
    const auto used = std::min(gpu.used_mib() + kReservedMib, gpu.total_mib());
    *memory = {gpu.total_mib() << 20, (gpu.total_mib() - used) << 20, used << 20};
    return memory_status(gpu);
  });
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t handle, nvmlComputeMode_t* mode) {
  return ask(handle, [&](const Device& gpu) {
    *mode = static_cast<nvmlComputeMode_t>(gpu.is("exclusive") ? 3 : gpu.is("prohibited") ? 2 : 0);
    return 0;
  });
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t handle, nvmlUtilization_t* rates) {
  return ask(handle, [&](const Device& gpu) {
    *rates = {static_cast<unsigned>(fake::number_in(gpu.file("util")).value_or(0)), 0};
    return in_mig_mode(gpu) ? 3 : 0;
  });
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t handle, unsigned* count,
                                                  nvmlProcessInfo_v1_t* infos) {
  return list_processes(handle, count, infos);
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t handle, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter, unsigned long long* count) {
  return ask(handle, [&](const Device& gpu) {
    // Corrected errors, and those of earlier boots, are on healthy GPUs too.
    const bool harmless = static_cast<int>(type) == 0 || static_cast<int>(counter) == 1;
    *count = harmless ? 7 : fake::number_in(gpu.file("ecc")).value_or(gpu.is("ecc") ? 2 : 0);
    return gpu.is("reset") ? 16 : gpu.is("no_ecc") || gpu.slot >= 0 ? 3 : 0;
  });
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t one, nvmlDevice_t other,
                                                 nvmlGpuTopologyLevel_t* level) {
  return ask(one, [&](const Device& gpu) {
    const Device& peer = device_of(other);
    if (gpu.is("hang_topology") || peer.is("hang_topology")) fake::hang();
    const int apart = gpu.index ^ peer.index;
    *level = static_cast<nvmlGpuTopologyLevel_t>(apart < 2 ? 10 : apart < 4 ? 40 : 50);
    return peer.touch();
  });
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t one, nvmlDevice_t other,
                                    nvmlGpuP2PCapsIndex_t kind, nvmlGpuP2PStatus_t* answer) {
  return ask(one, [&](const Device& gpu) {
    const Device& peer = device_of(other);
    const bool linked = (gpu.is("nvswitch") && peer.is("nvswitch")) ||
                        (gpu.is("nvlink") && peer.is("nvlink") && (gpu.index ^ peer.index) == 1);
    *answer = static_cast<nvmlGpuP2PStatus_t>(linked || static_cast<int>(kind) != 2 ? 0 : 5);
    return peer.touch();
  });
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* set) {
  *set = reinterpret_cast<nvmlEventSet_t>(&machine());
  return status(0);
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t handle, unsigned long long types,
                                      nvmlEventSet_t /*set*/) {
  return ask(handle, [&](Device& gpu) {
    if (gpu.slot >= 0) return 3;
    gpu.sends_events = (types & 8) != 0;
    return 0;
  });
}

nvmlReturn_t nvmlEventSetWait(nvmlEventSet_t /*set*/, nvmlEventData_t* data, unsigned /*ms*/) {
  return next_event(data);
}

#ifndef FAKE_NVML_OLD

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t /*set*/, nvmlEventData_t* data, unsigned /*ms*/) {
  data->gpuInstanceId = data->computeInstanceId = ~0U;
  return next_event(data);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t handle, nvmlMemory_v2_t* memory) {
  return ask(handle, [&](const Device& gpu) {
    if (memory->version != (sizeof(*memory) | 2U << 24)) return 25;
    const auto used = std::min(gpu.used_mib(), gpu.total_mib() - kReservedMib);
    *memory = {memory->version, gpu.total_mib() << 20, kReservedMib << 20,
               (gpu.total_mib() - kReservedMib - used) << 20, used << 20};
    return memory_status(gpu);
  });
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t handle, unsigned* count,
                                                     nvmlProcessInfo_t* infos) {
  return list_processes(handle, count, infos);
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t handle, unsigned* corrected,
                                       unsigned* uncorrected, unsigned* pending, unsigned* failed) {
  return ask(handle, [&](const Device& gpu) {
    *corrected = *uncorrected = 1;
    *pending = gpu.is("remap_pending") ? 1 : 0;
    *failed = gpu.is("remap_failed") ? 1 : 0;
    return gpu.is("t4") || in_mig_mode(gpu) ? 3 : 0;
  });
}

nvmlReturn_t nvmlDeviceGetDisplayActive(nvmlDevice_t handle, nvmlEnableState_t* active) {
  return ask(handle, [&](const Device& gpu) {
    *active = static_cast<nvmlEnableState_t>(gpu.is("display") ? 1 : 0);
    return 0;
  });
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t handle, int /*count*/,
                                      nvmlFieldValue_t* values) {
  return ask(handle, [&](const Device& gpu) {
    values->nvmlReturn = status(gpu.is("advises") && values->fieldId == 230 ? 0 : 3);
    values->value.uiVal = fake::number_in(gpu.file("action")).value_or(0);
    return 0;
  });
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t handle, nvmlGpuFabricInfo_t* fabric) {
  return ask(handle, [&](const Device& gpu) {
    fabric->status = status(0);
    fabric->state = gpu.is("no_fabric") ? 1 : gpu.is("nvswitch") ? 3 : 0;
    return 0;
  });
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t handle, unsigned* current, unsigned* pending) {
  return ask(handle, [&](const Device& gpu) {
    *current = *pending = in_mig_mode(gpu) ? 1 : 0;
    return gpu.is("t4") ? 3 : 0;
  });
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t handle, unsigned* count) {
  *count = 7;
  return status(device_of(handle).touch());
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t handle, unsigned slot,
                                                 nvmlDevice_t* instance) {
  return ask(handle, [&](const Device& gpu) {
    for (Device& other : machine().devices) {
      if (other.index != gpu.index || other.slot != static_cast<int>(slot)) continue;
      *instance = handle_of(other);
      return 0;
    }
    return 6;
  });
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t handle, unsigned* id) {
  *id = 7 + (device_of(handle).is("one_gi") ? 0 : device_of(handle).slot);
  return status(device_of(handle).touch());
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t handle, unsigned* id) {
  *id = device_of(handle).is("one_gi") ? device_of(handle).slot : 0;
  return status(device_of(handle).touch());
}

#endif
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
