#include "coordinator/history/history_record.h"

#include "coordinator/state/rounds.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

constexpr std::size_t kSkipsKept = 50;

std::optional<HistoryRecord::Timing> timing_of(const State& state, const Shard& shard,
                                               const std::vector<Case>& cases) {
  // The last whole attempt of each part.
  std::map<int, const Attempt*> parts;
  for (const Attempt& attempt : shard.attempts) {
    const Outcome outcome = attempt.judgement.value_or(Judgement{}).outcome;
    if (attempt.turn.only_cases.empty() && (is_green(outcome) || is_failure(outcome)))
      parts[attempt.turn.part] = &attempt;
  }
  if (static_cast<int>(parts.size()) != parts_of(state, shard)) return std::nullopt;

  HistoryRecord::Timing timing{.is_exact = is_green(outcome_of(shard))};
  const Seat& seat = parts.begin()->second->seats.front();
  if (!seat.gpus.empty())
    timing.model = state.nodes[seat.node].info.inventory.gpus[seat.gpus.front()].model;
  for (const auto& [part, attempt] : parts) {
    timing.time += (attempt->end - attempt->start) / state.run.options.repeat;
    timing.is_crowded |= !attempt->neighbours.empty();
    timing.peak_mib = std::max(timing.peak_mib, attempt->usage().peak_gpu_mib.value_or(0));
  }
  if (is_one_case(shard.spec)) return timing;
  Duration in_cases{};
  for (const Case& one : cases) {
    in_cases = std::min(in_cases + one.time, kLongestDuration);
    timing.cases +=
        fmt::format("{}{} {}{}", name_of(one.outcome).front(), one.time.count(), one.id, '\0');
  }
  // Each part paid for a start-up.
  if (in_cases < timing.time)
    timing.time = in_cases + (timing.time - in_cases) / shard.parts_in_repeat();
  return timing;
}

}  // namespace

std::optional<HistoryRecord> record_of(const State& state, const Shard& shard) {
  const Outcome outcome = outcome_of(shard);
  if (shard.spec.role != Role::Test || shard.attempts.empty() || outcome == Outcome::NotRun)
    return std::nullopt;
  // Some of its cases say nothing of the whole.
  if (!shard.spec.runs_all_cases() || !state.run.request.args.empty()) return std::nullopt;
  HistoryRecord record{.verdict = is_failure(outcome)         ? 'f'
                                  : outcome == Outcome::Flaky ? 'k'
                                                              : 'p'};
  const std::vector<Case> cases = final_cases(shard);
  std::size_t failed = 0;
  for (const Case& one : cases) {
    if (one.outcome == CaseOutcome::Failed && ++failed <= kFailedCasesKept)
      record.failed_cases += one.id + '\0';
  }
  record.timing = timing_of(state, shard, cases);
  record.needs_plain_start = !shard.plain_runs.empty() && outcome == Outcome::Flaky;
  // Only a green shard's skips have been checked.
  if (is_green(outcome) && (!is_one_case(shard.spec) || record.needs_plain_start)) {
    std::size_t kept = 0;
    record.skips.emplace();
    for (const auto& [digest, skipped] : skips_among(cases)) {
      if (++kept <= kSkipsKept) *record.skips += digest + '\0';
    }
  }
  return record;
}

UnitTimes units_from(Framework framework, std::string_view cases) {
  UnitTimes units;
  std::map<std::string_view, std::size_t> places;
  for (const std::string_view line : split(cases, '\0')) {
    const std::size_t space = line.find(' ');
    const auto time = space != std::string::npos && space > 1
                          ? parse_number<Duration::rep>(line.substr(1, space - 1))
                          : std::nullopt;
    if (!time || *time < 0 || Duration(*time) > kLongestDuration) continue;
    const std::string_view name = unit_of(framework, line.substr(space + 1));
    const auto [place, is_new] = places.try_emplace(name, units.size());
    if (is_new) units.emplace_back(name, Duration{});
    Duration& sum = units[place->second].second;
    sum = std::min(sum + Duration(*time), kLongestDuration);
  }
  return units;
}

}  // namespace coord
