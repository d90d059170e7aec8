#include "coordinator/workspace/code_owners.h"

#include <map>

#include "common/base/pattern.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

// Up to a comment. A backslash keeps the next character in its word.
Strings words_of_rule(std::string_view line) {
  static const Pattern kWord = *Pattern::compile(R"((?:\\.|[^\s\\])+)");
  Strings words;
  for (Strings& match : kWord.all_matches(line)) {
    if (match[0].starts_with('#')) break;
    words.push_back(std::move(match[0]));
  }
  return words;
}

// As in .gitignore: only a slash before its end ties a pattern to the top.
std::string glob_for(std::string pattern) {
  const bool is_anchored = pattern.find('/') < pattern.size() - 1;
  if (pattern.ends_with('/')) pattern += '*';
  if (pattern.starts_with('/')) pattern.erase(0, 1);
  return is_anchored ? pattern : "**/" + pattern;
}

}  // namespace

CodeOwners::CodeOwners(std::string_view text) {
  static const Pattern kSection = *Pattern::compile(R"(^\^?\[[^\]]+\](?:\[\d+\])?(\s.*|)$)");
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::string valid = valid_utf8(text);
  std::size_t section = 0;
  Strings default_owners;
  for (const std::string_view line : split(valid, '\n')) {
    if (const auto heading = kSection.all_matches(trim(line)); !heading.empty()) {
      ++section;
      default_owners = words_of_rule(heading.front()[1]);
      continue;
    }
    const Strings words = words_of_rule(line);
    if (words.empty()) continue;
    if (auto glob = PathGlob::compile(glob_for(words.front()))) {
      rules_.push_back(
          {section, std::move(*glob), !words.front().ends_with("/*"),
           words.size() > 1 ? Strings(words.begin() + 1, words.end()) : default_owners});
    }
  }
}

CodeOwners CodeOwners::find(const fs::path& root) {
  constexpr std::size_t kMostBytes = 3 << 20;  // GitHub's limit.
  const fs::path top = is_in_work_tree(root) ? work_tree_of(root).value_or(root) : root;
  for (const char* folder : {".github", "", "docs", ".gitlab"}) {
    const fs::path file = top / folder / "CODEOWNERS";
    if (!is_file(file)) continue;
    CodeOwners owners(read_file(file, kMostBytes).value_or(""));
    owners.root_in_tree_ = root.lexically_relative(top);
    return owners;
  }
  return {};
}

Strings CodeOwners::owners_of(const fs::path& file) const {
  const std::string path = (root_in_tree_ / file).lexically_normal();
  std::map<std::size_t, const Rule*> winners;
  for (const Rule& rule : rules_) {
    if (rule.covers_folders ? rule.glob.covers(path) : rule.glob.matches(path))
      winners[rule.section] = &rule;
  }
  Strings owners;
  for (const auto& [section, rule] : winners) {
    for (const std::string& owner : rule->owners) {
      if (!contains(owners, owner)) owners.push_back(owner);
    }
  }
  return owners;
}

}  // namespace coord
