// journal.jsonl: an entry a line, each with a checksum of the rest of its line.
#pragma once

#include <span>

#include "common/os/files.h"
#include "coordinator/core/state.h"

namespace coord {

inline constexpr int kJournalVersion = 1;
inline constexpr std::string_view kJournalFile = "journal.jsonl";

std::string journal_lines(std::span<const Entry> entries);

// Drops a torn last line. Damage elsewhere is an error that names the line.
Result<State> replay_journal(const fs::path& file);

bool is_journal(const fs::path& file);

}  // namespace coord
