#include "coordinator/store/journal.h"

#include <fcntl.h>
#include <fstream>

#include "common/base/hash.h"
#include "common/base/json_fields.h"
#include "common/base/lines.h"

namespace coord {
namespace {

constexpr std::string_view kLineStart = R"({"sum":")";
constexpr std::size_t kSumDigits = 8;
constexpr std::size_t kMaxLineBytes = 1 << 30;

// The sum covers what follows it.
std::string sealed(std::string_view rest) {
  return fmt::format(R"({}{}",{})", kLineStart, short_hash(rest, kSumDigits), rest);
}

Result<Entry> entry_in(std::string_view line) {
  constexpr std::size_t kRestAt = kLineStart.size() + kSumDigits + 2;
  if (line.size() < kRestAt || sealed(line.substr(kRestAt)) != line) {
    return fail("the line is damaged: its checksum is wrong");
  }
  return from_json_text<Entry>(line);
}

Result<> read_journal_lines(const fs::path& file, const LineSplitter::OnLine& on_line) {
  LineSplitter lines(kMaxLineBytes);
  return read_chunks(file, [&](std::string_view chunk) { lines.feed(chunk, on_line); });
}

std::string start_of(const fs::path& file) {
  const auto fd = open_file(file, O_RDONLY | O_NONBLOCK);
  std::string buffer;
  return fd ? std::string(read_some(fd->get(), buffer).value_or("")) : "";
}

Result<> replay_line(State& state, std::string_view line, bool is_first) {
  const auto entry = entry_in(line);
  COORD_TRY(entry);
  const auto* start = std::get_if<RunStarted>(&entry->event);
  if ((start != nullptr) != is_first) return fail("a journal has one start, in its first line");
  if (start != nullptr && start->version > kJournalVersion) {
    state.run.version = start->version;
    return fail("format {} is from a newer coord ({}); this one reads up to {}", start->version,
                one_line(start->coord_version), kJournalVersion);
  }
  return apply(state, *entry);
}

// Gathers from the lines behind the damage the failures that no later line takes back.
class Salvage {
 public:
  void read(const State& sound, const Event& event) {
    if (const auto* started = std::get_if<AttemptStarted>(&event)) {
      shards_[started->attempt] = started->turn.shard;
    } else if (const auto* failing = std::get_if<AttemptFailing>(&event)) {
      const auto& known = shards_.contains(failing->attempt) ? shards_ : sound.running;
      const auto shard = known.find(failing->attempt);
      attempts_[failing->attempt] = {shard != known.end() ? shard->second : kUnknownShard,
                                     {failing->outcome, failing->first.message}};
    } else if (const auto* ended = std::get_if<AttemptEnded>(&event)) {
      attempts_[ended->attempt] = {ended->turn.shard, ended->judgement};
    } else if (const auto* discounted = std::get_if<AttemptDiscounted>(&event)) {
      attempts_.erase(discounted->attempt);
    } else if (const auto* verdict = std::get_if<ShardEnded>(&event)) {
      verdicts_[verdict->shard] = *verdict;
    }
  }

  std::vector<ShardEnded> failures() && {
    for (const auto& [attempt, ended] : attempts_) {
      if (is_failure(ended.verdict.outcome)) verdicts_.emplace(ended.shard, ended);
    }
    std::vector<ShardEnded> failed;
    for (const auto& [shard, ended] : verdicts_) {
      if (is_failure(ended.verdict.outcome)) failed.push_back(ended);
    }
    return failed;
  }

 private:
  static constexpr ShardIndex kUnknownShard = ~ShardIndex{};

  std::map<AttemptId, ShardIndex> shards_;
  std::map<AttemptId, ShardEnded> attempts_;
  std::map<ShardIndex, ShardEnded> verdicts_;
};

}  // namespace

std::string journal_lines(std::span<const Entry> entries) {
  std::string lines;
  std::string object;
  for (const Entry& entry : entries) {
    object.clear();
    append_json_text(object, entry);
    lines += sealed(std::string_view(object).substr(1));
    lines += '\n';
  }
  return lines;
}

std::optional<JournalDamage> find_damage(const fs::path& file) {
  State state;
  JournalDamage damage{.line = 1};
  Salvage salvage;
  (void)read_journal_lines(file, [&](std::string_view line) {
    if (damage.lines_lost == 0 && replay_line(state, line, damage.line == 1)) {
      ++damage.line;
      damage.offset += line.size() + 1;
      return;
    }
    ++damage.lines_lost;
    if (const auto entry = entry_in(line)) salvage.read(state, entry->event);
  });
  damage.failures = std::move(salvage).failures();
  return damage.lines_lost > 0 && damage.line > 1 ? std::optional(damage) : std::nullopt;
}

Result<State> replay_journal(const fs::path& file, const std::optional<JournalDamage>& known) {
  State state;
  std::size_t number = 0;
  Result<> replayed;
  COORD_TRY(read_journal_lines(file, [&](std::string_view line) {
    if (replayed && !(known && number + 1 == known->line))
      replayed = replay_line(state, line, ++number == 1);
  }));
  const std::string name = one_line(file.native());
  const std::string folder = one_line(shell_word(file.parent_path().native()));
  const std::string anew =
      fmt::format("nothing of it can be resumed; `coord run --out {}` begins it anew", folder);
  if (number == 0) return fail("{} holds no run\n  hint: {}", name, anew);
  if (replayed) return state;
  const std::string& why = replayed.error().message;
  if (state.run.version > kJournalVersion) return fail("{}:{}: {}", name, number, why);
  return fail("{}:{}: {}\n  hint: {}", name, number, why,
              number == 1 ? anew
                          : fmt::format("`coord resume {} --drop-damaged` goes on from the line "
                                        "before, and runs again what is lost",
                                        folder));
}

Result<> read_entries(const fs::path& file, const std::function<Result<>(Entry)>& on_entry) {
  Result<> taken;
  COORD_TRY(read_journal_lines(file, [&](std::string_view line) {
    if (taken) taken = entry_in(line).and_then(on_entry);
  }));
  return taken;
}

std::optional<RunStarted> read_run_start(const fs::path& file) {
  std::string line;
  State state;
  if (!is_file(file) || !std::getline(std::ifstream(file), line) || !replay_line(state, line, true))
    return std::nullopt;
  return state.run;
}

bool is_journal(const fs::path& file) { return start_of(file).starts_with(kLineStart); }

bool is_unwritten_journal(const fs::path& file) {
  const std::string start = start_of(file);
  return is_file(file) && kLineStart.starts_with(start.substr(0, start.find('\0')));
}

}  // namespace coord
