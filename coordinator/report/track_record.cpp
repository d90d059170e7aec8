#include "coordinator/report/track_record.h"

#include <algorithm>

#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

// For a run from before failures had labels.
bool has_case_that_passed_last(const Shard& shard) {
  std::size_t failed = 0;
  return std::ranges::any_of(final_cases(shard), [&](const Case& one) {
    return one.is_unexcused_failure() && ++failed <= kFailedCasesKept &&
           !contains(shard.spec.forecast.failed_cases, one.id);
  });
}

std::string label_remark(const Shard& shard, const std::optional<TrackRecord>& record) {
  const Label label = label_of(shard).value_or(!record                  ? Label::Unknown
                                               : record->is_new_failure ? Label::New
                                                                        : Label::Known);
  if (label == Label::Unknown && !record) return {};
  if (label != Label::Known) return std::string(name_of(label));
  std::optional<int> streak;
  for (const auto& [id, one] : shard.attributions) {
    if (one.label == Label::Known) streak = std::min(one.streak, streak.value_or(one.streak));
  }
  return streak > 1 ? fmt::format("known: as in the last {} runs", *streak)
                    : "known: as in the last run";
}

std::map<Label, std::size_t> count_labels(const State& state) {
  std::map<Label, std::size_t> counts;
  for (const Shard& shard : state.shards) {
    if (shard.attributions.empty()) continue;
    for (const FailedCase& failure : failed_cases_of(shard)) {
      if (const Attribution* one = shard.attribution_of(failure.result.id)) ++counts[one->label];
    }
  }
  return counts;
}

}  // namespace

std::optional<TrackRecord> track_record_of(const Shard& shard) {
  const Forecast& forecast = shard.spec.forecast;
  const std::string& verdicts = forecast.verdicts;
  if (verdicts.empty()) return std::nullopt;
  TrackRecord record{.runs = verdicts.size(),
                     .failed_in_a_row = verdicts.size() - (verdicts.find_last_not_of('f') + 1)};
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    const bool is_lone = i > 0 && verdicts.compare(i - 1, 3, "pfp") == 0;
    record.flaky_runs += verdicts[i] == 'k' || is_lone ? 1 : 0;
  }
  if (!is_failure(outcome_of(shard))) return record;
  const std::optional<Label> label = label_of(shard);
  record.is_new_failure = record.failed_in_a_row == 0 ||
                          (label ? label == Label::New : has_case_that_passed_last(shard));
  return record;
}

std::string track_remark(const Shard& shard) {
  const auto record = track_record_of(shard);
  const bool failed =
      shard.verdict && is_failure(shard.verdict->outcome) && !shard.verdict->is_known;
  std::string label = failed ? label_remark(shard, record) : "";
  if (!record ||
      (!record->is_flaky() && (record->flaky_runs == 0 || outcome_of(shard) != Outcome::Flaky)))
    return label;
  const bool says_more = !label.empty() && label_of(shard) != Label::Flaky;
  return fmt::format("{}flaky in {} of the last {}", says_more ? label + "; " : "",
                     record->flaky_runs, count_of(record->runs, "run"));
}

std::string origin_of(const Attribution& failure) {
  Strings commits;
  const bool has_origin = failure.label == Label::New || failure.label == Label::Known;
  if (has_origin && !failure.last_pass.empty() && failure.last_pass == failure.first_fail) {
    commits.push_back(
        fmt::format("has both passed and failed at {}", abbreviated(failure.last_pass)));
  } else if (has_origin) {
    if (!failure.last_pass.empty())
      commits.push_back(fmt::format("last passed at {}", abbreviated(failure.last_pass)));
    if (!failure.first_fail.empty())
      commits.push_back(fmt::format("first failed at {}", abbreviated(failure.first_fail)));
  }
  Strings parts;
  if (!commits.empty()) parts.push_back(join(commits, ", "));
  if (!failure.owners.empty()) parts.push_back("owned by " + join(failure.owners, " "));
  return join(parts, "; ");
}

std::string origin_of(const State& state, const Cause& cause) {
  std::optional<Attribution> all;
  for (const auto& [shard, failure] : cause.victims) {
    const Attribution* one = state.shards[shard].attribution_of(failure.result.id);
    if (one == nullptr) continue;
    if (!all) all = *one;
    if (one->last_pass != all->last_pass) all->last_pass.clear();
    if (one->first_fail != all->first_fail) all->first_fail.clear();
    for (const std::string& owner : one->owners) {
      if (!contains(all->owners, owner)) all->owners.push_back(owner);
    }
  }
  return all ? origin_of(*all) : "";
}

bool has_labels(const State& state) {
  return std::ranges::any_of(state.shards, [](const Shard& shard) {
    return std::ranges::any_of(shard.attributions,
                               [](const auto& one) { return one.second.label != Label::Unknown; });
  });
}

std::string label_counts(const State& state) {
  const std::map<Label, std::size_t> counts = count_labels(state);
  if (counts.empty()) return {};
  if (!has_labels(state) && state.base.empty()) {
    const std::string& base = state.run.request.base;
    return base.empty() ? ""
                        : fmt::format("there is no run of {} to tell which failures are new", base);
  }
  Strings parts{counts.contains(Label::New) ? count_of(counts.at(Label::New), "new failure")
                                            : "no new failure"};
  // Among the unknown there may be new ones.
  if (!counts.contains(Label::New) && counts.contains(Label::Unknown)) parts.clear();
  for (const auto& [label, count] : counts) {
    if (label != Label::New) parts.push_back(fmt::format("{} {}", count, name_of(label)));
  }
  if (!state.base.empty()) parts.push_back("against " + state.base);
  if (state.stopping && !counts.contains(Label::New)) parts.emplace_back("before the run stopped");
  return join(parts, ", ");
}

Strings slower_lines(const State& state) {
  // A shard's start can take this long when it waits for imports that later shards share.
  constexpr Duration kLeastLoss = std::chrono::seconds(2);
  std::multimap<Duration, std::string, std::greater<>> by_loss;
  for (const Shard& shard : state.shards) {
    if (shard.spec.role != Role::Test || outcome_of(shard) != Outcome::Passed ||
        shard.attempts.size() != 1 || !shard.attempts.front().neighbours.empty())
      continue;
    const Attempt& attempt = shard.attempts.front();
    const Seat& seat = attempt.seats.front();
    const auto usual = shard.spec.forecast.base_times.find(
        seat.gpus.empty() ? "" : state.nodes[seat.node].info.inventory.gpus[seat.gpus[0]].model);
    const Duration time = attempt.end - attempt.start;
    if (usual == shard.spec.forecast.base_times.end() ||
        time - usual->second < std::max(usual->second, kLeastLoss))
      continue;
    by_loss.emplace(time - usual->second,
                    fmt::format("{} got slower, from {} to {}", shard.spec.id,
                                format_duration(usual->second), format_duration(time)));
  }
  Strings lines;
  for (auto& [loss, line] : by_loss) lines.push_back(std::move(line));
  return lines;
}

}  // namespace coord
