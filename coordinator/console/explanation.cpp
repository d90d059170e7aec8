#include "coordinator/console/explanation.h"

#include <algorithm>

#include "coordinator/report/error_text.h"
#include "coordinator/report/evidence.h"
#include "coordinator/state/rounds.h"

namespace coord {
namespace {

constexpr std::size_t kCasesNamed = 10;
constexpr std::size_t kQuotedLineBytes = 1000;

std::string failed_cases(const Shard& shard, const Attempt& attempt) {
  std::vector<Case> cases = cases_in(shard, attempt);
  std::erase_if(cases, [](const Case& one) { return one.outcome != CaseOutcome::Failed; });
  std::stable_partition(cases.begin(), cases.end(),
                        [](const Case& one) { return one.known.empty(); });
  std::string text;
  for (std::size_t i = 0; i < std::min(cases.size(), kCasesNamed); ++i) {
    const Case& one = cases[i];
    text += fmt::format("    {} {}: {}\n", one.known.empty() ? "failed" : "known", one_line(one.id),
                        one_line(shorten(one.known.empty() ? error_of(one) : one.known, 300)));
  }
  if (cases.size() > kCasesNamed)
    text += fmt::format("    and {} more\n", cases.size() - kCasesNamed);
  return text;
}

// The bar marks the test's own words, and keeps them from starting a line.
std::string quoted_block(const Excerpt& excerpt, const Style& style) {
  std::string text =
      fmt::format("    {}\n", style.paint(Style::Tone::Faint, one_line(excerpt.title) + ":"));
  for (std::string_view line : split(excerpt.text, '\n')) {
    while (line.ends_with('\r')) line.remove_suffix(1);
    // A progress bar is shown in its last state.
    line.remove_prefix(line.rfind('\r') + 1);
    text += fmt::format("    {} {}\n", style.paint(Style::Tone::Faint, "|"),
                        printable(shorten(line, kQuotedLineBytes)));
  }
  return text;
}

}  // namespace

FailedAttempt failed_attempt(const State& state, const fs::path& run_folder, const Shard& shard,
                             const Attempt& attempt) {
  FailedAttempt failure{shard.spec.id, failed_cases(shard, attempt),
                        files_of(run_folder, shard, attempt),
                        shard.spec_of(attempt.turn.part).logs};
  for (const FailedCase& one : failed_cases_in(shard, attempt))
    failure.clues.push_back(clues_of(state, run_folder, shard, one));
  return failure;
}

std::optional<std::string> Explainer::name_causes(const FailedAttempt& failure) {
  std::set<std::string> keys;
  std::string text;
  bool is_news = false;
  for (const Clues& clues : failure.clues) {
    const Symptom symptom = read_symptom(clues);
    // An exit code or a timeout may have any cause.
    is_news |= !symptom.is_from_test;
    if (!symptom.is_from_test || !keys.insert(symptom.key).second) continue;
    Shown& shown = shown_.try_emplace(symptom.key, Shown{failure.shard}).first->second;
    is_news |= shown.times++ < times_in_full_;
    if (keys.size() > kCasesNamed) continue;
    const std::string like =
        shown.first_shard == failure.shard ? "before" : one_line(shown.first_shard);
    text +=
        fmt::format("    {} {}\n", style_.paint(Style::Tone::Faint, "same cause as " + like + ":"),
                    one_line(symptom.text));
  }
  return is_news ? std::nullopt : std::optional(text);
}

std::string Explainer::explain(const FailedAttempt& failure) {
  if (failure.clues.empty()) return disarm(failure.cases);
  const Diagnosis diagnosis = diagnose(failure.files);
  std::string text;
  for (const std::string& finding : diagnosis.findings)
    text += fmt::format("    {}\n", style_.paint(Style::Tone::Warning, printable(finding)));
  if (const auto causes = name_causes(failure)) return disarm(text + failure.cases + *causes);
  std::string quotes;
  for (const Excerpt& excerpt : gather_excerpts(failure.files, diagnosis, failure.rules))
    quotes += quoted_block(excerpt, style_);
  text = disarm(text + failure.cases) + ci_.fold("Output of " + failure.shard, disarm(quotes));
  if (failure.shown_folder.empty() || !is_folder(failure.files.folder)) return text;
  return text + disarm(fmt::format("    logs: {}\n", one_line(failure.shown_folder)));
}

}  // namespace coord
