// journal.jsonl: an entry a line, each with a checksum of the rest of its line.
#pragma once

#include <span>

#include "common/os/files.h"
#include "coordinator/state/state.h"

namespace coord {

inline constexpr int kJournalVersion = 1;
inline constexpr std::string_view kJournalFile = "journal.jsonl";

inline constexpr std::string_view kDamagedJournalFile = "journal.jsonl.damaged";

std::string journal_lines(std::span<const Entry> entries);

// The first line that can't be replayed, and what follows it.
struct JournalDamage {
  std::size_t line = 0;  // From 1.
  std::size_t offset = 0;
  std::size_t lines_lost = 0;
  std::vector<ShardEnded> failures;  // Those that can still be read there.
};
// None for a sound journal, and for one of which not even the start can be replayed.
std::optional<JournalDamage> find_damage(const fs::path& file);

// Drops a torn last line. Damage elsewhere is an error that names the line, unless it is `known`.
Result<State> replay_journal(const fs::path& file, const std::optional<JournalDamage>& known = {});

// The entries of a journal that has been replayed before.
Result<> read_entries(const fs::path& file, const std::function<Result<>(Entry)>& on_entry);

// Reads only the first line.
std::optional<RunStarted> read_run_start(const fs::path& file);

bool is_journal(const fs::path& file);
// Its start was never written whole, as on a full disk or before a power cut.
bool is_unwritten_journal(const fs::path& file);

}  // namespace coord
