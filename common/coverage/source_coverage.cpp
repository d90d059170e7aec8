#include "common/coverage/source_coverage.h"

#include <algorithm>
#include <iterator>
#include <limits>

namespace coord {
namespace {

void add_count(std::uint64_t& count, std::uint64_t more) {
  count += std::min(more, std::numeric_limits<std::uint64_t>::max() - count);
}

struct ByPlace {
  bool operator()(const LineCount& a, const LineCount& b) const { return a.line < b.line; }
  bool operator()(const FunctionCount& a, const FunctionCount& b) const { return a.name < b.name; }
  bool operator()(const BranchCount& a, const BranchCount& b) const {
    if (a.line != b.line) return a.line < b.line;
    if (a.block != b.block) return a.block < b.block;
    // Puts numbers in their order.
    return a.name.size() != b.name.size() ? a.name.size() < b.name.size() : a.name < b.name;
  }
};

void combine(LineCount& line, const LineCount& more) { add_count(line.count, more.count); }

void combine(BranchCount& branch, const BranchCount& more) {
  add_count(branch.count, more.count);
  branch.evaluated |= more.evaluated;
  branch.is_exception |= more.is_exception;
}

void combine(FunctionCount& function, const FunctionCount& more) {
  add_count(function.count, more.count);
  if (function.line == 0 || (more.line != 0 && more.line < function.line))
    function.line = more.line;
}

template <class T>
void fold_repeats(std::vector<T>& sorted) {
  std::size_t kept = 0;
  for (T& one : sorted) {
    if (kept > 0 && !ByPlace{}(sorted[kept - 1], one)) {
      combine(sorted[kept - 1], one);
    } else if (T& place = sorted[kept++]; &place != &one) {
      place = std::move(one);
    }
  }
  sorted.resize(kept);
}

template <class T>
void put_in_order(std::vector<T>& list) {
  if (!std::is_sorted(list.begin(), list.end(), ByPlace{}))
    std::sort(list.begin(), list.end(), ByPlace{});
  fold_repeats(list);
}

template <class T>
void merge_lists(std::vector<T>& into, std::vector<T> more) {
  if (into.empty()) {
    into = std::move(more);
    return;
  }
  // Inputs from one build have the same places, and then nothing moves.
  std::vector<T> fresh;
  auto place = into.begin();
  for (T& one : more) {
    while (place != into.end() && ByPlace{}(*place, one)) ++place;
    if (place == into.end() || ByPlace{}(one, *place)) {
      fresh.push_back(std::move(one));
    } else {
      combine(*place++, one);
    }
  }
  const auto middle = into.insert(into.end(), std::make_move_iterator(fresh.begin()),
                                  std::make_move_iterator(fresh.end()));
  std::inplace_merge(into.begin(), middle, into.end(), ByPlace{});
}

void merge_file(FileCoverage& into, FileCoverage more) {
  merge_lists(into.lines, std::move(more.lines));
  merge_lists(into.branches, std::move(more.branches));
  merge_lists(into.functions, std::move(more.functions));
}

template <class T>
std::size_t count_hit(const std::vector<T>& list) {
  return std::count_if(list.begin(), list.end(), [](const T& one) { return one.count > 0; });
}

}  // namespace

void SourceCoverage::add(const std::string& path, FileCoverage file) {
  put_in_order(file.lines);
  put_in_order(file.branches);
  put_in_order(file.functions);
  merge_file(files_[path], std::move(file));
}

void SourceCoverage::merge(SourceCoverage more) {
  for (auto& [path, file] : more.files_) merge_file(files_[path], std::move(file));
}

CoverageTotals totals_of(const FileCoverage& file) {
  return {file.lines.size(), count_hit(file.lines), file.branches.size(), count_hit(file.branches)};
}

CoverageTotals totals_of(const SourceCoverage& coverage) {
  CoverageTotals all;
  for (const auto& [path, file] : coverage.files()) all += totals_of(file);
  return all;
}

CoverageTotals& CoverageTotals::operator+=(const CoverageTotals& more) {
  lines += more.lines;
  lines_hit += more.lines_hit;
  branches += more.branches;
  branches_hit += more.branches_hit;
  return *this;
}

}  // namespace coord
