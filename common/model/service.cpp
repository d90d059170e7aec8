#include "common/model/service.h"

#include <fmt/format.h>

namespace coord {

ShardSpec server_of(const ShardSpec& client) {
  const ServiceSpec service = client.service.value_or(ServiceSpec{});
  ShardSpec server{.id = std::string(entry_of(client)), .role = Role::Service};
  server.serves = service.key;
  server.run = service.run;
  server.ready = service.ready;
  server.timeout = service.ready_timeout;
  server.env = service.env;
  server.ports = service.ports;
  server.container = service.container;
  server.coverage = service.coverage;
  server.python = client.python;
  server.gpus_by_uuid = client.gpus_by_uuid;
  server.demand = {.gpus = service.gpus, .exclusive = service.exclusive, .needs = service.needs};
  if (service.ports.empty()) server.demand.node_locks = {kFixedPortLock};
  return server;
}

void add_service_ports(ShardSpec& client, const std::vector<int>& ports) {
  const Strings names = client.service ? client.service->ports : Strings{};
  for (std::size_t i = 0; i < std::min(names.size(), ports.size()); ++i)
    client.env[names[i]] = NodeText::literal(std::to_string(ports[i]));
}

std::string with_last_words(std::string_view reason, std::string_view log_end) {
  constexpr std::size_t kLines = 5;
  Strings lines;
  for (const std::string_view line : split(log_end, '\n')) {
    if (!trim(line).empty()) lines.push_back(shorten(printable(trim(line)), 200));
  }
  if (lines.empty()) return fmt::format("{}; it printed nothing", reason);
  if (lines.size() > kLines) lines.erase(lines.begin(), lines.end() - kLines);
  return fmt::format("{}; its log ends: {}", reason, join(lines, " | "));
}

}  // namespace coord
