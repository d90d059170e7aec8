// Every line, branch and function of the measured files, and how often each was reached.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace coord {

struct LineCount {
  std::uint32_t line = 0;
  std::uint64_t count = 0;

  bool operator==(const LineCount&) const = default;
};

struct BranchCount {
  std::uint32_t line = 0;
  std::uint32_t block = 0;
  std::string name;  // Mostly a number.
  std::uint64_t count = 0;
  bool evaluated = false;  // Its condition was.
  bool is_exception = false;

  bool operator==(const BranchCount&) const = default;
};

struct FunctionCount {
  std::string name;
  std::uint32_t line = 0;  // 0 if unknown.
  std::uint64_t count = 0;

  bool operator==(const FunctionCount&) const = default;
};

struct FileCoverage {
  std::vector<LineCount> lines;
  std::vector<BranchCount> branches;
  std::vector<FunctionCount> functions;

  bool operator==(const FileCoverage&) const = default;
};

struct CoverageTotals {
  std::size_t lines = 0;
  std::size_t lines_hit = 0;
  std::size_t branches = 0;
  std::size_t branches_hit = 0;

  CoverageTotals& operator+=(const CoverageTotals& more);
};

// Counts add up, and stop at their maximum, so the order of merging never matters.
class SourceCoverage {
 public:
  using Files = std::map<std::string, FileCoverage>;

  // `file` may be in any order, and may repeat itself.
  void add(const std::string& path, FileCoverage file);
  void merge(SourceCoverage more);

  // The lists of each are sorted, with no repeats.
  [[nodiscard]] const Files& files() const { return files_; }
  [[nodiscard]] Files take_files() && { return std::move(files_); }

  bool operator==(const SourceCoverage&) const = default;

 private:
  Files files_;
};

CoverageTotals totals_of(const FileCoverage& file);
CoverageTotals totals_of(const SourceCoverage& coverage);

}  // namespace coord
