#include "agent/gpu/visible.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace coord {
namespace {

std::optional<std::size_t> find_device(const std::vector<Device>& devices, std::string_view entry,
                                       bool by_uuid) {
  if (!by_uuid) {
    // CUDA reads the digits at the start, and passes over the rest.
    const auto index =
        parse_number<std::size_t>(entry.substr(0, entry.find_first_not_of("0123456789")));
    return index && *index < devices.size() ? index : std::nullopt;
  }
  const auto is_named = [&](const Device& device) { return device.gpu.uuid.starts_with(entry); };
  if (!entry.starts_with("GPU-") || std::count_if(devices.begin(), devices.end(), is_named) != 1)
    return std::nullopt;
  return std::find_if(devices.begin(), devices.end(), is_named) - devices.begin();
}

// As CUDA has it: an invalid entry ends the list, and a repeated one empties it.
std::vector<std::size_t> chosen_devices(const std::vector<Device>& devices, std::string_view list,
                                        Strings& notes) {
  std::vector<std::size_t> chosen;
  if (trim(list).empty()) {
    notes.emplace_back("CUDA_VISIBLE_DEVICES is empty");
    return chosen;
  }
  for (const std::string_view entry : split(list, ',')) {
    const auto index = find_device(devices, trim(entry), trim(list).starts_with("GPU-"));
    if (!index) {
      notes.push_back(
          fmt::format("CUDA_VISIBLE_DEVICES ends at {}, which names no GPU", quote(entry)));
      break;
    }
    if (std::find(chosen.begin(), chosen.end(), *index) != chosen.end()) {
      notes.push_back(fmt::format("CUDA_VISIBLE_DEVICES names {} twice", quote(entry)));
      return {};
    }
    chosen.push_back(*index);
  }
  return chosen;
}

}  // namespace

GpuInventory visible_gpus(const std::vector<Device>& devices,
                          const std::optional<std::string>& inherited) {
  if (devices.empty()) return {.note = "no device: the driver lists none"};
  Strings notes;
  std::vector<std::size_t> chosen(devices.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  if (inherited) chosen = chosen_devices(devices, *inherited, notes);

  // CUDA may leave an unusable GPU out of its count, and an index would then name another device.
  const bool indices_hold = std::all_of(devices.begin(), devices.end(),
                                        [](const Device& one) { return one.fault.empty(); });
  GpuInventory inventory{.faulty = !indices_hold && !notes.empty()};
  for (const std::size_t index : chosen) {
    const Device& device = devices[index];
    if (device.fault.empty()) {
      inventory.gpus.push_back(device.gpu);
      inventory.gpus.back().id = indices_hold ? std::to_string(index) : device.gpu.uuid;
    } else {
      notes.push_back(fmt::format("GPU {} is left out: {}", index, device.fault));
      inventory.faulty = true;
    }
  }
  inventory.note = (inventory.gpus.empty() ? "no device: " : "") + join(notes, "; ");
  return inventory;
}

}  // namespace coord
