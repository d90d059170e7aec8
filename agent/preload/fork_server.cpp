#include "agent/preload/fork_server.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <utility>

#include "common/base/json_fields.h"
#include "common/model/attempt.h"
#include "common/os/files.h"

namespace coord {
namespace {

constexpr std::size_t kPrintedBytesKept = 300;

struct ServerPlan {
  Strings modules;
  std::string root;
  Strings own;
  Strings replaced;  // Those of `own` for which the server has folders that outlast an attempt.
  std::string keeper;
  Environment keeper_env;

  COORD_FIELDS(modules, root, own, replaced, keeper, keeper_env)
};

}  // namespace

ForkServer::ForkServer(Keepers& keepers, const fs::path& scratch, Preloading what, Launch first)
    : keepers_(keepers) {
  if (const Result<> started = start(scratch, std::move(what), std::move(first)); !started)
    give_up(started.error().message);
}

ForkServer::~ForkServer() { give_up({}); }

Result<> ForkServer::start(const fs::path& scratch, Preloading what, Launch launch) {
  auto folder = TempFolder::create(scratch, "");
  COORD_TRY(folder);
  folder_ = std::move(*folder);
  const fs::path& home = folder_.path();
  ServerPlan plan{.modules = std::move(what.modules),
                  .root = std::move(what.root),
                  .own = std::move(what.own_variables),
                  .keeper = program_folder() / "coord-keeper",
                  .keeper_env = current_environment()};
  for (const auto& [variable, name] :
       {std::pair{"TMPDIR", "tmp"}, {"COORD_COVERAGE_DATA", "coverage"}}) {
    if (!launch.env.contains(variable)) continue;
    COORD_TRY(make_folders(home / name));
    launch.env[variable] = home / name;
    plan.replaced.emplace_back(variable);
  }
  auto news = open_new_fifo(home / "news");
  COORD_TRY(news);
  news_ = std::move(*news);
  auto output = open_new_fifo(home / "output");
  COORD_TRY(output);
  output_ = std::move(*output);
  COORD_TRY(write_file(home / "plan.json", to_json_text(plan)));

  auto keeper = keepers_.take();
  COORD_TRY(keeper);
  keeper_ = std::move(*keeper);
  launch.argv = {launch.argv.front(), "-m", "coord_preload", home};
  launch.output = home / "output";
  // No deadline: it runs no test, and the attempts that wait for it have their own.
  keeper_->channel.send(keeping::Run{0, std::move(launch), kLongestDuration});
  return {};
}

void ForkServer::watch(Poller& poller) const {
  if (news_) poller.watch(news_.get());
  if (output_) poller.watch(output_.get());
  if (keeper_) poller.watch(keeper_->channel.fd());
}

void ForkServer::follow() {
  follow_pipes();
  follow_keeper();
}

void ForkServer::follow_pipes() {
  std::string buffer;
  if (output_ && is_readable(output_.get())) {
    printed_ += read_some(output_.get(), buffer).value_or("");
    printed_.erase(0, printed_.size() - std::min(printed_.size(), kPrintedBytesKept));
  }
  if (!news_ || !is_readable(news_.get())) return;
  // Each line is written at once.
  for (const std::string_view line : split(read_some(news_.get(), buffer).value_or(""), '\n')) {
    if (!line.empty()) hear(line);
  }
}

void ForkServer::hear(std::string_view line) {
  constexpr std::string_view kReady = "ready ";
  const auto pid =
      line.starts_with(kReady) ? parse_number<pid_t>(line.substr(kReady.size())) : std::nullopt;
  if (!pid || *pid <= 1 || state_ > State::Ready) return give_up(std::string(line));
  // A server that has learnt an import goes on as a new process.
  if (std::exchange(pid_, *pid) == 0) keeper_->channel.send(keeping::Release{});
  keepers_.adopt(pid_);
}

void ForkServer::follow_keeper() {
  if (!keeper_ || !is_readable(keeper_->channel.fd())) return;
  const auto notes = keeper_->channel.receive();
  if (!notes) {
    keeper_.reset();
    if (state_ == State::Importing && pid_ != 0) {
      state_ = State::Ready;
      return;
    }
    return give_up("the process that watched over the fork server was killed");
  }
  for (const keeping::Note& note : *notes) {
    if (const auto* exited = std::get_if<keeping::Exited>(&note)) {
      follow_pipes();
      const ExitStatus exit = ExitStatus::from_wait_status(exited->wait_status);
      give_up(exited->start_error.empty() ? "the fork server " + exit.describe() + last_words()
                                          : exited->start_error);
    } else if (std::holds_alternative<keeping::Cleared>(note)) {
      keeper_.reset();
      state_ = State::Ended;
    }
  }
}

std::string ForkServer::last_words() const {
  const std::string_view text = trim(printed_);
  return text.empty() ? "" : " after printing " + quote(text.substr(text.rfind('\n') + 1));
}

std::optional<keeping::Channel> ForkServer::call() {
  Fd call(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_un address = keeping::address_of(folder_.path() / "socket");
  if (connect(call.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    give_up("the fork server has gone");
    return std::nullopt;
  }
  fcntl(call.get(), F_SETFL, 0);
  return keeping::Channel(std::move(call));
}

// An import may hold the first attempt's GPUs, so the server has ended only once its keeper says
// so.
void ForkServer::give_up(std::string why) {
  if (state_ < State::Ending) {
    failure_ = std::move(why);
    if (keeper_) keeper_->channel.send(keeping::Clear{});
    if (pid_ != 0) keepers_.dismiss(pid_);
  }
  state_ = keeper_ ? State::Ending : State::Ended;
  news_.close();
  output_.close();
}

}  // namespace coord
