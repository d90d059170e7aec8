#include "common/model/judge.h"

#include <algorithm>
#include <limits>
#include <set>
#include <tuple>
#include <unordered_map>

namespace coord {
namespace {

using Reports = std::span<const NodeReport>;

using Ranks = std::vector<const RankReport*>;

Ranks ranks_of(Reports reports) {
  Ranks ranks;
  for (const NodeReport& node : reports) {
    for (const RankReport& rank : node.ranks) ranks.push_back(&rank);
  }
  return ranks;
}

const RankReport* first_to_fail(Ranks ranks) {
  std::erase_if(ranks, [](const RankReport* rank) {
    const Outcome outcome = rank->account.outcome;
    return is_green(outcome) || outcome == Outcome::TimedOut || rank->interrupted;
  });
  // A rank can notice a broken connection, and exit, while the one that broke it still shuts down.
  const auto order = [](const RankReport* rank) {
    return std::tuple(rank->lost_peer, rank->after_alarm,
                      rank->ended_at.value_or(std::numeric_limits<std::int64_t>::max()));
  };
  const auto first = std::min_element(ranks.begin(), ranks.end(),
                                      [&](auto* a, auto* b) { return order(a) < order(b); });
  return first == ranks.end() ? nullptr : *first;
}

// Whether a node that serves the head has no say in the outcome.
bool is_excused(const ShardSpec& spec, const RankReport& worker, const RankReport& head) {
  if (worker.interrupted || is_green(worker.account.outcome)) return true;
  // It may stumble over the head's exit before its own node has heard of that.
  return !spec.workers.empty() && !head.after_alarm && head.ended_at && worker.ended_at &&
         *worker.ended_at >= *head.ended_at;
}

Judgement judge_timeout(const ShardSpec& spec, Reports reports) {
  for (const NodeReport& node : reports) {
    if (node.overdue_cases.empty()) continue;
    return {Outcome::TimedOut, fmt::format("a case timed out after {} in {}",
                                           format_duration(spec.case_timeout.value_or(Duration{})),
                                           shorten(join(node.overdue_cases, ", "), 500))};
  }
  std::string where;
  bool fell_silent = false;
  for (const NodeReport& node : reports) {
    fell_silent |= node.fell_silent;
    if (where.empty() && node.ending == Ending::TimedOut) where = node.fault;
  }
  for (const RankReport* rank : ranks_of(reports)) {
    if (where.empty() && rank->account.outcome == Outcome::TimedOut) where = rank->account.reason;
  }
  const std::string what =
      fell_silent ? "no output for " + format_duration(spec.idle_timeout.value_or(Duration{}))
                  : "timed out after " + format_duration(spec.timeout);
  return {Outcome::TimedOut, where.empty() ? what : what + " " + where};
}

std::optional<Judgement> judge_endings(const ShardSpec& spec, Reports reports) {
  const auto ended = [&](Ending ending) -> const NodeReport* {
    const auto found = std::find_if(reports.begin(), reports.end(),
                                    [&](const NodeReport& node) { return node.ending == ending; });
    return found == reports.end() ? nullptr : &*found;
  };
  if (const NodeReport* lost = ended(Ending::Lost)) return Judgement{Outcome::Lost, lost->fault};
  if (const NodeReport* bare = ended(Ending::NoContainer))
    return Judgement{Outcome::NotRun, bare->fault};
  if (ended(Ending::TimedOut) != nullptr) return judge_timeout(spec, reports);
  for (const NodeReport& node : reports) {
    if (!node.fault.empty()) return Judgement{Outcome::Failed, node.fault};
  }
  if (ended(Ending::Cancelled) != nullptr) return Judgement{Outcome::Cancelled, "cancelled"};
  return std::nullopt;
}

// Of a failed attempt in which no rank is to blame by its own exit: the one that left the others.
const RankReport* first_to_leave(const Ranks& ranks, const RankReport* culprit) {
  const auto is_hurt = [](const RankReport* rank) { return !is_green(rank->account.outcome); };
  if ((culprit != nullptr && !culprit->lost_peer) ||
      std::none_of(ranks.begin(), ranks.end(), is_hurt))
    return nullptr;
  const RankReport* first = nullptr;
  for (const RankReport* rank : ranks) {
    if (is_hurt(rank) || !rank->ended_at || rank->after_alarm) continue;
    if (first == nullptr || rank->ended_at < first->ended_at) first = rank;
  }
  return first;
}

// Ranks may differ in their cases on purpose, but not in silence; and one without any tested
// nothing.
Judgement compare_cases(const Ranks& ranks, Judgement passed) {
  const auto has_fewer = [](const RankReport* a, const RankReport* b) {
    return a->account.cases.size() < b->account.cases.size();
  };
  const auto [fewest, most] = std::minmax_element(ranks.begin(), ranks.end(), has_fewer);
  if (!has_fewer(*fewest, *most)) return passed;
  const std::string what = fmt::format("rank {} had {}, and rank {} had {}", (*fewest)->rank,
                                       count_of((*fewest)->account.cases.size(), "case"),
                                       (*most)->rank, (*most)->account.cases.size());
  if ((*fewest)->account.cases.empty()) return {Outcome::Failed, what};
  return {passed.outcome, passed.reason + "; " + what};
}

std::size_t ranks_expected(const ShardSpec& spec, Reports reports) {
  if (spec.launcher == Launcher::None) return 1;
  return reports.size() *
         (spec.ranks_per_node > 0 ? spec.ranks_per_node : reports.front().ranks.size());
}

Judgement judge_ranks(const ShardSpec& spec, Reports reports) {
  Ranks ranks = ranks_of(reports);
  const std::size_t reported = ranks.size();
  const std::size_t expected = ranks_expected(spec, reports);
  if (ranks.empty() || reported != expected) {
    return {Outcome::Failed,
            fmt::format("{} of {} reported a result", reported, count_of(expected, "rank"))};
  }
  const auto unfinished = std::count_if(ranks.begin(), ranks.end(),
                                        [](const RankReport* rank) { return rank->interrupted; });
  if (ends_with_head(spec)) {
    std::erase_if(ranks, [&, head = ranks.front()](const RankReport* rank) {
      return rank != head && is_excused(spec, *rank, *head);
    });
  }
  const RankReport* culprit = first_to_fail(ranks);
  const RankReport* worst =
      culprit != nullptr ? culprit
                         : *std::max_element(ranks.begin(), ranks.end(), [](auto* a, auto* b) {
                             return a->account.outcome < b->account.outcome;
                           });
  Judgement judgement{worst->account.outcome, worst->account.reason};
  if (spec.launcher == Launcher::None) return judgement;
  const RankReport* leaver = first_to_leave(ranks, culprit);
  const std::string before =
      leaver != nullptr ? fmt::format("rank {} left first, with code 0; then ", leaver->rank) : "";
  if (culprit == nullptr) {
    for (const NodeReport& node : reports) {
      if (!node.late_fault.empty()) return {Outcome::Failed, before + node.late_fault};
    }
    const std::optional<ExitStatus>& launcher = reports.front().exit;
    if (launcher && launcher->code != 0)
      return {Outcome::Failed, before + "the launcher " + launcher->describe()};
  }
  if (!is_green(judgement.outcome))
    return {judgement.outcome, fmt::format("{}rank {}: {}", before, worst->rank, judgement.reason)};
  if (unfinished > 0 && spec.workers.empty())
    judgement.reason =
        fmt::format("{} still ran when the head had ended", count_of(unfinished, "node"));
  return judgement.outcome == Outcome::Passed ? compare_cases(ranks, judgement) : judgement;
}

void name_failed_ranks(std::vector<Case>& cases, const Ranks& ranks) {
  std::unordered_map<std::string_view, std::vector<int>> failed_on;
  for (const RankReport* rank : ranks) {
    for (const Case& one : rank->account.cases) {
      if (one.outcome == CaseOutcome::Failed) failed_on[one.id].push_back(rank->rank);
    }
  }
  for (Case& one : cases) {
    const auto found = failed_on.find(one.id);
    if (found == failed_on.end()) continue;
    const std::size_t more = found->second.size() - 1;
    one.message = fmt::format("rank {}{}: {}", found->second.front(),
                              more > 0 ? fmt::format(" and {} more", more) : "", one.message);
  }
}

}  // namespace

Judgement judge(const ShardSpec& spec, Reports reports) {
  if (auto cut_short = judge_endings(spec, reports)) return *cut_short;
  // Any other end of a server is a fault.
  if (spec.role == Role::Service) return {Outcome::Passed, "it was no longer needed"};
  Judgement judgement = judge_ranks(spec, reports);
  if (!is_green(judgement.outcome))
    return {std::max(judgement.outcome, Outcome::Failed), judgement.reason};
  if (std::string why = broken_promise(spec, reports); !why.empty()) return {Outcome::Failed, why};
  return judgement;
}

Judgement judge_ended_cases(const std::vector<Case>& cases) {
  const std::size_t failed = count_cases(cases, CaseOutcome::Failed);
  const std::size_t not_run = count_cases(cases, CaseOutcome::NotRun);
  const std::size_t passed = count_cases(cases, CaseOutcome::Passed);
  const std::size_t skipped = count_cases(cases, CaseOutcome::Skipped);
  const std::string all = count_of(cases.size(), "case");
  if (failed > 0) {
    return {Outcome::Failed, fmt::format("{} of {} failed", failed, all) +
                                 (not_run > 0 ? fmt::format(", and {} never ran", not_run) : "")};
  }
  if (not_run > 0) return {Outcome::Failed, fmt::format("{} of {} never ran", not_run, all)};
  if (cases.empty()) return {Outcome::Skipped, std::string(kNoCases)};
  if (passed == 0) return {Outcome::Skipped, fmt::format("{} skipped", skipped)};
  return {Outcome::Passed, fmt::format("{} passed", passed) +
                               (skipped > 0 ? fmt::format(", {} skipped", skipped) : "")};
}

bool only_cases_failed(const ShardSpec& spec, Reports reports) {
  const auto ran_well = [](const NodeReport& node) {
    return node.ending <= Ending::TimedOut && node.fault.empty();
  };
  const Ranks ranks = ranks_of(reports);
  if (!std::all_of(reports.begin(), reports.end(), ran_well) ||
      ranks.size() != ranks_expected(spec, reports) || !broken_promise(spec, reports).empty())
    return false;
  bool any_failed = false;
  for (const RankReport* rank : ranks) {
    if (is_green(rank->account.outcome) || rank->interrupted) continue;
    if (!rank->account.blames_cases && !is_one_case(spec)) return false;
    any_failed = true;
  }
  // Some rank must know all cases, or those that no rank has named could go without running.
  return any_failed &&
         std::ranges::any_of(ranks, [](auto* rank) { return rank->account.knows_all_cases; });
}

const RankReport* first_failed_rank(Reports reports) { return first_to_fail(ranks_of(reports)); }

void merge_worst(std::vector<Case>& cases, const std::vector<Case>& more) {
  if (cases.empty()) {
    cases = more;
    return;
  }
  const auto gravity = [](const Case& one) {
    return std::tuple(one.outcome, one.is_unexcused_failure(), one.flaky);
  };
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < cases.size(); ++i) places.emplace(cases[i].id, i);
  for (const Case& one : more) {
    const auto [place, is_new] = places.emplace(one.id, cases.size());
    if (is_new) {
      cases.push_back(one);
    } else if (Case& kept = cases[place->second]; gravity(one) > gravity(kept)) {
      kept = one;
    }
  }
}

