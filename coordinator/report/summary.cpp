#include "coordinator/report/summary.h"

#include <algorithm>

#include "coordinator/report/coverage_text.h"
#include "coordinator/report/efficiency_text.h"
#include "coordinator/report/metric_report.h"
#include "coordinator/report/track_record.h"
#include "coordinator/schedule/misfit.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

constexpr std::size_t kListed = 20;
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
  std::map<Outcome, std::size_t> shards;
  CaseCounts cases;
  Reasons skipped_cases;
  Reasons skipped_shards;
  Reasons not_run;
  Strings flaky;
  Strings failures;
};

Digest digest(const State& state, const Style& style) {
  Digest all;
  for (const Shard& shard : state.shards) {
    if (!is_reported(shard)) continue;
    const Judgement verdict = shard.verdict.value_or(Judgement{});
    ++all.shards[verdict.outcome];
    const std::vector<Case> cases = final_cases(shard);
    all.cases.add(cases);
    if (verdict.outcome == Outcome::Skipped && (cases.empty() || is_one_case(shard.spec))) {
      all.skipped_shards.add(verdict.reason, shard.spec.id);
      continue;
    }
    for (const Case& one : cases) {
      if (one.outcome == CaseOutcome::Skipped) all.skipped_cases.add(one.message, "");
    }
    if (verdict.outcome == Outcome::NotRun) all.not_run.add(verdict.reason, shard.spec.id);
    const std::string remark = track_remark(shard);
    if (verdict.outcome == Outcome::Flaky || is_failure(verdict.outcome) ||
        (verdict.outcome == Outcome::Passed && !remark.empty())) {
      (is_failure(verdict.outcome) ? all.failures : all.flaky)
          .push_back(fmt::format("  {} {}{}{}{}\n", style.label(verdict.outcome, shard.is_soft()),
                                 one_line(shard.spec.id), verdict.reason.empty() ? "" : ": ",
                                 one_line(shorten(verdict.reason, 300)),
                                 remark.empty() ? "" : "  [" + remark + "]"));
    }
  }
  return all;
}

std::string first_lines(const Strings& lines) {
  std::string text;
  for (std::size_t i = 0; i < std::min(lines.size(), kListed); ++i) text += lines[i];
  if (lines.size() > kListed)
    text += fmt::format("  and {} more in results.json\n", lines.size() - kListed);
  return text;
}

Strings hardware_lines(const State& state) {
  Strings lines;
  const auto add = [&](const std::string& what, std::string_view how, const std::string& why) {
    lines.push_back(fmt::format("  {}\n", one_line(fmt::format("{} {}: {}", what, how, why))));
  };
  for (const Node& node : state.nodes) {
    if (node.from_earlier) continue;
    if (node.lost) add("node " + node.info.name, "was lost", *node.lost);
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
std::string counts_line(std::initializer_list<Enum> outcomes, Count count) {
  Strings parts;
  for (const Enum outcome : outcomes) {
    std::string name(name_of(outcome));
    std::replace(name.begin(), name.end(), '_', ' ');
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
    return cause.shards.size() > 1 ||
           cause.text != state.shards[cause.shards.front()].verdict.value_or(Judgement{}).reason;
  });
}

std::string cause_lines(const State& state, const std::vector<Cause>& causes, std::size_t room,
                        const Style& style) {
  const std::size_t listed = std::min(causes.size(), (room - 1) / 2);
  std::string text;
  for (std::size_t i = 0; i < listed; ++i) {
    const Cause& cause = causes[i];
    text += fmt::format("  {} {}\n          {}\n",
                        style.label(cause.is_soft ? Style::Tone::Warning : Style::Tone::Bad,
                                    fmt::format("{} x", cause.shards.size())),
                        one_line(shorten(cause.text, 300)), one_line(victims_of(state, cause)));
  }
  if (listed < causes.size())
    text += fmt::format("  and {}\n", count_of(causes.size() - listed, "more cause"));
  return text;
}

// A word that still means the same to a shell after the console has made it harmless.
std::string pasteable(std::string_view word) {
  if (disarm(one_line(word)) == word) return shell_word(word);
  std::string text = "$'";
  for (const unsigned char byte : word) {
    const bool is_plain = byte >= ' ' && byte < 0x7F && byte != '\'' && byte != '\\' && byte != '#';
    text += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
  }
  return text + "'";
}

std::string repeat_line(const State& state, const std::vector<Cause>& causes,
                        const std::string& results_folder) {
  for (const Cause& cause : causes) {
    const Shard& shard = state.shards[cause.shards.front()];
    if (shard.spec.role != Role::Test || shard.attempts.empty()) continue;
    if (shard.spec.demand.nodes == 1) {
      return fmt::format("Repeat    coord repro {} {}\n", pasteable(results_folder),
                         pasteable(shard.spec.id));
    }
    // `coord repro` has only the machine that it runs on.
    return fmt::format("Repeat    {} --only {}\n", rerun_command(state.run),
                       pasteable(shard.spec.id));
  }
  return {};
}

std::string count_section(Digest& all) {
  using enum Outcome;
  std::string text = fmt::format(
      "\nShards    {}\n", counts_line({Passed, Flaky, Failed, Crashed, TimedOut, Skipped, NotRun},
                                      [&](Outcome one) { return all.shards[one]; }));
  text +=
      fmt::format("Cases     {}\n", counts_line({CaseOutcome::Passed, CaseOutcome::Failed,
                                                 CaseOutcome::Skipped, CaseOutcome::NotRun},
                                                [&](CaseOutcome one) { return all.cases[one]; }));
  return text;
}

}  // namespace

