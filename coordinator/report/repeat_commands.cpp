#include "coordinator/report/repeat_commands.h"

#include <algorithm>

#include "coordinator/report/style.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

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

// A command doesn't get them, nor a suite that ran because another needs it.
bool has_arguments(const ShardSpec& spec, const Strings& words) {
  const auto is_same = [](const std::string& word, const NodeText& own) {
    return NodeText::literal(word) == own;
  };
  return !words.empty() && words.size() <= spec.args.size() &&
         std::equal(words.rbegin(), words.rend(), spec.args.rbegin(), is_same);
}

// `coord repro` refuses a case that is in several shards, as with a matrix.
bool is_only_shard_with(const State& state, const Shard& own, const std::string& id) {
  return std::ranges::none_of(state.shards, [&](const Shard& other) {
    const ShardSpec& spec = other.spec;
    if (&other == &own || spec.role != Role::Test || spec.framework != own.spec.framework ||
        (spec.framework == Framework::Pytest && spec.item != own.spec.item))
      return false;
    return std::ranges::any_of(final_cases(other), [&](const Case& one) { return one.id == id; });
  });
}

}  // namespace

std::string rerun_command(const RunStarted& run, const ShardSpec& spec) {
  const Request& asked = run.request;
  std::string text = "coord run " + pasteable(run.manifest);
  for (const std::string& flag : asked.where_flags) text += " " + pasteable(flag);
  for (const auto& [name, value] : asked.vars)
    text += " --var " + pasteable(fmt::format("{}={}", name, value));
  // The suite may be `optional`, and the arguments fit only its framework.
  if (!asked.suites.empty() || !asked.tags.empty() || !asked.args.empty())
    text += " --suite " + pasteable(spec.suite);
  text += " --only " + pasteable(spec.id);
  if (!has_arguments(spec, asked.args)) return text;
  text += " --";
  for (const std::string& word : asked.args) text += " " + pasteable(word);
  return text;
}

std::string repeat_command(const State& state, const std::vector<Cause>& causes,
                           const std::string& results_folder) {
  for (const Cause& cause : causes) {
    const Shard& shard = state.shards[cause.victims.front().shard];
    const FailedCase& failure = cause.victims.front().failure;
    if (shard.spec.role != Role::Test || shard.attempts.empty()) continue;
    const Attempt& attempt = failure.attempt != nullptr ? *failure.attempt : shard.attempts.back();
    // `coord repro` has only the machine that it runs on.
    if (shard.spec_of(attempt.turn.part).demand.nodes > 1)
      return rerun_command(state.run, shard.spec);
    const std::string& id = failure.result.id;
    const bool names_case = is_single_case(shard.spec, id) && is_only_shard_with(state, shard, id);
    return fmt::format("coord repro {} {}", pasteable(results_folder),
                       pasteable(names_case ? id : shard.spec.id));
  }
  return {};
}

}  // namespace coord