std::vector<Case> cases_of(Reports reports) {
  std::vector<Case> cases;
  Ranks ranks = ranks_of(reports);
  // Of equal outcomes the first counts, so a case tells the cause and not its consequence.
  std::stable_partition(ranks.begin(), ranks.end(),
                        [first = first_to_fail(ranks)](auto* rank) { return rank == first; });
  for (const RankReport* rank : ranks) merge_worst(cases, rank->account.cases);
  if (ranks.size() < 2) return cases;
  name_failed_ranks(cases, ranks);
  // A rank without a list of its cases knows only those that it has reached.
  for (const RankReport* rank : ranks) {
    if (rank->account.knows_all_cases || !rank->account.blames_cases) continue;
    std::set<std::string_view> reached;
    for (const Case& one : rank->account.cases) reached.insert(one.id);
    for (Case& one : cases) {
      if (one.outcome == CaseOutcome::Passed && !reached.contains(one.id))
        one = {.id = one.id, .message = fmt::format("rank {} ended before this case", rank->rank)};
    }
  }
  return cases;
}

std::size_t count_cases(const std::vector<Case>& cases, CaseOutcome outcome) {
  return std::count_if(cases.begin(), cases.end(),
                       [&](const Case& one) { return one.outcome == outcome; });
}

std::string broken_promise(const ShardSpec& spec, Reports reports) {
  if (std::string why = forbidden_output(spec, reports); !why.empty()) return why;
  for (const std::string& pattern : spec.expect.required) {
    if (!output_held(reports, pattern)) return "the output lacks the expected " + quote(pattern);
  }
  for (const NodeReport& node : reports) {
    if (!node.late_fault.empty()) return node.late_fault;
  }
  return {};
}

std::string forbidden_output(const ShardSpec& spec, Reports reports) {
  for (const std::string& pattern : spec.expect.forbidden) {
    if (output_held(reports, pattern)) return "the output matches `not_output` " + quote(pattern);
  }
  return {};
}

bool output_held(Reports reports, const std::string& pattern) {
  return std::any_of(reports.begin(), reports.end(),
                     [&](const NodeReport& node) { return contains(node.matched, pattern); });
}

}  // namespace coord
