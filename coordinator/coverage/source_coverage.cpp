#include "coordinator/coverage/source_coverage.h"

#include <algorithm>

#include "common/base/json.h"

namespace coord {
namespace {

struct AnalysedFile {
  std::vector<std::pair<int, bool>> lines;
  std::vector<std::pair<Arc, bool>> branches;

  COORD_FIELDS(lines, branches)
};

template <class Key>
std::size_t count_hit(const std::map<Key, bool>& marks) {
  return std::count_if(marks.begin(), marks.end(), [](const auto& mark) { return mark.second; });
}

}  // namespace

Result<> SourceCoverage::add_analysis(std::string_view json) {
  const auto analysis = from_json_text<std::map<std::string, AnalysedFile>>(json);
  COORD_TRY(analysis);
  for (const auto& [path, analysed] : *analysis) {
    File& file = files_[path];
    for (const auto& [line, hit] : analysed.lines) file.lines[line] |= hit;
    for (const auto& [arc, taken] : analysed.branches) file.branches[arc] |= taken;
  }
  return {};
}

std::string SourceCoverage::lcov() const {
  std::string text;
  for (const auto& [path, file] : files_) {
    text += fmt::format("TN:\nSF:{}\n", one_line(path));
    std::map<int, int> branches_on_line;
    for (const auto& [arc, taken] : file.branches) {
      const auto line = file.lines.find(arc.first);
      const bool reached = line != file.lines.end() && line->second;
      text += fmt::format("BRDA:{},0,{},{}\n", arc.first, branches_on_line[arc.first]++,
                          taken     ? "1"
                          : reached ? "0"
                                    : "-");
    }
    if (!file.branches.empty()) {
      text += fmt::format("BRF:{}\nBRH:{}\n", file.branches.size(), count_hit(file.branches));
    }
    for (const auto& [line, hit] : file.lines) text += fmt::format("DA:{},{:d}\n", line, hit);
    text += fmt::format("LF:{}\nLH:{}\nend_of_record\n", file.lines.size(), count_hit(file.lines));
  }
  return text;
}

CoverageSummary SourceCoverage::summary() const {
  CoverageSummary summary;
  for (const auto& [path, file] : files_) {
    summary.lines += file.lines.size();
    summary.lines_hit += count_hit(file.lines);
  }
  return summary;
}

}  // namespace coord
