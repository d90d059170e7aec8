#include "agent/cli/hooks.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace coord {

Result<> Hooks::prepare(const fs::path& scratch, const Welcome& run) {
  masked_ = run.masked;
  auto folder = TempFolder::create(scratch, "hooks-");
  COORD_TRY(folder);
  folder_ = std::move(*folder);
  site_.folders = {run.root, folder_.path()};
  site_.base = {.cwd = run.root, .output = folder_.path() / "output"};
  COORD_TRY(write_file(exports_file(), ""));
  if (mkfifo(site_.base.output.c_str(), 0600) != 0)
    return fail("can't make {}: {}", site_.base.output, system_error_text());
  auto fifo = open_file(site_.base.output, O_RDWR | O_NONBLOCK);
  COORD_TRY(fifo);
  fifo_ = std::move(*fifo);
  return {};
}

void Hooks::start(Hook hook, const Command& command, Environment env) {
  failure_.clear();
  if (command.empty() || !fifo_) return;
  hook_ = hook;
  log_.emplace([this](std::string_view bytes) { print_({hook_}, bytes); });
  is_running_ = true;
  if (!keeper_) {
    auto keeper = keepers_.take();
    if (!keeper) return end_hook("did not start: " + keeper.error().message);
    keeper_ = std::move(*keeper);
  }
  site_.base.env = std::move(env);
  site_.base.env["PWD"] = site_.base.cwd;
  site_.base.env["COORD_ENV"] = exports_file();
  keeper_->channel.send(keeping::Run{.tag = static_cast<int>(hook),
                                     .launch = site_.launch_of(command, site_.base),
                                     .deadline = kLongestDuration});
}

void Hooks::clear(Duration grace) {
  if (!keeper_ || std::exchange(is_clearing_, true)) return;
  keeper_->channel.send(keeping::Clear{.grace = grace});
}

void Hooks::watch(Poller& poller) {
  if (!keeper_) return;
  poller.watch(fifo_.get(), [this] { read_output(); });
  poller.watch(keeper_->channel.fd(), [this] { read_keeper(); });
}

// What a server that `setup` started prints later is read, so that it never blocks, and dropped.
bool Hooks::read_output() {
  const std::string_view bytes = read_some(fifo_.get(), buffer_).value_or("");
  if (log_) log_->write(mask_.feed(masked_, bytes, false));
  return !bytes.empty();
}

void Hooks::read_keeper() {
  const auto notes = keeper_->channel.receive();
  if (!notes) {
    keeper_.reset();
    is_clearing_ = false;
    return end_hook("lost the process that watched over it");
  }
  for (const keeping::Note& note : *notes) {
    if (const auto* exited = std::get_if<keeping::Exited>(&note)) {
      const ExitStatus exit = ExitStatus::from_wait_status(exited->wait_status);
      end_hook(!exited->start_error.empty() ? "did not start: " + exited->start_error
               : exit.code != 0             ? exit.describe()
                                            : "");
    } else if (std::holds_alternative<keeping::Cleared>(note)) {
      keepers_.give_back(std::move(keeper_));
      is_clearing_ = false;
    }
  }
}

void Hooks::end_hook(std::string failure) {
  if (!std::exchange(is_running_, false) || !log_) return;
  // No more than the FIFO holds, in case a writer is still at work.
  constexpr int kReads = 16;
  for (int i = 0; i < kReads && read_output();) ++i;
  log_->write(mask_.feed(masked_, {}, true));
  log_->finish();
  log_.reset();
  print_({hook_, true}, {});
  failure_ = failure.empty() ? "" : fmt::format("`{}` {}", name_of(hook_), std::move(failure));
}

Result<Environment> Hooks::exports() const {
  Environment env;
  if (!fifo_) return env;
  const auto text = read_file(exports_file(), 16 << 20);
  COORD_TRY(text);
  std::size_t number = 0;
  for (const std::string_view line : split(*text, '\n')) {
    ++number;
    if (trim(line).empty() || line.starts_with('#')) continue;
    const std::string_view name = line.substr(0, line.find('='));
    if (name.empty() || name == line || name.find_first_of(" \t") != std::string_view::npos)
      return fail("line {} that `setup` wrote to $COORD_ENV is not NAME=VALUE", number);
    env[std::string(name)] = line.substr(name.size() + 1);
  }
  return env;
}

}  // namespace coord
