#include "coordinator/console/ci_log.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <random>

#include "coordinator/report/error_text.h"
#include "coordinator/report/evidence.h"
#include "coordinator/report/mentions.h"
#include "coordinator/report/style.h"
#include "coordinator/report/summary.h"
#include "coordinator/report/track_record.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

constexpr std::size_t kAnnotations = 10;  // Of each level. GitHub shows no more for a step.
constexpr std::size_t kCausesInTable = 50;
constexpr std::size_t kStepSummaryBytes = 200 << 10;  // With the table, well below GitHub's 1 MiB.

std::string ci_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string unguessable_word() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}{:08x}", source(), source(), source());
}

std::string command_text(std::string_view text, std::string_view special = "%\n") {
  std::string out;
  for (const char c : disarm(printable(text)))
    out += special.find(c) != std::string_view::npos ? fmt::format("%{:02X}", int{c})
                                                     : std::string(1, c);
  return out;
}

std::string command_property(std::string_view text) { return command_text(text, "%\n:,"); }

// No punctuation is left to be read as Markdown or HTML.
std::string markdown_code(std::string_view text) {
  std::string out = "<code>";
  for (const unsigned char c : one_line(text))
    out +=
        std::ispunct(c) != 0 ? fmt::format("&#{};", int{c}) : std::string(1, static_cast<char>(c));
  return out + "</code>";
}

struct Annotation {
  std::string_view level = "error";
  std::optional<Mention> place;
  std::string title;
  std::string text;
};

// The first stands for the whole cause, and the others for its further cases.
std::vector<Annotation> annotations_of(const State& state, const Cause& cause,
                                       const fs::path& run_folder) {
  std::vector<Annotation> all;
  const std::string label =
      cause.label != Label::Unknown ? fmt::format("{}: ", name_of(cause.label)) : "";
  const std::string origin = origin_of(state, cause);
  for (const auto& [index, failure] : cause.victims) {
    const ShardSpec& spec = state.shards[index].spec;
    const Case& one = failure.result;
    const bool is_first = all.empty();
    if (!is_first && (all.size() == kAnnotations || !is_single_case(spec, one.id))) continue;
    std::string evidence = one.details;
    if (evidence.empty() && is_first && failure.attempt != nullptr) {
      const fs::path folder = run_folder / attempt_folder(spec, *failure.attempt);
      evidence = read_tail(folder / kOutputLog, 100, 32 << 10).value_or("");
    }
    all.push_back(
        {cause.is_soft ? "warning" : "error", locate(state.run.rules.root, spec, evidence),
         label + (is_first && cause.count > 1
                      ? fmt::format("{} and {} more failed alike", one.id, cause.count - 1)
                      : one.id),
         is_first
             ? cause.text + "\n" + victims_of(state, cause) + (origin.empty() ? "" : "\n" + origin)
             : error_of(one)});
  }
  return all;
}

// Flaky cases are warnings, and known failures are notices.
void add_green_cases(std::vector<Annotation>& all, const State& state) {
  std::size_t flaky = 0;
  std::size_t known = 0;
  for (const Shard& shard : state.shards) {
    if (!is_reported(shard) || outcome_of(shard) == Outcome::Passed) continue;
    for (const Case& one : final_cases(shard)) {
      if ((!one.flaky && one.known.empty()) || ++(one.flaky ? flaky : known) > kAnnotations)
        continue;
      all.push_back({one.flaky ? "warning" : "notice",
                     locate(state.run.rules.root, shard.spec, one.details),
                     fmt::format("{}: {}", one.flaky ? "flaky" : "known failure", one.id),
                     one.flaky ? error_of(one) : one.known + "\n" + error_of(one)});
    }
  }
}

std::string annotation_line(const Annotation& annotation, const fs::path& root,
                            const fs::path& workspace) {
  std::string properties;
  if (const auto& place = annotation.place) {
    const std::string file =
        workspace.empty() ? place->file : relative_if_under(root / place->file, workspace);
    properties = fmt::format("file={},", command_property(file));
    if (place->line > 0) properties += fmt::format("line={},", place->line);
  }
  return fmt::format("::{} {}title={}::{}\n", annotation.level, properties,
                     command_property(shorten(annotation.title, 250)),
                     command_text(shorten(annotation.text, 2000)));
}

}  // namespace

CiLog CiLog::from_environment() {
  if (ci_variable("GITHUB_ACTIONS") == "true")
    return {Kind::GitHub, ci_variable("GITHUB_WORKSPACE"), ci_variable("GITHUB_STEP_SUMMARY")};
  return {ci_variable("GITLAB_CI") == "true" ? Kind::GitLab : Kind::Plain};
}

std::string CiLog::fold(std::string_view title, const std::string& body) const {
  if (kind == Kind::Plain || body.empty()) return body;
  const std::string word = unguessable_word();
  if (kind == Kind::GitHub) {
    return fmt::format("::group::{0}\n::stop-commands::{1}\n{2}::{1}::\n::endgroup::\n",
                       command_text(one_line(title)), word, body);
  }
  const auto now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  return fmt::format(
      "\x1b[0Ksection_start:{0}:coord_{1}[collapsed=true]\r\x1b[0K{2}\n{3}"
      "\x1b[0Ksection_end:{0}:coord_{1}\r\x1b[0K\n",
      now, word, disarm(one_line(title)), body);
}

std::string CiLog::annotations(const State& state, const std::vector<Cause>& causes,
                               const fs::path& run_folder) const {
  if (kind != Kind::GitHub) return {};
  std::vector<Annotation> chosen;
  std::vector<Annotation> further;
  for (std::size_t i = 0; i < std::min(causes.size(), kAnnotations); ++i) {
    std::size_t count = 0;
    for (Annotation& one : annotations_of(state, causes[i], run_folder))
      (count++ == 0 ? chosen : further).push_back(std::move(one));
  }
  for (const Problem& problem : state.problems) {
    if (problem.kind != Problem::Kind::Warning)
      chosen.push_back({.title = "coord", .text = problem.text});
  }
  add_green_cases(chosen, state);
  chosen.insert(chosen.end(), further.begin(), further.end());
  std::string text;
  std::map<std::string_view, std::size_t> counts;
  for (const Annotation& one : chosen) {
    if (++counts[one.level] <= kAnnotations)
      text += annotation_line(one, state.run.rules.root, workspace);
  }
  return text;
}

std::string step_summary_text(const State& state, const std::vector<Cause>& causes,
                              std::string_view summary) {
  const std::string plain = printable(shorten(trim(summary), kStepSummaryBytes));
  const std::vector<std::string_view> lines = split(plain, '\n');
  std::string text = fmt::format("### coord: {}\n\n", lines.back());
  if (!causes.empty()) text += "| failed | cause | where |\n|--:|---|---|\n";
  const bool is_labelled = has_labels(state);
  for (std::size_t i = 0; i < std::min(causes.size(), kCausesInTable); ++i) {
    const Cause& cause = causes[i];
    text += fmt::format("| {}{}{} | {} | {} |\n", cause.count,
                        is_labelled ? fmt::format(" {}", name_of(cause.label)) : "",
                        cause.is_soft ? " (soft)" : "", markdown_code(cause.text),
                        markdown_code(shorten(victims_of(state, cause), 400)));
  }
  // Nothing inside an indented block can end it.
  text += "\n";
  for (const std::string_view line : lines) text += fmt::format("    {}\n", line);
  return text + "\n";
}

}  // namespace coord
