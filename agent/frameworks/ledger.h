// Accounts for every case of one process: each that was collected ends with an outcome.
#pragma once

#include <unordered_map>

#include "agent/frameworks/runner.h"

namespace coord {

class Ledger {
 public:
  // Naming a case twice means that it must run twice.
  void expect(const std::string& id);
  void start(const std::string& id);
  // A case that has failed stays so, whatever is said of it later.
  void note_failure(const std::string& id, std::string_view message, std::string_view details);
  // The case took down a worker of the framework, which itself goes on.
  void note_crash(const std::string& id, std::string_view message, std::string_view details);
  // A failure after which the framework may run the case again. A pass then makes the case flaky,
  // NotRun leaves it due, and any other end makes it fail.
  void note_setback(const std::string& id, std::string_view message, std::string_view details);
  void finish(const std::string& id, CaseOutcome outcome, Duration time,
              std::string_view message = {});

  // For a process that starts again from the beginning.
  void keep_only_failures();

  [[nodiscard]] bool knows(const std::string& id) const { return places_.contains(id); }
  [[nodiscard]] bool has_begun(const std::string& id) const;
  [[nodiscard]] Strings ids() const;
  [[nodiscard]] std::optional<Case> first_failure(const CaseFilter& counts = {}) const;
  [[nodiscard]] Strings running_cases() const;

  struct Witness {
    std::string_view framework;
    bool reached_its_end = false;
    int empty_exit_code = 0;  // The exit code that means that there was nothing to run.
    std::string complaint;    // A failure that belongs to no case.
    bool only_lists = false;  // No case was to run.
  };
  Account close(const ProcessEnd& end, const Witness& witness);

 private:
  struct Entry {
    Case result;
    std::optional<Case> setback;  // Only its message and details.
    int runs_due = 0;
    bool running = false;
    bool ended = false;
    bool was_collected = false;  // False for a file or a class that could not be collected.
  };

  Entry& entry(const std::string& id);
  void add_failure(Case& result, std::string_view message, std::string_view details);
  static void weigh_setback(Entry& one, CaseOutcome outcome);
  // Settles the cases that never ended, and returns the ids of those that were running.
  Strings settle(const ProcessEnd& end);
  [[nodiscard]] bool blames_cases(const ProcessEnd& end, const Witness& witness,
                                  bool was_in_case) const;
  std::string within_budget(std::string_view details);

  std::vector<Entry> entries_;
  std::unordered_map<std::string, std::size_t> places_;
  std::size_t details_bytes_ = 0;
};

}  // namespace coord
