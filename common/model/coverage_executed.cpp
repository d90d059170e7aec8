#include "common/model/coverage_executed.h"

#include <algorithm>

#include "common/base/json.h"

namespace coord {
namespace {

template <class T>
void unite(std::vector<T>& sorted, std::vector<T> more) {
  std::sort(more.begin(), more.end());
  const auto middle = sorted.insert(sorted.end(), more.begin(), more.end());
  std::inplace_merge(sorted.begin(), middle, sorted.end());
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
}

}  // namespace

void Executed::merge(const Executed& more) {
  has_lines_only |= more.has_lines_only;
  relative_paths |= more.relative_paths;
  for (const auto& [path, file] : more.files) {
    unite(files[path].lines, file.lines);
    unite(files[path].arcs, file.arcs);
  }
}

std::string Executed::to_text() const { return to_json_text(*this); }

Result<Executed> Executed::from_text(std::string_view text) {
  return from_json_text<Executed>(text);
}

}  // namespace coord
