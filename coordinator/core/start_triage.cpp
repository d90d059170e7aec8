#include "coordinator/core/start_triage.h"

#include <algorithm>
#include <csignal>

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

// Only the last lines count, since the process survived any earlier lack of memory.
bool ends_out_of_memory(const NodeReport& report) {
  constexpr std::size_t kLastLines = 10;
  const std::vector<std::string_view> lines = split(trim(report.log_end), '\n');
  return std::ranges::any_of(std::span(lines).last(std::min(lines.size(), kLastLines)),
                             says_out_of_memory);
}

bool lacked_memory(const Case& one) {
  return says_out_of_memory(one.message) ||
         std::ranges::any_of(one.more_messages, says_out_of_memory);
}

// Each of its failures is a timeout or a lack of memory.
bool ran_short(const Attempt& attempt, const PartResult& result, const std::string& item) {
  const bool timed_out = attempt.judgement.value_or(Judgement{}).outcome == Outcome::TimedOut;
  const RankReport* first = first_failed_rank(attempt.reports);
  const bool was_killed = first != nullptr && first->exit && first->exit->signal == SIGKILL;
  const bool process_ran_short =
      !attempt.neighbours.empty() &&
      (was_killed || std::ranges::any_of(attempt.reports, ends_out_of_memory));
  bool has_cases = false;
  for (const Case& one : result.cases) {
    if (!one.is_unexcused_failure()) continue;
    has_cases |= one.id != item;
    const bool was_overdue = timed_out && !contains(one.message, "during this case");
    if (!(one.ended_process && (was_overdue || process_ran_short)) && !lacked_memory(one))
      return false;
  }
  return timed_out || process_ran_short || (result.only_cases_failed && has_cases);
}

// A guest is cut short when its host ends, which would spoil what it makes for others.
bool is_needed_by_others(const State& state, const ShardSpec& spec) {
  const auto is_needed = [&](const Companion& one) {
    return is_needed_by_others(state, state.shards[one.shard].spec);
  };
  return std::ranges::any_of(spec.company, is_needed) ||
         std::ranges::any_of(state.shards, [&](const Shard& other) {
           return contains(other.spec.needs, spec.suite) ||
                  contains(other.spec.waits_for, spec.id) ||
                  contains(other.spec.depends_on, spec.id);
         });
}

// A guest is a copy of a neighbour, which runs beside a control. It gets only the suspect's GPUs,
// so the neighbour must need nothing else.
bool can_be_guest(const State& state, const ShardSpec& neighbour, const ShardSpec& suspect) {
  const Demand& demand = neighbour.demand;
  return runs_tests(neighbour) && demand.nodes == 1 && demand.gpus <= suspect.demand.gpus &&
         demand.service.empty() && demand.locks.empty() && demand.node_locks.empty() &&
         demand.affinity.empty() && !is_needed_by_others(state, neighbour);
}

// Such a failure may hide another, which `known_failures` doesn't list.
bool known_failure_ran_short(const Attempt& attempt, const PartResult& result) {
  return !attempt.neighbours.empty() && std::ranges::any_of(result.cases, [](const Case& one) {
    return !one.known.empty() && (one.ended_process || lacked_memory(one));
  });
}

void make_control(ShardSpec& spec) {
  spec.role = Role::Control;
  spec.checks_start = true;
  spec.demand.footprint.reset();
}

// Two copies of a test may spoil each other's files.
std::string control_lock(const ShardSpec& spec) { return "a control of " + spec.id; }

std::string suspect_of(const Attempt& attempt) {
  if (!attempt.neighbours.empty()) return "beside other tests on its GPU";
  return attempt.company ? "in the company of other files" : "after a warm start";
}

std::string cause_of(const ShardSpec& spec, const PartResult& result) {
  const auto failed = std::ranges::find_if(result.cases, &Case::is_unexcused_failure);
  std::string cause = failed != result.cases.end() ? failed->message : result.judgement.reason;
  std::erase_if(cause, [](char letter) { return letter >= '0' && letter <= '9'; });
  // An exit code may have any cause.
  return fmt::format("{}\n{}", is_one_case(spec) ? spec.id : entry_of(spec), cause);
}

