#include "agent/process/ports.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <random>

#include "common/base/text.h"
#include "common/os/files.h"

namespace coord {
namespace {

// An abstract socket's name is a lock that needs no file, and goes with its holder.
Fd hold_name(const std::string& name) {
  Fd holder(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  return bind(holder.get(), reinterpret_cast<sockaddr*>(&address), size) == 0 ? std::move(holder)
                                                                              : Fd();
}

template <class Address>
bool is_bound(int family, Address address) {
  const Fd probe(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return bind(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 &&
         errno == EADDRINUSE;
}

bool is_in_use(int port) {
  const std::uint16_t number = htons(static_cast<std::uint16_t>(port));
  return is_bound(AF_INET, sockaddr_in{.sin_family = AF_INET, .sin_port = number}) ||
         is_bound(AF_INET6, sockaddr_in6{.sin6_family = AF_INET6, .sin6_port = number});
}

std::pair<int, int> usable_range() {
  constexpr int kEnough = 1000;
  // Under torchrun's 29400 and Kubernetes' node ports, and over most services' defaults.
  constexpr std::pair<int, int> kPreferred{15000, 29000};
  const std::string text = read_file("/proc/sys/net/ipv4/ip_local_port_range", 64).value_or("");
  const auto bounds = split(trim(text), '\t');
  const int low = parse_number<int>(bounds.front()).value_or(32768);
  const int high = parse_number<int>(bounds.back()).value_or(60999);
  if (low >= kPreferred.first + kEnough)
    return {kPreferred.first, std::min(low - 1, kPreferred.second)};
  if (high <= 65535 - kEnough) return {high + 1, 65535};
  if (low >= 1024 + kEnough) return {1024, low - 1};
  return kPreferred;
}

}  // namespace

bool PortLease::add(int port, const std::string& owner) {
  Fd lease = hold_name(fmt::format("coord-port-{}", port));
  Fd mark = hold_name(fmt::format("coord-port-{}-{}", port, owner));
  const bool is_ours_already = !lease && !mark && errno == EADDRINUSE;
  if (!is_ours_already && (!lease || is_in_use(port))) return false;
  names_.push_back(std::move(lease));
  names_.push_back(std::move(mark));
  ports_.push_back(port);
  return true;
}

std::vector<int> PortLease::fds() const {
  std::vector<int> open;
  for (const Fd& name : names_) {
    if (name) open.push_back(name.get());
  }
  return open;
}

Result<PortLease> PortLease::pick(std::size_t count, const std::string& owner) {
  PortLease lease;
  if (count == 0) return lease;
  const auto [first, last] = usable_range();
  const int span = last - first + 1;
  std::random_device random;
  const int offset = std::uniform_int_distribution(0, span - 1)(random);
  // Servers often take the next few ports too, so the first round leaves gaps.
  constexpr int kGap = 16;
  for (int lane = 0; lane < kGap; ++lane) {
    for (int step = 0; step < span / kGap; ++step) {
      lease.add(first + (offset / kGap + step) % (span / kGap) * kGap + lane, owner);
      if (lease.ports_.size() == count) return lease;
    }
  }
  return fail("no free port from {} to {}", first, last);
}

Result<PortLease> PortLease::claim(const std::vector<int>& ports, const std::string& owner) {
  PortLease lease;
  for (const int port : ports) {
    if (!lease.add(port, owner)) return fail("port {} is in use", port);
  }
  return lease;
}

}  // namespace coord
