#include "coordinator/history/history_record.h"

#include "coordinator/metrics/scaling.h"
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
  for (const Case& one : cases) {
    timing.cases +=
        fmt::format("{}{} {}{}", name_of(one.outcome).front(), one.time.count(), one.id, '\0');
  }
  // Each part paid for a start-up.
  const Duration in_cases = time_in(cases);
  if (in_cases < timing.time)
    timing.time = in_cases + (timing.time - in_cases) / shard.parts_in_repeat();
  return timing;
}

// Of the attempts that failed.
double wasted_gpu_seconds(const Shard& shard) {
  double seconds = 0;
  for (const Attempt& attempt : shard.attempts) {
    if (!is_failure(attempt.judgement.value_or(Judgement{}).outcome)) continue;
    for (const Seat& seat : attempt.seats) {
      seconds += to_seconds(attempt.end - attempt.start) * static_cast<double>(seat.gpus.size()) *
                 seat.share / kWholeGpu;
    }
  }
  return seconds;
}

std::vector<ShardEntry::CaseEntry> case_entries(const Shard& shard,
                                                const std::vector<Case>& cases) {
  using enum CaseResult::Kind;
  std::vector<ShardEntry::CaseEntry> entries;
  std::set<std::string_view> passed_on_retry;
  for (const Case& one : cases) {
    if (one.flaky) passed_on_retry.insert(one.id);
    if (one.outcome == CaseOutcome::Passed && !shard.attributions.contains(one.id))
      entries.push_back({one.id});
  }
  for (const auto& [id, one] : shard.attributions) {
    entries.push_back({id,
                       {passed_on_retry.contains(id) ? Flaky : Failed, one.cause},
                       wasted_gpu_seconds(shard) / static_cast<double>(shard.attributions.size())});
  }
  return entries;
}

void add_metrics(const State& state, const Shard& shard, ShardEntry& entry) {
  for (const Measure& measure : measures_of(state, shard)) {
    SeriesName name{measure.name, measure.model, measure.spec->unit, measure.spec->better};
    if (const auto& rule = measure.spec->scaling; rule && shard.spec.matrix.contains(rule->over)) {
      name.curve = scaling_label(shard.spec, rule->over);
      name.over = rule->over;
      name.size = shard.spec.matrix.at(rule->over);
    }
    entry.measures.emplace_back(std::move(name), measure.values.median);
  }
}

}  // namespace

Strings texts_in(std::string_view bytes) {
  Strings texts;
  for (const std::string_view text : split(bytes, '\0')) {
    if (!text.empty()) texts.emplace_back(text);
  }
  return texts;
}

std::optional<HistoryRecord> record_of(const State& state, const Shard& shard) {
  using enum CaseResult::Kind;
  const Outcome outcome = outcome_of(shard);
  const bool is_test = shard.spec.role == Role::Test;
  // A failure without a cause isn't logged, since any later failure would seem to be the same.
  if ((!is_test && shard.spec.role != Role::Discovery) || shard.attempts.empty() ||
      outcome == Outcome::NotRun || (is_failure(outcome) && shard.attributions.empty()))
    return std::nullopt;

  const Request& request = state.run.request;
  const std::vector<Case> cases = is_test ? final_cases(shard) : std::vector<Case>{};
  HistoryRecord record{.entry = {.id = shard.spec.id, .cases = case_entries(shard, cases)}};
  // A run of only some cases says nothing of the whole shard.
  if (!shard.spec.runs_all_cases()) return record;
  const bool has_arguments = !request.args.empty() || request.has_implied_args;
  if (!has_arguments || !is_test)
    record.entry.whole = is_failure(outcome) ? Failed : outcome == Outcome::Flaky ? Flaky : Passed;
  if (record.entry.whole == Failed && (count_cases(cases, CaseOutcome::NotRun) > 0 ||
                                       shard.attributions.contains(own_case_id(shard.spec))))
    record.entry.whole = Unreached;
  if (!is_test) return record;

  record.timing = timing_of(state, shard, cases);
  if (record.timing) record.timing->may_be_partial = has_arguments;
  if (const auto& timing = record.timing;
      timing && timing->is_exact && !timing->is_crowded && !has_arguments)
    record.entry.measures.emplace_back(SeriesName{.model = timing->model},
                                       to_seconds(timing->time));
  if (!shard.spec.metrics.empty() && request.args.empty()) add_metrics(state, shard, record.entry);
  if (!request.args.empty()) return record;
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
