#include <fmt/chrono.h>

#include "common/base/glob.h"
#include "common/base/json_writer.h"
#include "coordinator/metrics/measures.h"
#include "coordinator/slices/durations.h"
#include "coordinator/trends/trend_formats.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

std::string when(const LoggedRun& run) {
  const std::string day =
      fmt::format("{:%Y-%m-%d}", fmt::gmtime(std::clamp<std::time_t>(run.time, 0, 1L << 34)));
  return run.commit.empty() ? day : fmt::format("{} ({})", abbreviated(run.commit), day);
}

template <class Item, class Describe>
std::string list_under(std::string_view title, const std::vector<Item>& items,
                       const Describe& describe) {
  constexpr std::size_t kListed = 20;
  std::string text = items.empty() ? "" : fmt::format("\n{}\n", title);
  for (std::size_t i = 0; i < std::min(items.size(), kListed); ++i) {
    const auto [name, facts] = describe(items[i]);
    text += fmt::format("  {}\n      {}\n", one_line(shorten(name, 300)), one_line(facts));
  }
  if (items.size() > kListed)
    text += fmt::format("  and {} more; --json has them all\n", items.size() - kListed);
  return text;
}

std::pair<std::string, std::string> describe_red(const CaseTrend* one) {
  return {
      name_of(*one),
      fmt::format("for {}, since {}; {}", count_of(one->red_runs, "run"), when(*one->first_fail),
                  one->last_pass != nullptr ? "last passed at " + when(*one->last_pass)
                                            : "it has never passed")};
}

std::pair<std::string, std::string> describe_flaky(const CaseTrend* one) {
  return {name_of(*one), fmt::format("in {} of {}; its failures took {} of GPU time", one->flaky,
                                     count_of(one->runs, "run"),
                                     format_duration(from_seconds(one->wasted_gpu_seconds)))};
}

std::pair<std::string, std::string> describe_shift(const Trends::Shift& one) {
  const auto& [trend, shift, run] = one;
  const LoggedSeries& series = trend->series;
  const auto amount = [&, is_duration = trend->is_duration()](double value) {
    return is_duration ? format_duration(from_seconds(value)) : format_value(value, series.unit, 4);
  };
  return {trend->is_duration() ? std::string(trend->shard)
                               : fmt::format("{} of {}", series.metric, trend->shard),
          fmt::format("{}from {} to {}, at {}{}",
                      trend->is_duration()     ? ""
                      : trend->is_worse(shift) ? "worse, "
                                               : "better, ",
                      amount(shift.from), amount(shift.to), when(*run),
                      series.model.empty() ? "" : ", on " + series.model)};
}

void write_commit(JsonWriter& out, const LoggedRun* run) {
  run == nullptr || run->commit.empty() ? out.null() : out.text(run->commit);
}

void write_shifts(JsonWriter& out, const std::vector<Trends::Shift>& shifts) {
  out.open('[');
  for (const auto& [trend, shift, run] : shifts) {
    out.open('{');
    out.key("id").text(trend->shard);
    if (!trend->is_duration()) {
      out.key("metric").text(trend->series.metric);
      out.key("unit").text(trend->series.unit);
      out.key("worse").boolean(trend->is_worse(shift));
    }
    const auto rounded = [](double value) { return std::stod(fmt::format("{:.6g}", value)); };
    out.key(trend->is_duration() ? "from_seconds" : "from").real(rounded(shift.from));
    out.key(trend->is_duration() ? "to_seconds" : "to").real(rounded(shift.to));
    write_commit(out.key("commit"), run);
    out.key("model").text(trend->series.model);
    out.close('}');
  }
  out.close(']');
}

}  // namespace

std::string name_of(const CaseTrend& trend) {
  const std::string_view file = trend.id.substr(0, trend.id.find("::"));
  return trend.shard.ends_with(file) ? std::string(trend.shard).append(trend.id.substr(file.size()))
                                     : fmt::format("{} in {}", trend.id, trend.shard);
}

std::string trends_as_text(const Trends& trends) {
  const std::string others = fmt::format("{} of other branches or with uncommitted edits",
                                         count_of(trends.other_runs, "run"));
  if (trends.runs.empty()) {
    return fmt::format(
        "The history has no run of {}. It has {}.\n  hint: --base names another branch\n",
        one_line(trends.base_name), others);
  }
  const std::string lists = list_under("Red", trends.red(), describe_red) +
                            list_under("Flaky", trends.flakiest(), describe_flaky) +
                            list_under("Slower", trends.slower(), describe_shift) +
                            list_under("Metrics", trends.metric_shifts(), describe_shift);
  return fmt::format("{} in {}{}{}, from {} to {}\n{}{}", count_of(trends.cases.size(), "case"),
                     count_of(trends.runs.size(), "run"),
                     trends.runs.back().commit.empty() ? "" : " of " + one_line(trends.base_name),
                     trends.has_simulated_runs() ? " with simulated GPUs" : "",
                     one_line(when(trends.runs.front())), one_line(when(trends.runs.back())),
                     trends.other_runs > 0 ? fmt::format("Left out: {}\n", others) : "",
                     lists.empty() ? "Nothing is red, flaky or slower.\n" : lists);
}

std::string trends_as_json(const Trends& trends) {
  std::string text;
  JsonWriter out(text);
  out.open('{');
  out.key("version").integer(1);
  out.key("base").text(trends.base_name);
  out.key("runs").natural(trends.runs.size());
  out.key("simulated_gpus").boolean(trends.has_simulated_runs());
  out.key("cases").open('[');
  for (const CaseTrend& one : trends.cases) {
    out.open('{');
    out.identifier("id").text(one.id);
    out.identifier("shard").text(one.shard);
    out.identifier("runs").integer(one.runs);
    out.identifier("failures").integer(one.failures);
    out.identifier("flaky").integer(one.flaky);
    write_commit(out.identifier("last_pass"), one.last_pass);
    write_commit(out.identifier("first_fail"), one.first_fail);
    out.identifier("red").boolean(one.first_fail != nullptr);
    if (one.flaky > 0) out.identifier("flaky_gpu_seconds").real(one.wasted_gpu_seconds);
    out.close('}');
  }
  out.close(']');
  write_shifts(out.key("slower"), trends.slower());
  write_shifts(out.key("metrics"), trends.metric_shifts());
  out.close('}');
  return text + "\n";
}

Result<std::string> durations_as_text(Database& database, const std::string& glob) {
  std::string text =
      fmt::format("{}{}: seconds, a tab, and the shard's id\n", kDurationsTitle, kDurationsVersion);
  COORD_TRY(database.select(
      "SELECT id, avg(micros) FROM timings GROUP BY id ORDER BY id", [&](Database::Row row) {
        // Such an id is a service's.
        if (row.bytes(0).starts_with('/') || !id_matches(glob, row.bytes(0))) return;
        const double seconds = std::max(to_seconds(Duration(row.number(1))), 0.01);
        text += fmt::format("{}\t{}\n", std::stod(fmt::format("{:.2g}", seconds)),
                            one_line(row.bytes(0)));
      }));
  return text;
}

}  // namespace coord
