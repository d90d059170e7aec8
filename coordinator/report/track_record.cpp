#include "coordinator/report/track_record.h"

#include <algorithm>

#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

// History has the cases of only the last run, so the failures before it may have been others'.
bool may_owe_streak_to_others(const Shard& shard) {
  if (shard.spec.forecast.failed_cases.size() > 1) return true;
  if (!shard.known_failures || is_one_case(shard.spec)) return false;
  return std::ranges::any_of(final_cases(shard), [&](const Case& one) {
    return std::ranges::any_of(*shard.known_failures, [&](const KnownFailure& entry) {
      return entry.names(shard.spec.id, one.id);
    });
  });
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
  std::size_t failed = 0;
  record.is_new_failure = record.failed_in_a_row == 0;
  for (const Case& one : final_cases(shard)) {
    if (one.is_unexcused_failure() && ++failed <= kFailedCasesKept)
      record.is_new_failure |= !contains(forecast.failed_cases, one.id);
  }
  return record;
}

std::string track_remark(const Shard& shard) {
  const auto record = track_record_of(shard);
  if (!record) return {};
  const bool failed =
      shard.verdict && is_failure(shard.verdict->outcome) && !shard.verdict->is_known;
  Strings remarks;
  if (failed && record->is_new_failure) {
    remarks.emplace_back("new");
  } else if (failed) {
    remarks.push_back(record->failed_in_a_row == 1 || may_owe_streak_to_others(shard)
                          ? "known: as in the last run"
                          : fmt::format("known: as in the last {} runs", record->failed_in_a_row));
  }
  if (record->is_flaky() || (record->flaky_runs > 0 && outcome_of(shard) == Outcome::Flaky))
    remarks.push_back(fmt::format("flaky in {} of the last {}", record->flaky_runs,
                                  count_of(record->runs, "run")));
  return join(remarks, "; ");
}

}  // namespace coord
