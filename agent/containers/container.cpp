#include "agent/containers/container.h"

#include <sys/socket.h>

#include "common/model/messages.h"

namespace coord {
namespace {

using namespace std::chrono_literals;

// It may have to pull an image of tens of gigabytes.
constexpr Duration kStartLimit = 1h;
// For the client to notice that the container's first process has gone.
constexpr Duration kLeaveLimit = 5s;
constexpr Duration kRemoveLimit = kCancelGrace + keeping::kLastLimit + 5s;
constexpr Duration kRenewStep = 100ms;

// Its last lines, after those on the progress of a pull.
std::string last_words(const std::string& log) {
  const std::string tail = read_tail(log, 3, 2 << 10).value_or("");
  Strings lines;
  for (const std::string_view line : split(tail, '\n')) {
    if (!trim(line).empty()) lines.emplace_back(trim(line));
  }
  return printable(join(lines, " "));
}

}  // namespace

Container::Container(ContainerPlan plan, Keepers& keepers, std::function<pid_t()> spared)
    : plan_(std::move(plan)), keepers_(keepers), spared_(std::move(spared)) {}

void Container::start(const std::vector<int>& leases, Duration keep_until) {
  deadline_ = monotonic_now() + kStartLimit;
  const Result<> ready = listen().and_then([&] { return hire_keeper(leases); });
  if (!ready) return give_up_start(ready.error().message);
  outer_->channel.send(keeping::Run{0, plan_.run, renewed_until_ = keep_until});
  client_runs_ = true;
}

Result<> Container::listen() {
  remove_tree(plan_.socket);  // That of a first start.
  listener_ = Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_un address = keeping::address_of(plan_.socket);
  if (bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener_.get(), 1) != 0) {
    return fail("can't make {}: {}", plan_.socket.native(), system_error_text());
  }
  return {};
}

Result<> Container::hire_keeper(const std::vector<int>& leases) {
  auto keeper = keepers_.take();
  COORD_TRY(keeper);
  outer_ = std::move(*keeper);
  outer_->channel.send(keeping::Last{plan_.remove}, leases);
  return {};
}

void Container::watch(Poller& poller, Duration keep_until) {
  if (monotonic_now() >= deadline_) {
    if (state_ == State::Starting) {
      give_up_start("it took over " + format_duration(kStartLimit));
    } else if (state_ == State::Leaving) {
      clear();
    } else if (state_ == State::Removing) {
      finish();
    }
  }
  if (start_) poller.wake_in({});
  if (state_ == State::Starting || state_ == State::Leaving || state_ == State::Removing)
    poller.wake_in(deadline_ - monotonic_now());
  if (listener_) poller.watch(listener_.get(), [this] { accept_call(); });
  if (inner_) poller.watch(inner_->channel.fd(), [this] { read_inner(); });
  if (!outer_) return;
  if (keep_until > renewed_until_ + kRenewStep)
    outer_->channel.send(keeping::Renew{renewed_until_ = keep_until});
  poller.watch(outer_->channel.fd(), [this] { read_outer(); });
}

void Container::accept_call() {
  Fd call(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!call) return;
  listener_.close();
  // Its id as this node knows it, by which the GPUs' processes are traced to the attempt.
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(call.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  inner_ = std::make_unique<Keeper>(Keeper{peer.pid, keeping::Channel(std::move(call))});
}

void Container::read_inner() {
  if (!inner_) return;
  auto notes = inner_->channel.receive();
  // If it has died, the client ends too, and says why.
  if (!notes) return inner_.reset();
  for (keeping::Note& note : *notes) {
    if (auto* greeting = std::get_if<keeping::Greeting>(&note)) {
      state_ = State::Up;
      may_exist_ = plan_.remove.has_value();
      start_ = Inside{std::move(inner_), std::move(*greeting)};
      return;
    }
  }
}

void Container::read_outer() {
  if (!outer_) return;
  const auto notes = outer_->channel.receive();
  if (!notes) {
    keepers_.destroy(std::move(outer_), spared_());
    client_runs_ = false;
    if (state_ == State::Starting) give_up_start("the process that watched over it was killed");
    // Docker's container outlives its client, and nobody would remove it if the agent died too.
    if (state_ == State::Up || state_ == State::Leaving || state_ == State::Removing) clear();
    return;
  }
  for (const keeping::Note& note : *notes) {
    if (const auto* exited = std::get_if<keeping::Exited>(&note)) {
      const bool succeeded = exited->wait_status == 0 && exited->start_error.empty();
      // The client, with --rm, succeeds only when the container has gone.
      if (succeeded) may_exist_ = false;
      if (exited->tag != keeping::kLastTag) on_client_exit(*exited);
    } else if (std::holds_alternative<keeping::Cleared>(note)) {
      keepers_.give_back(std::move(outer_));
      return finish();
    }
  }
}

void Container::on_client_exit(const keeping::Exited& exited) {
  client_runs_ = false;
  if (state_ == State::Leaving) return clear();
  if (state_ != State::Starting) return;
  std::string why = exited.start_error.empty() ? last_words(log()) : exited.start_error;
  if (why.empty()) why = "it " + ExitStatus::from_wait_status(exited.wait_status).describe();
  give_up_start(why);
}

void Container::give_up_start(const std::string& why) {
  state_ = State::Failed;
  listener_.close();
  inner_.reset();
  start_ = fail("{} can't start {}: {}", name_of(plan_.engine), quote(plan_.image), why);
}

void Container::remove() {
  listener_.close();
  inner_.reset();
  start_.reset();
  if (state_ != State::Up || !client_runs_) return clear();
  state_ = State::Leaving;
  deadline_ = monotonic_now() + kLeaveLimit;
}

void Container::clear() {
  if (state_ != State::Removing) deadline_ = monotonic_now() + kRemoveLimit;
  state_ = State::Removing;
  if (!outer_ && !hire_keeper({})) return finish();
  outer_->channel.send(keeping::Clear{kCancelGrace});
}

void Container::finish() {
  if (outer_) keepers_.destroy(std::move(outer_), spared_());
  state_ = State::Gone;
  if (may_exist_)
    warning_ = fmt::format("its container may be left: run {} rm -f {}", name_of(plan_.engine),
                           plan_.name);
}

}  // namespace coord
