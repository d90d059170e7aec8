#include "agent/gpu/gpu_library.h"

#include "common/os/files.h"

namespace coord {

void note_health(Gpu& gpu, const Health& health) {
  gpu.fault = health.fault;
  if (gpu.fault.empty() && health.ecc_errors > 0) {
    gpu.warning = fmt::format("has had {} since its driver was loaded, but needs no reset",
                              count_of(health.ecc_errors.value_or(0), "uncorrected ECC error"));
  }
}

bool has_nvidia_hardware() {
  std::error_code error;
  for (fs::directory_iterator device("/sys/bus/pci/devices", error), end; device != end;
       device.increment(error)) {
    if (read_file(device->path() / "vendor", 64).value_or("").starts_with("0x10de") &&
        read_file(device->path() / "class", 64).value_or("").starts_with("0x03")) {
      return true;
    }
  }
  return path_exists("/dev/nvidiactl");
}

}  // namespace coord
