#include "agent/gpu/visible.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/launch/gpu_vendors.h"

namespace coord {
namespace {

struct Choice {
  unsigned index = 0;
  const Gpu* instance = nullptr;  // Else the whole device.

  bool operator==(const Choice&) const = default;
};

bool names_instance(std::string_view entry, const Gpu& gpu) {
  // The second form is that of drivers before R470.
  return gpu.uuid.starts_with(entry) ||
         (gpu.mig && entry == fmt::format("MIG-{}/{}/{}", gpu.mig->parent_uuid,
                                          gpu.mig->gpu_instance, gpu.mig->compute_instance));
}

// The list's first entry fixes the kind of all.
std::optional<Choice> find_choice(const std::vector<Device>& devices, std::string_view entry,
                                  std::string_view list) {
  if (!list.starts_with("GPU-") && !list.starts_with("MIG-")) {
    // CUDA reads the digits at the start, and passes over the rest.
    const auto index =
        parse_number<unsigned>(entry.substr(0, entry.find_first_not_of("0123456789")));
    return index && *index < devices.size() ? std::optional(Choice{*index}) : std::nullopt;
  }
  if (!entry.starts_with(list.substr(0, 4))) return std::nullopt;
  std::vector<Choice> named;
  for (unsigned index = 0; index < devices.size(); ++index) {
    if (devices[index].gpu.uuid.starts_with(entry)) named.push_back({index});
    for (const Gpu& instance : devices[index].instances) {
      if (names_instance(entry, instance)) named.push_back({index, &instance});
    }
  }
  return named.size() == 1 ? std::optional(named.front()) : std::nullopt;
}

// As CUDA has it: an invalid entry ends the list, and a repeated one empties it.
std::vector<Choice> chosen_devices(const std::vector<Device>& devices, std::string_view variable,
                                   std::string_view list, Strings& notes) {
  std::vector<Choice> chosen;
  if (trim(list).empty()) {
    notes.push_back(fmt::format("{} is empty", variable));
    return chosen;
  }
  for (const std::string_view entry : split(list, ',')) {
    const auto choice = find_choice(devices, trim(entry), trim(list));
    if (!choice) {
      notes.push_back(fmt::format("{} ends at {}, which names no GPU", variable, quote(entry)));
      break;
    }
    if (std::find(chosen.begin(), chosen.end(), *choice) != chosen.end()) {
      notes.push_back(fmt::format("{} names {} twice", variable, quote(entry)));
      return {};
    }
    chosen.push_back(*choice);
  }
  return chosen;
}

void apply_variables(const std::vector<Device>& devices, const GpuVendor& vendor,
                     const Environment& inherited, std::vector<Choice>& chosen, Strings& notes) {
  const auto outer = inherited.find(vendor.visible_variable);
  if (outer != inherited.end())
    chosen = chosen_devices(devices, outer->first, outer->second, notes);
  const auto name = std::ranges::find_if(vendor.inner_variables,
                                         [&](const char* one) { return inherited.contains(one); });
  // Slurm gives all of them the same list.
  if (name == vendor.inner_variables.end() ||
      (outer != inherited.end() && outer->second == inherited.at(*name)))
    return;
  std::vector<Device> left;
  left.reserve(chosen.size());
  for (const Choice& choice : chosen) left.push_back(devices[choice.index]);
  const std::vector<Choice> outer_choices = std::exchange(chosen, {});
  for (const Choice& inner : chosen_devices(left, *name, inherited.at(*name), notes))
    chosen.push_back(outer_choices[inner.index]);
}

std::vector<Gpu> gpus_of_choice(const Device& device, const Choice& choice) {
  if (choice.instance != nullptr) return {*choice.instance};
  return device.instances.empty() ? std::vector{device.gpu} : device.instances;
}

}  // namespace

VisibleGpus visible_gpus(const std::vector<Device>& devices, const GpuVendor& vendor,
                         const Environment& inherited) {
  if (devices.empty()) return {.inventory = {.note = "no device: the driver lists none"}};
  Strings notes;
  std::vector<Choice> chosen;
  bool indices_hold = true;
  bool all_usable = true;
  for (unsigned index = 0; index < devices.size(); ++index) {
    chosen.push_back({index});
    indices_hold &= !devices[index].may_shift_indices;
    all_usable &= devices[index].unusable.empty();
  }
  apply_variables(devices, vendor, inherited, chosen, notes);

  // An entry that names no GPU may be meant for one that can't be read.
  VisibleGpus visible{.inventory = {.faulty = !all_usable && !notes.empty()}};
  GpuInventory& inventory = visible.inventory;
  for (const Choice& choice : chosen) {
    const Device& device = devices[choice.index];
    if (!device.unusable.empty()) {
      notes.push_back(fmt::format("GPU {} is left out: {}", choice.index, device.unusable));
      inventory.faulty = true;
      continue;
    }
    for (Gpu& gpu : gpus_of_choice(device, choice)) {
      gpu.id = indices_hold ? std::to_string(choice.index) : gpu.uuid;
      gpu.vendor = vendor.name;
      inventory.gpus.push_back(std::move(gpu));
      visible.indices.push_back(choice.index);
    }
  }
  inventory.note = (inventory.gpus.empty() ? "no device: " : "") + join(notes, "; ");
  return visible;
}

}  // namespace coord
