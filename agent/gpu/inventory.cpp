#include "agent/gpu/inventory.h"

#include "agent/gpu/gpu_library.h"
#include "agent/gpu/visible.h"
#include "common/launch/gpu_vendors.h"
#include "common/os/files.h"

namespace coord {
namespace {

std::vector<Device> ask_for_devices(DriverChild& child, unsigned count) {
  std::vector<GpuQuery> all;
  for (unsigned index = 0; index < count; ++index) all.push_back({index});
  std::vector<Device> devices = child.wait_for_answer({DriverTopic::Device, all}).devices;
  while (devices.size() < count) {
    const DriverAnswer answer = child.wait_for_answer({DriverTopic::Device, {all[devices.size()]}});
    devices.push_back(answer.devices.empty()
                          ? Device{.unusable = answer.trouble(), .may_shift_indices = true}
                          : answer.devices.front());
  }
  return devices;
}

// A question about two GPUs doesn't tell which is to blame, so trouble costs only links.
void add_links(DriverChild& child, VisibleGpus& visible) {
  constexpr int kMostStrikes = 2;
  std::vector<Gpu>& gpus = visible.inventory.gpus;
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  std::vector<GpuQuery> queries;
  for (Gpu& gpu : gpus) gpu.links.assign(gpus.size(), GpuLink::System);
  for (std::size_t one = 0; one < gpus.size(); ++one) {
    gpus[one].links[one] = GpuLink::Board;
    for (std::size_t other = one + 1; other < gpus.size(); ++other) {
      if (gpus[one].mig || gpus[other].mig) continue;
      pairs.emplace_back(one, other);
      queries.push_back({visible.indices[one], visible.indices[other]});
    }
  }
  if (pairs.empty()) return;

  std::vector<GpuLink> links = child.wait_for_answer({DriverTopic::Link, queries}).links;
  std::vector<int> strikes(gpus.size());
  std::string trouble;
  for (std::size_t place = 0; place < pairs.size(); ++place) {
    const auto [one, other] = pairs[place];
    if (place == links.size()) {
      const bool may_ask = std::max(strikes[one], strikes[other]) < kMostStrikes;
      const DriverAnswer answer =
          may_ask ? child.wait_for_answer({DriverTopic::Link, {queries[place]}}) : DriverAnswer{};
      links.push_back(answer.links.empty() ? GpuLink::System : answer.links.front());
      if (!answer.trouble().empty()) {
        trouble = answer.trouble();
        ++strikes[one];
        ++strikes[other];
      }
    }
    gpus[one].links[other] = gpus[other].links[one] = links[place];
  }
  std::string& note = visible.inventory.note;
  if (!trouble.empty())
    note += fmt::format("{}some of the topology is unknown: {}", note.empty() ? "" : "; ", trouble);
}

}  // namespace

GpuInventory find_gpus(DriverChild& child) {
  if (const auto setting = nvml_timeout_setting(); !setting)
    return {.note = setting.error().message, .faulty = true};
  if (const char* name = std::getenv("COORD_GPU_VENDOR");
      name != nullptr && *name != '\0' && find_vendor(name) == nullptr)
    return {.note = fmt::format("COORD_GPU_VENDOR is {}; set it to nvidia or amd", quote(name)),
            .faulty = true};

  const DriverAnswer driver = child.wait_for_answer({.topic = DriverTopic::Driver});
  const GpuVendor* vendor = find_vendor(driver.vendor);
  if (!driver.failure.empty() || vendor == nullptr)
    return {.note = driver.failure, .faulty = !driver.no_library || has_nvidia_hardware()};

  VisibleGpus visible =
      visible_gpus(ask_for_devices(child, driver.count), *vendor, current_environment());
  add_links(child, visible);
  visible.inventory.driver = driver.driver;
  if (visible.inventory.gpus.empty()) child.drop();
  return visible.inventory;
}

}  // namespace coord
