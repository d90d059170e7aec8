// For --diff-base: the lines that a change has added, and how many of them the tests ran.
#pragma once

#include <map>
#include <set>

#include "common/coverage/source_coverage.h"
#include "common/model/coverage.h"
#include "common/os/files.h"

namespace coord {

// By the names that LCOV has for the files.
using ChangedLines = std::map<std::string, std::set<std::uint32_t>>;

// The commit at which HEAD left `ref`. An error says what to fetch.
Result<std::string> fork_point(const fs::path& root, const std::string& ref);

// The lines under `root` that are new since then, committed or not, in the files that git tracks.
Result<ChangedLines> changed_lines(const fs::path& root, const std::string& ref);

// The added lines of `git diff`.
ChangedLines parse_diff(std::string_view diff);

DiffCoverage diff_coverage(const SourceCoverage& coverage, const ChangedLines& changed);

}  // namespace coord
