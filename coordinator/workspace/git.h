#pragma once

#include "common/os/files.h"

#include "common/base/text.h"

namespace coord {

// What git printed. Blocks.
Result<std::string> run_git(const fs::path& folder, const Strings& arguments);
// The names in the output of a command with -z.
Strings git_names(std::string_view output);
bool is_in_work_tree(const fs::path& folder);
// Empty outside a work tree, and before its first commit.
std::string commit_of(const fs::path& folder);

}  // namespace coord
