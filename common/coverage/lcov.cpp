#include "common/coverage/lcov.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "common/base/text.h"

namespace coord {
namespace {

// Takes a number and its comma off the front.
std::optional<std::uint32_t> take_number(std::string_view& fields) {
  std::uint32_t number = 0;
  const char* last = fields.data() + fields.size();
  const auto [end, error] = std::from_chars(fields.data(), last, number);
  if (error != std::errc{} || (end != last && *end != ',')) return std::nullopt;
  fields.remove_prefix(end - fields.data() + (end != last ? 1 : 0));
  return number;
}

std::string_view take_field(std::string_view& fields) {
  const std::string_view field = fields.substr(0, fields.find(','));
  fields.remove_prefix(std::min(fields.size(), field.size() + 1));
  return field;
}

// Perl writes a large sum as 1.8e+19, and threads that race on a counter can make it negative.
std::optional<std::uint64_t> parse_count(std::string_view text) {
  if (const auto whole = parse_number<std::uint64_t>(text)) return whole;
  const auto real = parse_number<double>(text);
  if (!real || text.find_first_of("nN") != std::string_view::npos) return std::nullopt;
  if (*real >= 0x1p64) return std::numeric_limits<std::uint64_t>::max();
  return static_cast<std::uint64_t>(std::max(*real, 0.0));
}

bool is_record_name(std::string_view kind) {
  return !kind.empty() &&
         std::all_of(kind.begin(), kind.end(), [](char c) { return c >= 'A' && c <= 'Z'; });
}

void write_record(fmt::memory_buffer& text, const std::string& path, const FileCoverage& file) {
  const auto out = std::back_inserter(text);
  fmt::format_to(out, "TN:\nSF:{}\n", path);
  std::size_t functions_hit = 0;
  for (const FunctionCount& one : file.functions)
    fmt::format_to(out, "FN:{},{}\n", one.line, one.name);
  for (const FunctionCount& one : file.functions) {
    fmt::format_to(out, "FNDA:{},{}\n", one.count, one.name);
    functions_hit += one.count > 0 ? 1 : 0;
  }
  if (!file.functions.empty())
    fmt::format_to(out, "FNF:{}\nFNH:{}\n", file.functions.size(), functions_hit);
  for (const BranchCount& one : file.branches) {
    fmt::format_to(out, "BRDA:{},{}{},{},{}\n", one.line, one.is_exception ? "e" : "", one.block,
                   one.name, one.evaluated ? std::to_string(one.count) : "-");
  }
  const CoverageTotals totals = totals_of(file);
  if (totals.branches > 0)
    fmt::format_to(out, "BRF:{}\nBRH:{}\n", totals.branches, totals.branches_hit);
  for (const LineCount& one : file.lines) fmt::format_to(out, "DA:{},{}\n", one.line, one.count);
  fmt::format_to(out, "LF:{}\nLH:{}\nend_of_record\n", totals.lines, totals.lines_hit);
}

}  // namespace

void LcovReader::feed(std::string_view bytes) {
  if (!error_) splitter_.feed(bytes, [this](std::string_view line) { read_line(line); });
}

Result<SourceCoverage> LcovReader::finish() {
  if (error_) return fail(*error_);
  bool is_cut = false;
  splitter_.finish([&](std::string_view line) {
    is_cut = trim(line) != "end_of_record";
    read_line(line);
  });
  if (line_number_ == 0) return fail("it is empty");
  if (is_cut || !path_.empty())
    return fail("it is cut short: line {} is its last, and no end_of_record follows", line_number_);
  if (error_) return fail(*error_);
  return std::move(coverage_);
}

void LcovReader::read_line(std::string_view line) {
  if (error_) return;
  ++line_number_;
  while (line.ends_with('\r')) line.remove_suffix(1);
  // Nearly every line is one of these.
  if (line.starts_with("DA:") && !path_.empty() && read_count(line.substr(3))) return;
  if (trim(line).empty() || line.starts_with('#')) return;
  const std::size_t colon = line.find(':');
  if (colon != std::string_view::npos) {
    if (read_record(line.substr(0, colon), line.substr(colon + 1))) return;
  } else if (trim(line) == "end_of_record" && !path_.empty()) {
    // A copy, so that the lists keep their room for the next record.
    coverage_.add(std::exchange(path_, {}), file_);
    file_.lines.clear();
    file_.branches.clear();
    file_.functions.clear();
    function_lines_.clear();
    return;
  }
  error_ =
      line.starts_with("SF:") && !path_.empty()
          ? Error{fmt::format("line {}: the record of {} is cut short", line_number_, quote(path_))}
          : Error{fmt::format("line {}: {} is not LCOV, or is out of place", line_number_,
                              quote(line))};
}

bool LcovReader::read_record(std::string_view kind, std::string_view fields) {
  if (kind == "SF" || kind == "KF") {
    if (!path_.empty() || fields.empty()) return false;
    path_ = fields;
    return true;
  }
  if (kind == "DA") return false;
  if (kind == "BRDA") return !path_.empty() && read_branch(fields);
  if (kind == "FN" || kind == "FNDA" || kind == "FNL" || kind == "FNA")
    return !path_.empty() && read_function(kind, fields);
  // Test names, totals, versions, MC/DC, and whatever a later lcov adds.
  return is_record_name(kind);
}

// LINE,COUNT[,CHECKSUM]
bool LcovReader::read_count(std::string_view fields) {
  const auto line = take_number(fields);
  const auto count = parse_count(take_field(fields));
  if (line && count) file_.lines.push_back({*line, *count});
  return line && count;
}

// LINE,[e][f][U]BLOCK,NAME,COUNT. The name may hold commas.
bool LcovReader::read_branch(std::string_view fields) {
  const auto line = take_number(fields);
  const std::string_view flags = fields.substr(0, fields.find_first_not_of("efU"));
  fields.remove_prefix(flags.size());
  const auto block = take_number(fields);
  const std::size_t comma = fields.rfind(',');
  if (!line || !block || comma == std::string_view::npos) return false;
  const std::string_view taken = fields.substr(comma + 1);
  const auto count = taken == "-" ? 0 : parse_count(taken);
  if (!count) return false;
  const bool is_unreachable = flags.find('U') != std::string_view::npos;
  if (is_unreachable) return true;
  file_.branches.push_back({*line, *block, std::string(fields.substr(0, comma)), *count,
                            taken != "-", flags.find('e') != std::string_view::npos});
  return true;
}

// FN:START,[END,]NAME with FNDA:COUNT,NAME, or FNL:INDEX,START[,END] with FNA:INDEX,COUNT,NAME.
bool LcovReader::read_function(std::string_view kind, std::string_view fields) {
  std::optional<std::uint32_t> line = 0;
  std::optional<std::uint64_t> count = 0;
  if (kind == "FNL") {
    const auto index = take_number(fields);
    line = take_number(fields);
    if (index && line) function_lines_[*index] = *line;
    return index && line;
  }
  if (kind == "FN") {
    line = take_number(fields);
    take_number(fields);
  } else {
    if (kind == "FNA") {
      const auto index = take_number(fields);
      if (!index || !function_lines_.contains(*index)) return false;
      line = function_lines_[*index];
    }
    count = parse_count(take_field(fields));
  }
  // In FN, a name that starts with a number and a comma would be read as an end.
  std::string_view name = fields;
  if (!line || !count || fields.empty() || take_number(name)) return false;
  file_.functions.push_back({std::string(fields), *line, *count});
  return true;
}

Result<SourceCoverage> parse_lcov(std::string_view text) {
  LcovReader reader;
  reader.feed(text);
  return reader.finish();
}

std::string lcov_path(std::string_view path) {
  std::string name;
  for (const char c : path) name += c == '\n' ? "\\n" : c == '\r' ? "\\r" : std::string(1, c);
  return name;
}

std::string lcov_text(const SourceCoverage& coverage) {
  fmt::memory_buffer text;
  for (const auto& [path, file] : coverage.files()) write_record(text, path, file);
  return coverage.files().empty() ? "TN:\n" : fmt::to_string(text);
}

}  // namespace coord
