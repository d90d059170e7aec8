#include "common/base/glob.h"

#include <fnmatch.h>

#include <algorithm>

namespace coord {
namespace {

constexpr std::size_t kMaxAlternatives = 4096;
constexpr std::size_t kMaxGlobBytes = 4096;

// The offsets of the opening brace, the commas and the closing brace of the first group to close.
std::vector<std::size_t> first_choice(std::string_view glob) {
  std::vector<std::vector<std::size_t>> open;
  for (std::size_t i = 0; i < glob.size(); ++i) {
    if (glob[i] == '\\') {
      ++i;
    } else if (glob[i] == '{') {
      open.push_back({i});
    } else if (!open.empty() && (glob[i] == ',' || glob[i] == '}')) {
      open.back().push_back(i);
      if (glob[i] == ',') continue;
      if (open.back().size() > 2) return open.back();
      open.pop_back();
    }
  }
  return {};
}

Strings names_of(std::string_view path) {
  Strings names;
  if (path.starts_with('/')) names.emplace_back("/");
  for (const std::string_view name : split(path, '/')) {
    if (!name.empty() && name != ".") names.emplace_back(name);
  }
  return names;
}

// Element i says whether the glob matches the first i names of the path.
std::vector<bool> matched_prefixes(const Strings& glob, const Strings& path) {
  std::vector<bool> reached(path.size() + 1);
  reached[0] = true;
  for (const std::string& part : glob) {
    std::vector<bool> next(reached.size());
    if (part == "**") next = reached;
    for (std::size_t i = 0; i < path.size(); ++i) {
      if (part == "**") {
        if (next[i] && !path[i].starts_with('.')) next[i + 1] = true;
      } else if (reached[i] && name_matches(part, path[i])) {
        next[i + 1] = true;
      }
    }
    reached = std::move(next);
  }
  return reached;
}

}  // namespace

Result<PathGlob> PathGlob::compile(std::string_view source) {
  if (source.size() > kMaxGlobBytes) return fail("a glob may have at most {} bytes", kMaxGlobBytes);
  PathGlob glob;
  glob.source_ = source;
  Strings pending{std::string(source)};
  while (!pending.empty()) {
    if (pending.size() + glob.alternatives_.size() > kMaxAlternatives) {
      return fail("the braces of {} make over {} globs", quote(source), kMaxAlternatives);
    }
    const std::string text = std::move(pending.back());
    pending.pop_back();
    const std::vector<std::size_t> marks = first_choice(text);
    if (marks.empty()) glob.alternatives_.push_back(names_of(text));
    for (std::size_t i = marks.size(); i > 1; --i) {
      pending.push_back(text.substr(0, marks.front()) +
                        text.substr(marks[i - 2] + 1, marks[i - 1] - marks[i - 2] - 1) +
                        text.substr(marks.back() + 1));
    }
  }
  return glob;
}

bool PathGlob::matches(std::string_view path) const {
  const Strings names = names_of(path);
  return path == source_ ||
         std::any_of(alternatives_.begin(), alternatives_.end(), [&](const Strings& glob) -> bool {
           return matched_prefixes(glob, names).back();
         });
}

bool PathGlob::covers(std::string_view path) const {
  const Strings names = names_of(path);
  return path == source_ ||
         std::any_of(alternatives_.begin(), alternatives_.end(), [&](const Strings& glob) {
           const std::vector<bool> prefixes = matched_prefixes(glob, names);
           return std::find(prefixes.begin(), prefixes.end(), true) != prefixes.end();
         });
}

std::vector<PathGlob> compile_globs(const Strings& sources) {
  std::vector<PathGlob> globs;
  for (const std::string& source : sources) {
    if (auto glob = PathGlob::compile(source)) globs.push_back(std::move(*glob));
  }
  return globs;
}

bool has_wildcard(std::string_view name) {
  return name.find_first_of("*?[\\") != std::string_view::npos;
}

bool name_matches(const std::string& glob, const std::string& name) {
  return glob == name || fnmatch(glob.c_str(), name.c_str(), FNM_PERIOD | FNM_PATHNAME) == 0;
}

bool any_id_glob_matches(const Strings& globs, std::string_view id) {
  return std::ranges::any_of(globs, [&](const std::string& glob) { return id_matches(glob, id); });
}

bool id_matches(std::string_view glob, std::string_view id) {
  std::size_t g = 0;
  std::size_t i = 0;
  std::size_t after_star = 0;
  std::size_t star_reach = 0;
  while (i < id.size()) {
    if (g < glob.size() && glob[g] == '*') {
      after_star = ++g;
      star_reach = i;
    } else if (g < glob.size() && (glob[g] == '?' || glob[g] == id[i])) {
      i += glob[g++] == '?' ? std::max<std::size_t>(utf8_length(id.substr(i)), 1) : 1;
    } else if (after_star > 0) {
      g = after_star;
      i = ++star_reach;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', g) == std::string_view::npos;
}

}  // namespace coord
