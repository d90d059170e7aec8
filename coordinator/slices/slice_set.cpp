#include "coordinator/slices/slice_set.h"

#include <algorithm>

#include "common/base/json_fields.h"
#include "coordinator/state/tally.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

// Something that all slices must have in common. One that a slice can't tell is no difference.
struct Trait {
  std::string_view difference;  // As in "it has another manifest".
  std::optional<std::string> value;
};

std::vector<Trait> traits_of(const SliceRun& run) {
  const RunStarted& start = run.state.run;
  const Request& asked = start.request;
  const Request filters{
      .suites = asked.suites,
      .tags = asked.tags,
      .only = asked.only,
      .failed = asked.failed,
      .changed = asked.changed.has_value() ? std::optional(Strings{}) : std::nullopt,
      .skip_tags = asked.skip_tags,
      .cases = asked.cases,
      .args = asked.args};
  const RunOptions checks{.repeat = start.options.repeat,
                          .allow_unfit = start.options.allow_unfit,
                          .metrics = {.baseline = start.options.metrics.baseline},
                          .coverage = start.options.coverage};
  // A slice whose search for tests failed has other shards for that reason, and has to say so.
  const auto is_failed_search = [](const Shard& shard) {
    return finds_shards(shard.spec) && is_reported(shard);
  };
  const std::optional<SliceFinished> end = std::ranges::any_of(run.state.shards, is_failed_search)
                                               ? std::nullopt
                                               : run.state.finished_slice;
  return {
      {"another commit", asked.commit},
      {"other uncommitted edits", run.state.edits},
      {"another manifest", start.rules.manifest_hash},
      {"other known failures", to_json_text(start.rules.known_failures)},
      {"other values of --var", to_json_text(asked.vars)},
      {"other filters", to_json_text(filters)},
      {"other flags for repeats, unfit shards, baselines or coverage", to_json_text(checks)},
      {"another number of slices", std::to_string(run.slice().count)},
      {"other --durations", to_json_text(run.slice().durations)},
      {"other shards", end ? std::optional(end->division) : std::nullopt},
      {"other test files", end ? std::optional(end->test_files) : std::nullopt},
  };
}

// Empty if there is none.
std::string_view first_difference(const std::vector<Trait>& own, const std::vector<Trait>& other) {
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (own[i].value && other[i].value && own[i].value != other[i].value) return own[i].difference;
  }
  return {};
}

std::string title_of(const SliceRun& run) {
  return fmt::format("slice {}/{} in {}", run.slice().number, run.slice().count, quote(run.name));
}

Problem slice_fault(std::string_view what, std::string_view hint) {
  return {.kind = Problem::Kind::Incomplete, .text = fmt::format("{}\n  hint: {}", what, hint)};
}

// Empty if it has finished.
std::string why_slice_is_unfinished(const State& state) {
  if (!state.ended) return "it broke off, or still runs";
  const auto is_measured = [](const Shard& shard) {
    return shard.spec.role == Role::Test && shard.spec.coverage && !shard.attempts.empty();
  };
  if (state.finished_slice && state.ended->outcome != RunOutcome::Cancelled &&
      (state.ended->coverage || std::ranges::none_of(state.shards, is_measured)))
    return {};
  return state.stopping ? one_line(state.stopping->reason) : "it ended early";
}

SliceSet without_stale_slices(std::vector<SliceRun> given, const std::string& head) {
  std::vector<std::vector<Trait>> traits;
  traits.reserve(given.size());
  for (const SliceRun& run : given) traits.push_back(traits_of(run));
  const auto standing = [&](std::size_t index) {
    const auto agreeing = std::ranges::count_if(
        traits, [&](const auto& other) { return first_difference(traits[index], other).empty(); });
    const State& state = given[index].state;
    return std::tuple(!head.empty() && state.run.request.commit == head,
                      state.finished_slice.has_value(), agreeing, state.run.started_at);
  };
  std::size_t model = 0;
  for (std::size_t index = 1; index < given.size(); ++index)
    model = standing(index) > standing(model) ? index : model;

  SliceSet set;
  const std::string model_title = title_of(given[model]);
  for (std::size_t index = 0; index < given.size(); ++index) {
    const std::string_view difference = first_difference(traits[index], traits[model]);
    if (difference.empty()) {
      set.slices.push_back(std::move(given[index]));
      continue;
    }
    set.faults.push_back(
        slice_fault(fmt::format("{} is stale, and is left out: it has {} than {}",
                                title_of(given[index]), difference, model_title),
                    "run all slices from one tree, with the same flags and the same --durations"));
  }
  return set;
}

// The digests should make this impossible, but a green run must not rest on them alone.
std::optional<Problem> check_shard_count(const std::vector<SliceRun>& slices) {
  std::set<std::string_view> ids;
  std::size_t results = 0;
  std::size_t expected = 0;
  for (const SliceRun& run : slices) {
    const SliceFinished end = run.state.finished_slice.value_or(SliceFinished{});
    const std::set<std::string_view> shared(end.shared.begin(), end.shared.end());
    expected = std::max(expected, end.divided);
    for (const Shard& shard : run.state.shards) {
      if (shard.spec.role != Role::Test || shared.contains(shard.spec.id)) continue;
      ids.insert(shard.spec.id);
      ++results;
    }
  }
  if (ids.size() == expected && results == expected) return std::nullopt;
  return slice_fault(
      fmt::format("the run has {}, but its slices have {} for {}", count_of(expected, "shard"),
                  count_of(results, "result"), ids.size()),
      "a slice could not find all of its tests, or was resumed after its files had changed; run "
      "all slices again");
}

}  // namespace

SliceSet sort_out_slices(std::vector<SliceRun> given, const std::string& head) {
  std::stable_sort(given.begin(), given.end(), [](const SliceRun& a, const SliceRun& b) {
    return a.slice().number < b.slice().number;
  });
  std::set<std::pair<int, int>> present;
  for (const SliceRun& run : given) present.emplace(run.slice().number, run.slice().count);
  SliceSet set = without_stale_slices(std::move(given), head);
  // A workspace that CI reuses may hold a whole set from an earlier job.
  if (const std::string& commit = set.slices.front().state.run.request.commit;
      !head.empty() && !commit.empty() && commit != head) {
    set.faults.push_back(slice_fault(
        fmt::format("the slices are stale: they are of commit {}, but this checkout is at {}",
                    one_line(abbreviated(commit)), abbreviated(head)),
        "run the slices again; to merge those of another commit, check that commit out, or merge "
        "outside of any checkout"));
  }

  const int count = set.slices.front().slice().count;
  for (int number = 1; number <= count; ++number) {
    if (present.contains({number, count})) continue;
    set.faults.push_back(slice_fault(fmt::format("slice {}/{} is missing", number, count),
                                     "give the run directory of each slice, also of a failed one"));
  }
  const SliceRun* previous = nullptr;
  for (const SliceRun& run : set.slices) {
    if (previous != nullptr && previous->slice().number == run.slice().number) {
      set.faults.push_back(slice_fault(
          fmt::format("{} is doubled: {} has it too", title_of(run), quote(previous->name)),
          "give each slice once; of a job that ran again, give only the last attempt"));
    }
    if (const std::string why = why_slice_is_unfinished(run.state); !why.empty()) {
      set.faults.push_back(slice_fault(fmt::format("{} is unfinished: {}", title_of(run), why),
                                       "`coord resume` finishes it on its runner"));
    }
    previous = &run;
  }
  if (auto problem = set.faults.empty() ? check_shard_count(set.slices) : std::nullopt)
    set.faults.push_back(std::move(*problem));
  return set;
}

}  // namespace coord
