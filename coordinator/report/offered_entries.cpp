#include "coordinator/report/offered_entries.h"

#include "common/base/json_writer.h"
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

// Its start, up to what may change from run to run.
std::string pattern_for(std::string_view message) {
  constexpr std::size_t kMostBytes = 60;
  std::string pattern;
  for (const char letter : message.substr(0, std::min(count_plain_ascii(message), kMostBytes))) {
    if (std::isdigit(static_cast<unsigned char>(letter)) != 0 || letter == '/') break;
    if (contains(R"(\.+*?()[]{}|^$)", std::string_view(&letter, 1))) pattern += '\\';
    pattern += letter;
  }
  return std::string(trim(pattern));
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
