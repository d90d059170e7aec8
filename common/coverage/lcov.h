// LCOV tracefiles, as lcov 1.16 and 2.x, coverage.py and llvm-cov write them.
#pragma once

#include <optional>
#include <string_view>

#include "common/base/lines.h"
#include "common/base/result.h"
#include "common/coverage/source_coverage.h"

namespace coord {

// Reads one tracefile, in pieces of any size.
class LcovReader {
 public:
  void feed(std::string_view bytes);
  // Fails for a file that is cut short or malformed, with the line.
  Result<SourceCoverage> finish();

 private:
  // Mangled names can be long.
  static constexpr std::size_t kMaxLineBytes = 16 << 20;

  void read_line(std::string_view line);
  bool read_record(std::string_view kind, std::string_view fields);
  bool read_count(std::string_view fields);
  bool read_branch(std::string_view fields);
  bool read_function(std::string_view kind, std::string_view fields);

  LineSplitter splitter_{kMaxLineBytes};
  std::size_t line_number_ = 0;
  std::optional<Error> error_;
  SourceCoverage coverage_;
  // Of the open record.
  std::string path_;
  FileCoverage file_;
  std::map<std::uint32_t, std::uint32_t> function_lines_;  // By the index that FNL gives.
};

Result<SourceCoverage> parse_lcov(std::string_view text);

// A file's name as LCOV can hold it, which is on one line.
std::string lcov_path(std::string_view path);

// In the records of lcov 1.16, which later versions read too.
std::string lcov_text(const SourceCoverage& coverage);

}  // namespace coord
