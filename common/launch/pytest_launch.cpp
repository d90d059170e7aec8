#include "common/launch/pytest_launch.h"

#include "common/base/json_fields.h"

namespace coord {
namespace {

Result<Strings> pytest_targets(const LaunchRequest& request) {
  if (!request.following.targets.empty()) return request.following.targets;
  const ShardSpec& spec = request.assignment.spec;
  if (looks_like_pytest_case(spec.item))
    return fail("pytest takes no path with `[` or `::` in it\n  hint: use `coord run --only`");
  // Relative where it can be, since the root's own path may hold such a character.
  const bool is_below =
      (spec.cwd.empty() || spec.cwd.encoded() == ".") && !spec.item.starts_with('/');
  const std::string file = is_below ? "./" + spec.item : path_in_root(spec.item, request.folders);
  Strings targets;
  for (const std::string& id : request.assignment.only_cases)
    targets.push_back(file + id.substr(std::min(id.find("::"), id.size())));
  return targets.empty() ? Strings{file} : targets;
}

}  // namespace

std::string PytestOrigin::to_detail() const { return to_json_text(*this); }

PytestOrigin PytestOrigin::from_detail(std::string_view detail) {
  return from_json_text<PytestOrigin>(detail).value_or(PytestOrigin{});
}

bool looks_like_pytest_case(std::string_view path) {
  return contains(path, "[") || contains(path, "::");
}

Result<TestLaunch> pytest_launch(const LaunchRequest& request) {
  const ShardSpec& spec = request.assignment.spec;
  const NodeFolders& folders = request.folders;
  const auto targets = pytest_targets(request);
  COORD_TRY(targets);
  TestLaunch launch{.argv = {python_of(spec, folders), "-m", "pytest"}};
  const auto add = [&](const Strings& words) {
    launch.argv.insert(launch.argv.end(), words.begin(), words.end());
  };
  add(request.following.flags);
  add({"--rootdir=" + folders.root});
  // The targets come before `args`, whose last option might take one for its value.
  add(*targets);
  if (const PytestOrigin origin = PytestOrigin::from_detail(spec.detail); !origin.ini.empty()) {
    add({"-c", path_in_root(origin.ini, folders),
         "--confcutdir=" + path_in_root(origin.confcutdir, folders)});
  }
  add(resolve_all(spec.args, folders));
  // Or what a test printed just before it crashed would be lost in a buffer.
  launch.variables.set_if_unset("PYTHONUNBUFFERED", "1");
  // A split goes by the ids that history has, so its seed is the same in every run.
  launch.variables.set_if_unset("PYTHONHASHSEED",
                                std::to_string(spec.split != 1 ? 1 : request.assignment.hash_seed));
  return launch;
}

}  // namespace coord
