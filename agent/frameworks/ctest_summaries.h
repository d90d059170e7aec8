// What GoogleTest, Catch2 and doctest say of themselves in the output of one of CTest's tests.
// Each of them exits with 0 when it has run no case.
#pragma once

#include "agent/process/line_finder.h"
#include "common/model/attempt.h"

namespace coord {

class CtestSummaries {
 public:
  void feed(std::string_view bytes);
  void finish();

  [[nodiscard]] bool suite_set_up_failed() const { return set_up_failed_; }
  // For a test that would pass. None if a case passed, or if none of the three has spoken.
  [[nodiscard]] std::optional<Account> without_cases(const Strings& command) const;

 private:
  void read_line(std::string_view coloured);
  void read_gtest(std::string_view line);

  LineFinder finder_{{" ] ", " ran", "test case", "tests passed", ": Skipped", "Google Test",
                      "TearDownTestSuite"}};
  bool case_passed_ = false;
  std::string_view had_no_case_;  // The framework's name.
  bool filter_missed_ = false;
  bool all_skipped_ = false;
  // These are GoogleTest's.
  bool set_up_failed_ = false;
  bool printed_help_ = false;
  // Its count of passes includes the cases that a skip in set-up kept from running.
  bool counted_passes_ = false;
  bool announced_skip_ = false;
  bool case_began_ = false;
};

}  // namespace coord
