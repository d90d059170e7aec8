#include "coordinator/report/offered_entries.h"

#include <re2/re2.h>

#include "common/base/json_writer.h"
#include "coordinator/report/error_text.h"
#include "coordinator/report/failed_cases.h"
#include "coordinator/state/tally.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

// JSON's strings are YAML's too.
std::string yaml_string(std::string_view text) {
  std::string out;
  JsonWriter(out).text(text);
  return out;
}

// Matches the message's first line, with wildcards for what changes from run to run. As in
// `fingerprint`, an assertion keeps its numbers, or the entry would excuse a new failure.
std::string pattern_for(std::string_view message) {
  constexpr std::size_t kMostBytes = 300;
  static const RE2 kSpecial(R"([\\.+*?()\[\]{}|^$])");
  static const RE2 kVolatile(kVolatileText);
  static const RE2 kVolatileOrNumber(kVolatile.pattern() + R"(|\b\d+(?:\\\.\d+)*)");
  const std::string_view line = message.substr(0, message.find('\n'));
  std::string pattern = valid_utf8(line);
  const bool is_whole = pattern == message && line.size() <= kMostBytes;
  if (pattern != line || line.size() > kMostBytes)
    pattern = line.substr(0, std::min(count_plain_ascii(line), kMostBytes));
  RE2::GlobalReplace(&pattern, kSpecial, R"(\\\0)");
  RE2::GlobalReplace(&pattern, reads_as_assertion(pattern) ? kVolatile : kVolatileOrNumber,
                     R"(\\S+)");
  return is_whole && !pattern.empty() ? pattern + "$" : pattern;
}

std::string entry_for(const ShardSpec& spec, const Case& one, const Attribution& attribution) {
  std::string reason = attribution.label == Label::Flaky ? "flaky" : "failing";
  if (attribution.label == Label::Known && !attribution.first_fail.empty())
    reason += fmt::format(" since {}", abbreviated(attribution.first_fail));
  std::string entry = "- {case: " + yaml_string(one.id);
  if (one.id != spec.id) entry += ", shard: " + yaml_string(spec.id);
  // One pattern would not fit its further failures.
  if (const std::string pattern = pattern_for(one.message);
      !pattern.empty() && one.more_messages.empty())
    entry += ", message: " + yaml_string(pattern);
  return fmt::format("{}, reason: {}}}", entry, reason);
}

}  // namespace

Strings offered_entries(const State& state) {
  Strings entries;
  for (const Shard& shard : state.shards) {
    if (shard.attributions.empty() || !fails_run(shard) || shard.spec.role != Role::Test) continue;
    for (const FailedCase& failure : failed_cases_of(shard)) {
      const Attribution* attribution = shard.attribution_of(failure.result.id);
      // No entry excuses what happens outside a file's cases.
      if (attribution != nullptr && attribution->label >= Label::Flaky &&
          (!failure.is_whole || is_one_case(shard.spec)))
        entries.push_back(entry_for(shard.spec, failure.result, *attribution));
    }
  }
  return entries;
}

}  // namespace coord
