// Reads every format that coverage comes in. The input's own first bytes tell them apart.
#include <algorithm>
#include <cstdint>

#include "agent/coverage/counter_tool.h"
#include "common/base/check.h"
#include "common/base/elf.h"
#include "common/coverage/lcov.h"
#include "common/coverage/part.h"
#include "common/coverage/python_data.h"
#include "coordinator/coverage/changed_lines.h"
#include "coordinator/coverage/reports.h"

namespace coord {
namespace {

void read_lcov(std::string_view text) {
  const auto whole = parse_lcov(text);
  LcovReader reader;
  for (std::size_t at = 0; at < text.size(); at += 7) reader.feed(text.substr(at, 7));
  const auto pieces = reader.finish();
  COORD_CHECK(whole.has_value() == pieces.has_value(), "the size of the pieces matters");
  if (!whole) return;
  COORD_CHECK(*whole == *pieces, "the size of the pieces matters");
  const auto again = parse_lcov(lcov_text(*whole));
  COORD_CHECK(again && *again == *whole, "what was written reads as something else");
  COORD_CHECK(valid_utf8(cobertura_text(*whole, "/")).starts_with("<?xml"), "there is no XML");
}

void read_python_data(std::string_view bytes) {
  const auto data = parse_python_data(bytes);
  if (!data) return;
  Executed twice = *data;
  twice.merge(*data);
  COORD_CHECK(twice == *data, "merging data with itself changed it");
}

void read_all(std::string_view bytes) {
  read_lcov(bytes);
  read_python_data(bytes);
  if (const auto part = CoveragePart::from_text(bytes))
    COORD_CHECK(CoveragePart::from_text(part->to_text()).has_value(), "a part can't be read back");
  SourceCoverage gcov;
  (void)read_gcov_json(bytes, [&](const fs::path& path, FileCoverage file) {
    gcov.add(lcov_path(path.native()), std::move(file));
  });
  (void)read_sections([&](std::uint64_t offset, std::uint64_t size) {
    return std::string(bytes.substr(std::min<std::uint64_t>(offset, bytes.size()), size));
  });
  (void)parse_diff(bytes);
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  coord::read_all({reinterpret_cast<const char*>(data), size});
  return 0;
}
