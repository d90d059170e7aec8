#include "common/launch/frameworks.h"

#include <algorithm>
#include <array>

#include "common/launch/ctest_launch.h"
#include "common/launch/pytest_launch.h"

namespace coord {
namespace {

Result<TestLaunch> run_launch(const LaunchRequest& request) {
  return command_launch(request.assignment.spec.run, request.folders);
}

Result<TestLaunch> gtest_launch(const LaunchRequest& request) {
  const ShardSpec& spec = request.assignment.spec;
  TestLaunch launch{.argv = request.following.flags};
  launch.argv.insert(launch.argv.begin(), path_in_root(spec.item, request.folders));
  // `args` may not hide the output.
  for (std::string& argument : resolve_all(spec.args, request.folders)) {
    if (!argument.starts_with("--gtest_brief")) launch.argv.push_back(std::move(argument));
  }
  // An agent has a file for its filter.
  if (const Strings& cases = request.assignment.only_cases;
      !cases.empty() && request.following.flags.empty())
    launch.argv.push_back("--gtest_filter=" + join(cases, ":"));
  // Through the environment, since an older GoogleTest would refuse the flag.
  launch.variables.set("GTEST_BRIEF", "0");
  return launch;
}

struct FrameworkRow {
  Framework framework;
  Result<TestLaunch> (*launch)(const LaunchRequest&);
  std::string_view hidden_filters;  // Names, with a blank between them.
};

constexpr auto kFrameworks = std::to_array<FrameworkRow>({
    {Framework::Command, run_launch},
    {Framework::Pytest, pytest_launch},
    {Framework::Gtest, gtest_launch,
     "GTEST_FILTER GTEST_TOTAL_SHARDS GTEST_SHARD_INDEX GTEST_SHARD_STATUS_FILE GTEST_FLAGFILE "
     "GTEST_REPEAT GTEST_FAIL_FAST TESTBRIDGE_TEST_ONLY TESTBRIDGE_TEST_RUNNER_FAIL_FAST "
     "TEST_PREMATURE_EXIT_FILE"},
    {Framework::Ctest, ctest_launch},
});
static_assert(kFrameworks.size() == enum_names(Framework{}).size(), "a framework lacks its row");

}  // namespace

Result<TestLaunch> test_launch(const LaunchRequest& request) {
  const ShardSpec& spec = request.assignment.spec;
  if (runs_workers(request.assignment)) return command_launch(spec.workers, request.folders);
  return std::ranges::find(kFrameworks, spec.framework, &FrameworkRow::framework)->launch(request);
}

Strings hidden_filter_variables() {
  Strings names;
  for (const FrameworkRow& row : kFrameworks) {
    if (row.hidden_filters.empty()) continue;
    for (const std::string_view name : split(row.hidden_filters, ' ')) names.emplace_back(name);
  }
  return names;
}

}  // namespace coord
