#include "agent/gpu/inventory.h"

#include "common/os/host.h"
#include "common/os/process.h"

namespace coord {
namespace {

constexpr std::size_t kHoldersNamed = 8;

// Reads `status`, since `cmdline` may hold secrets and blocks on a process stuck in the driver.
std::string describe_holder(int pid) {
  const std::string proc = fmt::format("/proc/{}", pid);
  const std::string name = status_field(proc, "Name");
  const std::string users = status_field(proc, "Uid");
  const auto user = parse_number<uid_t>(users.substr(0, users.find('\t')));
  if (!user) return fmt::format("pid {}", pid);
  return one_line(fmt::format("pid {} ({}, user {})", pid, name, name_of_user(*user)));
}

}  // namespace

std::string describe_holders(const std::vector<GpuProcess>& processes) {
  Strings holders;
  for (const GpuProcess& process : processes) {
    if (holders.size() == kHoldersNamed)
      return fmt::format("{} and {} more", join(holders, ", "), processes.size() - kHoldersNamed);
    holders.push_back(describe_holder(process.pid));
  }
  return join(holders, ", ");
}

}  // namespace coord
