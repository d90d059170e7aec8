#include "common/coverage/part.h"

#include <algorithm>

#include "common/base/json_fields.h"
#include "common/coverage/lcov.h"

namespace coord {
namespace {

struct StoredFile {
  std::vector<int> lines;
  std::vector<Arc> arcs;
  std::string tracer;

  COORD_FIELDS(lines, arcs, tracer)
};

// analyse.py reads and writes this too.
struct StoredPart {
  int version = 1;
  std::map<std::string, StoredFile> files;
  bool has_lines_only = false;
  bool relative_paths = false;
  std::string lcov;
  Strings gaps;
  bool was_killed = false;

  COORD_FIELDS(version, files, has_lines_only, relative_paths, lcov, gaps, was_killed)
};

}  // namespace

std::string CoveragePart::to_text() const {
  StoredPart stored{.has_lines_only = python.has_lines_only,
                    .relative_paths = relative_paths,
                    .gaps = gaps,
                    .was_killed = was_killed};
  if (!sources.files().empty()) stored.lcov = lcov_text(sources);
  for (const auto& [path, file] : python.files) {
    Trace all;
    for (const auto& [context, trace] : file.contexts) all.merge(trace);
    if (python.has_lines_only) all = all.as_lines();
    stored.files[path] = {all.lines(), all.arcs, file.tracer};
  }
  return to_json_text(stored);
}

Result<CoveragePart> CoveragePart::from_text(std::string_view text) {
  auto stored = from_json_text<StoredPart>(text);
  COORD_TRY(stored);
  if (stored->version != StoredPart{}.version)
    return fail("its version is {}, and this coord reads version {}", stored->version,
                StoredPart{}.version);
  CoveragePart part{.python = {.has_lines_only = stored->has_lines_only},
                    .relative_paths = stored->relative_paths,
                    .gaps = std::move(stored->gaps),
                    .was_killed = stored->was_killed};
  for (auto& [path, file] : stored->files) {
    Trace trace{.arcs = std::move(file.arcs)};
    std::sort(trace.arcs.begin(), trace.arcs.end());
    trace.arcs.erase(std::unique(trace.arcs.begin(), trace.arcs.end()), trace.arcs.end());
    for (const int line : file.lines) trace.add_line(line);
    part.python.files[path] = {std::move(file.tracer), {{"", std::move(trace)}}};
  }
  if (stored->lcov.empty()) return part;
  auto sources = parse_lcov(stored->lcov);
  COORD_TRY(sources);
  part.sources = std::move(*sources);
  return part;
}

}  // namespace coord
