// Looks at GPUs from a child process, so that a call that hangs or crashes costs the agent nothing.
// It never blocks.
#pragma once

#include <functional>
#include <set>

#include "agent/gpu/card_health.h"
#include "agent/gpu/driver_child.h"

namespace coord {

class GpuMonitor {
 public:
  // A sample for each of the GPUs, in their order. Those that weren't looked at have their last.
  using OnSamples = std::function<void(std::vector<GpuSample>)>;

  GpuMonitor(std::vector<Gpu> gpus, DriverChild& child);

  void set_xid_rules(XidRules rules) { xid_rules_ = std::move(rules); }
  // One at a time. The answer always comes, from the poller, and shows those GPUs as they were
  // after this call.
  void request(const GpuLook& look, OnSamples on_samples);
  // Call it before each wait.
  void watch(Poller& poller) { child_.watch(poller); }

 private:
  [[nodiscard]] const std::string& card_of(std::size_t place) const;
  [[nodiscard]] DriverQuestion question_for(const std::vector<std::size_t>& places) const;
  [[nodiscard]] std::vector<std::size_t> touchable(std::vector<std::size_t> places) const;
  [[nodiscard]] std::vector<std::size_t> all_places() const;
  void ask_together(const std::vector<std::size_t>& places);
  void find_culprit(std::size_t place);
  void take(const std::vector<std::size_t>& places, DriverAnswer answer);
  void finish();

  std::vector<Gpu> gpus_;
  DriverChild& child_;
  std::map<std::string, CardHealth> cards_;  // By the UUID of the physical GPU.
  std::vector<GpuSample> samples_;
  std::vector<std::set<unsigned>> xids_;  // Since each GPU was last looked at.
  XidRules xid_rules_;
  bool events_work_ = true;
  pid_t listening_child_ = 0;  // It has read every GPU, and so hears their Xids.

  GpuLook look_;
  OnSamples on_samples_;
};

}  // namespace coord
