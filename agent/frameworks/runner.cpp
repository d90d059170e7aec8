#include "agent/frameworks/runner.h"

#include <set>

#include "common/base/glob.h"
#include "common/launch/frameworks.h"

namespace coord {

// Each is in the file of its framework.
using MakeRunner = std::unique_ptr<Runner>(const AttemptContext&, const std::string& prefix);
MakeRunner command_runner, pytest_runner, pytest_discovery, gtest_runner, gtest_discovery,
    ctest_runner, ctest_discovery;

std::unique_ptr<Runner> make_runner(const AttemptContext& context, const std::string& prefix) {
  if (context.is_worker()) return command_runner(context, prefix);
  const bool discovers = context.spec().role == Role::Discovery;
  switch (context.spec().framework) {
    case Framework::Pytest: return (discovers ? pytest_discovery : pytest_runner)(context, prefix);
    case Framework::Ctest: return (discovers ? ctest_discovery : ctest_runner)(context, prefix);
    case Framework::Gtest: return (discovers ? gtest_discovery : gtest_runner)(context, prefix);
    case Framework::Command: break;
  }
  return command_runner(context, prefix);
}

void answer_query(const ShardSpec& discovery, std::vector<FoundCase> cases, FoundItem& item) {
  const auto family = [&](const FoundCase& one) {
    std::string glob = family_of(discovery.framework, one.id);
    return glob.empty() ? one.id : glob;
  };
  std::set<std::string> wanted;
  for (const FoundCase& one : cases) {
    if (!one.markers.empty() || any_id_glob_matches(discovery.find_cases.globs, one.id))
      wanted.insert(family(one));
  }
  item.case_count = cases.size();
  std::erase_if(cases, [&](const FoundCase& one) { return !wanted.contains(family(one)); });
  item.cases = std::move(cases);
}

void drop_hidden_filters(Environment& env) {
  for (const std::string& name : hidden_filter_variables()) env.erase(name);
}

Account account_of_exit(const ProcessEnd& end) {
  if (end.cut == ProcessEnd::Cut::Timeout) return {Outcome::TimedOut};
  if (end.cut == ProcessEnd::Cut::Stop)
    return {Outcome::Cancelled, "was stopped, or never started"};
  if (end.exit.code == 0) return {Outcome::Passed};
  return {end.exit.signal != 0 ? Outcome::Crashed : Outcome::Failed, end.exit.describe()};
}

}  // namespace coord
