#include "coordinator/core/companies.h"

#include <algorithm>
#include <cmath>

#include "common/base/json_fields.h"
#include "coordinator/schedule/balance.h"
#include "coordinator/state/rounds.h"

namespace coord {
namespace {

// No result shows before its company ends, and a lost node loses them all.
constexpr std::size_t kMostMembers = 100;

bool is_of_file(const Case& one, std::string_view item) {
  return one.id.starts_with(item) &&
         (one.id.size() == item.size() || std::string_view(one.id).substr(item.size(), 2) == "::");
}

// A file that can't be imported fails as one case, which has the file's own id.
bool is_failed_import(const Case& one) {
  return one.outcome == CaseOutcome::Failed && !contains(one.id, "::");
}

std::vector<Case> cases_of_file(const std::vector<Case>& cases, std::string_view item) {
  std::vector<Case> own;
  std::ranges::copy_if(cases, std::back_inserter(own),
                       [&](const Case& one) { return is_of_file(one, item); });
  return own;
}

// What a company's attempt shows of its members.
class Showing {
 public:
  explicit Showing(const Shard& company)
      : spec_(company.spec),
        attempt_(company.attempts.back()),
        outcome_(attempt_.judgement.value_or(Judgement{}).outcome),
        cases_(cases_of(attempt_.reports)) {
    if (cases_.empty() && attempt_.first_failure && !attempt_.first_failure->id.empty())
      cases_.push_back(*attempt_.first_failure);
    for (const Companion& member : spec_.company)
      own_.push_back(cases_of_file(cases_, member.item));
    std::size_t owned = 0;
    for (const std::vector<Case>& own : own_) owned += own.size();
    has_strays_ = owned != cases_.size();
  }

  // Every failure of the attempt can be traced to a particular file.
  [[nodiscard]] bool has_culprits() const {
    return is_failure(outcome_) && !has_strays_ && has_failed_member() &&
           (only_cases_failed(spec_, attempt_.reports) ||
            std::ranges::any_of(cases_, is_failed_import));
  }

  enum class Part { None, Cases, Whole };
  // Whether a member gets nothing, the result of its own cases, or that of the whole process.
  [[nodiscard]] Part part_of(std::size_t member) const {
    const std::vector<Case>& own = own_[member];
    if (is_green(outcome_)) return has_strays_ ? Part::None : Part::Cases;
    if (outcome_ == Outcome::Lost || outcome_ == Outcome::Cancelled) return Part::Whole;
    if (count_cases(own, CaseOutcome::Failed) > 0)
      return has_culprits() && !ends_process(own) ? Part::Cases : Part::Whole;
    // A file can also fail at the end of the session or at the exit. A process that died never got
    // that far, so none of its files has passed.
    if (has_culprits()) return has_run(member) && !ends_process(cases_) ? Part::Cases : Part::None;
    // A failure that was seen must stand somewhere, until a control excuses it.
    const bool is_unclaimed = is_failure(outcome_) && !has_failed_member();
    return is_unclaimed && member == last_to_run() ? Part::Whole : Part::None;
  }

  [[nodiscard]] bool has_run(std::size_t member) const {
    return !own_[member].empty() && count_cases(own_[member], CaseOutcome::NotRun) == 0;
  }

  [[nodiscard]] const std::vector<Case>& cases(std::size_t member) const { return own_[member]; }

 private:
  static bool ends_process(const std::vector<Case>& own) {
    return std::ranges::any_of(
        own, [](const Case& one) { return one.ended_process || is_failed_import(one); });
  }

  [[nodiscard]] bool has_failed_member() const {
    return std::ranges::any_of(own_, [](const std::vector<Case>& own) {
      return count_cases(own, CaseOutcome::Failed) > 0;
    });
  }

  [[nodiscard]] std::size_t last_to_run() const {
    std::size_t last = own_.size() - 1;
    while (last > 0 && count_cases(own_[last], CaseOutcome::NotRun) == own_[last].size()) --last;
    return last;
  }

