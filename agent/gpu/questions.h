// What the agent asks the child process that calls NVML, as one JSON line each way. A question is
// small, so that a call that hangs or crashes can be laid to one GPU.
#pragma once

#include <map>

#include "common/model/gpu_sample.h"

namespace coord {

// A GPU as the driver lists it, in PCI order. Its ids and links are still empty.
struct Device {
  Gpu gpu;
  std::vector<Gpu> instances;      // With MIG, these stand in its place.
  std::string unusable;            // Why it is left out.
  bool may_shift_indices = false;  // CUDA may not count it as one device.

  COORD_FIELDS(gpu, instances, unusable, may_shift_indices)
};

enum class NvmlTopic { Driver, Device, Link, Sample, Events };
COORD_ENUM_NAMES(NvmlTopic, "driver", "device", "link", "sample", "events")

struct NvmlQuestion {
  NvmlTopic topic = NvmlTopic::Driver;
  unsigned index = 0;         // Device, Link.
  unsigned peer = 0;          // Link.
  std::string uuid;           // Sample: the physical GPU.
  std::string instance_uuid;  // Sample: its MIG instance, if any.

  COORD_FIELDS(topic, index, peer, uuid, instance_uuid)
};

struct NvmlAnswer {
  std::string failure;  // Why NVML as a whole doesn't work.
  bool no_library = false;
  std::string breakdown;  // This question made the child hang or crash.

  std::string driver;
  unsigned count = 0;
  Device device;
  GpuLink link = GpuLink::System;
  GpuSample sample;
  // By the UUID of the physical GPU.
  std::map<std::string, std::string> faults;
  std::map<std::string, std::vector<unsigned>> xids;

  COORD_FIELDS(failure, no_library, breakdown, driver, count, device, link, sample, faults, xids)
};

// Instead of an answer, a child that crashes sends this and the signal's name.
inline constexpr char kNvmlCrashMark = '!';

}  // namespace coord
