#include "coordinator/history/base_runs.h"

#include <span>

#include "coordinator/workspace/git.h"

namespace coord {
namespace {

// `is_whole_shard`: the case stands for its shard's failure, so it has passed wherever it is
// absent.
Sightings sightings_of(const std::vector<LoggedRun>& runs, const std::vector<RunOutcomes>& outcomes,
                       std::uint32_t shard, std::optional<std::uint32_t> one, bool is_whole_shard) {
  Sightings sightings;
  for (std::size_t place = 0; place < outcomes.size(); ++place) {
    const std::optional<CaseResult> result = outcomes[place].find(shard, one);
    if (!result) continue;
    const bool is_implied = is_whole_shard && result->kind >= CaseResult::Kind::Absent;
    sightings.push_back({is_implied ? CaseResult{} : *result, &runs[place]});
  }
  return sightings;
}

}  // namespace

BaseRuns::BaseRuns(const RunStarted& run, std::vector<LoggedRun> runs)
    : checkout_(run, std::move(runs)),
      head_(run.request.commit),
      manifest_(run.manifest),
      counts_known_(run.options.max_failures > 0 && !run.options.spares_known) {}

Result<std::shared_ptr<const BaseRuns>> BaseRuns::read(Database* database, const RunStarted& run) {
  auto runs = database != nullptr ? read_runs(*database) : std::vector<LoggedRun>{};
  COORD_TRY(runs);
  const std::shared_ptr<BaseRuns> base(new BaseRuns(run, std::move(*runs)));
  if (database == nullptr) return base;
  COORD_TRY(base->read_results(*database));
  base->summarise();
  COORD_TRY(base->read_times(*database));
  return base;
}

Result<> BaseRuns::read_results(Database& database) {
  constexpr std::uint32_t kMostCases = 1 << 28;
  auto shards = read_shards(database);
  COORD_TRY(shards);
  shards_ = std::move(*shards);
  const Lineage& lineage = checkout_.lineage();
  for (const auto& [runs, outcomes] :
       {std::pair{&lineage.before, &before_}, {&lineage.after, &after_}, {&lineage.own, &own_}}) {
    for (const LoggedRun& run : *runs) {
      auto one = read_outcomes(database, run);
      COORD_TRY(one);
      for (const auto& [number, cause] : one->cases.failed) {
        if (number >= kMostCases) break;
        if (number >= has_failed_.size()) has_failed_.resize(number + 1);
        has_failed_[number] = true;
      }
      one->wasted = {};
      outcomes->push_back(std::move(*one));
    }
  }
  return {};
}

void BaseRuns::summarise() {
  constexpr std::size_t kRunsWeighed = 100;
  constexpr float kFading = 0.97F;
  std::uint32_t last = 0;
  for (const auto& [id, shard] : shards_) last = std::max(last, shard.number);
  summaries_.resize(last + 1);
  for (const RunOutcomes& run : std::span(before_).last(std::min(before_.size(), kRunsWeighed))) {
    run.shards.visit(summaries_.size(), [&](std::size_t shard, CaseResult result) {
      Summary& summary = summaries_[shard];
      if (!summary.verdicts.ends_with('f')) {
        summary.runs = summary.runs * kFading + 1;
        summary.breaks =
            summary.breaks * kFading + (result.kind == CaseResult::Kind::Failed ? 1.0F : 0.0F);
      }
      summary.verdicts += "pkf"[static_cast<int>(result.kind)];
    });
  }
}

Result<> BaseRuns::read_times(Database& database) {
  constexpr std::size_t kRunsTimed = 5;
  const auto series = read_series(database);
  COORD_TRY(series);
  if (series->empty()) return {};
  std::vector<float> longest(series->back().number + 1);
  const std::span before(checkout_.lineage().before);
  for (const LoggedRun& run : before.last(std::min<std::size_t>(before.size(), kRunsTimed))) {
    const auto measures = read_measures(database, run);
    COORD_TRY(measures);
    measures->visit([&](std::uint32_t number, float value) {
      if (number < longest.size()) longest[number] = std::max(longest[number], value);
    });
  }
  for (const LoggedSeries& one : *series) {
    if (one.metric.empty() && longest[one.number] > 0 && one.shard < summaries_.size())
      summaries_[one.shard].times[one.model] = from_seconds(longest[one.number]);
  }
  return {};
}

std::string BaseRuns::describe() const {
  if (before_.empty()) return {};
  const Lineage& lineage = checkout_.lineage();
  const std::string& commit = lineage.before.back().commit;
  return commit.empty() ? "" : fmt::format("{} at {}", lineage.base_name, abbreviated(commit));
}

Strings BaseRuns::failing_cases(const LoggedShard& shard, const Outcomes& outcomes,
                                const std::vector<bool>& has_failed) {
  Strings ids;
  for (const auto& [id, number] : unpack_case_names(shard.cases)) {
    if (number >= has_failed.size() || !has_failed[number]) continue;
    for (auto run = outcomes.rbegin(); run != outcomes.rend(); ++run) {
      const std::optional<CaseResult> result = run->find(shard.number, number);
      if (result && result->kind == CaseResult::Kind::Failed) ids.emplace_back(id);
      if (result) break;
    }
    if (ids.size() == kFailedCasesKept) break;
  }
  return ids;
}

void BaseRuns::inform(ShardSpec& spec) const {
  constexpr std::size_t kVerdictsTold = 20;
  const auto shard = shards_.find(spec.id);
  if (shard == shards_.end()) return;
  const Summary& summary = summaries_[shard->second.number];
  spec.forecast.verdicts =
      summary.verdicts.substr(std::max(summary.verdicts.size(), kVerdictsTold) - kVerdictsTold);
  spec.forecast.base_times = summary.times;
  spec.forecast.failed_cases = failing_cases(shard->second, before_, has_failed_);
}

double BaseRuns::chance_of_breaking(const ShardSpec& spec) const {
  // What a shard is taken to have shown before its first run.
  constexpr double kPriorBreaks = 0.1;
  constexpr double kPriorRuns = 5;
  constexpr double kStillBroken = 0.7;
  // Another of its cases may break, but the one that fails is no news.
  constexpr double kWhileRed = 0.1;
  const auto shard = shards_.find(spec.id);
  if (shard == shards_.end()) return kPriorBreaks / kPriorRuns;

  const Strings& known = spec.forecast.failed_cases;
  for (const std::string& id : failing_cases(shard->second, own_, has_failed_)) {
    if (!contains(known, id)) return kStillBroken;
  }
  if (!known.empty() && counts_known_ && checkout_.lineage().is_on_base) return kStillBroken;
  const Summary& summary = summaries_[shard->second.number];
  return (summary.breaks + kPriorBreaks) / (summary.runs + kPriorRuns) *
         (known.empty() ? 1 : kWhileRed);
}

Precedent BaseRuns::precedent_for(const TestSource& source) const {
  const Lineage& lineage = checkout_.lineage();
  const Closeness closeness = checkout_.change().closeness_of(source);
  Precedent precedent{.fork = lineage.fork,
                      .is_on_base = lineage.is_on_base && !checkout_.is_dirty(),
                      .head = checkout_.is_dirty() ? "" : head_,
                      .is_edited = closeness.is_edited,
                      .is_close = closeness.is_close()};
  for (const LoggedRun& run : lineage.before) {
    if (run.is_complete && run.manifest == manifest_) precedent.complete_run = &run;
  }
  precedent.were_close = [this, &source](const std::string& from, const std::string& to) {
    return checkout_.change_between(from, to).closeness_of(source).is_close();
  };
  precedent.may_have_mended = [this, &source, &lineage](const std::string& from) {
    const Change both =
        checkout_.change_between(from, lineage.fork).shared_with(checkout_.change());
    // Without a file of its own, a test can't show that it is far from a change.
    return source.item.empty() ? !both.empty() : both.closeness_of(source).is_close();
  };
  return precedent;
}

void BaseRuns::attribute(const ShardSpec& spec, Attributions& failures) const {
  const Lineage& lineage = checkout_.lineage();
  const TestSource source = TestSource::of(checkout_.root(), spec);
  Precedent precedent = precedent_for(source);
  const auto shard = shards_.find(spec.id);
  const CaseNames names =
      shard != shards_.end() ? unpack_case_names(shard->second.cases) : CaseNames{};
  const std::unordered_map<std::string_view, std::uint32_t> numbers(names.begin(), names.end());

  for (auto& [id, failure] : failures) {
    if (shard != shards_.end()) {
      const auto number = numbers.contains(id) ? std::optional(numbers.at(id)) : std::nullopt;
      const std::uint32_t within = shard->second.number;
      const bool is_whole = id == own_case_id(spec);
      precedent.before = sightings_of(lineage.before, before_, within, number, is_whole);
      precedent.after = sightings_of(lineage.after, after_, within, number, is_whole);
      precedent.own = sightings_of(lineage.own, own_, within, number, is_whole);
    }
    failure = coord::attribute(precedent, failure.cause);
  }
}

}  // namespace coord
