// `coord coverage merge`.
#pragma once

#include "common/base/result.h"
#include "common/base/text.h"

namespace coord {

struct PathMap {
  std::string from;
  std::string to;
};

struct MergeRequest {
  Strings inputs;
  std::string out;
  std::vector<PathMap> maps;  // The first that matches a path counts.
};

struct MergeReport {
  std::size_t merged = 0;  // Nothing is written if it is 0.
  Strings warnings;
  Strings errors;  // One for each input that was left out, in their order.
};

// Holds one input and one sum for each thread, however many inputs there are.
Result<MergeReport> merge_coverage_files(const MergeRequest& given);

}  // namespace coord
