#include "coordinator/console/explanation.h"

#include "coordinator/report/evidence.h"

namespace coord {
namespace {

constexpr std::size_t kCasesNamed = 10;
constexpr std::size_t kQuotedLineBytes = 1000;

std::string failed_cases(const Attempt& attempt) {
  std::string text;
  std::size_t count = 0;
  for (const Case& one : cases_of(attempt.reports)) {
    if (one.outcome != CaseOutcome::Failed || ++count > kCasesNamed) continue;
    text +=
        fmt::format("    failed {}: {}\n", one_line(one.id), one_line(shorten(one.message, 300)));
  }
  if (count > kCasesNamed) text += fmt::format("    and {} more\n", count - kCasesNamed);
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
  return {shard.spec.id, failed_cases(attempt), files_of(run_folder, shard.spec, attempt),
          shard.spec.logs, clues_of(state, run_folder, shard, attempt)};
}

std::string Explainer::explain(const FailedAttempt& failure) {
  if (const Symptom symptom = is_brief_ ? read_symptom(failure.clues) : Symptom{};
      symptom.is_from_test) {
    const auto [first, is_new] = first_shards_.emplace(symptom.key, failure.shard);
    if (!is_new) {
      const std::string like = first->second == failure.shard ? "before" : one_line(first->second);
      // The cause is that of its first case alone.
      const bool has_more = failure.cases.find('\n') + 1 < failure.cases.size();
      return disarm(fmt::format("    {} {}\n{}",
                                style_.paint(Style::Tone::Faint, "as " + like + ":"),
                                one_line(symptom.text), has_more ? failure.cases : ""));
    }
  }
  const Diagnosis diagnosis = diagnose(failure.files);
  std::string text;
  for (const std::string& finding : diagnosis.findings)
    text += fmt::format("    {}\n", style_.paint(Style::Tone::Warning, printable(finding)));
  std::string quotes;
  for (const Excerpt& excerpt : gather_excerpts(failure.files, diagnosis, failure.rules))
    quotes += quoted_block(excerpt, style_);
  text = disarm(text + failure.cases) + ci_.fold("Output of " + failure.shard, disarm(quotes));
  if (failure.shown_folder.empty() || !is_folder(failure.files.folder)) return text;
  return text + disarm(fmt::format("    logs: {}\n", one_line(failure.shown_folder)));
}

}  // namespace coord
