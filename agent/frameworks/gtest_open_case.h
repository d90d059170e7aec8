// Follows which case a GoogleTest program is in. Its printer writes a marker, the case's name and
// the time in separate calls, so the output of other threads may fall between any two of them.
#pragma once

#include "agent/frameworks/ledger.h"

namespace coord {

// One case, from its RUN marker to the marker of its result.
class GtestOpenCase {
 public:
  // `listed` has all of the program's cases, and is null without a list.
  explicit GtestOpenCase(const Ledger* listed) : listed_(listed) {}

  struct Ending {
    std::string id;
    CaseOutcome outcome = CaseOutcome::Passed;
    Duration time{};
    bool is_guess = false;  // Its id may hold some of another thread's words.
  };

  // What follows a marker on its line, and each line that has none.
  std::optional<Ending> read_text(std::string_view text);
  void read_result_marker(CaseOutcome outcome);
  // A RUN marker or a banner. Unless it ends the case, it is from a program that the case runs.
  std::optional<Ending> read_other_marker();

  // Empty while no name has been made out.
  [[nodiscard]] const std::string& id() const { return id_; }

 private:
  void read_opening(std::string_view text);
  [[nodiscard]] std::string listed_id_in(std::string_view text) const;
  [[nodiscard]] bool may_be_named(std::string_view id) const;
  [[nodiscard]] Ending torn_ending(Duration time) const;

  const Ledger* listed_;
  std::string id_;
  bool is_opening_ = true;
  std::string opening_;  // What was printed between the RUN marker and the next one.
  bool runs_program_ = false;
  std::optional<CaseOutcome> result_;  // Of a marker that may be this case's.
  bool result_has_id_ = false;
};

}  // namespace coord
