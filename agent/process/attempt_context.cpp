#include "agent/process/attempt_context.h"

#include "common/launch/attempt_variables.h"
#include "common/launch/frameworks.h"

namespace coord {
namespace {

Launch completed(Launch launch, TestLaunch test) {
  launch.argv = std::move(test.argv);
  if (!test.cwd.empty()) launch.env["PWD"] = launch.cwd = test.cwd;
  test.variables.apply_to(launch.env);
  return launch;
}

}  // namespace

Launch AttemptContext::launch_of(const Command& command, Launch launch) const {
  return completed(std::move(launch), command_launch(command, folders));
}

Result<Launch> AttemptContext::launch_of_test(Launch launch, Following following) const {
  auto test = test_launch({assignment, folders, origin_root, std::move(following)});
  COORD_TRY(test);
  return completed(std::move(launch), std::move(*test));
}

Strings AttemptContext::resolve(const std::vector<NodeText>& texts) const {
  return resolve_all(texts, folders);
}

fs::path AttemptContext::in_root(const std::string& path) const {
  return path_in_root(path, folders);
}

std::string AttemptContext::python() const { return python_of(spec(), folders); }

bool AttemptContext::is_on_one_host() const { return coord::is_on_one_host(assignment); }

fs::path script_folder(std::string_view name) {
  static const fs::path scripts = program_folder() / "python";
  return scripts / name;
}

}  // namespace coord
