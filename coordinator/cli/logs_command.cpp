#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "common/base/lines.h"
#include "common/os/process.h"
#include "coordinator/cli/commands.h"
#include "coordinator/cli/flags.h"
#include "coordinator/report/failed_cases.h"
#include "coordinator/report/style.h"
#include "coordinator/store/layout.h"

namespace coord {
namespace {

// Prints a log as far as it has been written, and later the rest.
class LogReader {
 public:
  LogReader(fs::path file, bool raw) : file_(std::move(file)), raw_(raw) {}

  Result<> print_more() {
    if (!fd_) {
      std::error_code error;
      const fs::path real = fs::canonical(file_, error);
      if (error == std::errc::no_such_file_or_directory) return {};
      if (error) return fail("can't read {}: {}", quote(file_.native()), error.message());
      if (real != file_ || !is_file(real))
        return fail("{} is not a plain file of the run directory", quote(file_.native()));
      auto opened = open_file(file_, O_RDONLY | O_NOFOLLOW);
      COORD_TRY(opened);
      fd_ = std::move(*opened);
    }
    while (true) {
      const auto chunk = read_some(fd_.get(), buffer_);
      COORD_TRY(chunk);
      if (chunk->empty()) return {};
      std::string text(raw_ ? *chunk : "");
      if (!raw_) lines_.feed(*chunk, add_to(text));
      COORD_TRY(write_all(STDOUT_FILENO, text));
    }
  }

  Result<> finish() {
    if (!fd_)
      fmt::print(stderr, "The attempt printed nothing, or {} is missing.\n", quote(file_.native()));
    std::string text;
    lines_.finish(add_to(text));
    return write_all(STDOUT_FILENO, text);
  }

 private:
  static LineSplitter::OnLine add_to(std::string& text) {
    return [&text](std::string_view line) { text += disarm(printable(std::string(line) + "\n")); };
  }

  fs::path file_;
  bool raw_;
  Fd fd_;
  std::string buffer_;
  LineSplitter lines_{1 << 20};
};

Result<> check_rank(const ShardSpec& spec, const Attempt& attempt, int rank) {
  if (spec.launcher == Launcher::None) {
    if (rank == 0) return {};
    return fail("{} has no launcher, so its only rank is 0", quote(spec.id));
  }
  std::size_t ranks = 0;
  for (const Seat& seat : attempt.seats) {
    ranks += spec.ranks_per_node > 0 ? static_cast<std::size_t>(spec.ranks_per_node)
                                     : std::max<std::size_t>(1, seat.gpus.size());
  }
  if (static_cast<std::size_t>(rank) < ranks) return {};
  return fail("{} has no rank {}; its last is {}", quote(spec.id), rank, ranks - 1);
}

class LogsPrinter {
 public:
  LogsPrinter(LogsCommand command, PastRun run)
      : command_(std::move(command)), run_(std::move(run)) {
    run_.lock.close();  // A pager may keep this process for long.
  }

  Result<> print() {
    while (is_following() && is_awaited()) {
      if (!std::exchange(has_said_wait_, true))
        fmt::print(stderr, "Waiting for {} to begin.\n", quote(command_.address.shard));
      COORD_TRY(catch_up());
    }
    const auto found = find_shard(run_.state, command_.address.shard);
    COORD_TRY(found);
    const std::string name = std::exchange(command_.address.shard, (*found)->spec.id);
    const Attempt* of_case = (*found)->verdict && is_single_case((*found)->spec, name)
                                 ? attempt_with_case(**found, name)
                                 : nullptr;
    if (of_case != nullptr && !command_.attempt) command_.attempt = of_case->number;
    const auto first = choose_attempt(**found, command_.attempt);
    COORD_TRY(first);
    const bool goes_on = is_following() && !command_.attempt && !(*found)->verdict;
    for (std::optional<AttemptId> id = (*first)->id; id;) {
      COORD_TRY(print_attempt(*id));
      if (!goes_on) break;
      while (is_following() && !shard()->verdict && !attempt_after(*id)) COORD_TRY(catch_up());
      id = attempt_after(*id);
    }
    return {};
  }

