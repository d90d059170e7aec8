#include "coordinator/coverage/aliased_coverage.h"

#include "common/coverage/python_data.h"

namespace coord {

Result<CoveragePart> read_part(const fs::path& file, const SecretValues& secrets) {
  auto text = read_file(file, kMaxCoverageBytes);
  COORD_TRY(text);
  if (has_alias(*text)) *text = secrets.restored(*text);
  auto part = CoveragePart::from_text(*text);
  if (!part) return fail(Error{secrets.masked(part.error().message)});
  for (std::string& gap : part->gaps) gap = secrets.masked(gap);
  return part;
}

SourceCoverage with_aliases(SourceCoverage sources, const SecretValues& secrets) {
  if (secrets.empty()) return sources;
  SourceCoverage shown;
  for (auto& [path, file] : std::move(sources).take_files()) {
    for (FunctionCount& function : file.functions) function.name = secrets.aliased(function.name);
    shown.add(secrets.aliased(path), std::move(file));
  }
  return shown;
}

DiffCoverage with_aliases(DiffCoverage diff, const SecretValues& secrets) {
  for (auto& [path, lines] : std::exchange(diff.uncovered, {}))
    diff.uncovered[secrets.aliased(path)] = std::move(lines);
  return diff;
}

}  // namespace coord
