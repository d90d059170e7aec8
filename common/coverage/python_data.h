// The data files of coverage.py 5 to 7: SQLite, in schema 7.
#pragma once

#include "common/coverage/executed.h"
#include "common/os/files.h"

namespace coord {

inline constexpr std::string_view kSqliteMagic = "SQLite format 3";
inline constexpr std::size_t kMaxCoverageBytes = 1 << 30;

Result<Executed> parse_python_data(std::string_view bytes);
Result<> write_python_data(const fs::path& file, const Executed& executed);

}  // namespace coord
