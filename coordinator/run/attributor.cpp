#include "coordinator/run/attributor.h"

#include "common/base/hash.h"
#include "coordinator/report/causes.h"
#include "coordinator/report/error_text.h"
#include "coordinator/report/mentions.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

struct Suspect {
  Case result;
  Clues clues;
};

// Also those that `known_failures` lists, and those that passed on a retry.
std::vector<FailedCase> all_failures_of(const Shard& shard) {
  std::vector<FailedCase> failures = failed_cases_of(shard);
  for (Case& one : final_cases(shard)) {
    if (!one.flaky && one.known.empty()) continue;
    const Attempt* attempt = attempt_with_case(shard, one.id);
    if (attempt != nullptr && !is_one_case(shard.spec)) {
      failures.push_back({std::move(one), attempt});
    } else if (const Attempt* telling = telling_attempt(shard)) {
      // The message that the failure would have had without the retry or the known failure.
      one.message = telling->judgement.value_or(Judgement{}).reason;
      failures.push_back({std::move(one), telling, true});
    }
  }
  return failures;
}

std::uint32_t digest_of_cause(const Suspect& suspect, const ShardSpec& spec) {
  const Strings& names = suspect.clues.own_names;
  const Symptom symptom = read_symptom(suspect.clues);
  std::string cause = symptom.key;
  // An exit code may have any cause.
  if (!symptom.is_from_test && !suspect.clues.log.empty())
    cause += fingerprint(read_tail(suspect.clues.log, 1, 400).value_or(""), names);
  // Two checks of one case may fail in the same words. pytest marks the statement.
  for (const std::string_view line : split(suspect.result.details, '\n')) {
    if (!line.starts_with("> ")) continue;
    cause += trim(line.substr(1));
    break;
  }
  // A metric never misses its bound by the same amount twice.
  if (!spec.metrics.empty()) cause = fingerprint(cause, names);
  for (const std::string& message : suspect.result.more_messages)
    cause += "\n" + fingerprint(message, names);
  return std::max<std::uint32_t>(std::stoul(short_hash(cause, 7), nullptr, 16), 1);
}

Strings owners_of(const CodeOwners& owners, const fs::path& root, const ShardSpec& spec,
                  const Case& failed) {
  if (owners.empty()) return {};
  if (spec.item_is_file && spec.framework != Framework::Gtest) return owners.owners_of(spec.item);
  const std::optional<Mention> place = locate(root, spec, failed.details);
  return owners.owners_of(place ? place->file : spec.item_is_file ? spec.item : spec.id);
}

}  // namespace

Attributor::Attributor(EventLoop& loop)
    : loop_(loop),
      owners_(std::async(std::launch::deferred, CodeOwners::find, loop.state().run.rules.root)) {}

void Attributor::review(ShardIndex index) {
  const State& state = loop_.state();
  const Shard& shard = state.shards[index];
  const Outcome outcome = outcome_of(shard);
  if ((!is_failure(outcome) && outcome != Outcome::Flaky) || !is_reported(shard)) return;
  std::vector<Suspect> suspects;
  for (FailedCase& failure : all_failures_of(shard)) {
    Clues clues = clues_of(state, loop_.writer().path(), shard, failure);
    // Each CI job may have the code in another folder.
    clues.own_names.insert(clues.own_names.begin(), state.run.rules.root);
    suspects.push_back({std::move(failure.result), std::move(clues)});
  }

  loop_.worker().post([&loop = loop_, index, spec = shard.spec, suspects = std::move(suspects),
                       base = loop_.history().base(), owners = owners_,
                       written = loop_.writer().written()] {
    if (written.valid()) written.wait();
    ShardAttributed event{.shard = index, .base = base->describe()};
    for (const Suspect& one : suspects)
      event.cases[one.result.id].cause = digest_of_cause(one, spec);
    base->attribute(spec, event.cases);
    for (const Suspect& one : suspects) {
      event.cases[one.result.id].owners =
          owners_of(owners.get(), base->checkout().root(), spec, one.result);
    }
    return [&loop, event = std::move(event)] {
      if (!loop.state().ended) loop.core().attribute(event);
    };
  });
}

}  // namespace coord
