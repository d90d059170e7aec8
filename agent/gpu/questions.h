// What the agent asks the child process that calls the GPUs' library, as one JSON line each way. A
// question is about many GPUs. After a hang or a crash, one for each GPU finds which is to blame.
#pragma once

#include "common/model/gpu_sample.h"

namespace coord {

// A GPU as the driver lists it, in the order of its vendor's variable. Its ids and links are still
// empty.
struct Device {
  Gpu gpu;
  std::vector<Gpu> instances;      // With MIG, these stand in its place.
  std::string unusable;            // Why it is left out.
  bool may_shift_indices = false;  // CUDA may not count it as one device.

  COORD_FIELDS(gpu, instances, unusable, may_shift_indices)
};

// Of a physical GPU.
struct Health {
  std::string fault;
  bool may_end = false;                    // The fault may go away, as after a reset.
  std::optional<std::int64_t> ecc_errors;  // Uncorrected, since the driver was loaded.
  bool has_recovery_action = false;        // Then the driver itself weighs those errors.

  COORD_FIELDS(fault, may_end, ecc_errors, has_recovery_action)
};

struct GpuReading {
  GpuSample sample;  // Its `fault` is one of a MIG instance alone.
  std::optional<Health> health;

  COORD_FIELDS(sample, health)
};

struct XidEvent {
  std::string uuid;  // Of the physical GPU.
  unsigned code = 0;
  std::optional<int> gpu_instance;

  COORD_FIELDS(uuid, code, gpu_instance)
};

struct GpuQuery {
  unsigned index = 0;         // Device, Link.
  unsigned peer = 0;          // Link.
  std::string uuid;           // Sample: the physical GPU.
  std::string instance_uuid;  // Sample: its MIG instance, if any.
  bool is_glance = false;  // Sample: read no more if the memory in use is unchanged or nearly none.

  COORD_FIELDS(index, peer, uuid, instance_uuid, is_glance)
};

enum class DriverTopic { Driver, Device, Link, Sample };
COORD_ENUM_NAMES(DriverTopic, "driver", "device", "link", "sample")

struct DriverQuestion {
  DriverTopic topic = DriverTopic::Driver;
  std::vector<GpuQuery> queries;
  bool wants_xids = false;
  std::string vendor;  // In a child's first question. Empty: whichever has GPUs here.

  COORD_FIELDS(topic, queries, wants_xids, vendor)
};

struct DriverAnswer {
  std::string failure;  // Why the library as a whole doesn't work.
  bool no_library = false;
  std::string breakdown;  // This question made the child hang or crash.

  std::string vendor;
  std::string driver;
  unsigned count = 0;
  // One of these has an element for each query.
  std::vector<Device> devices;
  std::vector<GpuLink> links;
  std::vector<GpuReading> readings;
  std::vector<XidEvent> xids;  // Since the last answer that had them.

  [[nodiscard]] const std::string& trouble() const { return failure.empty() ? breakdown : failure; }
  COORD_FIELDS(failure, no_library, breakdown, vendor, driver, count, devices, links, readings,
               xids)
};

// Instead of an answer, a child that crashes sends this and the signal's name.
inline constexpr char kDriverCrashMark = '!';

}  // namespace coord
