#include "common/os/host.h"

#include <netdb.h>
#include <pwd.h>
#include <sched.h>
#include <unistd.h>

#include <array>

#include "common/base/hash.h"
#include "common/os/files.h"

namespace coord {

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name[0] != '\0' ? name.data() : "localhost";
}

std::string name_of_user(uid_t user) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(user, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(user);
}

int core_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

std::string host_identity() {
  return short_hash(read_file("/proc/sys/kernel/random/boot_id", 256).value_or(host_name()), 16);
}

std::string network_identity() {
  std::error_code error;
  return short_hash(host_identity() + fs::read_symlink("/proc/self/ns/net", error).native(), 16);
}

std::string user_cache_folder() {
  for (const auto& [name, below] :
       {std::pair("XDG_CACHE_HOME", "/coord"), std::pair("HOME", "/.cache/coord")}) {
    const char* folder = std::getenv(name);
    if (folder != nullptr && *folder == '/') return std::string(folder) + below;
  }
  return {};
}

std::string lock_folder() {
  const char* chosen = std::getenv("COORD_LOCK_DIR");
  if (chosen == nullptr || *chosen == '\0') return "/tmp/coord-locks";
  std::error_code error;
  const fs::path folder = fs::absolute(chosen, error).lexically_normal();
  return folder.has_filename() ? folder : folder.parent_path();
}

std::string address_towards(const std::string& host) {
  const addrinfo wanted{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), "9", &wanted, &found) != 0) return host_name();
  const Fd probe(socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* own = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> text{};
  const bool known =
      connect(probe.get(), found->ai_addr, found->ai_addrlen) == 0 &&
      getsockname(probe.get(), own, &size) == 0 &&
      getnameinfo(own, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0;
  freeaddrinfo(found);
  return known ? text.data() : host_name();
}

}  // namespace coord
