// The output of `coord gpus`.
#include <algorithm>

#include "agent/gpu/inventory.h"
#include "agent/gpu/monitor.h"
#include "common/base/json_layout.h"
#include "common/model/gpu_json.h"

namespace coord {
namespace {

std::vector<GpuSample> look_once(const GpuInventory& inventory, DriverChild& child) {
  if (inventory.simulated || inventory.gpus.empty())
    return std::vector<GpuSample>(inventory.gpus.size());
  GpuMonitor monitor(inventory.gpus, child);
  std::vector<GpuSample> samples;
  monitor.request({}, [&](std::vector<GpuSample> taken) { samples = std::move(taken); });
  while (samples.empty()) {
    Poller poller;
    monitor.watch(poller);
    poller.wait();
  }
  return samples;
}

GpuStatus listed_status(const Gpu& gpu, const GpuSample& sample) {
  const std::string& fault = gpu.fault.empty() ? sample.fault : gpu.fault;
  if (!fault.empty()) return {GpuState::Quarantined, fault};
  const std::int64_t used = sample.used_mib.value_or(0);
  if (!is_busy(gpu, used, kDefaultBusyPercent)) return {};
  return {GpuState::Busy, fmt::format("{} MiB in use by {}; --busy-above is {}% by default", used,
                                      sample.processes.empty() ? "no process that is visible here"
                                                               : describe_holders(sample.processes),
                                      kDefaultBusyPercent)};
}

std::string aligned_rows(const std::vector<Strings>& rows) {
  std::vector<std::size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Strings& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    text += one_line(line.substr(0, line.find_last_not_of(' ') + 1)) + "\n";
  }
  return text;
}

Strings listed_row(const Gpu& gpu, const GpuStatus& status) {
  std::string identity = gpu.id == gpu.uuid ? "" : gpu.uuid;
  if (gpu.mig) {
    identity = fmt::format("instance {}/{} of {}", gpu.mig->gpu_instance, gpu.mig->compute_instance,
                           gpu.mig->parent_uuid);
  }
  return {gpu.id,
          gpu.model,
          gpu.memory_mib > 0 ? fmt::format("{} MiB", gpu.memory_mib) : "memory unknown",
          gpu.capability == Capability{}
              ? "capability unknown"
              : fmt::format("capability {}.{}", gpu.capability.major, gpu.capability.minor),
          identity,
          std::string(name_of(status.state)) + (status.reason.empty() ? "" : ": " + status.reason) +
              (gpu.warning.empty() ? "" : "; it " + gpu.warning)};
}

std::string topology_table(const std::vector<Gpu>& gpus) {
  std::vector<std::size_t> whole;
  for (std::size_t place = 0; place < gpus.size(); ++place) {
    if (!gpus[place].mig && gpus[place].links.size() == gpus.size()) whole.push_back(place);
  }
  if (whole.size() < 2) return "";
  std::vector<Strings> rows{{"topology"}};
  for (const std::size_t one : whole) {
    const std::string label = gpus[one].id.substr(0, 12);  // Enough of a UUID.
    rows.front().push_back(label);
    Strings& row = rows.emplace_back(Strings{label});
    for (const std::size_t other : whole)
      row.emplace_back(one == other ? "-" : name_of(gpus[one].links[other]));
  }
  return "\n" + aligned_rows(rows) + "\n";
}

}  // namespace

std::string inventory_as_text(const GpuInventory& inventory, DriverChild& child) {
  const std::vector<GpuSample> samples = look_once(inventory, child);
  std::vector<Strings> rows;
  for (const Gpu& gpu : inventory.gpus)
    rows.push_back(listed_row(gpu, listed_status(gpu, samples[rows.size()])));
  std::string summary = count_of(inventory.gpus.size(), "GPU");
  if (!inventory.note.empty()) summary += " (" + inventory.note + ")";
  if (!inventory.driver.empty()) summary += ", driver " + inventory.driver;
  return aligned_rows(rows) + topology_table(inventory.gpus) + one_line(summary) + "\n";
}

std::string inventory_as_json(const GpuInventory& inventory, DriverChild& child) {
  const std::vector<GpuSample> samples = look_once(inventory, child);
  std::string json;
  JsonWriter out(json);
  out.open('{');
  if (!inventory.driver.empty()) out.key("driver").text(inventory.driver);
  out.key("gpus").open('[');
  for (std::size_t i = 0; i < inventory.gpus.size(); ++i)
    write_gpu_json(out, inventory.gpus[i], listed_status(inventory.gpus[i], samples[i]));
  out.close(']');
  if (!inventory.note.empty()) out.key("note").text(inventory.note);
  out.key("version").integer(1);
  out.close('}');
  return indent_json(json, 1);
}

}  // namespace coord
