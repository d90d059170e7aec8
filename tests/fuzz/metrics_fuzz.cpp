// Reads a baseline, a test's metrics.json and its output.
#include <cstdint>

#include "agent/metrics/gauges.h"
#include "agent/metrics/last_match.h"
#include "common/base/check.h"
#include "coordinator/store/baseline_file.h"

namespace coord {
namespace {

void read(std::string_view text) {
  if (const auto baseline = parse_baseline(text)) {
    COORD_CHECK(parse_baseline(baseline_text(*baseline)) == *baseline, "saving changed a baseline");
  }
  (void)parse_metrics_input(text);
  static const Pattern number = Pattern::compile(R"((\d+)(\.\d+)?$)").value();
  LastMatch match(number);
  match.feed(text);
  COORD_CHECK(contains(text, match.finish().value_or("")), "a value is not in the output");
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  coord::read({reinterpret_cast<const char*>(data), size});
  return 0;
}
