#include "agent/gpu/inventory.h"

#include "agent/gpu/nvml_child.h"
#include "agent/gpu/visible.h"
#include "common/launch/gpu_vendors.h"
#include "common/os/files.h"

namespace coord {
namespace {

// Tells a machine without GPUs from one whose driver is missing.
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

const std::string& trouble_in(const NvmlAnswer& answer) {
  return answer.failure.empty() ? answer.breakdown : answer.failure;
}

Device ask_for_device(NvmlChild& child, unsigned index) {
  const NvmlAnswer answer = child.wait_for_answer({.topic = NvmlTopic::Device, .index = index});
  if (trouble_in(answer).empty()) return answer.device;
  return {.unusable = trouble_in(answer), .may_shift_indices = true};
}

// A question about two GPUs doesn't tell which is to blame, so trouble costs only links.
void add_links(NvmlChild& child, VisibleGpus& visible) {
  constexpr int kMostStrikes = 2;
  std::vector<Gpu>& gpus = visible.inventory.gpus;
  std::vector<int> strikes(gpus.size());
  const auto may_ask = [&](std::size_t place) {
    return !gpus[place].mig && strikes[place] < kMostStrikes;
  };
  std::string trouble;
  for (Gpu& gpu : gpus) gpu.links.assign(gpus.size(), GpuLink::System);
  for (std::size_t one = 0; one < gpus.size(); ++one) {
    gpus[one].links[one] = GpuLink::Board;
    for (std::size_t other = one + 1; other < gpus.size(); ++other) {
      if (!may_ask(one) || !may_ask(other)) continue;
      const NvmlAnswer answer = child.wait_for_answer({.topic = NvmlTopic::Link,
                                                       .index = visible.indices[one],
                                                       .peer = visible.indices[other]});
      gpus[one].links[other] = gpus[other].links[one] = answer.link;
      if (trouble_in(answer).empty()) continue;
      trouble = trouble_in(answer);
      ++strikes[one];
      ++strikes[other];
    }
  }
  std::string& note = visible.inventory.note;
  if (!trouble.empty())
    note += fmt::format("{}some of the topology is unknown: {}", note.empty() ? "" : "; ", trouble);
}

}  // namespace

GpuInventory find_gpus() {
  if (const auto setting = nvml_timeout_setting(); !setting)
    return {.note = setting.error().message, .faulty = true};
  NvmlChild child;
  const NvmlAnswer driver = child.wait_for_answer({.topic = NvmlTopic::Driver});
  if (!driver.failure.empty())
    return {.note = driver.failure, .faulty = !driver.no_library || has_nvidia_hardware()};
  std::vector<Device> devices;
  for (unsigned index = 0; index < driver.count; ++index)
    devices.push_back(ask_for_device(child, index));
  const char* inherited = std::getenv(kNvidia.visible_variable);
  VisibleGpus visible = visible_gpus(
      devices, inherited != nullptr ? std::optional<std::string>(inherited) : std::nullopt);
  add_links(child, visible);
  visible.inventory.driver = driver.driver;
  return visible.inventory;
}

}  // namespace coord
