#include "coordinator/core/shards.h"

#include <algorithm>

#include "coordinator/core/companies.h"
#include "coordinator/core/splitting.h"
#include "coordinator/metrics/measures.h"
#include "coordinator/state/rounds.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {

Findings with_nodes(const State& state, const ShardSpec& task, Findings findings,
                    std::size_t joined) {
  if (task.awaits_nodes) findings.nodes = state.nodes_by_name(joined);
  return findings;
}

Shards::Shards(Recorder& run, Scheduler& scheduler, const Triage& triage, StartTriage& starts,
               Duration earlier_tests_end)
    : run_(run),
      state_(run.state()),
      scheduler_(scheduler),
      triage_(triage),
      starts_(starts),
      earlier_tests_end_(earlier_tests_end) {
  const auto count = static_cast<ShardIndex>(state_.shards.size());
  for (ShardIndex index = 0; index < count; ++index) dependencies_.add(state_, index);
  for (ShardIndex index = 0; index < count; ++index) {
    if (state_.shards[index].verdict) {
      dependencies_.ended(state_, index);
      count_if_failed(index);
    } else {
      open(index);
    }
  }
}

void Shards::add(ShardSpec spec) {
  const auto shard = static_cast<ShardIndex>(state_.shards.size());
  run_.record(ShardAdded{std::move(spec)});
  dependencies_.add(state_, shard);
  scheduler_.expect(state_.shards[shard].spec);
  open(shard);
}

void Shards::open(ShardIndex shard) {
  open_.emplace(shard, Admitting{});
  to_admit_.push_back(shard);
}

void Shards::admit_ready() {
  for (; !to_admit_.empty(); to_admit_.pop_front()) admit(to_admit_.front());
}

void Shards::admit(ShardIndex shard) {
  const ShardSpec& spec = state_.shards[shard].spec;
  if (!spec.skip.empty()) return end(shard, {Outcome::Skipped, spec.skip});
  if (state_.stops(spec)) return end_unrun(shard, state_.stopping->reason);
  const Dependencies::Status status = dependencies_.check(state_, shard);
  if (std::holds_alternative<Dependencies::Held>(status)) return;
  if (const auto* barred = std::get_if<Dependencies::Barred>(&status))
    return end_unrun(shard, barred->reason);
  if (spec.role == Role::Expansion && !spec.awaits_nodes)
    return expand(shard, {}, {Outcome::Passed});
  if (!may_split(state_.shards[shard])) return queue_or_gather(shard);
  open_.at(shard) = Splitting{};
  to_split_.push_back(shard);
}

void Shards::split_ready() {
  for (const ShardIndex index : std::exchange(to_split_, {})) {
    const ShardSpec& spec = state_.shards[index].spec;
    std::optional<ShardIndex>& census = std::get<Splitting>(open_.at(index)).census;
    auto portions = plan_split(state_, scheduler_.estimates(), spec,
                               census ? &state_.shards[*census] : nullptr);
    if (portions) {
      if (!portions->empty()) run_.record(ShardSplit{index, std::move(*portions)});
      queue_or_gather(index);
    } else {
      census = static_cast<ShardIndex>(state_.shards.size());
      counted_[*census] = index;
      add(census_of(spec));
    }
  }
}

void Shards::queue_or_gather(ShardIndex index) {
  if (state_.stopping || !wants_company(state_, state_.shards[index])) return queue_parts(index);
  open_.at(index) = Gathering{};
  to_gather_.push_back(index);
}

void Shards::gather_ready() {
  gather(std::exchange(to_gather_, {}));
  // At once, so that no shorter work takes their place.
  admit_ready();
}

void Shards::gather(const std::vector<ShardIndex>& shards) {
  const Estimates& estimates = scheduler_.estimates();
  for (auto& members : form_companies(state_, estimates, shards)) {
    if (members.size() == 1) {
      queue_parts(members.front().shard);
      continue;
    }
    ShardSpec task = company_of(state_, std::move(members));
    task.estimate = estimates.time_of(state_, task.company);
    add(std::move(task));
  }
}

