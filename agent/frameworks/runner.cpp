#include "agent/frameworks/runner.h"

namespace coord {

std::unique_ptr<Runner> make_runner(const AttemptContext& context, const std::string& prefix) {
  if (context.is_worker()) return command_runner(context, prefix);
  const bool discovers = context.spec().role == Role::Discovery;
  switch (context.spec().framework) {
    case Framework::Pytest: return (discovers ? pytest_discovery : pytest_runner)(context, prefix);
    case Framework::Ctest: return (discovers ? ctest_discovery : ctest_runner)(context, prefix);
    case Framework::Gtest: return gtest_runner(context, prefix);
    case Framework::Command: break;
  }
  return command_runner(context, prefix);
}

// From every attempt, since a command or a CTest test may be a GoogleTest binary too.
void drop_hidden_filters(Environment& env) {
  for (const char* name :
       {"GTEST_FILTER", "GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_SHARD_STATUS_FILE",
        "GTEST_FLAGFILE", "GTEST_REPEAT", "GTEST_FAIL_FAST", "TESTBRIDGE_TEST_ONLY",
        "TESTBRIDGE_TEST_RUNNER_FAIL_FAST", "TEST_PREMATURE_EXIT_FILE"}) {
    env.erase(name);
  }
}

Account account_of_exit(const ProcessEnd& end) {
  if (end.cut == ProcessEnd::Cut::Timeout) return {Outcome::TimedOut};
  if (end.cut == ProcessEnd::Cut::Stop) return {Outcome::Cancelled, "was ended, or never began"};
  if (end.exit.code == 0) return {Outcome::Passed};
  return {end.exit.signal != 0 ? Outcome::Crashed : Outcome::Failed, end.exit.describe()};
}

}  // namespace coord
