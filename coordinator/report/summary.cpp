#include "coordinator/report/summary.h"

#include <algorithm>

#include "coordinator/report/case_lists.h"
#include "coordinator/report/coverage_text.h"
#include "coordinator/report/efficiency_text.h"
#include "coordinator/report/metric_report.h"
#include "coordinator/report/offered_entries.h"
#include "coordinator/report/repeat_commands.h"
#include "coordinator/report/stale_entries.h"
#include "coordinator/report/track_record.h"
#include "coordinator/schedule/misfit.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

constexpr std::size_t kReasonsListed = 8;
constexpr std::size_t kClosingLines = 30;

// Counts things by their reason, and remembers the first of each.
class Reasons {
 public:
  void add(const std::string& reason, const std::string& name) {
    Group& group = groups_[reason.empty() ? "no reason given" : reason];
    if (group.count++ == 0) group.first = name;
  }

  [[nodiscard]] std::string lines(std::string_view noun) const {
    std::vector<std::pair<std::string, Group>> sorted(groups_.begin(), groups_.end());
    std::stable_sort(sorted.begin(), sorted.end(),
                     [](const auto& a, const auto& b) { return a.second.count > b.second.count; });
    std::string text;
    for (std::size_t i = 0; i < std::min(sorted.size(), kReasonsListed); ++i) {
      const auto& [reason, group] = sorted[i];
      const bool named = group.count == 1 && !group.first.empty();
      text += fmt::format("  {}: {}\n", named ? one_line(group.first) : count_of(group.count, noun),
                          one_line(shorten(reason, 400)));
    }
    if (sorted.size() > kReasonsListed) {
      text += fmt::format("  and {} in results.json\n",
                          count_of(sorted.size() - kReasonsListed, "more reason"));
    }
    return text;
  }

 private:
  struct Group {
    std::size_t count = 0;
    std::string first;
  };
  std::map<std::string, Group> groups_;
};

struct Digest {
  CaseLists lists;
  std::map<Outcome, std::size_t> shards;
  CaseCounts cases;
  Reasons skipped_cases;
  Reasons skipped_shards;
  Reasons not_run;
  std::map<Outcome, std::size_t> known_shards;
};

Digest digest(const State& state, const Style& style) {
  Digest all{CaseLists(style)};
  for (const Shard& shard : state.shards) {
    if (!is_reported(shard)) continue;
    const Judgement verdict = shard.verdict.value_or(Judgement{});
    ++all.shards[verdict.outcome];
    if (verdict.is_known && verdict.outcome != Outcome::Flaky) ++all.known_shards[verdict.outcome];
    const std::vector<Case>* plain = cases_of_plain_pass(shard);
    const std::vector<Case> merged = plain != nullptr ? std::vector<Case>{} : final_cases(shard);
    const std::vector<Case>& cases = plain != nullptr ? *plain : merged;
    all.cases.add(cases);
    if (verdict.outcome == Outcome::Skipped && (cases.empty() || is_one_case(shard.spec))) {
      all.skipped_shards.add(verdict.reason, shard.spec.id);
      continue;
    }
    for (const Case& one : cases) {
      if (one.outcome == CaseOutcome::Skipped) all.skipped_cases.add(one.message, "");
    }
    if (verdict.outcome == Outcome::NotRun) all.not_run.add(verdict.reason, shard.spec.id);
    all.lists.add(shard, cases);
  }
  return all;
}

std::string indented(const Strings& texts) {
  Strings lines;
  for (const std::string& text : texts) lines.push_back(fmt::format("  {}\n", one_line(text)));
  return first_lines(lines, lines.size());
}

Strings hardware_lines(const State& state) {
  Strings lines;
  const auto add = [&](const std::string& what, std::string_view how, const std::string& why) {
    lines.push_back(fmt::format("{} {}: {}", what, how, why));
  };
  for (const Node& node : state.nodes) {
    if (node.from_earlier) continue;
    // What stopped the whole run, such as a preemption, is no fault of a node.
    if (node.lost && (!state.stopping || state.stopping->reason != *node.lost))
      add("node " + node.info.name, "was lost", *node.lost);
    if (node.quarantined) add("node " + node.info.name, "is quarantined", *node.quarantined);
    for (int gpu = 0; gpu < static_cast<int>(node.taken.size()); ++gpu) {
      const GpuStatus& status = node.gpu_status(gpu);
      if (status.state < GpuState::Busy) continue;
      add("GPU " + gpu_name(node, gpu), fmt::format("is {}", name_of(status.state)), status.reason);
    }
  }
  return lines;
}

std::string section(std::string_view title, const std::string& lines) {
  return lines.empty() ? "" : fmt::format("{}\n{}", title, lines);
}

template <class Enum, class Count>
std::string counts_line(std::initializer_list<Enum> outcomes, Count count,
                        std::map<Enum, std::size_t> known) {
  Strings parts;
  for (const Enum outcome : outcomes) {
    std::string name(name_of(outcome));
    std::replace(name.begin(), name.end(), '_', ' ');
    if (known[outcome] > 0) name += fmt::format(" ({} known)", known[outcome]);
    if (count(outcome) > 0) parts.push_back(fmt::format("{} {}", count(outcome), name));
  }
  return parts.empty() ? "none" : join(parts, ", ");
}

std::string verdict_line(const State& state, RunOutcome outcome, const Style& style) {
  std::string word(name_of(outcome));
  for (char& c : word) c = static_cast<char>(std::toupper(c));
  std::map<std::string, std::size_t> gpus_by_node;
  for (const Node& node : state.nodes) {
    if (!node.info.host.empty() || !node.lost) gpus_by_node[node.info.name] = node.taken.size();
  }
  std::size_t gpus = 0;
  for (const auto& [name, count] : gpus_by_node) gpus += count;
  return fmt::format(
      "{} in {} on {} with {}\n",
      style.paint(outcome == RunOutcome::Passed ? Style::Tone::Good : Style::Tone::Bad, word),
      format_duration(state.now), count_of(gpus_by_node.size(), "node"),
      count_of(gpus, state.simulates_gpus() ? "simulated GPU" : "GPU"));
}