// For the members that got no part of its attempt.
void Shards::disband(const Shard& company) {
  for (std::vector<ShardIndex>& group : regroup(company)) {
    std::erase_if(group, [&](ShardIndex shard) {
      const auto open = open_.find(shard);
      return open == open_.end() || !std::holds_alternative<Gathering>(open->second) ||
             std::ranges::count(to_gather_, shard) > 0;
    });
    gather(group);
  }
}

void Shards::queue_parts(ShardIndex index) {
  const Shard& shard = state_.shards[index];
  if (state_.stops(shard.spec)) return end_unrun(index, state_.stopping->reason);
  std::vector<WorkItem> parts = work_left(shard, index, parts_of(state_, shard));
  if (parts.empty()) return conclude(index, {});
  open_.at(index) = Working{static_cast<int>(parts.size())};
  const auto is_unheard = [&](const Companion& one) {
    return state_.shards[one.shard].has_unheard_attempt();
  };
  const bool may_live =
      shard.has_unheard_attempt() || std::ranges::any_of(shard.spec.company, is_unheard);
  const Duration not_before = may_live ? earlier_tests_end_ : Duration{};
  for (WorkItem& work : parts) scheduler_.enqueue(std::move(work), not_before);
}

// A timeout counts only when its attempt has ended, since a stop would lose the test's stacks.
void Shards::on_news(const Attempt& attempt) {
  if (attempt.first_failure && !attempt.first_failure->id.empty() &&
      attempt.failed_as != Outcome::TimedOut)
    count_failure_early(attempt);
}

bool Shards::may_be_spared(const Shard& shard, std::string_view case_id) const {
  const Strings& known = shard.spec.forecast.failed_cases;
  return state_.run.options.spares_known && !known.empty() &&
         (case_id.empty() || known.size() >= kFailedCasesKept || contains(known, case_id));
}

void Shards::count_if_failed(ShardIndex shard) {
  const Shard& ended = state_.shards[shard];
  if (fails_run(ended) &&
      (!may_be_spared(ended) || label_of(ended).value_or(Label::Known) != Label::Known))
    failures_.insert(shard);
}

void Shards::count_failure_early(const Attempt& attempt) {
  const Shard& shard = state_.shards[attempt.turn.shard];
  if (may_be_spared(shard, attempt.first_failure.value_or(Case{}).id)) return;
  if (shard.spec.role == Role::Test && !shard.spec.soft_fail &&
      !has_retries_left(shard, attempt.turn) && !triage_.might_excuse(attempt) &&
      !StartTriage::is_suspect(attempt))
    failures_.insert(attempt.turn.shard);
}

void Shards::on_closed(const ClosedAttempt& closed) {
  const ShardSpec& spec = state_.shards[closed.shard].spec;
  if (Phase& phase = open_.at(closed.shard); std::holds_alternative<Gathering>(phase))
    phase = Working{1};
  if (closed.lives_until) scheduler_.hold_locks(spec, *closed.lives_until);
  if (state_.stops(spec)) {
    drop_part(closed.shard, state_.stopping->reason);
  } else if (const auto* withdrawn = std::get_if<Withdrawn>(&closed.end)) {
    queue_again(*withdrawn);
  } else {
    queue_follow_up(*std::get<Judged>(closed.end).attempt, closed.lives_until);
  }
}

void Shards::queue_again(const Withdrawn& withdrawn) {
  constexpr int kMaxRefusals = 10;
  constexpr Duration kWaitAfterRefusal = std::chrono::milliseconds(200);
  const ShardIndex shard = withdrawn.work.shard;
  const bool has_fault = !withdrawn.fault.empty();
  if (!withdrawn.given_up.empty()) return drop_part(shard, withdrawn.given_up);
  if (has_fault && ++working(shard).refusals >= kMaxRefusals)
    return drop_part(shard, "no node could start it: " + withdrawn.fault);
  scheduler_.enqueue(withdrawn.work, run_.now() + (has_fault ? kWaitAfterRefusal : Duration{}));
}

