#include "agent/gpu/describe.h"

namespace coord {
namespace {

bool is_in_mig_mode(const Nvml& nvml, Nvml::Handle handle) {
  unsigned now = 0;
  unsigned pending = 0;
  return nvml.call("nvmlDeviceGetMigMode", handle, &now, &pending) == Nvml::kSuccess && now == 1;
}

void read_name_and_memory(const Nvml& nvml, Nvml::Handle handle, Gpu& gpu) {
  nvml.read_text("nvmlDeviceGetName", gpu.model, handle);
  gpu.memory_mib = nvml.memory(handle).value_or(Nvml::Memory{}).total_mib;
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

Device read_device(const Nvml& nvml, unsigned index) {
  Device device{.gpu = {.model = "unknown model"}, .may_shift_indices = true};
  Nvml::Handle handle = nullptr;
  int status = nvml.handle_at(index, handle);
  if (status == Nvml::kSuccess)
    status = nvml.read_text("nvmlDeviceGetUUID", device.gpu.uuid, handle);
  if (status != Nvml::kSuccess) {
    device.unusable = nvml.describe(status);
    return device;
  }
  read_name_and_memory(nvml, handle, device.gpu);
  if (Capability capability; nvml.call("nvmlDeviceGetCudaComputeCapability", handle,
                                       &capability.major, &capability.minor) == Nvml::kSuccess) {
    device.gpu.capability = capability;
  }
  constexpr int kExclusiveProcess = 3;
  int mode = 0;
  nvml.call("nvmlDeviceGetComputeMode", handle, &mode);
  device.gpu.is_exclusive = mode == kExclusiveProcess;
  const Nvml::Health health = nvml.health(handle);
  device.gpu.fault = health.fault;
  if (!is_in_mig_mode(nvml, handle)) {
    device.may_shift_indices = health.off_line;
  } else if (auto instances = read_instances(nvml, handle, device.gpu)) {
    device.instances = std::move(*instances);
  } else {
    device.unusable = instances.error().message;
  }
  return device;
}

GpuLink read_link(const Nvml& nvml, unsigned index, unsigned peer) {
  Nvml::Handle one = nullptr;
  Nvml::Handle other = nullptr;
  if (nvml.handle_at(index, one) != Nvml::kSuccess || nvml.handle_at(peer, other) != Nvml::kSuccess)
    return GpuLink::System;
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
