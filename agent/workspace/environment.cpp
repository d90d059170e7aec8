#include "agent/workspace/environment.h"

#include <ifaddrs.h>
#include <netdb.h>

#include <array>

namespace coord {
namespace {

// Empty if no interface here has this numeric address.
std::string interface_with(const std::string& address) {
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return {};
  std::string name;
  for (const ifaddrs* one = all; one != nullptr && name.empty(); one = one->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (one->ifa_addr != nullptr &&
        getnameinfo(one->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0 &&
        address == text.data()) {
      name = one->ifa_name;
    }
  }
  freeifaddrs(all);
  return name;
}

}  // namespace

Environment attempt_environment(Environment inherited, const AttemptContext& context,
                                const NodeInfo& node, const std::vector<int>& ports,
                                const fs::path& tmp) {
  const Assignment& assignment = context.assignment;
  const NodeValues values{
      .folders = context.folders,
      .name = node.name,
      .tmp = tmp,
      .ports = ports,
      .interface = context.is_on_one_host() ? "" : interface_with(node.address)};
  Environment env = std::move(inherited);
  attempt_variables(assignment, values).apply_to(env);
  gpu_variables(assignment.spec, assignment.gpus, vendor_of(node.inventory.gpus),
                node.inventory.simulated)
      .apply_to(env);
  env["PWD"] = context.base.cwd;
  return env;
}

void add_rank_variables(Environment& env, const Assignment& assignment, int local_rank) {
  const RankValues values{.rank = std::to_string(global_rank(assignment, local_rank)),
                          .local_rank = std::to_string(local_rank),
                          .master_port = env.at("MASTER_PORT")};
  rank_variables(assignment, values).apply_to(env);
}

}  // namespace coord
