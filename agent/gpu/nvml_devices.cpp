#include "agent/gpu/nvml_devices.h"
#include <unistd.h>
#include "agent/gpu/gpu_library.h"

namespace coord {
namespace {

bool is_in_mig_mode(const Nvml& nvml, Nvml::Handle handle) {
  unsigned now = 0;
  unsigned pending = 0;
  return nvml.call("nvmlDeviceGetMigMode", handle, &now, &pending) == Nvml::kSuccess && now == 1;
}

Nvml::Memory read_name_and_memory(const Nvml& nvml, Nvml::Handle handle, Gpu& gpu) {
  nvml.read_text("nvmlDeviceGetName", gpu.model, handle);
  const Nvml::Memory memory = nvml.memory(handle);
  // An integrated GPU shares the system's.
  gpu.memory_mib = memory.status == Nvml::kNotSupported
                       ? (sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) >> 20
                       : memory.total_mib;
  return memory;
}

// What is in use on a GPU that drives a display, but for programs that compute.
std::int64_t display_use(const Nvml& nvml, Nvml::Handle handle, std::int64_t used_mib) {
  int is_active = 0;
  if (used_mib == 0 ||
      nvml.call("nvmlDeviceGetDisplayActive", handle, &is_active) != Nvml::kSuccess ||
      is_active == 0)
    return 0;
  std::vector<GpuProcess> programs;
  nvml.add_processes(handle, "Compute", programs);
  // One whose size is unknown may hold all of it.
  for (const GpuProcess& program : programs) used_mib -= program.used_mib.value_or(used_mib);
  return std::max<std::int64_t>(used_mib, 0);
}

Result<std::vector<Gpu>> read_instances(const Nvml& nvml, Nvml::Handle handle, const Gpu& parent) {
  const Nvml::Instances found = nvml.mig_instances(handle);
  int status = found.status;
  std::vector<Gpu> instances;
  for (const Nvml::Handle instance : found.handles) {
    Gpu& gpu = instances.emplace_back(parent);
    if (status == Nvml::kSuccess) status = nvml.read_text("nvmlDeviceGetUUID", gpu.uuid, instance);
    read_name_and_memory(nvml, instance, gpu);
    unsigned gpu_instance = 0;
    unsigned compute_instance = 0;
    nvml.call("nvmlDeviceGetGpuInstanceId", instance, &gpu_instance);
    nvml.call("nvmlDeviceGetComputeInstanceId", instance, &compute_instance);
    gpu.mig = {parent.uuid, static_cast<int>(gpu_instance), static_cast<int>(compute_instance)};
  }
  if (status != Nvml::kSuccess)
    return fail("its MIG instances can't be read: {}", nvml.describe(status));
  if (instances.empty()) return fail("it is in MIG mode and has no instances");
  return instances;
}

}  // namespace

NvmlDevice read_device(const Nvml& nvml, unsigned index) {
  Device device{.gpu = {.model = "unknown model"}, .may_shift_indices = true};
  Nvml::Handle handle = nullptr;
  int status = nvml.handle_at(index, handle);
  if (status == Nvml::kSuccess)
    status = nvml.read_text("nvmlDeviceGetUUID", device.gpu.uuid, handle);
  if (status != Nvml::kSuccess) {
    device.unusable = nvml.describe(status);
    return {device};
  }
  const Nvml::Memory memory = read_name_and_memory(nvml, handle, device.gpu);
  device.gpu.display_mib = display_use(nvml, handle, memory.used_mib);
  if (Capability capability; nvml.call("nvmlDeviceGetCudaComputeCapability", handle,
                                       &capability.major, &capability.minor) == Nvml::kSuccess) {
    device.gpu.capability = capability;
  }
  constexpr int kExclusiveProcess = 3;
  const int mode = nvml.compute_mode(handle);
  device.gpu.is_exclusive = mode == kExclusiveProcess;
  Health health = nvml.health(handle, memory.status);
  // One that is lost or waits for a reset can't count its errors either.
  const bool is_off_line = !health.fault.empty() && !health.ecc_errors;
  if (health.fault.empty()) {
    health.fault = nvml.obstacle(handle, mode);
    health.may_end = true;
  }
  note_health(device.gpu, health);
  if (!is_in_mig_mode(nvml, handle)) {
    device.may_shift_indices = is_off_line;
  } else if (auto instances = read_instances(nvml, handle, device.gpu)) {
    device.instances = std::move(*instances);
  } else {
    device.unusable = instances.error().message;
  }
  return {device, handle, health};
}

GpuLink read_link(const Nvml& nvml, Nvml::Handle one, Nvml::Handle other) {
  // Behind an NVSwitch the far end of a link is the switch, so ask for the path, not for the links.
  constexpr int kOverNvLink = 2;
  int obstacle = -1;
  if (nvml.call("nvmlDeviceGetP2PStatus", one, other, kOverNvLink, &obstacle) == Nvml::kSuccess &&
      obstacle == 0) {
    return GpuLink::NvLink;
  }
  int level = -1;
  if (nvml.call("nvmlDeviceGetTopologyCommonAncestor", one, other, &level) != Nvml::kSuccess)
    return GpuLink::System;
  switch (level) {
    case 0: return GpuLink::Board;
    case 10: return GpuLink::Switch;
    case 20: return GpuLink::Switches;
    case 30: return GpuLink::HostBridge;
    case 40: return GpuLink::NumaNode;
    default: return GpuLink::System;
  }
}

}  // namespace coord
