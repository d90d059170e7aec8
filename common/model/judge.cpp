#include "common/model/judge.h"

#include <algorithm>
#include <unordered_map>

namespace coord {
namespace {

using Reports = std::span<const NodeReport>;

std::optional<Judgement> judge_endings(const ShardSpec& spec, Reports reports) {
  const auto ended = [&](Ending ending) -> const NodeReport* {
    const auto found = std::find_if(reports.begin(), reports.end(),
                                    [&](const NodeReport& node) { return node.ending == ending; });
    return found == reports.end() ? nullptr : &*found;
  };
  if (const NodeReport* lost = ended(Ending::Lost)) return Judgement{Outcome::Lost, lost->fault};
  if (const NodeReport* late = ended(Ending::TimedOut)) {
    std::string where = late->fault;
    if (where.empty() && !late->ranks.empty()) where = late->ranks.front().account.reason;
    const std::string what =
        late->fell_silent
            ? "no output for " + format_duration(spec.idle_timeout.value_or(Duration{}))
            : "timed out after " + format_duration(spec.timeout);
    return Judgement{Outcome::TimedOut, where.empty() ? what : what + " " + where};
  }
  for (const NodeReport& node : reports) {
    if (!node.fault.empty()) return Judgement{Outcome::Failed, node.fault};
  }
  if (ended(Ending::Cancelled) != nullptr) return Judgement{Outcome::Cancelled, "cancelled"};
  return std::nullopt;
}

Judgement judge_ranks(const ShardSpec& spec, Reports reports) {
  // A rank that failed by itself explains more than those that were ended because of it.
  const auto weight = [](const RankReport& rank) {
    const Outcome outcome = rank.account.outcome;
    return std::pair(!is_green(outcome) && !rank.interrupted, outcome);
  };
  const RankReport* worst = nullptr;
  std::size_t reported = 0;
  for (const NodeReport& node : reports) {
    reported += node.ranks.size();
    for (const RankReport& rank : node.ranks) {
      if (worst == nullptr || weight(rank) > weight(*worst)) worst = &rank;
    }
  }
  const std::size_t expected =
      spec.launcher == Launcher::None
          ? 1
          : reports.size() *
                (spec.ranks_per_node > 0 ? spec.ranks_per_node : reports.front().ranks.size());
  if (worst == nullptr || reported != expected) {
    return {Outcome::Failed,
            fmt::format("{} of {} reported", reported, count_of(expected, "rank"))};
  }
  Judgement judgement{worst->account.outcome, worst->account.reason};
  if (spec.launcher == Launcher::None) return judgement;
  if (!weight(*worst).first) {
    for (const NodeReport& node : reports) {
      if (!node.late_fault.empty()) return {Outcome::Failed, node.late_fault};
    }
    const std::optional<ExitStatus>& launcher = reports.front().exit;
    if (launcher && launcher->code != 0)
      return {Outcome::Failed, "the launcher " + launcher->describe()};
  }
  if (!is_green(judgement.outcome)) {
    judgement.reason = fmt::format("rank {}: {}", worst->rank, judgement.reason);
  }
  return judgement;
}

std::string broken_promise(const ShardSpec& spec, Reports reports) {
  for (const std::string& pattern : spec.expect.forbidden) {
    if (output_held(reports, pattern)) return "the output matches `not_output` " + quote(pattern);
  }
  for (const std::string& pattern : spec.expect.required) {
    if (!output_held(reports, pattern)) return "the output lacks the expected " + quote(pattern);
  }
  for (const NodeReport& node : reports) {
    if (!node.late_fault.empty()) return node.late_fault;
  }
  return {};
}

}  // namespace

Judgement judge(const ShardSpec& spec, Reports reports) {
  if (auto cut_short = judge_endings(spec, reports)) return *cut_short;
  Judgement judgement = judge_ranks(spec, reports);
  if (!is_green(judgement.outcome))
    return {std::max(judgement.outcome, Outcome::Failed), judgement.reason};
  if (std::string why = broken_promise(spec, reports); !why.empty()) return {Outcome::Failed, why};
  return judgement;
}

void merge_worst(std::vector<Case>& cases, const std::vector<Case>& more) {
  if (cases.empty()) {
    cases = more;
    return;
  }
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < cases.size(); ++i) places.emplace(cases[i].id, i);
  for (const Case& one : more) {
    const auto [place, is_new] = places.emplace(one.id, cases.size());
    if (is_new) {
      cases.push_back(one);
    } else if (one.outcome > cases[place->second].outcome) {
      cases[place->second] = one;
    }
  }
}

std::vector<Case> cases_of(Reports reports) {
  std::vector<Case> cases;
  for (const NodeReport& node : reports) {
    for (const RankReport& rank : node.ranks) merge_worst(cases, rank.account.cases);
  }
  return cases;
}

std::size_t count_cases(const std::vector<Case>& cases, CaseOutcome outcome) {
  return std::count_if(cases.begin(), cases.end(),
                       [&](const Case& one) { return one.outcome == outcome; });
}

bool output_held(Reports reports, const std::string& pattern) {
  return std::any_of(reports.begin(), reports.end(),
                     [&](const NodeReport& node) { return contains(node.matched, pattern); });
}

}  // namespace coord
