#include "agent/frameworks/ledger.h"

#include "common/model/judge.h"

namespace coord {
namespace {

constexpr std::size_t kMessageBytes = 500;
constexpr std::size_t kDetailsBytes = 8 << 10;
// Past this, a failure keeps only its message. The log has the rest.
constexpr std::size_t kAllDetailsBytes = 2 << 20;

using Cut = ProcessEnd::Cut;

Judgement judge_cases(const std::vector<Case>& cases, const ProcessEnd& end,
                      const Ledger::Witness& witness) {
  const std::size_t failed = count_cases(cases, CaseOutcome::Failed);
  const std::size_t not_run = count_cases(cases, CaseOutcome::NotRun);
  const std::size_t passed = count_cases(cases, CaseOutcome::Passed);
  const std::string exit = end.exit.describe();
  const std::string all = count_of(cases.size(), "case");

  if (!witness.reached_its_end) {
    if (not_run < cases.size())
      return {Outcome::Crashed, fmt::format("{} before {} had finished", exit, witness.framework)};
    return {end.exit.signal != 0 ? Outcome::Crashed : Outcome::Failed,
            fmt::format("{} before {} ran any case{}{}", exit, witness.framework,
                        witness.complaint.empty() ? "" : ": ", witness.complaint)};
  }
  if (failed > 0) {
    std::string reason = judge_ended_cases(cases).reason;
    if (end.exit.code == 0) reason += ", though it " + exit;
    if (end.exit.signal != 0) reason += "; then it " + exit;
    return {Outcome::Failed,
            witness.complaint.empty() ? reason : reason + ": " + witness.complaint};
  }
  if (!witness.complaint.empty()) return {Outcome::Failed, witness.complaint};
  if (not_run > 0 && !witness.only_lists)
    return {Outcome::Failed, fmt::format("{}; it {}", judge_ended_cases(cases).reason, exit)};
  if (end.exit.signal != 0) return {Outcome::Crashed, exit + " after its last case"};
  if (end.exit.code != 0 && (end.exit.code != witness.empty_exit_code || passed > 0)) {
    return {Outcome::Failed, fmt::format("{} {}, though no case failed", witness.framework, exit)};
  }
  if (witness.only_lists) return {Outcome::Passed, all + " listed"};
  return judge_ended_cases(cases);
}

}  // namespace

Ledger::Entry& Ledger::entry(const std::string& id) {
  const auto [place, is_new] = places_.emplace(id, entries_.size());
  if (is_new) entries_.push_back({.result = {.id = id}});
  return entries_[place->second];
}

void Ledger::expect(const std::string& id) {
  Entry& one = entry(id);
  ++one.runs_due;
  one.was_collected = true;
}

void Ledger::start(const std::string& id) {
  Entry& one = entry(id);
  one.running = one.was_collected = true;
}

void Ledger::note_failure(const std::string& id, std::string_view message,
                          std::string_view details) {
  add_failure(entry(id).result, message, details);
}

void Ledger::note_crash(const std::string& id, std::string_view message, std::string_view details) {
  Entry& one = entry(id);
  if (one.setback && one.result.details.empty()) one.result.details = one.setback->details;
  // Otherwise an entry of `known_failures` for that earlier failure would excuse the crash too.
  if (one.result.outcome == CaseOutcome::Failed && !one.result.ended_process) {
    one.result.more_messages.push_back(std::exchange(one.result.message, {}));
  }
  add_failure(one.result, message, details);
  one.result.ended_process = true;
}

void Ledger::note_setback(const std::string& id, std::string_view message,
                          std::string_view details) {
  std::optional<Case>& setback = entry(id).setback;
  add_failure(setback ? *setback : setback.emplace(), message, details);
}

void Ledger::add_failure(Case& result, std::string_view message, std::string_view details) {
  constexpr std::size_t kMostMessages = 20;
  std::string text = shorten(message, kMessageBytes);
  if (result.outcome != CaseOutcome::Failed || result.message.empty()) {
    result.message = std::move(text);
  } else if (!text.empty() && text != result.message && !contains(result.more_messages, text) &&
             result.more_messages.size() < kMostMessages) {
    result.more_messages.push_back(std::move(text));
  }
  result.outcome = CaseOutcome::Failed;
  result.flaky = false;
  if (result.details.size() < kDetailsBytes) result.details += within_budget(details);
}

// `outcome` is what came after the setback.
void Ledger::weigh_setback(Entry& one, CaseOutcome outcome) {
  std::optional<Case> setback = std::exchange(one.setback, std::nullopt);
  Case& result = one.result;
  if (!setback || result.outcome == CaseOutcome::Failed) return;
  result.message = std::move(setback->message);
  result.details = std::move(setback->details);
  if (outcome == CaseOutcome::Skipped) result.message += "; the rerun skipped it";
  result.flaky = outcome == CaseOutcome::Passed;
  if (!result.flaky) result.outcome = CaseOutcome::Failed;
}

std::string Ledger::within_budget(std::string_view details) {
  if (details.empty() || details_bytes_ > kAllDetailsBytes) return {};
  std::string kept = shorten(details, kDetailsBytes) + "\n";
  details_bytes_ += kept.size();
  return kept;
}

void Ledger::finish(const std::string& id, CaseOutcome outcome, Duration time,
                    std::string_view message) {
  Entry& one = entry(id);
  Case& result = one.result;
  one.running = false;
  if (one.setback && outcome == CaseOutcome::NotRun) return;
  if (result.outcome != CaseOutcome::Failed && (!one.ended || outcome >= result.outcome)) {
    result.outcome = outcome;
    if (!message.empty()) result.message = shorten(message, kMessageBytes);
  }
  weigh_setback(one, outcome);
  result.time = std::max(result.time, time);
  one.runs_due = std::max(one.runs_due - 1, 0);
  one.ended = true;
}

void Ledger::keep_only_failures() {
  places_.clear();
  for (Entry& old : std::exchange(entries_, {})) {
    if (old.result.outcome != CaseOutcome::Failed) continue;
    Entry& kept = entry(old.result.id);
    kept = {.result = std::move(old.result), .was_collected = old.was_collected};
  }
}

bool Ledger::has_begun(const std::string& id) const {
  const auto place = places_.find(id);
  return place != places_.end() &&
         (entries_[place->second].running || entries_[place->second].ended);
}

Strings Ledger::ids() const {
  Strings all;
  for (const Entry& one : entries_) all.push_back(one.result.id);
  return all;
}

std::optional<Case> Ledger::first_failure(const CaseFilter& counts) const {
  for (const Entry& one : entries_) {
    if (one.result.outcome == CaseOutcome::Failed && (!counts || counts(one.result)))
      return one.result;
  }
  return std::nullopt;
}

Strings Ledger::running_cases() const {
  Strings running;
  for (const Entry& one : entries_) {
    if (one.running) running.push_back(one.result.id);
  }
  return running;
}

Strings Ledger::settle(const ProcessEnd& end) {
  const std::string fate =
      end.case_timeout ? "it timed out after " + format_duration(*end.case_timeout)
      : end.cut == Cut::Timeout
          ? "it was running at the timeout"
          : fmt::format("the process {} during this case", end.exit.describe());
  for (Entry& one : entries_) {
    Case& result = one.result;
    // An overdue case may have ended while its stacks were taken.
    const bool is_to_blame =
        end.case_timeout ? contains(end.overdue_cases, result.id) && (one.running || one.ended)
                         : one.running && end.cut != Cut::Stop;
    if (is_to_blame) {
      note_crash(result.id, fate, "");
      result.time = std::max(result.time, end.case_timeout.value_or(Duration{}));
    } else if (one.setback) {
      weigh_setback(one, CaseOutcome::NotRun);
    } else if ((one.running || one.runs_due > 0) && result.outcome != CaseOutcome::Failed) {
      result.outcome = CaseOutcome::NotRun;
      result.flaky = false;
      result.message = one.running ? "it was stopped" : "the process ended before this case";
    }
  }
  return running_cases();
}

bool Ledger::blames_cases(const ProcessEnd& end, const Witness& witness, bool was_in_case) const {
  const auto is_stand_in = [](const Entry& one) {
    return one.result.outcome == CaseOutcome::Failed && !one.was_collected;
  };
  if (!witness.complaint.empty() || std::any_of(entries_.begin(), entries_.end(), is_stand_in))
    return false;
  if (end.case_timeout || end.cut == Cut::Stop || was_in_case) return true;
  // Both frameworks exit with 1 for a failed case.
  return end.cut == Cut::No && witness.reached_its_end && end.exit.code <= 1 && first_failure();
}

Account Ledger::close(const ProcessEnd& end, const Witness& witness) {
  const Strings running = settle(end);
  const bool only_cases_failed = blames_cases(end, witness, !running.empty());
  const std::string place =
      running.empty() ? "" : "in " + shorten(join(running, ", "), kMessageBytes);
  std::vector<Case> cases;
  cases.reserve(entries_.size());
  for (Entry& one : entries_) cases.push_back(std::move(one.result));

  Judgement judgement;
  if (end.cut == Cut::Timeout) {
    judgement = {Outcome::TimedOut, place};
  } else if (end.cut == Cut::Stop) {
    const std::size_t failed = count_cases(cases, CaseOutcome::Failed);
    judgement = failed > 0 ? Judgement{Outcome::Failed, count_of(failed, "case") + " failed"}
                           : Judgement{Outcome::Cancelled, account_of_exit(end).reason};
  } else if (!running.empty()) {
    judgement = {Outcome::Crashed, end.exit.describe() + " " + place};
  } else {
    judgement = judge_cases(cases, end, witness);
  }
  return {judgement.outcome, judgement.reason, std::move(cases), only_cases_failed};
}

}  // namespace coord
