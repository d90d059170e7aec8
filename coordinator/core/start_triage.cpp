#include "coordinator/core/start_triage.h"

#include <algorithm>

#include "common/base/pattern.h"
#include "coordinator/core/companies.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

// Plain, as started, plain, as started. The first attempt and the plain run make three of each.
constexpr int kTurns = 4;

bool speaks_of_memory(std::string_view text) {
  static const Pattern words = *Pattern::compile(R"((?i)memory|\b(OOM|V?RAM)\b|\d\s*[GM]i?B\b)");
  return words.found_in(text);
}

// The attempt that failed first in the part's last round, or else the round's first.
const Attempt* deciding_attempt(const Shard& shard, int part) {
  const Attempt* deciding = nullptr;
  const auto failed = [](const Attempt& one) { return is_failure(one.judgement->outcome); };
  for (const Attempt& one : shard.attempts) {
    if (one.turn.part != part || one.judgement.value_or(Judgement{}).outcome == Outcome::Lost)
      continue;
    if (deciding == nullptr || one.turn.round > deciding->turn.round ||
        (failed(one) && !failed(*deciding)))
      deciding = &one;
  }
  return deciding;
}

std::string suspect_of(const Attempt& attempt) {
  return attempt.company ? "in the company of other files" : "after a warm start";
}

std::string cause_of(const ShardSpec& spec, const PartResult& result) {
  const auto failed = std::ranges::find_if(result.cases, &Case::is_unexcused_failure);
  std::string cause = failed != result.cases.end() ? failed->message : result.judgement.reason;
  std::erase_if(cause, [](char letter) { return letter >= '0' && letter <= '9'; });
  return fmt::format("{}\n{}", entry_of(spec), cause);
}

bool has_outcome(const std::vector<Case>& cases, const std::string& id, CaseOutcome outcome) {
  return std::ranges::any_of(
      cases, [&](const Case& one) { return one.id == id && one.outcome == outcome; });
}

}  // namespace

bool StartTriage::doubts(ShardIndex index) {
  const Shard& shard = state_.shards[index];
  const auto is_special = [](const Attempt& one) { return one.company || one.is_warm(); };
  if (shard.spec.role != Role::Test || std::ranges::none_of(shard.attempts, is_special))
    return false;
  bool waits = false;
  for (int part = 0; part < parts_of(state_, shard); ++part) {
    const Attempt* attempt = deciding_attempt(shard, part);
    if (attempt == nullptr || shard.plain_run_of(part) != nullptr) continue;
    const PartResult result = result_of(shard, part);
    if (is_green(result.judgement.outcome) || result.judgement.is_known) {
      waits |= doubts_skips(*attempt, result);
    } else if (!is_suspect(*attempt)) {
      standing_causes_.insert(cause_of(shard.spec, result));
    } else if (is_failure(result.judgement.outcome) && doubts_failure(*attempt, result)) {
      // One trial at a time, since its end lets the shard go on.
      awaiting_answers_.erase(index);
      return true;
    }
  }
  if (waits) awaiting_answers_.insert(index);
  return waits;
}

bool StartTriage::doubts_failure(const Attempt& attempt, const PartResult& result) {
  const WorkItem& work = attempt.turn;
  const ShardSpec& spec = state_.spec_of(work);
  Trial trial{work, cause_of(spec, result), suspect_of(attempt)};
  // A control is held to no metric.
  const bool only_missed_metric =
      !attempt.company && is_green(judge(spec, attempt.reports).outcome);
  if (state_.stopping || only_missed_metric || standing_causes_.contains(trial.cause) ||
      !tried_.emplace(work.shard, attempt.id).second)
    return false;
  bool lacked_memory = true;
  for (const Case& one : result.cases) {
    if (!one.is_unexcused_failure() || !result.only_cases_failed) continue;
    trial.cases.push_back(one.id);
    lacked_memory &= contains(one.message, "out of memory") || contains(one.message, "MemoryError");
  }
  // Company is known to cause these, so one pass alone is enough.
  if (attempt.company && (attempt.judgement->outcome == Outcome::TimedOut ||
                          (lacked_memory && !trial.cases.empty()))) {
    owe_plain_run(work, trial.suspect);
    return false;
  }
  trial.plain = trial.as_started = control_of(work, trial.cases);
  make_plain(trial.plain);
  if (attempt.company) {
    trial.as_started = state_.shards[attempt.company->task].spec;
    trial.as_started.role = Role::Control;
    trial.as_started.checks_start = true;
  }
  // Another node's fork server may lack the library that is to blame.
  const Node& node = state_.nodes[state_.latest_of(attempt.seats.front().node)];
  if (attempt.is_warm() && node.is_usable()) trial.as_started.demand.on_nodes = {node.info.name};
  due_.push_back(std::move(trial));
  return true;
}

bool StartTriage::doubts_skips(const Attempt& attempt, const PartResult& result) {
  const ShardSpec& spec = state_.shards[attempt.turn.shard].spec;
  bool waits = false;
  for (const auto& [reason, skipped] : skips_among(result.cases)) {
    const Skip skip(entry_of(spec), reason);
    // Plain pytest has company too, but an earlier file's memory is no reason to leave a case out.
    const bool is_alone = attempt.company && speaks_of_memory(reason);
    if (!is_alone && !attempt.uses_libraries()) {
      if (!attempt.company) skips_.try_emplace(skip, true);
      continue;
    }
    if (contains(spec.forecast.skips, reason)) continue;
    const auto [answer, is_new] = skips_.try_emplace(skip);
    if (answer->second == true) continue;
    if (answer->second == false || state_.stopping) {
      owe_plain_run(attempt.turn, suspect_of(attempt));
      return false;
    }
    if (is_new) questions_.push_back({skip, attempt.turn, skipped->id, is_alone});
    waits = true;
  }
  return waits;
}