// An attempt whose skips are in the part's result. A suspect attempt is preferred.
const Attempt* attempt_with_skips(const Shard& shard, int part) {
  const Attempt* last = nullptr;
  for (const Attempt& one : shard.attempts) {
    if (one.turn.part != part || one.discounted) continue;
    // A round of all cases replaces those before it.
    if (one.turn.only_cases.empty()) last = nullptr;
    const bool has_skips = count_cases(cases_of(one.reports), CaseOutcome::Skipped) > 0;
    if (has_skips && (last == nullptr || !StartTriage::is_suspect(*last))) last = &one;
  }
  return last;
}

bool all_are(const std::vector<Case>& cases, const Strings& ids, CaseOutcome outcome) {
  std::set<std::string_view> found;
  for (const Case& one : cases) {
    if (one.outcome == outcome) found.insert(one.id);
  }
  return std::ranges::all_of(ids, [&](const std::string& id) { return found.contains(id); });
}

}  // namespace

bool StartTriage::doubts(ShardIndex index) {
  const Shard& shard = state_.shards[index];
  const auto is_special = [](const Attempt& one) { return is_suspect(one) || one.is_warm(); };
  if (shard.spec.role != Role::Test || std::ranges::none_of(shard.attempts, is_special))
    return false;
  bool waits = false;
  for (int part = 0; part < parts_of(state_, shard); ++part) {
    const Attempt* attempt = deciding_attempt(shard, part);
    if (attempt == nullptr || shard.plain_run_of(part) != nullptr) continue;
    const PartResult result = result_of(shard, part);
    if (result.judgement.outcome == Outcome::Skipped && result.cases.empty()) {
      if (!attempt->neighbours.empty()) owe_plain_run(attempt->turn, suspect_of(*attempt));
    } else if (result.judgement.is_known && known_failure_ran_short(*attempt, result)) {
      owe_plain_run(attempt->turn, suspect_of(*attempt));
    } else if (is_green(result.judgement.outcome) || result.judgement.is_known) {
      waits |= doubts_skips({index, part}, result);
    } else if (!is_suspect(*attempt)) {
      standing_causes_.insert(cause_of(shard.spec, result));
    } else if (is_failure(result.judgement.outcome) && doubts_failure(*attempt, result)) {
      waits = true;
    }
  }
  return waits;
}

bool StartTriage::doubts_failure(const Attempt& attempt, const PartResult& result) {
  const WorkItem& work = attempt.turn;
  const ShardSpec& spec = state_.spec_of(work);
  Trial trial{attempt.id, work, cause_of(spec, result), suspect_of(attempt)};
  // A control is held to no metric.
  const bool only_missed_metric =
      !attempt.company && is_green(judge(spec, attempt.reports).outcome);
  if (const auto tried = is_open_.find(attempt.id); tried != is_open_.end()) return tried->second;
  if (state_.stopping || only_missed_metric || attempt.reports.front().lost_service) return false;

  // Company is known to cost time and memory, so after a timeout or a lack of memory one pass alone
  // is enough. Beside neighbours, that holds even if another test has failed alone for the same
  // cause.
  const bool stands = standing_causes_.contains(trial.cause);
  const bool may_have_been_crowded = !attempt.neighbours.empty() || (attempt.company && !stands);
  if (may_have_been_crowded && ran_short(attempt, result, spec.item)) {
    owe_plain_run(work, trial.suspect);
    return false;
  }
  if (stands) return false;

  for (const Case& one : result.cases) {
    if (one.is_unexcused_failure() && one.id != spec.item) trial.cases.push_back(one.id);
  }
  trial.plain = trial.as_started =
      control_of(work, result.only_cases_failed ? trial.cases : Strings{});
  make_plain(trial.plain);
  if (attempt.company) {
    trial.company = attempt.company->task;
    trial.as_started = control_of_company(attempt.company->task);
  }
  for (const ShardIndex other : attempt.neighbours) {
    if (can_be_guest(state_, state_.shards[other].spec, spec)) trial.neighbours.push_back(other);
  }
  if (!attempt.neighbours.empty()) {
    trial.plain.demand.locks.push_back(control_lock(spec));
    trial.as_started.demand.locks.push_back(control_lock(spec));
  }
  // Another node's fork server may lack the library that is to blame.
  const Node& node = state_.nodes[state_.latest_of(attempt.seats.front().node)];
  if (attempt.is_warm() && node.is_usable() && !spec.service)
    trial.as_started.demand.on_nodes = {node.info.name};
  due_.push_back(std::move(trial));
  return is_open_[attempt.id] = true;
}

