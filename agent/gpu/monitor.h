#pragma once

#include <functional>
#include <memory>

#include "common/model/gpu_sample.h"
#include "common/model/xid.h"
#include "common/os/poller.h"

namespace coord {

// Looks at GPUs from a child process, so that an NVML call that hangs or crashes costs the agent
// nothing. It never blocks.
class GpuMonitor {
 public:
  // A sample for each of the GPUs, in their order.
  using OnSamples = std::function<void(std::vector<GpuSample>)>;

  explicit GpuMonitor(const std::vector<Gpu>& gpus);
  GpuMonitor(const GpuMonitor&) = delete;
  GpuMonitor& operator=(const GpuMonitor&) = delete;
  ~GpuMonitor();

  void set_xid_rules(XidRules rules);
  // One at a time. The answer always comes, from the poller, and shows the GPUs as they were after
  // this call. A fault, once seen, stays in every later sample.
  void request(OnSamples on_samples);
  // Call it before each wait.
  void watch(Poller& poller);
  // Its child process, or 0. The agent reaps every child, and must not take this one for a stray.
  [[nodiscard]] int child() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace coord
