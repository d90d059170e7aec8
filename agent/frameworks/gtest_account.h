// Works out how each case of one GoogleTest process ended.
#pragma once

#include <functional>
#include <set>

#include "agent/frameworks/gtest_open_case.h"
#include "common/base/lines.h"

namespace coord {

// What the premature-exit file shows.
enum class GtestProgress { Unknown, LeftEarly, Finished };

// Joins GoogleTest's three witnesses: its list of cases, its output as it runs, and the XML report
// that it writes only at its end. A custom main may have done away with any of them.
class GtestAccount {
 public:
  // Expects the listed cases that are `wanted`, and returns them. None if this is no list.
  std::optional<Strings> read_listing(std::string_view xml,
                                      const std::function<bool(const std::string&)>& wanted = {});
  void feed(std::string_view output);
  [[nodiscard]] std::optional<Case> first_failure(const CaseFilter& counts = {}) const {
    return ledger_.first_failure(counts);
  }
  [[nodiscard]] Strings running_cases() const;
  void read_report(std::string_view xml);
  Account close(const ProcessEnd& end, GtestProgress progress);
  // For a process that only wrote this list.
  Account close_census(std::string_view xml, const ProcessEnd& end);

 private:
  void read_line(std::string_view line);
  void read_marker(std::string_view marker);
  void read_text(std::string_view text);
  void end_case(const GtestOpenCase::Ending& ending);
  void record(const GtestOpenCase::Ending& ending, const std::string& said);
  void settle_torn(const ProcessEnd& end, bool left_early);
  void settle_unstarted();

  LineSplitter lines_{16 << 10};
  Ledger ledger_;
  bool listed_ = false;
  bool began_ = false;  // GoogleTest's own printer is in use.
  bool ended_ = false;
  bool reported_ = false;
  bool printed_help_ = false;
  bool after_banner_ = false;  // The banner's words have yet to come.
  std::optional<GtestOpenCase> running_;
  // Results whose ids were guessed, each with its output. They count only where the XML is silent.
  std::vector<std::pair<GtestOpenCase::Ending, std::string>> guesses_;
  std::string recent_;  // From the first failure or skip of the running case, or outside any.
  std::set<std::string> broken_suites_;
  std::string complaint_;
  std::string skipped_all_;
};

}  // namespace coord
