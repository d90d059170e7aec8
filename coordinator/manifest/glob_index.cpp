#include "coordinator/manifest/glob_index.h"

#include <algorithm>

namespace coord::manifest {
namespace {

void sort_unique(std::vector<std::size_t>& numbers) {
  std::sort(numbers.begin(), numbers.end());
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

constexpr std::size_t kGramBytes = 4;

void add_grams(std::string_view text, std::vector<std::string_view>& keys) {
  for (std::size_t at = 0; at + kGramBytes <= text.size(); ++at)
    keys.push_back(text.substr(at, kGramBytes));
}

// Of the letters between the wildcards of a name, up to a class or an escape.
void add_plain_grams(std::string_view name, std::vector<std::string_view>& keys) {
  for (const std::string_view run : split(name.substr(0, name.find_first_of("[\\")), '*')) {
    for (const std::string_view letters : split(run, '?')) add_grams(letters, keys);
  }
}

}  // namespace

GlobIndex::GlobIndex(Style style, const Strings& globs) : style_(style) {
  for (std::size_t i = 0; i < globs.size(); ++i) add(globs[i], i);
}

void GlobIndex::add(const std::string& glob, std::size_t label) {
  std::vector<std::string_view> names = split(glob, '/');
  if (style_ == Style::Id) {
    globs_.push_back({glob, {}, label});
    std::erase_if(names, [](std::string_view name) {
      return name.find_first_of("*?") != std::string_view::npos;
    });
    add_plain_grams(glob, names);
    file_last_glob_under(names);
    return;
  }
  auto compiled = PathGlob::compile(glob);
  if (!compiled) return;
  globs_.push_back({{}, std::move(*compiled), label});
  file_last_glob_under(names);  // A path that equals the glob's text matches too.
  for (const Strings& alternative : globs_.back().path.alternatives()) {
    names.clear();
    for (const std::string& name : alternative) {
      if (has_wildcard(name)) {
        add_plain_grams(name, names);
      } else if (name != "/") {
        names.emplace_back(name);
      }
    }
    file_last_glob_under(names);
  }
}

// Any of the names would do. The rarest keeps the lists short.
void GlobIndex::file_last_glob_under(const std::vector<std::string_view>& names) {
  std::vector<std::size_t>* rarest = nullptr;
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    if (name->empty()) continue;
    std::vector<std::size_t>& list = by_name_[std::string(*name)];
    if (!list.empty() && list.back() == globs_.size() - 1) return;
    if (rarest == nullptr || list.size() < rarest->size()) rarest = &list;
  }
  (rarest != nullptr ? *rarest : by_name_[""]).push_back(globs_.size() - 1);
}

std::vector<std::size_t> GlobIndex::matches(std::string_view text) const {
  if (globs_.empty()) return {};
  std::vector<std::string_view> names = split(text, '/');
  names.emplace_back();
  add_grams(text, names);
  std::vector<std::size_t> candidates;
  for (const std::string_view name : names) {
    const auto list = by_name_.find(std::string(name));
    if (list == by_name_.end()) continue;
    candidates.insert(candidates.end(), list->second.begin(), list->second.end());
  }
  sort_unique(candidates);
  std::vector<std::size_t> labels;
  for (const std::size_t index : candidates) {
    const Glob& glob = globs_[index];
    if (style_ == Style::Id ? id_matches(glob.id, text) : glob.path.covers(text)) {
      labels.push_back(glob.label);
    }
  }
  sort_unique(labels);
  return labels;
}

}  // namespace coord::manifest
