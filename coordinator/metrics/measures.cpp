#include "coordinator/metrics/measures.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "coordinator/metrics/scaling.h"
#include "coordinator/metrics/sweeps.h"

namespace coord {
namespace {

using Attempts = std::vector<const Attempt*>;

// Seats are in the order of their ranks, so the first that has a reading has the lowest rank's.
const Reading* find_reading(const Attempt& attempt, const std::string& name) {
  for (const NodeReport& report : attempt.reports) {
    if (const auto found = report.metrics.find(name); found != report.metrics.end())
      return &found->second;
  }
  return nullptr;
}

Result<double> read_value(const Attempt& attempt, const std::string& name, const MetricSpec& spec) {
  const Reading* reading = find_reading(attempt, name);
  if (reading == nullptr && spec.regex.empty())
    return fail("is missing: it has no `regex`, and is not in $COORD_OUT/{}", kMetricsInput);
  if (reading == nullptr) return fail("is missing: no output matches {}", quote(spec.regex));
  if (!reading->fault.empty())
    return fail("can't be read from $COORD_OUT/{}: {}", kMetricsInput, reading->fault);
  std::string_view text = reading->text;
  if (text.starts_with('+')) text.remove_prefix(1);
  const std::optional<double> value = parse_number<double>(text);
  if (!value || !std::isfinite(*value))
    return fail("is {}, which is not a finite number", quote(reading->text));
  return *value;
}

std::vector<double> read_values(const Attempts& attempts, const std::string& name,
                                const MetricSpec& spec) {
  std::vector<double> values;
  for (const Attempt* attempt : attempts) {
    if (const auto value = read_value(*attempt, name, spec)) values.push_back(*value);
  }
  return values;
}

Attempts measured_attempts(const Shard& shard) {
  std::map<int, const Attempt*> parts;
  for (const Attempt& attempt : shard.attempts) {
    const Outcome outcome = attempt.judgement.value_or(Judgement{}).outcome;
    if (attempt.turn.only_cases.empty() && (outcome == Outcome::Passed || is_failure(outcome)))
      parts[attempt.turn.part] = &attempt;
  }
  Attempts attempts;
  for (const auto& [part, attempt] : parts) attempts.push_back(attempt);
  return attempts;
}

// A simulated GPU may have the name of a real one, and must never stand in for it.
std::string gpu_models_of(const State& state, const Attempt& attempt) {
  std::set<std::string> models;
  for (const Seat& seat : attempt.seats) {
    const GpuInventory& inventory = state.nodes[seat.node].info.inventory;
    for (const int gpu : seat.gpus) {
      const std::string& model = inventory.gpus[gpu].model;
      const bool needs_mark = inventory.simulated && !model.starts_with("Simulated");
      models.insert((needs_mark ? "Simulated " : "") + (model.empty() ? "unknown GPU" : model));
    }
  }
  return models.empty() ? "no GPU" : join({models.begin(), models.end()}, " + ");
}

bool ran_on_pretend_nodes(const State& state, const Attempt& attempt) {
  std::set<std::string_view> hosts;
  return std::any_of(attempt.seats.begin(), attempt.seats.end(), [&](const Seat& seat) {
    const NodeInfo& node = state.nodes[seat.node].info;
    return node.inventory.simulated || (!node.host.empty() && !hosts.insert(node.host).second);
  });
}

const BaselineValue* find_baseline(const State& state, const std::string& id,
                                   const Measure& measure) {
  const Baseline& baseline = state.run.options.metrics.baseline;
  const auto shard = baseline.find(id);
  if (shard == baseline.end()) return nullptr;
  const auto model = shard->second.find(measure.model);
  if (model == shard->second.end()) return nullptr;
  const auto value = model->second.find(measure.name);
  return value == model->second.end() ? nullptr : &value->second;
}

std::vector<Measure> measure_attempts(const State& state, const ShardSpec& spec,
                                      const Attempts& attempts) {
  std::map<std::string, Attempts> by_model;
  for (const Attempt* attempt : attempts)
    by_model[gpu_models_of(state, *attempt)].push_back(attempt);
  std::vector<Measure> measures;
  for (const auto& [name, metric] : spec.metrics) {
    for (const auto& [model, alike] : by_model) {
      std::vector<double> values = read_values(alike, name, metric);
      if (values.empty()) continue;
      Measure measure{name, &metric, model, spread_of(std::move(values))};
      const BaselineValue* saved = find_baseline(state, spec.id, measure);
      if (saved != nullptr && saved->unit == metric.unit) measure.baseline = saved->value;
      for (const Attempt* attempt : alike)
        measure.on_pretend_nodes |= ran_on_pretend_nodes(state, *attempt);
      measures.push_back(std::move(measure));
    }
  }
  return measures;
}

void add_breaches(const std::vector<Measure>& measures, Strings& faults) {
  for (const Measure& measure : measures) {
    if (std::string breach = breach_of(measure); !breach.empty())
      faults.push_back(std::move(breach));
  }
}

Judgement fail_for(const Strings& faults, Judgement otherwise) {
  if (faults.empty()) return otherwise;
  return {Outcome::Failed, join(faults, "; ")};
}

std::optional<Problem> check_baseline(const State& state) {
  constexpr std::size_t kGapsListed = 20;
  const std::string& file = state.run.options.metrics.baseline_file;
  if (file.empty()) return std::nullopt;
  std::size_t measured = 0;
  std::size_t gaps = 0;
  std::string lines;
  for (const Shard& shard : state.shards) {
    if (shard.spec.role != Role::Test) continue;
    for (const Measure& measure : measures_of(state, shard)) {
      ++measured;
      if (measure.baseline || ++gaps > kGapsListed) continue;
      const BaselineValue* saved = find_baseline(state, shard.spec.id, measure);
      lines +=
          fmt::format("\n  {} of {} with {}{}", quote(measure.name), one_line(shard.spec.id),
                      one_line(measure.model),
                      saved != nullptr ? ": the baseline has the unit " + quote(saved->unit) : "");
    }
  }
  if (measured == 0)
    return Problem{.text = "no shard gave a metric to compare with the baseline " + quote(file)};
  if (gaps == 0) return std::nullopt;
  if (gaps > kGapsListed) lines += fmt::format("\n  and {} more", gaps - kGapsListed);
  return Problem{.text = fmt::format("{} not compared, missing from the baseline {}:{}\n  hint: "
                                     "--save-baseline adds what is missing",
                                     count_of(gaps, "metric"), quote(file), lines)};
}

}  // namespace

double without_noise(double value) {
  return parse_number<double>(fmt::format("{:.15g}", value)).value_or(value);
}

Spread spread_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const double below = values[(values.size() - 1) / 2];
  const double above = values[values.size() / 2];
  return {below == above ? below : without_noise(below / 2 + above / 2), values.front(),
          values.back(), values.size()};
}