 private:
  [[nodiscard]] bool is_following() const {
    return command_.follow && run_.is_live && !run_.state.ended;
  }
  [[nodiscard]] const Shard* shard() const {
    return find_shard(run_.state, command_.address.shard).value_or(nullptr);
  }
  // False too for a name that fits several shards, which no waiting would mend.
  [[nodiscard]] bool is_awaited() const {
    if (const Shard* found = shard())
      return !found->verdict && !choose_attempt(*found, command_.attempt);
    const auto fits = [&](const Shard& one) {
      return one.spec.role == Role::Test && contains(one.spec.id, command_.address.shard);
    };
    return std::none_of(run_.state.shards.begin(), run_.state.shards.end(), fits);
  }
  [[nodiscard]] std::optional<AttemptId> attempt_after(AttemptId id) const {
    for (const Attempt& attempt : shard()->attempts) {
      if (attempt.id > id) return attempt.id;
    }
    return std::nullopt;
  }

  Result<> print_attempt(AttemptId id) {
    const Attempt& attempt = *shard()->find_attempt(id);
    const ShardSpec& spec = shard()->spec_of(attempt.turn.part);
    if (command_.rank) COORD_TRY(check_rank(spec, attempt, *command_.rank));
    Strings nodes;
    for (const Seat& seat : attempt.seats) nodes.push_back(run_.state.nodes[seat.node].info.name);
    fmt::print(stderr, "{}, attempt {} of {} on {}: {}\n", one_line(spec.id), attempt.number,
               shard()->attempts.back().number, one_line(shorten(join(nodes, ", "), 200)),
               attempt.judgement ? name_of(attempt.judgement->outcome) : "not ended");
    const bool of_rank = command_.rank && spec.launcher != Launcher::None;
    LogReader log(run_.folder / attempt_folder(spec, attempt) /
                      (of_rank ? rank_log_name(*command_.rank) : std::string(kOutputLog)),
                  command_.raw);
    COORD_TRY(log.print_more());
    while (is_following() && run_.state.running.contains(id)) {
      COORD_TRY(catch_up());
      COORD_TRY(log.print_more());
    }
    return log.finish();
  }

  // Pauses, then reads the journal again, but seldom enough to use at most a tenth of the time.
  Result<> catch_up() {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    const Duration start = monotonic_now();
    if (start < next_replay_) return {};
    auto run = PastRun::open(run_.folder);
    COORD_TRY(run);
    if (run->state.run.request.name != run_.state.run.request.name ||
        run->state.shards.size() < run_.state.shards.size()) {
      return fail("another run has replaced the one in {}", quote(run_.folder.native()));
    }
    const bool was_known = !is_awaited();
    run_ = std::move(*run);
    run_.lock.close();
    if (was_known) COORD_TRY(find_shard(run_.state, command_.address.shard));
    next_replay_ = start + 10 * (monotonic_now() - start);
    return {};
  }

  LogsCommand command_;
  PastRun run_;
  Duration next_replay_{};
  bool has_said_wait_ = false;
};

Result<> print_logs(const LogsCommand& command) {
  auto run = PastRun::open(command.address.run);
  COORD_TRY(run);
  return LogsPrinter(command, std::move(*run)).print();
}

}  // namespace

void add_logs_flags(CLI::App& app, LogsCommand& command) {
  add_shard_words(app, command.address);
  add_value(app, "--rank", "N", "Print only this rank's output",
            [&command](const std::string& text) -> Result<> {
              command.rank = parse_number<int>(text);
              if (command.rank.value_or(-1) < 0)
                return fail("{} is not a number from 0 up", quote(text));
              return {};
            });
  add_count(app, "--attempt", command.attempt,
            "Which attempt to print (default: the one that failed, or else the last)");
  app.add_flag("-f,--follow", command.follow, "Go on printing until the shard has ended");
  app.add_flag("--raw", command.raw, "Keep colours and control characters");
  app.footer(
      "Examples:\n"
      "  coord logs test_io                         # from the last run\n"
      "  coord logs ~/Downloads/run nccl --rank 3\n"
      "  coord logs train --follow");
}

int execute(const LogsCommand& command) {
  const Result<> printed = print_logs(command);
  return printed ? 0 : refuse(printed.error());
}

}  // namespace coord
