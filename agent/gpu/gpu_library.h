// A vendor's management library, loaded at run time so that coord builds and starts without it. Any
// call may hang or crash with a bad driver, so only the child process uses this.
#pragma once

#include <memory>

#include "agent/gpu/questions.h"
#include "common/base/result.h"

namespace coord {

// Several threads may call it at once, each for another query.
class GpuLibrary {
 public:
  virtual ~GpuLibrary() = default;

  [[nodiscard]] virtual std::string driver_version() const = 0;
  [[nodiscard]] virtual unsigned count() const = 0;
  virtual Device device(unsigned index) = 0;
  virtual GpuLink link(unsigned index, unsigned peer) = 0;
  // From the first reading of a GPU on, its Xids are collected.
  virtual GpuReading read(const GpuQuery& query) = 0;
  virtual std::vector<XidEvent> take_xids() { return {}; }
};

// The error's code is FoundNothing where the library isn't installed.
Result<std::unique_ptr<GpuLibrary>> open_nvml();
Result<std::unique_ptr<GpuLibrary>> open_rocm_smi();

// Gives a GPU that is being listed its fault, or a warning of its earlier errors.
void note_health(Gpu& gpu, const Health& health);

// Tells a machine without GPUs from one whose driver is missing.
bool has_nvidia_hardware();

}  // namespace coord
