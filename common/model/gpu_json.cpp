#include "common/model/gpu_json.h"

#include <fmt/core.h>

namespace coord {

void write_gpu_json(JsonWriter& out, const Gpu& gpu, const GpuStatus& status) {
  out.open('{');
  if (gpu.capability != Capability{})
    out.key("capability").text(fmt::format("{}.{}", gpu.capability.major, gpu.capability.minor));
  out.key("id").text(gpu.id);
  if (!gpu.links.empty()) {
    out.key("links").open('[');
    for (const GpuLink link : gpu.links) out.text(name_of(link));
    out.close(']');
  }
  out.key("memory_mib").integer(gpu.memory_mib);
  if (gpu.mig) {
    out.key("mig").open('{');
    out.key("compute_instance").integer(gpu.mig->compute_instance);
    out.key("gpu_instance").integer(gpu.mig->gpu_instance);
    out.key("parent_uuid").text(gpu.mig->parent_uuid);
    out.close('}');
  }
  out.key("model").text(gpu.model);
  if (!status.reason.empty()) out.key("reason").text(status.reason);
  out.key("state").text(name_of(status.state == GpuState::Leased ? GpuState::Busy : status.state));
  out.key("uuid").text(gpu.uuid);
  out.key("vendor").text(gpu.vendor);
  if (!gpu.warning.empty()) out.key("warning").text(gpu.warning);
  out.close('}');
}

}  // namespace coord
