#include "agent/session/attachment.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "common/base/hash.h"
#include "common/os/agent_files.h"
#include "common/os/host.h"
#include "common/os/process.h"
#include "common/wire/tunnel.h"

namespace coord {
namespace {

// A firewall may drop packets in silence, and the tunnel is nearly as good.
constexpr int kDialMilliseconds = 700;
constexpr Duration kBeatInterval = std::chrono::seconds(10);

// The two ends of the connection that started this agent. Either may be unknown.
struct ConnectionEnds {
  std::string coordinator;
  std::string own;
};

ConnectionEnds find_ends() {
  Environment env = current_environment();
  // Under srun, SSH_CONNECTION is that of the user's login to the coordinator's machine.
  if (const std::string launcher = env["SLURM_LAUNCH_NODE_IPADDR"]; !launcher.empty())
    return {launcher, address_towards(launcher)};
  const auto words = split(env["SSH_CONNECTION"], ' ');
  return words.size() == 4 ? ConnectionEnds{std::string(words[0]), std::string(words[2])}
                           : ConnectionEnds{};
}

bool answers_as_zeromq(const std::string& host, int port) {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(static_cast<std::uint16_t>(port))};
  if (port == 0 || inet_pton(AF_INET, host.c_str(), &address.sin_addr) != 1) return false;
  const Fd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno != EINPROGRESS) {
    return false;
  }
  pollfd answer{.fd = probe.get(), .events = POLLIN};
  poll(&answer, 1, kDialMilliseconds);
  std::string greeting;
  return append_ready(probe, greeting) && greeting.starts_with('\xFF');
}

bool is_routable(const std::string& address) {
  in6_addr parsed{};
  if (inet_pton(AF_INET, address.c_str(), &parsed) == 1) return !address.starts_with("127.");
  return inet_pton(AF_INET6, address.c_str(), &parsed) == 1 && address != "::1";
}

// The address of the interface with the default route, or else of the first that is up.
std::string main_address() {
  const std::string routes = read_file("/proc/net/route", 16 << 20).value_or("");
  std::string chosen;
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return host_name();
  for (const ifaddrs* one = all; one != nullptr; one = one->ifa_next) {
    if (one->ifa_addr == nullptr || one->ifa_addr->sa_family != AF_INET ||
        (one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) {
      continue;
    }
    std::array<char, INET_ADDRSTRLEN> text{};
    inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(one->ifa_addr)->sin_addr, text.data(),
              text.size());
    const bool is_default = contains(routes, fmt::format("\n{}\t00000000\t", one->ifa_name));
    if (chosen.empty() || is_default) chosen = text.data();
    if (is_default) break;
  }
  freeifaddrs(all);
  return chosen.empty() ? host_name() : chosen;
}

Result<Keys> ask_for_keys(const Fd& input, const Fd& output) {
  constexpr std::size_t kLongestLine = 256;
  COORD_TRY(write_all(output.get(), fmt::format("{}{}\n", kStartUpMark, kStartedWord)));
  std::string line;
  for (char c = 0; line.size() < kLongestLine && read(input.get(), &c, 1) == 1 && c != '\n';)
    line += c;
  const auto words = split(line, ' ');
  if (words.size() != 3) return fail("the coordinator sent no keys");
  return Keys{std::string(words[0]), std::string(words[1]), std::string(words[2])};
}

// In the abstract namespace, so that a killed agent leaves no file.
Result<Fd> open_entrance(const std::string& name) {
  Fd entrance(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, name.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  if (bind(entrance.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      listen(entrance.get(), SOMAXCONN) != 0) {
    return fail("can't open a tunnel: {}", system_error_text());
  }
  return entrance;
}

void admit_own_connection(const Fd& entrance, Tunnel& tunnel) {
  Fd connection(accept4(entrance.get(), nullptr, nullptr, SOCK_CLOEXEC));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
      peer.pid == getpid()) {
    tunnel.adopt(std::move(connection));
  }
}

// On a thread of its own, as it outlasts sessions. Returning closes `lifeline`.
void keep_tunnel(Tunnel tunnel, Fd entrance, Fd lifeline) {
  for (Duration beat_at = monotonic_now() + kBeatInterval; tunnel.is_open();) {
    if (monotonic_now() >= beat_at) {
      tunnel.beat();
      beat_at = monotonic_now() + kBeatInterval;
    }
    Poller poller;
    tunnel.watch(poller);
    poller.watch(entrance.get(), [&] { admit_own_connection(entrance, tunnel); });
    poller.wake_in(beat_at - monotonic_now());
    poller.wait();
  }
  entrance.close();
  lifeline.close();
}

}  // namespace

Result<Attachment> attach(int port) {
  Attachment attachment;
  if (auto file = open_file(program_folder() / kInUseFile, O_RDONLY)) {
    flock(file->get(), LOCK_SH | LOCK_NB);
    attachment.in_use = std::move(*file);
  }
  Fd input(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  Fd output(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  open_standard_streams();
  auto keys = ask_for_keys(input, output);
  COORD_TRY(keys);
  attachment.keys = std::move(*keys);

  const ConnectionEnds origin = find_ends();
  const std::string name = "coord-tunnel-" + random_token();
  attachment.endpoint = answers_as_zeromq(origin.coordinator, port)
                            ? fmt::format("tcp://{}:{}", origin.coordinator, port)
                            : "ipc://@" + name;
  attachment.address = is_routable(origin.own) ? origin.own : main_address();

  auto entrance = open_entrance(name);
  COORD_TRY(entrance);
  auto lifeline = make_pipe();
  COORD_TRY(lifeline);
  attachment.lifeline = std::move(lifeline->read_end);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(keep_tunnel, Tunnel(std::move(input), std::move(output)), std::move(*entrance),
              std::move(lifeline->write_end))
      .detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return attachment;
}

}  // namespace coord
