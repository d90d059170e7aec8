// Reads the packed parts of a history, a file of durations, and a CODEOWNERS file.
#include <cstdint>

#include "common/base/check.h"
#include "coordinator/history/packed_results.h"
#include "coordinator/slices/durations.h"
#include "coordinator/workspace/change.h"
#include "coordinator/workspace/code_owners.h"

namespace coord {
namespace {

void read_history(std::string_view bytes) {
  constexpr std::size_t kLimit = 1000;
  const RunOutcomes outcomes = RunOutcomes::unpack(bytes);
  outcomes.cases.visit(kLimit, [](std::size_t number, CaseResult /*result*/) {
    COORD_CHECK(number < kLimit, "a number lies beyond its limit");
  });
  COORD_CHECK(
      RunOutcomes::unpack(outcomes.pack()).cases.failed.size() == outcomes.cases.failed.size(),
      "packing loses failures");
  (void)outcomes.find(1, 2);
  RunMeasures::unpack(bytes).visit([](std::uint32_t /*series*/, float /*value*/) {});
  for (const auto& [id, number] : unpack_case_names(bytes))
    COORD_CHECK(id.end() <= bytes.end(), "a name lies outside its bytes");
}

void read_names(const std::string& text) {
  const std::string first_line = text.substr(0, text.find('\n'));
  for (const auto& [id, time] :
       parse_durations(text, "").value_or(std::map<std::string, Duration>{}))
    COORD_CHECK(time >= Duration{}, "a duration is negative");
  (void)CodeOwners(text).owners_of(first_line);
  (void)Change({first_line}).closeness_of({first_line, text});
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  coord::read_history({reinterpret_cast<const char*>(data), size});
  coord::read_names({reinterpret_cast<const char*>(data), size});
  return 0;
}
