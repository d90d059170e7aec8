// coord-keeper: owns the process tree of one attempt at a time. It ends the tree when the agent
// says so, dies, or stops renewing its deadline. In a container, it is given a socket to call.
// A fork server starts it with `--preforked PID`.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "agent/process/keeper_channel.h"
#include "agent/process/preforked_child.h"
#include "agent/process/tree.h"
#include "common/model/messages.h"
#include "common/os/poller.h"
#include "common/os/signals.h"

namespace coord::keeping {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLeftoversNamed = 20;
// A dying tree can still fork, so it is searched again and again.
constexpr Duration kSweepInterval = 100ms;

class Keeping {
 public:
  Keeping(Channel channel, std::optional<PreforkedChild> preforked)
      : channel_(std::move(channel)), preforked_(std::move(preforked)) {
    if (preforked_) channel_.send(InPlace{getpid()});
  }

  void serve() {
    while (!leaving_ || has_children_) {
      Poller poller;
      poller.watch(signals_.fd(), [this] {
        if (signals_.next().value_or(SIGCHLD) != SIGCHLD) leave();
      });
      if (!leaving_) poller.watch(channel_.fd(), [this] { read_orders(); });
      if (kill_at_) poller.wake_in(kSweepInterval);
      if (deadline_) poller.wake_in(*deadline_ - monotonic_now());
      poller.wait();
      if (deadline_ && monotonic_now() >= *deadline_) {
        channel_.send(Lapsed{});
        leave();
      }
      reap();
      if (kill_at_) sweep(*kill_at_);
    }
  }

 private:
  void read_orders() {
    auto notes = leaving_ ? std::nullopt : channel_.receive();
    if (!notes) return leave();
    for (Note& note : *notes) {
      if (auto* order = std::get_if<Run>(&note)) run(std::move(*order));
      if (const auto* last = std::get_if<Last>(&note)) {
        in_use_ = true;
        last_ = last->launch;
      }
      if (const auto* renew = std::get_if<Renew>(&note); renew && in_use_)
        deadline_ = renew->deadline;
      if (const auto* order = std::get_if<Clear>(&note)) clear(order->grace);
      if (const auto* cast = std::get_if<Cast>(&note)) preforked_tag_ = cast->tag;
      if (std::holds_alternative<Release>(note)) _exit(0);
    }
  }

  void run(Run order) {
    in_use_ = true;
    clears_ = order.clears;
    deadline_ = order.deadline;
    const int tag = order.tag;
    std::move(order).replace(latest_);
    if (preforked_ && preforked_->is_waiting() && tag == preforked_tag_) {
      tags_[preforked_->pid()] = tag;
      return preforked_->take_on(latest_);
    }
    begin(latest_, tag);
  }

  bool begin(const Launch& launch, int tag) {
    const Result<pid_t> child = start(launch, true);
    if (child) {
      tags_[*child] = tag;
    } else {
      channel_.send(Exited{
          .tag = tag, .start_error = child.error().message, .error_number = child.error().number});
    }
    return child.has_value();
  }

  void clear(Duration grace) {
    if (preforked_ && preforked_->is_waiting()) std::exchange(preforked_, {})->send_away();
    // An order that crossed our answer to the last one must not end what is run next.
    if (!in_use_ || last_runs_) return;
    const Duration at = monotonic_now() + grace;
    kill_at_ = std::min(at, kill_at_.value_or(at));
  }

  void leave() {
    leaving_ = true;
    deadline_.reset();
    clear(kCancelGrace);
  }

  void reap() {
    int status = 0;
    pid_t child = 0;
    std::vector<Exited> exits;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
      const auto tag = tags_.extract(child);
      if (preforked_ && preforked_->pid() == child) {
        const std::optional<Launch> declined = std::exchange(preforked_, {})->declined();
        if (tag && declined && !kill_at_) {
          begin(*declined, tag.mapped());
          continue;
        }
      }
      if (tag && tag.mapped() == kLastTag) {
        last_runs_ = false;
        kill_at_ = monotonic_now();
      }
      if (tag) exits.push_back({tag.mapped(), status});
    }
    has_children_ = child == 0;
    // A test's last act may be to signal its keeper, which must then not be taken for free.
    if ((!exits.empty() || kill_at_) && Signals::is_pending({SIGTERM, SIGINT, SIGHUP})) leave();
    if (leaving_) return;
    if (clears_ && !exits.empty() && !has_children_ && !kill_at_) {
      rest();
      exits.back().has_cleared = true;
    }
    for (const Exited& exited : exits) channel_.send(exited);
  }

