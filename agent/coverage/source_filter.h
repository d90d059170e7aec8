// Keeps what the manifest measures of the compiled sources, under the paths that all nodes share.
#pragma once

#include <set>

#include "agent/process/attempt_context.h"
#include "common/base/glob.h"
#include "common/coverage/source_coverage.h"

namespace coord {

class SourceFilter {
 public:
  SourceFilter(const AttemptContext& context, const CoverageSpec& coverage);

  // `path` is the one that it was compiled at.
  void add(const fs::path& path, FileCoverage file);
  [[nodiscard]] SourceCoverage take() && { return std::move(kept_); }

 private:
  struct Source {
    std::string name;  // Empty if it isn't measured.
    std::set<std::uint32_t> excluded;
  };

  [[nodiscard]] Source look_at(const fs::path& path) const;
  [[nodiscard]] std::string shared_name(const fs::path& path) const;

  const AttemptContext& context_;
  bool keeps_branches_;
  std::vector<fs::path> folders_;
  std::vector<PathGlob> exclude_;
  std::map<std::string, Source> seen_;
  SourceCoverage kept_;
};

}  // namespace coord
