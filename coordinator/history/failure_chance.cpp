#include "coordinator/history/failure_chance.h"

namespace coord {

void estimate_failure_chances(std::vector<ShardSpec>& shards, const BaseRuns& base) {
  // Each is weighed against the others' seconds, and against a history that says 2% of all.
  constexpr double kEdited = 5;
  constexpr double kNamesake = 2;
  // It is shared among the tests that have the same link, so a common word says little.
  constexpr double kLink = 1;

  const Change& change = base.checkout().change();
  std::vector<std::pair<ShardSpec*, Closeness>> tests;
  std::map<std::string, int> linked;
  for (ShardSpec& spec : shards) {
    if (spec.role != Role::Test || !spec.skip.empty()) continue;
    Closeness closeness = change.empty()
                              ? Closeness{}
                              : change.closeness_of(TestSource::of(base.checkout().root(), spec));
    for (const std::string& link : closeness.links) ++linked[link];
    tests.emplace_back(&spec, std::move(closeness));
  }
  for (const auto& [spec, closeness] : tests) {
    double weight = base.chance_of_breaking(*spec) + (closeness.is_edited ? kEdited : 0) +
                    (closeness.is_namesake ? kNamesake : 0);
    for (const std::string& link : closeness.links) weight += kLink / linked[link];
    spec->forecast.failure_chance = weight;
  }
}

}  // namespace coord
