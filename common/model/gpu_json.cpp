#include "common/model/gpu_json.h"

#include "common/base/json.h"

namespace coord {

std::string gpu_as_json(const Gpu& gpu, const GpuStatus& status) {
  const GpuStatus shown = status.state != GpuState::Quarantined && !gpu.fault.empty()
                              ? GpuStatus{GpuState::Quarantined, gpu.fault}
                              : status;
  Json json{{"id", gpu.id},
            {"uuid", gpu.uuid},
            {"model", gpu.model},
            {"memory_mib", gpu.memory_mib},
            {"state", name_of(shown.state == GpuState::Leased ? GpuState::Busy : shown.state)}};
  if (!shown.reason.empty()) json["reason"] = shown.reason;
  if (gpu.capability != Capability{})
    json["capability"] = fmt::format("{}.{}", gpu.capability.major, gpu.capability.minor);
  if (gpu.mig) {
    json["mig"] = {{"parent_uuid", gpu.mig->parent_uuid},
                   {"gpu_instance", gpu.mig->gpu_instance},
                   {"compute_instance", gpu.mig->compute_instance}};
  }
  for (const GpuLink link : gpu.links) json["links"].push_back(name_of(link));
  return dump_json(json);
}

}  // namespace coord
