#include "agent/gpu/sampler.h"

#include <algorithm>

namespace coord {
namespace {

constexpr unsigned long long kXidEvent = 0x8;

struct EventData {
  Nvml::Handle device = nullptr;
  unsigned long long type = 0;
  unsigned long long xid = 0;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

struct ProcessV1 {
  unsigned pid = 0;
  unsigned long long bytes = 0;
};

struct ProcessV2 {
  unsigned pid = 0;
  unsigned long long bytes = 0;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
};

struct Utilisation {
  unsigned gpu = 0;
  unsigned memory = 0;
};

// False if this version of the call gives no list.
template <class Entry>
bool add_processes(const Nvml& nvml, const std::string& name, Nvml::Handle handle,
                   std::vector<GpuProcess>& processes) {
  std::vector<Entry> entries;
  unsigned count = 0;
  int status = Nvml::kInsufficientSize;
  // The list can grow between two calls.
  for (int tries = 0; tries < 4 && status == Nvml::kInsufficientSize; ++tries) {
    entries.resize(count + 32);
    count = entries.size();
    status = nvml.call(name.c_str(), handle, &count, entries.data());
  }
  if (status != Nvml::kSuccess) return false;
  entries.resize(std::min<std::size_t>(count, entries.size()));
  for (const Entry& entry : entries) {
    GpuProcess process{.pid = static_cast<int>(entry.pid)};
    if (entry.bytes != ~0ULL) process.used_mib = static_cast<std::int64_t>(entry.bytes >> 20);
    const auto is_same = [&](const GpuProcess& other) { return other.pid == process.pid; };
    if (std::none_of(processes.begin(), processes.end(), is_same)) processes.push_back(process);
  }
  return true;
}

GpuSample read_use(const Nvml& nvml, Nvml::Handle handle) {
  GpuSample sample;
  if (const auto memory = nvml.memory(handle)) sample.used_mib = memory->used_mib;
  if (Utilisation use; nvml.call("nvmlDeviceGetUtilizationRates", handle, &use) == Nvml::kSuccess)
    sample.utilisation = static_cast<int>(use.gpu);
  for (const char* kind : {"Compute", "Graphics", "MPSCompute"}) {
    const std::string name = fmt::format("nvmlDeviceGet{}RunningProcesses", kind);
    if (!add_processes<ProcessV2>(nvml, name + "_v3", handle, sample.processes) &&
        !add_processes<ProcessV2>(nvml, name + "_v2", handle, sample.processes)) {
      add_processes<ProcessV1>(nvml, name, handle, sample.processes);
    }
  }
  return sample;
}

bool has_uuid(const Nvml& nvml, Nvml::Handle handle, const std::string& uuid) {
  std::string found;
  return nvml.read_text("nvmlDeviceGetUUID", found, handle) == Nvml::kSuccess && found == uuid;
}

// Its handle goes stale when the GPU is partitioned anew, so it is looked up each time.
GpuSample read_instance_use(const Nvml& nvml, Nvml::Handle parent, const std::string& uuid) {
  const Nvml::Instances instances = nvml.mig_instances(parent);
  bool all_read = instances.status == Nvml::kSuccess;
  for (const Nvml::Handle instance : instances.handles) {
    std::string found;
    all_read &= nvml.read_text("nvmlDeviceGetUUID", found, instance) == Nvml::kSuccess;
    if (found == uuid) return read_use(nvml, instance);
  }
  return {.fault = all_read ? "this MIG instance no longer exists" : ""};
}

}  // namespace

int NvmlSampler::find(const std::string& uuid, Nvml::Handle& handle) {
  if (const auto known = handles_.find(uuid); known != handles_.end()) {
    handle = known->second;
    return Nvml::kSuccess;
  }
  int status = nvml_.call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &handle);
  // That call also fails when another GPU is lost.
  for (unsigned index = 0; index < device_count_ && status != Nvml::kSuccess; ++index) {
    if (nvml_.handle_at(index, handle) == Nvml::kSuccess && has_uuid(nvml_, handle, uuid))
      status = Nvml::kSuccess;
  }
  if (status == Nvml::kSuccess) {
    handles_[uuid] = handle;
    listen_to(handle);
  }
  return status;
}

void NvmlSampler::listen_to(Nvml::Handle handle) {
  if (events_ == nullptr && nvml_.call("nvmlEventSetCreate", &events_) != Nvml::kSuccess)
    events_ = nullptr;
  if (events_ != nullptr) nvml_.call("nvmlDeviceRegisterEvents", handle, kXidEvent, events_);
}

NvmlAnswer NvmlSampler::sample(const std::string& uuid, const std::string& instance_uuid) {
  NvmlAnswer answer;
  Nvml::Handle handle = nullptr;
  if (const int status = find(uuid, handle); status != Nvml::kSuccess) {
    if (status == Nvml::kNotFound) answer.faults[uuid] = "the driver no longer lists it";
    if (status == Nvml::kGpuIsLost || status == Nvml::kResetRequired)
      answer.faults[uuid] = nvml_.describe(status);
    return answer;
  }
  answer.sample = instance_uuid.empty() ? read_use(nvml_, handle)
                                        : read_instance_use(nvml_, handle, instance_uuid);
  // A GPU starts a run without uncorrected errors, or quarantined, so any count is a rise.
  if (const Nvml::Health health = nvml_.health(handle); !health.fault.empty())
    answer.faults[uuid] = health.fault;
  return answer;
}

NvmlAnswer NvmlSampler::take_events() {
  constexpr int kMostAtOnce = 4096;
  NvmlAnswer answer;
  for (int taken = 0; taken < kMostAtOnce && events_ != nullptr; ++taken) {
    EventData event;
    if (nvml_.call_either("nvmlEventSetWait_v2", "nvmlEventSetWait", events_, &event, 0U) !=
        Nvml::kSuccess) {
      break;
    }
    for (const auto& [uuid, handle] : handles_) {
      if (handle == event.device && event.type == kXidEvent)
        answer.xids[uuid].push_back(static_cast<unsigned>(event.xid));
    }
  }
  return answer;
}

}  // namespace coord