std::string rerun_command(const RunStarted& run) {
  std::string text = "coord run " + pasteable(run.manifest);
  for (const std::string& flag : run.request.where_flags) text += " " + pasteable(flag);
  for (const auto& [name, value] : run.request.vars)
    text += " --var " + pasteable(fmt::format("{}={}", name, value));
  return text;
}

std::string victims_of(const State& state, const Cause& cause) {
  const std::size_t named = cause.shards.size() > 3 ? 2 : cause.shards.size();
  Strings ids;
  for (std::size_t i = 0; i < named; ++i)
    ids.push_back(shorten(state.shards[cause.shards[i]].spec.id, 200));
  std::string text = join(ids, ", ");
  if (named < cause.shards.size()) text += fmt::format(" and {} more", cause.shards.size() - named);
  const std::string place = cause.place();
  return place.empty() ? text : fmt::format("{}; {}", text, place);
}

std::string summarise(const State& state, RunOutcome outcome, const std::vector<Cause>& causes,
                      const std::string& results_folder, const Style& style) {
  Digest all = digest(state, style);
  std::string text =
      section("Skipped", all.skipped_shards.lines("shard") + all.skipped_cases.lines("case"));
  text += section("Flaky", first_lines(all.flaky));
  text += metric_tables(state, style);
  text += section("Hardware", first_lines(hardware_lines(state)));
  text += section("Not run", all.not_run.lines("shard"));
  Strings errors;
  for (const Problem& problem : state.problems) {
    if (problem.kind == Problem::Kind::Warning) continue;
    errors.push_back(fmt::format("  {}\n", one_line(split(problem.text, '\n').front())));
  }
  text += section("Errors", first_lines(errors));

  std::string closing = count_section(all);
  // A long list of lines that are not covered must not push the failures out of sight.
  const std::string coverage =
      state.ended && state.ended->coverage ? coverage_lines(*state.ended->coverage) : "";
  (count_lines(coverage) > kClosingLines / 4 && !causes.empty() ? text : closing) += coverage;
  // The bounds of a stopped run leave out all that it didn't reach.
  if (const auto efficiency = state.stopping ? std::nullopt : efficiency_of(state))
    closing += efficiency_lines(*efficiency);
  closing += fmt::format("Results   {}\n", one_line(results_folder));
  closing += repeat_line(state, causes, results_folder) + verdict_line(state, outcome, style);

  const std::string failures = first_lines(all.failures);
  const std::size_t room = kClosingLines - count_lines(closing) - 1;
  text += section("Failed", failures);
  if (adds_to_reasons(state, causes) || count_lines(failures) > room)
    text += section("Causes", cause_lines(state, causes, room, style));
  return disarm((text.empty() ? "" : "\n") + text + closing);
}

}  // namespace coord