bool StartTriage::doubts_skips(const WorkItem& work, const PartResult& result) {
  const Shard& shard = state_.shards[work.shard];
  if (count_cases(result.cases, CaseOutcome::Skipped) == 0) return false;
  // A retry of cases leaves the skips of the first round as they are.
  const Attempt* attempt = attempt_with_skips(shard, work.part);
  if (attempt == nullptr || !is_suspect(*attempt)) return false;
  if (const auto asked = is_open_.find(attempt->id); asked != is_open_.end() && asked->second)
    return true;
  if (checked_skips_.contains(attempt->id)) return false;
  Question question{attempt->id, work, suspect_of(*attempt)};
  for (const auto& [digest, skipped] : skips_among(result.cases)) {
    // An expected failure has run, but a neighbour may have brought it about.
    if (is_expected_failure(*skipped.front()) && attempt->neighbours.empty()) continue;
    const auto has_run = [](const Case* one) { return !one->is_skipped_unrun; };
    // Neighbours have their memory already when a file is imported.
    const bool blames_company =
        !attempt->neighbours.empty() || (attempt->company && std::ranges::any_of(skipped, has_run));
    // What is left of the memory changes from run to run.
    const bool is_known = contains(shard.spec.forecast.skips, digest) &&
                          !(blames_company && speaks_of_memory(skipped.front()->message));
    if (is_known || (!blames_company && !attempt->uses_libraries())) continue;
    question.is_alone |= blames_company;
    for (const Case* one : skipped) question.cases.push_back(one->id);
  }
  if (question.cases.empty()) return false;
  if (state_.stopping) {
    owe_plain_run(work, question.suspect);
    return false;
  }
  questions_.push_back(std::move(question));
  return is_open_[attempt->id] = true;
}

ShardSpec StartTriage::control_of(const WorkItem& work, Strings cases) const {
  ShardSpec control = state_.spec_of(work);
  make_control(control);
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

ShardSpec StartTriage::control_of_company(ShardIndex company) const {
  ShardSpec control = state_.shards[company].spec;
  make_control(control);
  return control;
}

void StartTriage::invite(const Trial& trial, ShardSpec& host, ShardIndex index) {
  for (const ShardIndex other : trial.neighbours) {
    const ShardSpec& spec = state_.shards[other].spec;
    ShardSpec& guest = guests_.emplace_back(spec.role == Role::Company ? control_of_company(other)
                                                                       : control_of({other}, {}));
    guest.demand = {.gpus = spec.demand.gpus, .guest_of = index};
    host.demand.locks.push_back(control_lock(spec));
  }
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
    Strings* ids = is_asked ? &cases[one.work.shard] : nullptr;
    if (is_asked) ids->insert(ids->end(), one.cases.begin(), one.cases.end());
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
    make_control(control);
  }
  make_plain(control);
  return control;
}

