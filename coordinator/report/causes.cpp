#include "coordinator/report/causes.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "coordinator/report/evidence.h"
#include "coordinator/schedule/misfit.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

constexpr std::size_t kCauseLines = 60;
constexpr std::size_t kCauseLogBytes = 16 << 10;
constexpr std::size_t kCauseBytes = 400;
constexpr std::size_t kPlacesNamed = 4;

// Only whole words, so that a shard called "a" leaves the rest of a sentence alone.
void blank_out(std::string& text, const std::string& name) {
  const auto is_in_word = [&](std::size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0);
  };
  for (std::size_t at = 0; !name.empty() && (at = text.find(name, at)) != std::string::npos; ++at) {
    if (!is_in_word(at - 1) && !is_in_word(at + name.size())) text.replace(at, name.size(), "*");
  }
}

// Where an exit code is all that coord knows, the output may know more.
bool output_may_explain(const Attempt& attempt) {
  return first_failed_rank(attempt.reports) != nullptr ||
         std::any_of(attempt.reports.begin(), attempt.reports.end(),
                     [](const NodeReport& node) { return !node.fault.empty(); });
}

void keep_common(Strings& common, const Strings& more) {
  const std::set<std::string> known(more.begin(), more.end());
  std::erase_if(common, [&](const std::string& name) { return !known.contains(name); });
}

void add_places(Cause& cause, const State& state, const Attempt* attempt) {
  Strings nodes;
  Strings gpus;
  for (const Seat& seat : attempt != nullptr ? attempt->seats : std::vector<Seat>{}) {
    const Node& node = state.nodes[seat.node];
    nodes.push_back(node.info.name);
    for (const int gpu : seat.gpus) gpus.push_back(gpu_name(node, gpu));
    if (!contains(cause.nodes, node.info.name)) cause.nodes.push_back(node.info.name);
  }
  if (cause.shards.size() == 1) {
    cause.shared_nodes = std::move(nodes);
    cause.shared_gpus = std::move(gpus);
  } else {
    keep_common(cause.shared_nodes, nodes);
    keep_common(cause.shared_gpus, gpus);
  }
}

}  // namespace

std::string Cause::place() const {
  const std::string_view lead = shards.size() > 1 ? "all on" : "on";
  for (const Strings* shared : {&shared_gpus, &shared_nodes}) {
    if (!shared->empty() && shared->size() <= kPlacesNamed)
      return fmt::format("{} {}", lead, join(*shared, ", "));
  }
  if (nodes.empty()) return {};
  return "on " +
         (nodes.size() <= kPlacesNamed ? join(nodes, ", ") : count_of(nodes.size(), "node"));
}

Clues clues_of(const State& state, const fs::path& run_folder, const Shard& shard,
               const Attempt& attempt) {
  const Judgement judgement = attempt.judgement.value_or(Judgement{});
  Clues clues{.reason = judgement.reason, .own_names = {shard.spec.id, shard.spec.item}};
  for (const Seat& seat : attempt.seats)
    clues.own_names.push_back(state.nodes[seat.node].info.name);
  for (const Case& one : cases_of(attempt.reports)) {
    if (one.outcome != CaseOutcome::Failed) continue;
    if (judgement.outcome != Outcome::TimedOut) clues.message = one.message;
    clues.own_names.insert(clues.own_names.begin(), one.id);
    break;
  }
  if (judgement.outcome != Outcome::TimedOut && output_may_explain(attempt) &&
      (clues.message.empty() || judgement.outcome == Outcome::Crashed)) {
    const AttemptFiles files = files_of(run_folder, shard.spec, attempt);
    clues.log = files.folder /
                (files.first_failed ? rank_log_name(*files.first_failed) : std::string(kOutputLog));
  }
  return clues;
}

Symptom read_symptom(const Clues& clues) {
  std::string text;
  if (!clues.log.empty())
    text = error_line(read_tail(clues.log, kCauseLines, kCauseLogBytes).value_or(""));
  if (text.empty()) text = split(trim(clues.message), '\n').front();
  if (!text.empty()) {
    text = shorten(text, kCauseBytes);
    return {text, fingerprint(text, clues.own_names), true};
  }
  // The numbers in coord's own words are exit codes and limits, which tell causes apart.
  std::string key = clues.reason;
  for (const std::string& name : clues.own_names) blank_out(key, name);
  static const RE2 kRank(R"(^rank \d+: )");
  RE2::Replace(&key, kRank, "");
  return {shorten(clues.reason, kCauseBytes), key};
}