  void rest() {
    channel_.close_received();  // The leases.
    in_use_ = warned_ = false;
    kill_at_.reset();
    deadline_.reset();
  }

  void sweep(Duration kill_at) {
    if (const auto last = has_children_ ? std::nullopt : std::exchange(last_, std::nullopt);
        last && begin(*last, kLastTag)) {
      has_children_ = last_runs_ = warned_ = true;
      kill_at_ = monotonic_now() + kLastLimit;
    } else if (!has_children_) {
      rest();
      if (!leaving_) channel_.send(Cleared{std::exchange(leftovers_, {})});
    } else if (monotonic_now() >= kill_at) {
      for (const Descendant& process : find_descendants()) send_signal(process, SIGKILL);
    } else if (!std::exchange(warned_, true)) {
      // Once only, so that what a handler starts to clean up may finish.
      for (const Descendant& process : find_descendants()) {
        if (!process.is_zombie && leftovers_.size() < kLeftoversNamed) {
          leftovers_.push_back(fmt::format("{} (pid {})", process.name, process.pid));
        }
        send_signal(process, SIGTERM);
        if (process.is_stopped) send_signal(process, SIGCONT);
      }
    }
  }

  Signals signals_{SIGCHLD, SIGTERM, SIGINT, SIGHUP};
  Channel channel_;
  std::optional<PreforkedChild> preforked_;
  std::optional<int> preforked_tag_;
  Launch latest_;
  std::optional<Launch> last_;
  std::map<pid_t, int> tags_;
  Strings leftovers_;
  std::optional<Duration> deadline_;
  std::optional<Duration> kill_at_;
  bool in_use_ = false;
  bool clears_ = false;  // As the latest Run asked.
  bool warned_ = false;
  bool has_children_ = false;
  bool last_runs_ = false;
  bool leaving_ = false;
};

std::optional<PreforkedChild> take_preforked(Strings& arguments) {
  if (arguments.size() != 2 || arguments[0] != "--preforked") return std::nullopt;
  const pid_t pid = parse_number<pid_t>(arguments[1]).value_or(0);
  if (pid <= 1 || fcntl(kPreforkedFd, F_SETFD, FD_CLOEXEC) != 0) return std::nullopt;
  arguments.clear();
  return PreforkedChild(pid, Fd(kPreforkedFd));
}

Greeting describe_container() {
  constexpr std::size_t kMaxListBytes = 1 << 20;
  Greeting greeting{.env = current_environment(),
                    .users = read_file("/etc/passwd", kMaxListBytes).value_or(""),
                    .groups = read_file("/etc/group", kMaxListBytes).value_or("")};
  // Docker gives / to a user whom the image doesn't know. In Apptainer, the home may be there only
  // as the way to a mount.
  const auto home = greeting.env.find("HOME");
  if (home == greeting.env.end()) return greeting;
  const bool is_doubtful = home->second == "/" || greeting.env.contains("APPTAINER_CONTAINER");
  greeting.has_home = access(home->second.c_str(), is_doubtful ? W_OK : R_OK | X_OK) == 0;
  return greeting;
}

Result<Channel> open_channel(const Strings& arguments) {
  if (arguments.empty() && fcntl(kChannelFd, F_SETFD, FD_CLOEXEC) == 0)
    return Channel(Fd(kChannelFd));
  if (arguments.size() != 1) return fail("this program is only for coord-agent to start");
  Fd call(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = address_of(arguments[0]);
  if (connect(call.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return fail("can't reach its agent ({}); a container must run on the agent's node, as its user",
                system_error_text());
  }
  Channel channel(std::move(call));
  channel.send(describe_container());
  return channel;
}

}  // namespace
}  // namespace coord::keeping

int main(int argc, char** argv) {
  coord::Strings arguments(argv + 1, argv + argc);
  auto preforked = coord::keeping::take_preforked(arguments);
  auto channel = coord::keeping::open_channel(arguments);
  if (!channel) {
    fmt::print(stderr, "coord-keeper: {}\n", channel.error().message);
    return 2;
  }
  coord::become_subreaper();
  // A keeper that is stopped when its agent dies must still end its tree.
  prctl(PR_SET_PDEATHSIG, SIGCONT);
  coord::keeping::Keeping(std::move(*channel), std::move(preforked)).serve();
}
