#include "common/base/json_writer.h"
#include "coordinator/bisect/commit_copy.h"
#include "coordinator/cli/commands.h"
#include "coordinator/cli/commit_runner.h"
#include "coordinator/cli/flags.h"
#include "coordinator/cli/past_run.h"
#include "coordinator/metrics/measures.h"
#include "coordinator/report/failed_cases.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"
#include "coordinator/workspace/git.h"
#include "coordinator/workspace/secrets.h"

namespace coord {
namespace {

constexpr int kFoundNoCommit = 3;

struct Quest {
  BisectTarget target;
  Attribution failure;  // As the run has it.
};

// Empty unless exactly one case failed.
std::string only_failure(const State& state) {
  Strings names;
  for (const Shard& shard : state.shards) {
    if (shard.spec.role != Role::Test || !fails_run(shard)) continue;
    for (const FailedCase& failure : failed_cases_of(shard))
      names.push_back(failure.is_whole ? shard.spec.id : failure.result.id);
  }
  return names.size() == 1 ? names.front() : "";
}

// `name` is a case's id, also in the form that the summary has, or else a shard's or a metric's.
Result<Quest> quest_for(const State& state, std::string name, std::string metric) {
  if (name.empty()) name = only_failure(state);
  std::vector<const Shard*> measuring;
  for (const Shard& shard : state.shards) {
    if (shard.spec.role != Role::Test) continue;
    if (shard.spec.metrics.contains(name)) measuring.push_back(&shard);
    for (const Case& one :
         is_failure(outcome_of(shard)) ? final_cases(shard) : std::vector<Case>{}) {
      if (one.outcome != CaseOutcome::Failed || !is_single_case(shard.spec, one.id) ||
          (one.id != name && case_name(shard.spec, one.id) != name))
        continue;
      const Attribution* known = shard.attribution_of(one.id);
      return Quest{{shard.spec.suite, shard.spec.id, one.id, metric},
                   known != nullptr ? *known : Attribution{}};
    }
  }
  auto found = find_shard(state, name);
  if (!found && measuring.size() == 1) std::tie(found, metric) = std::pair(measuring.front(), name);
  COORD_TRY(found);
  const Shard& shard = **found;
  const auto& metrics = shard.spec.metrics;
  const bool has_failed = is_failure(outcome_of(shard)) &&
                          std::ranges::none_of(final_cases(shard), [&](const Case& one) {
                            return one.id == name && one.outcome != CaseOutcome::Failed;
                          });
  if (metric.empty() && !has_failed && metrics.size() == 1) metric = metrics.begin()->first;
  if (!metric.empty() && !metrics.contains(metric))
    return fail("{} has no metric {}", quote(shard.spec.id), quote(metric));
  if (metric.empty() && !has_failed) {
    return fail("{} did not fail in this run\n  hint: name a case that did, or a --metric",
                quote(name));
  }
  const auto newest = std::ranges::min_element(shard.attributions, {},
                                               [](const auto& one) { return one.second.label; });
  return Quest{{shard.spec.suite, shard.spec.id, "", metric},
               newest != shard.attributions.end() ? newest->second : Attribution{}};
}

Result<CommitRange> range_for(const fs::path& top, const std::string& good_ref,
                              const std::string& bad) {
  if (good_ref.empty())
    return fail(
        "the history knows no commit at which this test passed\n  hint: name one with --good REF");
  const std::optional<std::string> good = find_commit(top, good_ref);
  if (!good || !find_commit(top, bad)) {
    return fail(
        "this clone has no commit {}\n  hint: fetch it; a shallow clone needs `git fetch "
        "--unshallow`",
        quote(good ? bad : good_ref));
  }
  return CommitRange::between(top, *good, bad);
}

// A run from CI names folders of another machine. The clone in the current folder is used then.
Result<fs::path> find_work_tree(RunStarted& run) {
  if (run.request.commit.empty())
    return fail("the run tested no commit: its root was not in a git repository");
  if (is_folder(run.rules.root) && is_folder(run.request.folder))
    return work_tree_of(run.rules.root);
  std::error_code error;
  run.request.folder = fs::current_path(error);
  return work_tree_of(run.request.folder);
}

std::string result_as_json(const SearchResult& result, const CommitRange& range,
                           bool is_simulated) {
  const std::vector<std::size_t>& suspects = result.finding.suspects;
  std::string text;
  JsonWriter out(text);
  out.open('{');
  out.key("commit");
  suspects.back() == 0 ? out.null() : out.text(range.commits[suspects.back()]);
  out.key("confidence").real(result.finding.confidence / static_cast<double>(suspects.size()));
  out.key("runs").integer(result.runs);
  out.key("end_runs").integer(result.end_runs);
  out.key("suspects").open('[');
  for (const std::size_t one : suspects) {
    if (one != 0) out.text(range.commits[one]);
  }
  out.close(']');
  out.key("simulated_gpus").boolean(is_simulated);
  out.close('}');
  return text + "\n";
}

std::string result_as_text(const SearchResult& result, const CommitRange& range,
                           const fs::path& top, bool is_simulated) {
  const auto& [suspects, confidence] = result.finding;
  std::string text =
      suspects.back() == 0
          ? "No commit is to blame: the test fails just as often at the good commit.\n"
      : !result.finding.is_sure() ? "The test is too flaky to be sure. The likeliest commit:\n"
      : suspects.size() > 1
          ? "The first bad commit is one of these, which could not be told apart:\n"
          : "The first bad commit is\n";
  for (const std::size_t one : suspects) {
    if (one != 0) text += fmt::format("  {}\n", describe_commit(top, range.commits[one]));
  }
  if (result.values)
    text += fmt::format("The metric went from {:.4g} to {:.4g}.\n", result.values->first,
                        result.values->second);
  return text +
         fmt::format("{:.1f}% sure, after {}, and {} more to check the good and the bad commit{}\n",
                     std::min(100 * confidence, 99.9), count_of(result.runs, "run"),
                     result.end_runs, is_simulated ? ", on simulated GPUs" : "");
}

Result<SearchResult> search_with(CommitRunner& runner, const CommitRange& range,
                                 const fs::path& top) {
  const Prober probe = [&](std::size_t place) {
    return runner.probe(range.commits[place]).map([&](Probe seen) {
      seen.obstacle = one_line(shorten(seen.obstacle, 500));
      const std::string word = !seen.obstacle.empty() ? "skipped"
                               : seen.value           ? format_value(*seen.value, "", 4)
                               : seen.failed          ? "failed"
                                                      : "passed";
      fmt::print(stderr, "{:>8}  {}{}{}\n", word, describe_commit(top, range.commits[place]),
                 seen.obstacle.empty() ? "" : ": ", seen.obstacle);
      return seen;
    });
  };
  // The case may fail only after others of its file.
  bool has_failed = false;
  const Prober widening = [&](std::size_t place) {
    Result<Probe> seen = probe(place);
    if (seen && seen->obstacle.empty() && !seen->failed && !has_failed && runner.widen()) {
      fmt::print(stderr, "The case passed by itself, so its whole shard runs from now on.\n");
      seen = probe(place);
    }
    has_failed |= seen && seen->failed;
    return seen;
  };
  return search_commits(range.parents, widening);
}

Result<int> bisect(const BisectCommand& command) {
  auto past = PastRun::open(command.address.run);
  COORD_TRY(past);
  auto quest = quest_for(past->state, command.address.shard, command.metric);
  COORD_TRY(quest);
  std::string good = command.good.empty() ? quest->failure.last_pass : command.good;
  // It was red already, so the search is for the commit that changed the cause.
  if (!quest->failure.last_unlike.empty() && quest->target.metric.empty() && command.good.empty()) {
    quest->target.cause = quest->failure.cause;
    good = quest->failure.last_unlike;
    fmt::print(stderr,
               "The test was already failing for another cause. Failures with another cause count "
               "as passed.\n");
  }
  RunStarted run = past->state.run;
  past->lock = {};
  Secrets::at_hand(run.rules.nodes).restore_in(run);
  const auto top = find_work_tree(run);
  COORD_TRY(top);
  const auto range = range_for(*top, good, run.request.commit);
  COORD_TRY(range);
  auto nodes = nodes_to_resume_on(run.request, command.where_flags);
  COORD_TRY(nodes);
  auto scratch = TempFolder::create_short();
  COORD_TRY(scratch);

  // In a git hook, these would turn the copy's commands on the user's repository.
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}) unsetenv(name);
  fmt::print(stderr, "Searching {} after {}\n", count_of(range->commits.size() - 1, "commit"),
             describe_commit(*top, range->commits.front()));
  CommitRunner runner(std::move(run), quest->target, std::move(*nodes), *top, std::move(*scratch));
  const Result<SearchResult> result = search_with(runner, *range, *top);
  if (runner.signal() != 0) {
    fmt::print(stderr, "The search was interrupted.\n");
    return 128 + runner.signal();
  }
  if (!result && result.error().code == Error::Code::FoundNothing) {
    fmt::print(stderr, "\nThe last run ended with:\n{}\n", runner.last_output());
    refuse(result.error());
    return kFoundNoCommit;
  }
  COORD_TRY(result);
  const bool is_simulated = runner.has_simulated_gpus();
  const bool is_found = result->finding.is_sure() && result->finding.suspects.size() == 1 &&
                        result->finding.suspects.back() != 0;
  return print_and_exit(command.json ? result_as_json(*result, *range, is_simulated)
                                     : result_as_text(*result, *range, *top, is_simulated),
                        is_found ? 0 : kFoundNoCommit);
}

}  // namespace

void add_bisect_flags(CLI::App& app, BisectCommand& command) {
  add_run_word(app, command.address.run);
  app.add_option("CASE", command.address.shard,
                 "The id of a case or a shard that failed in that run")
      ->type_name("");
  add_text(app, "--good", "REF", command.good,
           "A commit at which the test passed (default: its last pass in the history)");
  add_text(app, "--metric", "NAME", command.metric, "Find where this metric of the shard changed");
  app.add_flag("--json", command.json, "Print JSON");
}

int execute(const BisectCommand& command) {
  const Result<int> code = bisect(command);
  return code ? *code : refuse(code.error());
}

}  // namespace coord
