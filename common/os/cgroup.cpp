#include "common/os/cgroup.h"

#include "common/base/text.h"

namespace coord {
namespace {

constexpr std::size_t kMostKernelTextBytes = 64 << 10;

// 0 for "max", for -1 and where the file is missing.
std::int64_t limit_in(const fs::path& file, std::size_t place = 0) {
  const std::string text = read_file(file, kMostKernelTextBytes).value_or("");
  const auto words = split(trim(text), ' ');
  if (place >= words.size()) return 0;
  return std::max<std::int64_t>(parse_number<std::int64_t>(words[place]).value_or(0), 0);
}

template <class Number>
void tighten(Number& limit, std::int64_t to) {
  if (to > 0 && (limit == 0 || to < limit)) limit = static_cast<Number>(to);
}

// A folder has the files of either version 2 or version 1.
void add_limits(const fs::path& group, ResourceLimits& limits) {
  const std::int64_t quota = limit_in(group / "cpu.max") + limit_in(group / "cpu.cfs_quota_us");
  const std::int64_t period =
      limit_in(group / "cpu.max", 1) + limit_in(group / "cpu.cfs_period_us");
  if (period > 0) tighten(limits.cpus, (quota + period - 1) / period);
  for (const char* name : {"memory.max", "memory.limit_in_bytes"})
    tighten(limits.memory_mib, limit_in(group / name) >> 20);
}

std::int64_t available_mib(const fs::path& root) {
  constexpr std::string_view kName = "MemAvailable:";
  const std::string text = read_file(root / "proc/meminfo", kMostKernelTextBytes).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with(kName)) continue;
    const std::string_view kib = split(trim(line.substr(kName.size())), ' ').front();
    return parse_number<std::int64_t>(kib).value_or(0) >> 10;
  }
  return 0;
}

}  // namespace

ResourceLimits resource_limits(const fs::path& root) {
  ResourceLimits limits{.memory_mib = available_mib(root)};
  const std::string own = read_file(root / "proc/self/cgroup", kMostKernelTextBytes).value_or("");
  for (const std::string_view line : split(own, '\n')) {
    const auto fields = split(line, ':');  // A number, the controllers, the group.
    if (fields.size() != 3) continue;
    // Each group above it limits it too.
    fs::path group = root / "sys/fs/cgroup" / fields[1];
    add_limits(group, limits);
    for (const fs::path& name : fs::path(fields[2]).relative_path())
      add_limits(group /= name, limits);
  }
  return limits;
}

}  // namespace coord