  const ShardSpec& spec_;
  const Attempt& attempt_;
  Outcome outcome_;
  std::vector<Case> cases_;
  std::vector<std::vector<Case>> own_;
  bool has_strays_ = false;  // Cases of no member.
};

// As if the process had run only these cases, and ended in good order.
void judge_alone(RankReport& rank) {
  const std::vector<Case> cases = std::move(rank.account.cases);
  const Judgement judgement = judge_ended_cases(cases);
  rank = {.rank = rank.rank,
          .exit = ExitStatus{is_green(judgement.outcome) ? 0 : 1},
          .account = {.outcome = judgement.outcome,
                      .reason = judgement.reason,
                      .cases = cases,
                      .blames_cases = !is_green(judgement.outcome),
                      .warm = rank.account.warm,
                      .uses_libraries = rank.account.uses_libraries}};
}

std::vector<NodeReport> reports_for(const Attempt& whole, const std::string& item,
                                    Showing::Part part, bool is_first) {
  std::vector<NodeReport> reports = whole.reports;
  for (NodeReport& report : reports) {
    if (!is_first) report.warnings = report.leftovers = {};
    for (RankReport& rank : report.ranks) {
      rank.account.cases = cases_of_file(rank.account.cases, item);
      if (part == Showing::Part::Cases) judge_alone(rank);
    }
    if (part != Showing::Part::Cases) continue;
    report.ending = Ending::Finished;
    report.exit = ExitStatus{};
    report.case_timed_out = report.fell_silent = false;
    report.overdue_cases.clear();
    if (report.ranks.size() == 1 && reports.size() == 1) report.exit = report.ranks.front().exit;
  }
  return reports;
}

void record_share(Recorder& run, const Attempt& whole, const Companion& member, Showing::Part part,
                  const CompanyShare& share, bool is_first) {
  const Shard& shard = run.state().shards[member.shard];
  const AttemptId id = run.state().last_attempt + 1;
  const WorkItem work{member.shard};
  std::vector<NodeReport> reports = reports_for(whole, member.item, part, is_first);
  Judgement judgement = part == Showing::Part::Cases ? judge(shard.spec, reports)
                                                     : whole.judgement.value_or(Judgement{});
  if (part == Showing::Part::Whole && judgement.outcome == Outcome::Failed) {
    // The reason counts the cases of all files, which says nothing of one that can't be imported.
    const std::vector<Case> own = cases_of(reports);
    const bool is_unimported = own.size() == 1 && own.front().id == member.item;
    judgement.reason = is_unimported && own.front().outcome == CaseOutcome::Failed
                           ? judge_ended_cases(own).reason
                           : "in the process that it shared, " + judgement.reason;
  }
  if (is_green(judgement.outcome) && time_in(cases_of(reports)) > shard.spec.timeout)
    judgement = {Outcome::TimedOut, "its cases took over " + format_duration(shard.spec.timeout)};
  run.record(AttemptStarted{id, static_cast<int>(shard.attempts.size()) + 1, work, whole.seats,
                            share, whole.server});
  if (whole.first_failure && is_of_file(*whole.first_failure, member.item))
    run.record(AttemptFailing{id, *whole.first_failure, whole.failed_as});
  for (std::size_t seat = 0; seat < reports.size(); ++seat)
    run.record(NodeReported{id, seat, std::move(reports[seat])});
  run.record(AttemptEnded{id, work, std::move(judgement), whole.excused});
}

std::size_t companies_wanted(const Estimates& estimates, const Demand& demand, Duration time,
                             std::size_t members) {
  // A company should take about a quarter of the whole run, so that the last one doesn't end long
  // after the other work.
  const double wanted =
      std::ceil(4 * to_seconds(time) / to_seconds(std::max(estimates.even_time(), Duration(1))));
  const auto room = static_cast<std::size_t>(std::max(estimates.room_for(demand), 1));
  const auto side_by_side =
      static_cast<std::size_t>(std::clamp(wanted, 1.0, static_cast<double>(room)));
  const std::size_t turns = (members - 1) / (side_by_side * kMostMembers) + 1;
  return std::min(side_by_side * turns, members);
}

}  // namespace

bool wants_company(const State& state, const Shard& shard) {
  const ShardSpec& spec = shard.spec;
  const bool was_cut_once = shard.attempts.size() == 1 && shard.attempts.front().company &&
                            !shard.attempts.front().discounted &&
                            result_of(shard, 0).judgement.outcome == Outcome::NotRun;
  return spec.role == Role::Test && spec.isolation == Isolation::None && fits_company(spec) &&
         spec.runs_all_cases() && (shard.attempts.empty() || was_cut_once) &&
         parts_of(state, shard) == 1;
}

std::string company_key(const ShardSpec& spec) {
  ShardSpec alike = spec;
  alike.id = entry_of(spec);
  alike.item.clear();
  alike.tags.clear();
  if (auto& size = alike.demand.footprint)
    size = Footprint{.is_learnt = size->is_learnt, .mib = size->is_learnt ? 0 : size->mib};
  alike.part<ShardOrder>() = {};
  return to_json_text(alike);
}

ShardSpec company_of(const State& state, std::vector<Companion> members) {
  const ShardSpec& first = state.shards[members.front().shard].spec;
  ShardSpec task = first;
  task.role = Role::Company;
  task.suite.clear();
  task.id += fmt::format(" and {} more", members.size() - 1);
  task.task_name = fmt::format("{}-{}", entry_of(first), state.shards.size());
  task.part<ShardOrder>() = {.needs = first.needs};  // They have ended, but choose its fork server.
  // A file that hangs, in its import or in a case, is still caught within its own `timeout`.
  task.case_timeout = std::min(first.timeout, first.case_timeout.value_or(first.timeout));
  task.idle_timeout = std::min(first.timeout, first.idle_timeout.value_or(first.timeout));
  task.timeout = from_seconds(to_seconds(first.timeout) * static_cast<double>(members.size()));
  for (const Companion& member : members) {
    const std::optional<Footprint>& own = state.shards[member.shard].spec.demand.footprint;
    if (task.demand.footprint && own) task.demand.footprint->widen_to(*own);
  }
  task.company = std::move(members);
  return task;
}

std::vector<std::vector<Companion>> form_companies(const State& state, const Estimates& estimates,
                                                   const std::vector<ShardIndex>& shards) {
  std::map<std::string, std::vector<ShardIndex>> alike;
  for (const ShardIndex index : shards)
    alike[company_key(state.shards[index].spec)].push_back(index);
  std::vector<std::vector<Companion>> companies;
  for (const auto& [key, files] : alike) {
    Duration sum{};
    std::vector<Duration> times;
    for (const ShardIndex index : files) {
      const ShardSpec& spec = state.shards[index].spec;
      const Duration time = estimates.time_of(spec).value_or(estimates.assumed_time(spec));
      sum = std::min(sum + time, kLongestDuration);
      // Files that take no time must be spread too.
      times.push_back(std::max(time, Duration(1)));
    }
    const Demand& demand = state.shards[files.front()].spec.demand;
    const std::size_t count = companies_wanted(estimates, demand, sum, files.size());
    for (const Bin& bin : fill_bins(times, count, BinTie::First)) {
      std::vector<Companion>& members = companies.emplace_back();
      for (const std::size_t file : bin.jobs)
        members.push_back({files[file], state.shards[files[file]].spec.item});
    }
  }
  // As plain pytest would run them.
  for (std::vector<Companion>& members : companies)
    std::ranges::sort(members, {}, &Companion::shard);
  return companies;
}

std::vector<ShardIndex> share_attempt(Recorder& run, ShardIndex company) {
  const Shard& task = run.state().shards[company];
  if (task.attempts.empty()) return {};
  const Attempt& whole = task.attempts.back();
  const Showing showing(task);
  std::vector<std::size_t> members;
  Duration in_cases{};
  for (std::size_t member = 0; member < task.spec.company.size(); ++member) {
    if (showing.part_of(member) == Showing::Part::None) continue;
    members.push_back(member);
    in_cases += time_in(showing.cases(member));
  }
  const Duration start_up = std::max(whole.end - whole.start - in_cases, Duration{});
  std::vector<ShardIndex> settled;
  CompanyShare share{company, task.spec.task_name, whole.start, whole.start};
  for (const std::size_t member : members) {
    share.start = share.end;
    share.end = std::min(whole.end, share.start + time_in(showing.cases(member)) +
                                        start_up / static_cast<int>(members.size()));
    const Companion& companion = task.spec.company[member];
    // After a `resume`, it may have its part already.
    const Shard& shard = run.state().shards[companion.shard];
    const auto is_it = [&](const Attempt& one) {
      return one.company && one.company->task == company;
    };
    if (shard.verdict || std::ranges::any_of(shard.attempts, is_it)) continue;
    record_share(run, whole, companion, showing.part_of(member), share, settled.empty());
    settled.push_back(companion.shard);
  }
  return settled;
}

std::vector<std::vector<ShardIndex>> regroup(const Shard& company) {
  std::vector<std::vector<ShardIndex>> groups(2);
  const auto showing = company.attempts.empty() ? std::nullopt : std::optional<Showing>(company);
  for (std::size_t member = 0; member < company.spec.company.size(); ++member) {
    const ShardIndex shard = company.spec.company[member].shard;
    if (showing && showing->has_culprits()) {
      groups[showing->has_run(member) ? 0 : 1].push_back(shard);
    } else {
      groups.push_back({shard});
    }
  }
  return groups;
}

}  // namespace coord
