// The history as a file: its place, its locks, its format's versions and its size.
#pragma once

#include <optional>

#include "common/base/duration.h"
#include "common/os/sqlite.h"

namespace coord {

inline constexpr auto kForgottenAfter = std::chrono::days(90);
// For another's lock. Tests wait meanwhile.
inline constexpr Duration kLongestWaitToRead = std::chrono::seconds(1);

// Without `given`, the root's own in the user's cache. Empty if the user has none.
fs::path history_path(const std::optional<std::string>& given, const std::string& root);

// By its header, since SQLite tells nothing of a damaged file.
bool is_marked_as_history(const fs::path& file);
bool is_database(const fs::path& file);

// A pending signal ends the wait for a lock.
Result<Database> open_history(const fs::path& file, Duration patience);

// Both begin a transaction, in which the tables are those of the current version.
// This one changes no file, and gives none for an empty one.
Result<std::optional<Database>> begin_reading(const fs::path& file, Duration patience);
Result<Database> begin_writing(const fs::path& file, Duration patience);

// Version 1 had fewer tables at first.
bool has_table(Database& database, std::string_view name);

Result<> trim_history(Database& database);

}  // namespace coord
