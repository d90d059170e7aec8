#include "coordinator/coverage/changed_lines.h"

#include <algorithm>

#include "common/coverage/lcov.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

std::string fetch_command(const fs::path& root, std::string_view ref, bool is_shallow) {
  const std::string fetch = is_shallow ? "git fetch --unshallow " : "git fetch ";
  ref = ref.substr(0, ref.find_first_of("~^"));
  const std::string remotes = run_git(root, {"remote"}).value_or("");
  for (const std::string_view remote : split(remotes, '\n')) {
    if (remote.empty() || !ref.starts_with(fmt::format("{}/", remote))) continue;
    return fetch + shell_word(remote) + " " +
           shell_word(fmt::format("+{}:refs/remotes/{}", ref.substr(remote.size() + 1), ref));
  }
  if (ref == "HEAD") return fetch + "origin";
  const bool is_commit = ref.size() >= 7 && ref.find_first_not_of("0123456789abcdef") == ref.npos;
  return fetch + "origin " + shell_word(is_commit ? std::string(ref) : fmt::format("{0}:{0}", ref));
}

// git writes an unusual name as a C string, and a tab after one with a space.
std::string name_in_diff(std::string_view text) {
  if (text.ends_with('\t')) text.remove_suffix(1);
  if (text.size() < 2 || !text.starts_with('"')) return std::string(text);
  constexpr std::string_view kLetters = "abtnvfr";  // From \a, which is 7.
  std::string name;
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] != '\\') {
      name += text[i];
    } else if (const std::size_t letter = kLetters.find(text[++i]); letter != kLetters.npos) {
      name += static_cast<char>('\a' + letter);
    } else if (text[i] >= '0' && text[i] <= '3' && i + 2 < text.size()) {
      name += static_cast<char>((text[i] & 7) << 6 | (text[i + 1] & 7) << 3 | (text[i + 2] & 7));
      i += 2;
    } else {
      name += text[i];
    }
  }
  return name;
}

}  // namespace

Result<std::string> fork_point(const fs::path& root, const std::string& ref) {
  const auto shallow = run_git(root, {"rev-parse", "--is-shallow-repository"});
  if (!shallow)
    return fail("--diff-base needs git, and the root must be in a git repository; git says: {}",
                shallow.error().message);
  if (auto base = merge_base(root, ref)) return base;
  const bool is_shallow = trim(*shallow) == "true";
  const bool is_known =
      run_git(root, {"rev-parse", "--verify", "--end-of-options", ref + "^{commit}"}).has_value();
  if (is_known && !is_shallow)
    return fail("--diff-base {} has no commit in common with HEAD", quote(ref));
  return fail("--diff-base {}: this {}clone lacks {}\n  hint: {}", quote(ref),
              is_shallow ? "shallow " : "", is_known ? "the commit at which HEAD left it" : "it",
              one_line(fetch_command(root, ref, is_shallow)));
}

Result<ChangedLines> changed_lines(const fs::path& root, const std::string& ref) {
  const auto base = fork_point(root, ref);
  COORD_TRY(base);
  // These undo whatever the user has configured.
  return run_git(root, {"-c", "diff.suppressBlankEmpty=false", "diff", "--unified=0", "--relative",
                        "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv", "--text",
                        "--submodule=diff", "--src-prefix=a/", "--dst-prefix=b/", *base, "--"})
      .map(parse_diff);
}

ChangedLines parse_diff(std::string_view diff) {
  ChangedLines changed;
  std::string file;
  // Within a hunk, a line that looks like a header is the file's own text.
  std::uint32_t next = 0;
  std::uint32_t left = 0;
  for (std::string_view line : split(diff, '\n')) {
    if (left > 0) {
      if (!line.starts_with('+') && !line.starts_with(' ')) continue;
      if (line.starts_with('+')) changed[file].insert(next);
      ++next;
      --left;
    } else if (line.starts_with("+++ ")) {
      file = lcov_path(name_in_diff(line.substr(4)).erase(0, std::string_view("b/").size()));
    } else if (line.starts_with("@@ ") && contains(line, "+")) {
      line.remove_prefix(line.find('+') + 1);
      const auto range = split(line.substr(0, line.find(' ')), ',');
      next = range.empty() ? 0 : parse_number<std::uint32_t>(range[0]).value_or(0);
      left = range.size() < 2 ? 1 : parse_number<std::uint32_t>(range[1]).value_or(0);
    }
  }
  return changed;
}

DiffCoverage diff_coverage(const SourceCoverage& coverage, const ChangedLines& changed) {
  DiffCoverage diff;
  for (const auto& [path, numbers] : changed) {
    const auto file = coverage.files().find(path);
    if (file == coverage.files().end()) continue;
    for (const LineCount& one : file->second.lines) {
      if (!numbers.contains(one.line)) continue;
      ++diff.lines;
      diff.lines_hit += one.count > 0 ? 1 : 0;
      if (one.count == 0) diff.uncovered[path].push_back(static_cast<int>(one.line));
    }
  }
  return diff;
}

}  // namespace coord