std::size_t count_lines(std::string_view text) {
  return std::count(text.begin(), text.end(), '\n');
}

// Whether a list of the causes would say more than the list of the shards.
bool adds_to_reasons(const State& state, const std::vector<Cause>& causes) {
  return std::any_of(causes.begin(), causes.end(), [&](const Cause& cause) {
    return cause.count > 1 ||
           cause.text != state.shards[cause.shards.front()].verdict.value_or(Judgement{}).reason;
  });
}

std::string cause_lines(const State& state, const std::vector<Cause>& causes, std::size_t room,
                        const Style& style) {
  const std::size_t listed = std::min(causes.size(), (room - 1) / 2);
  const bool is_labelled = has_labels(state);
  std::string text;
  for (std::size_t i = 0; i < listed; ++i) {
    const Cause& cause = causes[i];
    text += fmt::format("  {} {}\n          {}\n",
                        style.label(cause.is_soft ? Style::Tone::Warning : Style::Tone::Bad,
                                    fmt::format("{} x", cause.count)),
                        one_line(shorten(cause.text, 300)) +
                            (is_labelled ? fmt::format("  ({})", name_of(cause.label)) : ""),
                        one_line(victims_of(state, cause)));
  }
  if (listed < causes.size())
    text += fmt::format("  and {}\n", count_of(causes.size() - listed, "more cause"));
  return text;
}

std::string count_section(Digest& all) {
  using enum Outcome;
  std::string text = fmt::format(
      "\nShards    {}\n", counts_line(
                              {Passed, Flaky, Failed, Crashed, TimedOut, Skipped, NotRun},
                              [&](Outcome one) { return all.shards[one]; }, all.known_shards));
  text +=
      fmt::format("Cases     {}\n", counts_line({CaseOutcome::Passed, CaseOutcome::Failed,
                                                 CaseOutcome::Skipped, CaseOutcome::NotRun},
                                                [&](CaseOutcome one) { return all.cases[one]; },
                                                {{CaseOutcome::Failed, all.lists.known_count()}}));
  return text;
}

}  // namespace

std::string victims_of(const State& state, const Cause& cause) {
  const std::size_t named = cause.count > 3 ? 2 : cause.count;
  Strings names;
  for (std::size_t i = 0; i < named; ++i) {
    const auto& [shard, failure] = cause.victims[i];
    names.push_back(shorten(case_name(state.shards[shard].spec, failure.result.id), 200));
  }
  std::string text = join(names, ", ");
  if (named < cause.count) text += fmt::format(" and {} more", cause.count - named);
  const std::string place = cause.place();
  return place.empty() ? text : fmt::format("{}; {}", text, place);
}

std::string summarise(const State& state, RunOutcome outcome, const std::vector<Cause>& causes,
                      const std::string& results_folder, const Style& style) {
  Digest all = digest(state, style);
  std::string text =
      section("Skipped", all.skipped_shards.lines("shard") + all.skipped_cases.lines("case"));
  text += section("Flaky", all.lists.flaky());
  text += section("Known failures", all.lists.known());
  text += section("Entries of known_failures to review", indented(stale_entries(state)));
  if (const Strings entries = offered_entries(state); !entries.empty()) {
    text += section(
        "These failures are not new. To excuse them, add these lines to the `known_failures` file",
        indented(entries));
  }
  text += section("Slower", indented(slower_lines(state)));
  text += metric_tables(state, style);
  text += section("Tests that took most of a GPU's memory", indented(grabbed_card_lines(state)));
  text += section("Hardware", indented(hardware_lines(state)));
  text += section("Not run", all.not_run.lines("shard"));
  Strings errors;
  for (const Problem& problem : state.problems) {
    if (problem.kind == Problem::Kind::Warning) continue;
    errors.emplace_back(split(problem.text, '\n').front());
  }
  text += section("Errors", indented(errors));

  std::string closing = count_section(all);
  if (const std::string labels = label_counts(state); !labels.empty())
    closing += fmt::format("History   {}\n", one_line(labels));
  // A long list of lines that are not covered must not push the failures out of sight.
  const std::string coverage =
      state.ended && state.ended->coverage ? coverage_lines(*state.ended->coverage) : "";
  (count_lines(coverage) > kClosingLines / 4 && !causes.empty() ? text : closing) += coverage;
  // The bounds of a stopped run leave out all that it didn't reach.
  if (const auto efficiency = state.stopping ? std::nullopt : efficiency_of(state))
    closing += efficiency_lines(*efficiency);
  if (const auto& slice = state.run.options.slice) {
    closing += fmt::format("Slice     {}/{}; `coord merge` gives the verdict of the whole run\n",
                           slice->number, slice->count);
  }
  closing += fmt::format("Results   {}\n", one_line(results_folder));
  if (const std::string command = repeat_command(state, causes, results_folder); !command.empty())
    closing += fmt::format("Repeat    {}\n", command);
  closing += verdict_line(state, outcome, style);

  const std::string failures = all.lists.failed();
  const std::size_t room = kClosingLines - count_lines(closing) - 1;
  text += section("Failed", failures);
  if (adds_to_reasons(state, causes) || count_lines(failures) > room)
    text += section("Causes", cause_lines(state, causes, room, style));
  return disarm((text.empty() ? "" : "\n") + text + closing);
}

}  // namespace coord
