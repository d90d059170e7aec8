#include "agent/session/hooks.h"

#include <fcntl.h>

namespace coord {

Result<> Hooks::prepare(const fs::path& scratch, const Welcome& run) {
  masker_ = Masker(run.masked);
  auto folder = TempFolder::create(scratch, "hooks-");
  COORD_TRY(folder);
  folder_ = std::move(*folder);
  context_.folders = {run.root, folder_.path()};
  context_.base = {.cwd = run.root};
  return write_file(exports_file(), "");
}

Result<> Hooks::open_log(Hook hook) {
  context_.base.output = folder_.path() / name_of(hook);
  // A cleaner of temporary files may have been at work since `setup`.
  COORD_TRY(make_folders(folder_.path()));
  auto fifo = open_new_fifo(context_.base.output);
  COORD_TRY(fifo);
  const auto print = [this, hook](std::string_view bytes) {
    send_(HookOutput{.hook = hook, .has_returned = running_ != hook}, bytes);
  };
  logs_.emplace(hook, Log{std::move(*fifo), CappedLog(print)});
  return {};
}

void Hooks::start(Hook hook, const Command& command, Environment env) {
  failure_.clear();
  if (command.empty() || folder_.path().empty()) return;
  running_ = hook;
  if (const Result<> opened = open_log(hook); !opened)
    return end_hook("did not start: " + opened.error().message);
  if (!keeper_) {
    auto keeper = keepers_.take();
    if (!keeper) return end_hook("did not start: " + keeper.error().message);
    keeper_ = std::move(*keeper);
  }
  context_.base.env = std::move(env);
  context_.base.env["PWD"] = context_.base.cwd;
  context_.base.env["COORD_ENV"] = exports_file();
  keeper_->channel.send(keeping::Run{.tag = static_cast<int>(hook),
                                     .launch = context_.launch_of(command, context_.base),
                                     .deadline = kLongestDuration});
}

void Hooks::clear(Duration grace) {
  if (!keeper_) return close_logs();
  if (!std::exchange(is_clearing_, true)) keeper_->channel.send(keeping::Clear{.grace = grace});
}

void Hooks::watch(Poller& poller) {
  if (!keeper_) return;
  for (auto& [hook, log] : logs_)
    poller.watch(log.fifo.get(), [this, own = &log] { read_output(*own); });
  // Last, since its news may close the logs.
  poller.watch(keeper_->channel.fd(), [this] { read_keeper(); });
}

bool Hooks::read_output(Log& log) {
  const std::string_view bytes = read_some(log.fifo.get(), buffer_).value_or("");
  log.capped.write(log.mask.feed(masker_, bytes, false));
  return !bytes.empty();
}

void Hooks::drain_logs() {
  // No more than a FIFO holds, in case a writer is still at work.
  constexpr int kReads = 16;
  for (auto& [hook, log] : logs_) {
    for (int i = 0; i < kReads && read_output(log);) ++i;
  }
}

void Hooks::close_logs() {
  drain_logs();
  for (auto& [hook, log] : logs_) {
    log.capped.write(log.mask.feed(masker_, {}, true));
    log.capped.finish();
    send_(HookOutput{.hook = hook, .is_last = true, .has_returned = true}, {});
  }
  logs_.clear();
}

void Hooks::lose_keeper() {
  keepers_.destroy(std::move(keeper_), other_child_());
  if (!is_busy()) {
    send_(Notice{"the process that watched over `setup` was killed, so all that `setup` had "
                 "started was ended"},
          {});
  }
  end_hook("lost the process that watched over it");
  is_clearing_ = false;
  close_logs();
}

void Hooks::read_keeper() {
  const auto notes = keeper_->channel.receive();
  if (!notes) return lose_keeper();
  for (const keeping::Note& note : *notes) {
    if (const auto* exited = std::get_if<keeping::Exited>(&note)) {
      const ExitStatus exit = ExitStatus::from_wait_status(exited->wait_status);
      end_hook(!exited->start_error.empty() ? "did not start: " + exited->start_error
               : exit.code != 0             ? exit.describe()
                                            : "");
    } else if (std::holds_alternative<keeping::Cleared>(note)) {
      keepers_.give_back(std::move(keeper_));
      is_clearing_ = false;
      close_logs();
    }
  }
}

void Hooks::end_hook(const std::string& failure) {
  if (!running_) return;
  drain_logs();
  failure_ = failure.empty() ? "" : fmt::format("`{}` {}", name_of(*running_), failure);
  running_.reset();
}

Result<Environment> Hooks::exports() const {
  Environment env;
  if (folder_.path().empty()) return env;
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
