// Runs git, and answers the questions that coord has about a checkout.
#pragma once

#include "common/base/text.h"
#include "common/model/run_rules.h"
#include "common/os/files.h"

namespace coord {

// What git printed. Blocks.
Result<std::string> run_git(const fs::path& folder, const Strings& arguments);
// The same, without its newline.
Result<std::string> git_line(const fs::path& folder, const Strings& arguments);
Result<Strings> git_lines(const fs::path& folder, const Strings& arguments);
// The whole hash of a ref's commit.
std::optional<std::string> find_commit(const fs::path& folder, const std::string& ref);
// The first digits of a hash.
inline std::string_view abbreviated(std::string_view commit) { return commit.substr(0, 10); }
// The names in the output of a command with -z.
Strings git_names(std::string_view output);
bool is_in_work_tree(const fs::path& folder);
// Empty outside a work tree, and before its first commit.
std::string commit_of(const fs::path& folder);

// The commit at which HEAD left `ref`.
Result<std::string> merge_base(const fs::path& folder, const std::string& ref);
// The files under `folder` that have changed since then, relative to it. Uncommitted and untracked
// ones count, and so do those in submodules.
Result<Strings> changed_files(const fs::path& folder, const std::string& ref);
// The top of the work tree that holds `folder`.
Result<fs::path> work_tree_of(const fs::path& folder);
// What `file`, which is relative to `folder` and may be in a submodule, held at a commit.
Result<std::string> contents_at(const fs::path& folder, const std::string& commit,
                                const fs::path& file);

// A hash of the uncommitted edits to tracked files under the root, but for the manifest's outputs.
// Empty if there are none.
Result<std::string> edits_of(const RunRules& rules);

}  // namespace coord