void Shards::queue_follow_up(const Attempt& ended, std::optional<Duration> lives_until) {
  const Shard& shard = state_.shards[ended.turn.shard];
  const Outcome outcome = ended.judgement.value_or(Judgement{}).outcome;
  if (outcome == Outcome::Lost) failures_.erase(ended.turn.shard);
  if (is_failure(outcome) && !failed_only_as_known(shard, ended)) count_failure_early(ended);
  std::optional<FollowUp> next = follow_up(shard, ended);
  if (!next) return finish_part(ended.turn.shard);
  if (outcome == Outcome::Lost && wants_company(state_, shard)) {
    earlier_tests_end_ = std::max(earlier_tests_end_, lives_until.value_or(Duration{}));
    return queue_or_gather(ended.turn.shard);
  }
  // The shard may be what takes nodes down, so other shards get the last node first.
  const auto usable = [](const Node& node) { return node.is_usable(); };
  next->turn.goes_last |=
      lives_until && std::count_if(state_.nodes.begin(), state_.nodes.end(), usable) <= 1;
  scheduler_.enqueue(std::move(next->turn),
                     std::max(run_.now() + next->delay, lives_until.value_or(Duration{})));
}

void Shards::on_departure(const Departure& departure) {
  switch (departure.kind) {
    case Departure::Kind::Expands: return expand(departure.shard, {}, {Outcome::Passed});
    case Departure::Kind::Failed: working(departure.shard).is_failed = true; [[fallthrough]];
    case Departure::Kind::Dropped: return drop_part(departure.shard, departure.reason);
    case Departure::Kind::Excused:
      if (!state_.shards[departure.shard].spec.apart.empty()) {
        run_.record(PartSkipped{departure.shard, departure.part, departure.reason});
        return finish_part(departure.shard);
      }
      if (--working(departure.shard).parts_left == 0)
        end(departure.shard, {Outcome::Skipped, departure.reason});
  }
}

void Shards::drop_part(ShardIndex shard, const std::string& reason) {
  working(shard).unfinished = reason;
  finish_part(shard);
}

void Shards::finish_part(ShardIndex shard) {
  if (--working(shard).parts_left == 0) conclude(shard, working(shard));
}

void Shards::reconsider(ShardIndex shard) {
  const auto open = open_.find(shard);
  if (open != open_.end() && std::holds_alternative<InDoubt>(open->second))
    conclude(shard, std::get<InDoubt>(open->second).work);
}

void Shards::end_trial(ShardIndex shard) {
  const auto open = open_.find(shard);
  if (open != open_.end() && std::holds_alternative<OnTrial>(open->second))
    conclude(shard, std::get<OnTrial>(open->second).work);
}

// None of its parts is queued or running.
void Shards::conclude(ShardIndex index, Working work) {
  const Shard& shard = state_.shards[index];
  Phase& phase = open_.at(index);
  if (state_.stopping && work.unfinished.empty()) work.unfinished = state_.stopping->reason;
  if (starts_.doubts(index)) {
    phase = OnTrial{std::move(work)};
    return;
  }
  if (const auto owed = work.unfinished.empty() ? owed_work(shard) : std::vector<WorkItem>{};
      !owed.empty()) {
    failures_.erase(index);
    phase = Working{static_cast<int>(owed.size()), work.refusals};
    for (const WorkItem& one : owed) scheduler_.enqueue(one);
    return;
  }
  Judgement verdict =
      weigh_measures(state_, shard, verdict_of(shard, parts_of(state_, shard), work.unfinished));
  if (work.is_failed && verdict.outcome == Outcome::NotRun) verdict.outcome = Outcome::Failed;
  // For a green shard, bad hardware could only turn `flaky` into `passed`. The shards that need it
  // don't wait for that.
  if (triage_.doubts(index) &&
      !(is_green(verdict.outcome) && dependencies_.is_awaited(state_, index))) {
    if (is_failure(verdict.outcome) && !shard.spec.soft_fail && !verdict.is_known &&
        !may_be_spared(shard))
      failures_.insert(index);
    if (!std::holds_alternative<InDoubt>(std::exchange(phase, InDoubt{std::move(work)})))
      run_.record(VerdictPending{index, std::move(verdict)});
  } else if (shard.spec.role != Role::Discovery || verdict.outcome == Outcome::NotRun) {
    end(index, std::move(verdict));
  } else {
    // Even a discovery that failed may have found files, and those still run.
    if (!is_green(verdict.outcome)) verdict.reason = "finding its tests failed: " + verdict.reason;
    expand(index, shard.attempts.back().reports.front().findings, std::move(verdict));
  }
}

