#include "coordinator/store/journal.h"

#include <fcntl.h>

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

Result<> replay_line(State& state, std::string_view line, bool is_first) {
  constexpr std::size_t kRestAt = kLineStart.size() + kSumDigits + 2;
  if (line.size() < kRestAt || sealed(line.substr(kRestAt)) != line) {
    return fail("the line is damaged: its checksum is wrong");
  }
  const auto entry = from_json_text<Entry>(line);
  COORD_TRY(entry);
  const auto* start = std::get_if<RunStarted>(&entry->event);
  if ((start != nullptr) != is_first) return fail("a journal has one start, in its first line");
  if (start != nullptr && start->version > kJournalVersion) {
    return fail("format {} is from a newer coord ({}); this one reads up to {}", start->version,
                one_line(start->coord_version), kJournalVersion);
  }
  return apply(state, *entry);
}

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

Result<State> replay_journal(const fs::path& file) {
  State state;
  std::size_t number = 0;
  Result<> replayed;
  LineSplitter lines(kMaxLineBytes);
  COORD_TRY(read_chunks(file, [&](std::string_view chunk) {
    lines.feed(chunk, [&](std::string_view line) {
      if (replayed) replayed = replay_line(state, line, ++number == 1);
    });
  }));
  if (!replayed)
    return fail("{}:{}: {}", one_line(file.native()), number, replayed.error().message);
  if (number == 0) return fail("{} holds no run", one_line(file.native()));
  return state;
}

bool is_journal(const fs::path& file) {
  const auto fd = open_file(file, O_RDONLY);
  std::string buffer;
  return fd && read_some(fd->get(), buffer).value_or("").starts_with(kLineStart);
}

}  // namespace coord
