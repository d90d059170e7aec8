#include "agent/gpu/inventory.h"

#include "agent/gpu/visible.h"
#include "common/base/hash.h"
#include "common/base/json.h"
#include "common/model/attempt.h"
#include "common/os/files.h"
#include "common/os/process.h"

namespace coord {
namespace {

// A driver without persistence mode takes seconds for each GPU.
constexpr Duration kNvmlLimit = std::chrono::seconds(60);

Result<DriverView> ask_child() {
  const auto child = capture(
      {.argv = {program_folder() / "coord-agent", std::string(kReadNvmlArgument)}}, kNvmlLimit);
  COORD_TRY(child);
  if (child->timed_out) return fail("NVML did not answer in {}", format_duration(kNvmlLimit));
  if (!child->succeeded())
    return fail("reading NVML {}", ExitStatus::from_wait_status(child->wait_status).describe());
  // The toolkit's stub library prints a banner first.
  return from_json_text<DriverView>(split(trim(child->out), '\n').back());
}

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

}  // namespace

int print_nvml() {
  fmt::print("\n{}\n", to_json_text(read_nvml()));
  return 0;
}

GpuInventory find_gpus() {
  const Result<DriverView> view = ask_child();
  if (!view) return {.note = "no driver that works: " + view.error().message, .faulty = true};
  if (!view->failure.empty())
    return {.note = view->failure, .faulty = !view->no_library || has_nvidia_hardware()};
  const char* inherited = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible_gpus(view->devices,
                      inherited != nullptr ? std::optional<std::string>(inherited) : std::nullopt);
}

GpuInventory pretend_gpus(int count, const std::string& node_name) {
  GpuInventory inventory{.simulated = true};
  for (int index = 0; index < count; ++index) {
    inventory.gpus.push_back(
        {.id = std::to_string(index),
         .uuid = fmt::format("GPU-{}-0000-0000-0000-{:012}", short_hash(node_name, 8), index),
         .model = "Simulated GPU",
         .memory_mib = 81920});
  }
  return inventory;
}

std::string inventory_as_text(const GpuInventory& inventory) {
  std::string text;
  for (const Gpu& gpu : inventory.gpus) {
    const std::string memory =
        gpu.memory_mib > 0 ? fmt::format("{} MiB", gpu.memory_mib) : "memory unknown";
    text += one_line(fmt::format("{}  {}  {}  {}", gpu.id, gpu.model, memory, gpu.uuid)) + "\n";
  }
  if (inventory.note.empty()) return text;
  return text +
         fmt::format("{} ({})\n", count_of(inventory.gpus.size(), "GPU"), one_line(inventory.note));
}

std::string inventory_as_json(const GpuInventory& inventory) {
  Json json{{"version", 1}, {"gpus", Json::array()}};
  for (const Gpu& gpu : inventory.gpus) {
    json["gpus"].push_back({{"id", gpu.id},
                            {"uuid", gpu.uuid},
                            {"model", gpu.model},
                            {"memory_mib", gpu.memory_mib},
                            {"state", "ok"}});
  }
  if (!inventory.note.empty()) json["note"] = inventory.note;
  return dump_json(json, 1) + "\n";
}

}  // namespace coord