std::vector<Measure> measures_of(const State& state, const Shard& shard) {
  if (shard.spec.metrics.empty()) return {};
  return measure_attempts(state, shard.spec, measured_attempts(shard));
}

std::map<std::string, Spread> spreads_of(const Shard& shard) {
  std::map<std::string, Spread> spreads;
  for (const auto& [name, metric] : shard.spec.metrics) {
    std::vector<double> values = read_values(measured_attempts(shard), name, metric);
    if (!values.empty()) spreads[name] = spread_of(std::move(values));
  }
  return spreads;
}

double worsening(Better better, double value, double reference) {
  const double loss = better == Better::Higher ? reference - value : value - reference;
  if (loss == 0) return 0;
  if (reference == 0) return std::copysign(std::numeric_limits<double>::infinity(), loss);
  return loss / std::abs(reference);
}

bool exceeds(double amount, double limit) { return amount > limit + 1e-12; }

std::string breach_of(const Measure& measure) {
  const MetricSpec& spec = *measure.spec;
  const Spread& values = measure.values;
  // Enough digits to tell a value from the bound that it just misses.
  const auto shown = [&](double value) { return format_value(value, spec.unit, 10); };
  const double worse =
      worsening(spec.better, values.median, measure.baseline.value_or(values.median));
  std::string how;
  if (spec.min && values.median < *spec.min) {
    how = "below its `min` of " + shown(*spec.min);
  } else if (spec.max && values.median > *spec.max) {
    how = "above its `max` of " + shown(*spec.max);
  } else if (exceeds(worse, spec.tolerance)) {
    how = fmt::format("{} worse than its baseline of {} (`tolerance` {})", format_percent(worse),
                      shown(*measure.baseline), format_percent(spec.tolerance));
  } else {
    return {};
  }
  const std::string spread =
      values.count == 1 ? ""
                        : fmt::format(" (the median of {}, from {} to {})", values.count,
                                      format_value(values.low, ""), format_value(values.high, ""));
  return fmt::format("metric {} is {}{}, {}", quote(measure.name), shown(values.median), spread,
                     how);
}

std::string format_value(double value, std::string_view unit, int digits) {
  const bool is_long = std::abs(value) >= std::pow(10, digits - 1) && std::abs(value) < 1e15;
  const std::string number =
      is_long ? fmt::format("{:.0f}", value) : fmt::format("{:.{}g}", value, digits);
  return unit.empty() ? number : fmt::format("{} {}", number, one_line(unit));
}

std::string format_percent(double fraction) {
  return format_value(std::round(fraction * 10'000) / 100, "", 4) + "%";
}

Judgement weigh_readings(const State& state, const Attempt& attempt, Judgement judgement) {
  const ShardSpec& spec = state.shards[attempt.turn.shard].spec;
  // What a crash left over is only a part of the test, and its round has failed anyway.
  if (spec.metrics.empty() || judgement.outcome != Outcome::Passed ||
      !attempt.turn.only_cases.empty()) {
    return judgement;
  }
  Strings faults;
  for (const auto& [name, metric] : spec.metrics) {
    const Result<double> value = read_value(attempt, name, metric);
    if (value) continue;
    const bool may_be_captured = spec.framework == Framework::Pytest && !metric.regex.empty() &&
                                 find_reading(attempt, name) == nullptr;
    faults.push_back(
        fmt::format("metric {} {}{}", quote(name), value.error().message,
                    may_be_captured ? " (pytest hides what cases print without -s)" : ""));
  }
  if (state.run.options.repeat == 1)
    add_breaches(measure_attempts(state, spec, {&attempt}), faults);
  return fail_for(faults, std::move(judgement));
}

Judgement weigh_measures(const State& state, const Shard& shard, Judgement verdict) {
  Strings faults;
  if (state.run.options.repeat > 1 && is_green(verdict.outcome))
    add_breaches(measures_of(state, shard), faults);
  return fail_for(faults, std::move(verdict));
}

std::vector<Problem> check_measures(const State& state) {
  std::vector<Problem> problems;
  const auto add = [&](const std::vector<Problem>& more) {
    problems.insert(problems.end(), more.begin(), more.end());
  };
  if (auto problem = check_baseline(state)) problems.push_back(std::move(*problem));
  for (const Series& series : scaling_series(state)) add(check_series(series));
  for (const Sweep& sweep : sweeps_of(state)) add(check_sweep(sweep));
  return problems;
}

}  // namespace coord