void Shards::expand(ShardIndex task, Findings findings, Judgement verdict) {
  run_.step().expansions.push_back(
      {task, with_nodes(state_, state_.shards[task].spec, std::move(findings), state_.nodes.size()),
       is_green(verdict.outcome)});
  open_.at(task) = Expanding{std::move(verdict)};
}

void Shards::on_expanded(ShardIndex task) {
  end(task, std::get<Expanding>(open_.at(task)).verdict);
}

// It may have failed already, before a `resume`.
void Shards::end_unrun(ShardIndex index, const std::string& reason) {
  const Shard& shard = state_.shards[index];
  const Judgement verdict = verdict_of(shard, parts_of(state_, shard), reason);
  end(index, is_failure(verdict.outcome) ? verdict : Judgement{Outcome::NotRun, reason});
}

void Shards::end(ShardIndex shard, Judgement verdict) {
  run_.record(ShardEnded{shard, std::move(verdict)});
  open_.erase(shard);
  failures_.erase(shard);
  count_if_failed(shard);
  for (const ShardIndex released : dependencies_.ended(state_, shard))
    to_admit_.push_back(released);
  if (state_.shards[shard].spec.role == Role::Control) ended_controls_.push_back(shard);
  if (state_.shards[shard].spec.role == Role::Company) disband(state_.shards[shard]);
  if (const auto counted = counted_.extract(shard)) to_split_.push_back(counted.mapped());
}

void Shards::stop() {
  starts_.give_up();
  for (const WorkItem& work : scheduler_.remove_stopped())
    drop_part(work.shard, state_.stopping->reason);
  for (const ShardIndex shard : dependencies_.release_all()) to_admit_.push_back(shard);
}

void Shards::end_held() {
  for (const ShardIndex shard : dependencies_.release_all())
    end_unrun(shard, "it waits for tests that wait for each other");
}

std::vector<ShardIndex> Shards::in_doubt() const {
  std::vector<ShardIndex> shards;
  for (const auto& [shard, phase] : open_) {
    if (std::holds_alternative<InDoubt>(phase)) shards.push_back(shard);
  }
  return shards;
}

bool Shards::are_at_rest() const {
  const auto expands = [](const auto& one) {
    return std::holds_alternative<Expanding>(one.second);
  };
  return to_admit_.empty() && to_split_.empty() && to_gather_.empty() && ended_controls_.empty() &&
         !starts_.has_controls_due() && std::none_of(open_.begin(), open_.end(), expands);
}

std::vector<Wait> Shards::waits() const {
  std::vector<Wait> all;
  for (const auto& [what, held] : dependencies_.held(state_))
    all.push_back({held.front(), held.size(), "for " + what});
  if (const std::vector<ShardIndex> doubted = in_doubt(); !doubted.empty())
    all.push_back({doubted.front(), doubted.size(), "for a check of the hardware"});
  const auto add_those_in = [&]<class Kind>(Kind /*kind*/, const char* reason) {
    Wait wait{.reason = reason};
    for (const auto& [shard, phase] : open_) {
      if (std::holds_alternative<Kind>(phase) && wait.count++ == 0) wait.first = shard;
    }
    if (wait.count > 0) all.push_back(std::move(wait));
  };
  add_those_in(Gathering{}, "for the end of a process that several files share");
  add_those_in(OnTrial{}, "for a check in a fresh process");
  return all;
}

}  // namespace coord