std::vector<Cause> group_by_cause(const State& state, const fs::path& run_folder) {
  std::vector<Cause> causes;
  std::map<std::pair<bool, std::string>, std::size_t> places;
  for (ShardIndex index = 0; index < state.shards.size(); ++index) {
    const Shard& shard = state.shards[index];
    if (!is_reported(shard) || !is_failure(outcome_of(shard))) continue;
    const Attempt* attempt = telling_attempt(shard);
    Symptom symptom =
        read_symptom(attempt != nullptr ? clues_of(state, run_folder, shard, *attempt)
                                        : Clues{shard.verdict.value_or(Judgement{}).reason});
    const auto [place, is_new] =
        places.emplace(std::pair(shard.is_soft(), std::move(symptom.key)), causes.size());
    if (is_new) causes.push_back({.text = std::move(symptom.text), .is_soft = shard.is_soft()});
    causes[place->second].shards.push_back(index);
    add_places(causes[place->second], state, attempt);
  }
  for (Cause& cause : causes) std::sort(cause.nodes.begin(), cause.nodes.end());
  std::stable_sort(causes.begin(), causes.end(), [](const Cause& a, const Cause& b) {
    return std::pair(a.is_soft, b.shards.size()) < std::pair(b.is_soft, a.shards.size());
  });
  return causes;
}

std::string error_line(std::string_view output) {
  // The most telling first.
  static const std::array<RE2, 3> kSigns{
      RE2(R"(error while loading shared libraries|symbol lookup error|: command not found|what\(\): )"
          R"(|ERROR: \w+Sanitizer|Assertion .* failed)"),
      RE2(R"(^(?:E +|\[rank\d+\]: )?[\w.]*(?:Error|Exception): )"),
      RE2(R"((?i)\b(?:error|fatal|failed|failure|cannot|can't|denied|not found|no such|out of memory)\b)")};
  // What launchers and runners say after any failure.
  static const RE2 kAftermath(
      R"(ChildFailedError|^=+ .* =+$|tests? failed out of|^Errors while running CTest|tests FAILED:)"
      R"(|--rerun-failed|\*\*\*Failed|\(Failed\)$|^make.*\*\*\*|(?i:\b(?:0|no) (?:error|fail)))");
  static const RE2 kWarning(R"((?i)warning(?:: |\])|^warning )");
  const std::string text = printable(output);
  const std::vector<std::string_view> lines = split(text, '\n');
  for (const RE2& sign : kSigns) {
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
      const std::string words(trim(*line));
      if (&sign == &kSigns.back() && RE2::PartialMatch(words, kWarning)) continue;
      if (RE2::PartialMatch(words, sign) && !RE2::PartialMatch(words, kAftermath))
        return words.starts_with("E  ") ? std::string(trim(words.substr(1))) : words;
    }
  }
  return {};
}

std::string fingerprint(std::string_view cause, const Strings& own_names) {
  // The loader and the shell begin with the name of whichever program it was.
  static const RE2 kSpeaker(
      R"(^(?:rank \d+(?: and \d+ more)?: |\[rank\d+\]: )?)"
      R"((?:.*: (error while loading shared|symbol lookup error)|\S+: line \d+: )?)");
  static const RE2 kPassing(R"(0x[0-9a-fA-F]+|/tmp/[^\s'":]+|GPU-[0-9a-f-]+)");
  static const RE2 kAssertion(R"((?i)assert|expected)");
  static const RE2 kCode(R"((?i)(\b(?:error|errno|code|status|signal)[ :=(]+|\.so\.)(\d))");
  static const RE2 kNumber(R"(\b\d+(?:\.\d+)*(?: ?[KMG]i?B| bytes|m?s)?\b)");
  std::string text = valid_utf8(cause);
  RE2::Replace(&text, kSpeaker, R"(\1)");
  for (const std::string& name : own_names) blank_out(text, name);
  RE2::GlobalReplace(&text, kPassing, "*");
  RE2::GlobalReplace(&text, kCode, R"(\1_\2)");  // So that it is no number.
  if (!RE2::PartialMatch(text, kAssertion)) RE2::GlobalReplace(&text, kNumber, "*");
  return text;
}

}  // namespace coord
