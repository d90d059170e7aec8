// The readers of pytest's events, GoogleTest's output and XML, CTest's JSON, and the summaries and
// sanitizers' reports in output. Each gets the whole input; for GoogleTest, form feeds part it into
// the list, the output and the report.
#include <cstdint>

#include "agent/frameworks/ctest_listing.h"
#include "agent/frameworks/ctest_summaries.h"
#include "agent/frameworks/gtest_account.h"
#include "agent/frameworks/pytest_events.h"
#include "agent/process/sanitizer_scanner.h"
#include "common/base/check.h"
#include "common/model/judge.h"

namespace coord {
namespace {

void check_green_is_true(const Account& account) {
  const std::size_t bad = count_cases(account.cases, CaseOutcome::Failed) +
                          count_cases(account.cases, CaseOutcome::NotRun);
  COORD_CHECK(!is_green(account.outcome) || bad == 0,
              "green, with a case that failed or did not run");
}

void read(std::string_view input) {
  const ProcessEnd end{.cut =
                           input.size() % 7 == 0 ? ProcessEnd::Cut::Timeout : ProcessEnd::Cut::No};

  PytestEvents pytest;
  pytest.feed(input);
  check_green_is_true(pytest.close(end));

  const auto parts = split(input, '\f');
  GtestAccount gtest;
  gtest.read_listing(parts.front(), {});
  gtest.feed(parts[parts.size() / 2]);
  gtest.read_report(parts.back());
  check_green_is_true(gtest.close(end, GtestProgress::Finished));

  CtestSummaries summaries;
  SanitizerScanner sanitizers;
  for (const std::string_view part : parts) {
    summaries.feed(part);
    sanitizers.feed(part);
  }
  summaries.finish();
  const auto idle = summaries.without_cases({});
  COORD_CHECK(!idle || idle->outcome != Outcome::Passed, "a pass without a case");
  COORD_CHECK(!contains(sanitizers.finish(), "\n"), "a sanitizer's report of several lines");

  std::set<std::string> names;
  for (const FoundItem& item : read_ctest_listing(input).value_or(std::vector<FoundItem>{})) {
    COORD_CHECK(CtestTest::from_detail(item.detail).has_value(), "a detail can't be read back");
    COORD_CHECK(names.insert(item.name).second, "two of CTest's tests have one name");
  }
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  coord::read({reinterpret_cast<const char*>(data), size});
  return 0;
}
