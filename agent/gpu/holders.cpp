#include "agent/gpu/inventory.h"

#include <pwd.h>

#include <array>

#include "common/os/process.h"

namespace coord {
namespace {

constexpr std::size_t kHoldersNamed = 8;

std::string holder_user_name(uid_t user) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(user);
}

// Reads `status`, since `cmdline` may hold secrets and blocks on a process stuck in the driver.
std::string describe_holder(int pid) {
  const std::string proc = fmt::format("/proc/{}", pid);
  const std::string name = status_field(proc, "Name");
  const std::string users = status_field(proc, "Uid");
  const auto user = parse_number<uid_t>(users.substr(0, users.find('\t')));
  if (!user) return fmt::format("pid {}", pid);
  return one_line(fmt::format("pid {} ({}, user {})", pid, name, holder_user_name(*user)));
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
