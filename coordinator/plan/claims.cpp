#include "coordinator/plan/claims.h"

namespace coord::manifest {
namespace {

bool is_named_like_a_test(const fs::path& path, const fs::path& root, const Disk& disk) {
  const std::string stem = path.stem();
  if (!stem.starts_with("test_") && !stem.ends_with("_test") && !stem.ends_with("_unittest")) {
    return false;
  }
  if (path.extension() == ".py" || path.extension() == ".sh") return true;
  return !path.has_extension() && disk.type_of(root / path) == Disk::Type::Program;
}

}  // namespace

void Claims::add(const ShardSpec& shard) {
  if (shard.item_is_file) files_.insert(shard.item);
  const NodeFolders here{".", "."};
  for (const NodeText& argument : shard.run.argv) add_words(argument.resolve(here));
  for (const auto& value : shard.run.values) add_words(value.second.resolve(here));
}

void Claims::add_words(std::string_view text) {
  if (!contains(text, "test")) return;
  while (!text.empty()) {
    std::string_view word = text.substr(0, text.find_first_of(" \t\n\"';&|()<>=:"));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    if (word.starts_with("./")) word.remove_prefix(2);
    if (contains(word, "test")) files_.emplace(word);
  }
}

void Claims::add_target(const std::string& glob) { targets_.insert(glob); }

Strings Claims::unclaimed(const fs::path& root, const Disk& disk) const {
  const GlobIndex targets(GlobIndex::Style::Path, {targets_.begin(), targets_.end()});
  Strings files = disk.project_files(root);
  std::erase_if(files, [&](const std::string& file) {
    return !is_named_like_a_test(file, root, disk) || files_.contains(file) ||
           !targets.matches(file).empty();
  });
  return files;
}

}  // namespace coord::manifest