std::optional<ShardSpec> StartTriage::next_control(bool is_room) {
  const auto index = static_cast<ShardIndex>(state_.shards.size());
  std::optional<ShardSpec> control;
  if (!guests_.empty()) {
    control = std::move(guests_.front());
    guests_.pop_front();
  }
  const auto runs = [&](ShardIndex shard) {
    return std::ranges::any_of(state_.shards[shard].attempts,
                               [](const Attempt& one) { return !one.judgement; });
  };
  const auto can_go_on = [&](const Trial& trial) {
    return trial.turns % 2 == 0 || std::ranges::none_of(trial.neighbours, runs);
  };
  while (!control) {
    const auto next = std::ranges::find_if(due_, can_go_on);
    if (next == due_.end()) break;
    Trial trial = std::move(*next);
    due_.erase(next);
    const bool is_plain = trial.turns % 2 == 0;
    // One run of a company serves all of its files that have come so far.
    const ShardIndex task =
        is_plain || !trial.company
            ? index
            : reunions_.try_emplace({*trial.company, trial.turns}, index).first->second;
    if (task == index) control = is_plain ? trial.plain : trial.as_started;
    if (control && !is_plain) invite(trial, *control, index);
    if (task != index && state_.shards[task].verdict) {
      end_turn(std::move(trial), state_.shards[task]);
    } else {
      trials_[task].push_back(std::move(trial));
    }
  }
  // A server would have to start again for a later one.
  if (!control && !questions_.empty() &&
      (is_room || state_.spec_of(questions_.front().work).service))
    control = control_of_skips();
  if (control) control->task_name = fmt::format("start-{}", index);
  return control;
}

void StartTriage::end_control(ShardIndex control) {
  const Shard& task = state_.shards[control];
  if (auto trials = trials_.extract(control)) {
    for (Trial& trial : trials.mapped()) end_turn(std::move(trial), task);
  }
  const auto asked = asked_.extract(control);
  if (!asked) return;
  const std::vector<Case> cases = final_cases(task);
  for (const Question& one : asked.mapped()) {
    if (!all_are(cases, one.cases, CaseOutcome::Skipped)) owe_plain_run(one.work, one.suspect);
    checked_skips_.insert(one.attempt);
    close(one.attempt, one.work);
  }
}

void StartTriage::end_turn(Trial trial, const Shard& control) {
  const std::vector<Case> cases = final_cases(control);
  const Outcome outcome = outcome_of(control);
  const bool was_plain = trial.turns % 2 == 0;
  if (was_plain && is_failure(outcome)) standing_causes_.insert(trial.cause);
  // A control that found no fork server and no neighbours ran plain, and can't blame the start.
  const bool was_as_started =
      !control.attempts.empty() &&
      (is_suspect(control.attempts.back()) || control.attempts.back().is_warm() || trial.company);
  const bool goes_on = was_plain
                           ? is_green(outcome) && all_are(cases, trial.cases, CaseOutcome::Passed)
                           : was_as_started && is_failure(outcome) &&
                                 all_are(cases, trial.cases, CaseOutcome::Failed);
  if (goes_on && ++trial.turns < kTurns) return due_.push_back(std::move(trial));
  if (goes_on) owe_plain_run(trial.work, trial.suspect);
  close(trial.attempt, trial.work);
}

void StartTriage::close(AttemptId attempt, const WorkItem& work) {
  is_open_[attempt] = false;
  cleared_.push_back(work.shard);
}

void StartTriage::owe_plain_run(const WorkItem& work, std::string suspect) {
  int last_round = 0;
  for (const Attempt& attempt : state_.shards[work.shard].attempts) {
    if (attempt.turn.part == work.part) last_round = std::max(last_round, attempt.turn.round);
  }
  run_.record(PlainRunOwed{work.shard, work.part, last_round + 1, std::move(suspect)});
}

void StartTriage::give_up() {
  guests_.clear();
  for (const Trial& trial : std::exchange(due_, {})) close(trial.attempt, trial.work);
  for (const auto& [control, trials] : std::exchange(trials_, {})) {
    for (const Trial& trial : trials) close(trial.attempt, trial.work);
  }
  for (const Question& one : std::exchange(questions_, {})) close(one.attempt, one.work);
  for (const auto& [control, questions] : std::exchange(asked_, {})) {
    for (const Question& one : questions) close(one.attempt, one.work);
  }
}

}  // namespace coord