ShardSpec StartTriage::control_of(const WorkItem& work, Strings cases) const {
  ShardSpec control = state_.spec_of(work);
  control.role = Role::Control;
  control.checks_start = true;
  control.suite.clear();
  control.part<ShardOrder>() = {.needs = control.needs};
  control.retry = {};
  control.metrics.clear();
  for (const ShardSpec& part : std::exchange(control.apart, {}))
    control.other_cases.insert(control.other_cases.end(), part.cases.begin(), part.cases.end());
  // The file's own id stands for all of its cases.
  if (cases.empty() || contains(cases, control.item)) return control;
  control.cases = std::move(cases);
  control.case_globs.clear();
  control.expect.required.clear();
  return control;
}

// Takes the first question, and all that the same process can answer.
ShardSpec StartTriage::control_of_skips() {
  const Question first = questions_.front();
  const auto key_of = [&](const Question& one) {
    const Shard& shard = state_.shards[one.work.shard];
    return !one.is_alone && fits_company(shard.spec) && shard.spec.apart.empty() &&
                   shard.spec.runs_all_cases()
               ? company_key(shard.spec)
               : fmt::format("{} {}", one.work.shard, one.work.part);
  };
  const std::string key = key_of(first);
  std::vector<Question>& asked = asked_[static_cast<ShardIndex>(state_.shards.size())];
  std::map<ShardIndex, Strings> cases;
  for (Question& one : std::exchange(questions_, {})) {
    const bool is_asked = key_of(one) == key;
    if (is_asked) cases[one.work.shard].push_back(one.case_id);
    (is_asked ? asked : questions_).push_back(std::move(one));
  }
  ShardSpec control = control_of(first.work, cases.begin()->second);
  if (cases.size() > 1) {
    std::vector<Companion> members;
    for (auto& [shard, ids] : cases) {
      const std::string& item = state_.shards[shard].spec.item;
      members.push_back({shard, item, contains(ids, item) ? Strings{} : std::move(ids)});
    }
    control = company_of(state_, std::move(members));
    control.role = Role::Control;
    control.checks_start = true;
  }
  make_plain(control);
  return control;
}

std::optional<ShardSpec> StartTriage::next_control(bool is_room) {
  const auto index = static_cast<ShardIndex>(state_.shards.size());
  ShardSpec control;
  if (!due_.empty()) {
    const Trial& trial = trials_[index] = std::move(due_.front());
    due_.pop_front();
    control = trial.turns % 2 == 0 ? trial.plain : trial.as_started;
  } else if (is_room && !questions_.empty()) {
    control = control_of_skips();
  } else {
    return std::nullopt;
  }
  control.task_name = fmt::format("start-{}", index);
  return control;
}

std::vector<ShardIndex> StartTriage::end_control(ShardIndex control) {
  const Shard& task = state_.shards[control];
  if (auto trial = trials_.extract(control)) return end_turn(std::move(trial.mapped()), task);
  const auto asked = asked_.extract(control);
  if (!asked) return {};
  const std::vector<Case> cases = final_cases(task);
  for (const Question& one : asked.mapped())
    skips_[one.skip] = has_outcome(cases, one.case_id, CaseOutcome::Skipped);
  const std::set<ShardIndex> waiting = std::exchange(awaiting_answers_, {});
  return {waiting.begin(), waiting.end()};
}

std::vector<ShardIndex> StartTriage::end_turn(Trial trial, const Shard& control) {
  const std::vector<Case> cases = final_cases(control);
  const auto all_are = [&](CaseOutcome outcome) {
    return std::ranges::all_of(
        trial.cases, [&](const std::string& id) { return has_outcome(cases, id, outcome); });
  };
  const Outcome outcome = outcome_of(control);
  const bool was_plain = trial.turns % 2 == 0;
  if (was_plain && is_failure(outcome)) standing_causes_.insert(trial.cause);
  const bool goes_on = was_plain ? is_green(outcome) && all_are(CaseOutcome::Passed)
                                 : is_failure(outcome) && all_are(CaseOutcome::Failed);
  if (goes_on && ++trial.turns < kTurns) {
    due_.push_back(std::move(trial));
    return {};
  }
  if (goes_on) owe_plain_run(trial.work, trial.suspect);
  return {trial.work.shard};
}

void StartTriage::owe_plain_run(const WorkItem& work, std::string suspect) {
  int last_round = 0;
  for (const Attempt& attempt : state_.shards[work.shard].attempts) {
    if (attempt.turn.part == work.part) last_round = std::max(last_round, attempt.turn.round);
  }
  run_.record(PlainRunOwed{work.shard, work.part, last_round + 1, std::move(suspect)});
}

std::vector<ShardIndex> StartTriage::give_up() {
  std::set<ShardIndex> waiting = std::exchange(awaiting_answers_, {});
  for (const Trial& trial : std::exchange(due_, {})) waiting.insert(trial.work.shard);
  for (const auto& [control, trial] : std::exchange(trials_, {})) waiting.insert(trial.work.shard);
  questions_.clear();
  asked_.clear();
  return {waiting.begin(), waiting.end()};
}

}  // namespace coord
