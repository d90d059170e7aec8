#include "coordinator/repro/test_command.h"

#include <algorithm>

#include "common/base/json.h"
#include "coordinator/repro/shell_text.h"

namespace coord {
namespace {

// Those members of a ShardSpec's `detail` that matter here.
struct PytestDetail {
  std::string ini;
  std::string confcutdir;
  COORD_FIELDS(ini, confcutdir)
};

struct CtestDetail {
  Strings command;
  std::string folder;
  Strings environment;
  Strings modifications;
  Strings pass_patterns;
  Strings fail_patterns;
  bool will_fail = false;
  std::vector<std::vector<int>> gpu_groups;
  COORD_FIELDS(command, folder, environment, modifications, pass_patterns, fail_patterns, will_fail,
               gpu_groups)
};

std::string path_word(const std::string& path) { return script_path(NodeText::literal(path)); }

std::string with_args(Strings words, const ShardSpec& spec) {
  for (const NodeText& argument : spec.args) words.push_back(script_word(argument));
  return join(words, " ");
}

Result<TestCommand> pytest_command(const ShardSpec& spec) {
  if (contains(spec.item, "[") || contains(spec.item, "::")) {
    return fail("pytest takes no path with `[` or `::` in it\n  hint: use `coord run --only`");
  }
  // Relative where it can be, since the root's own path may hold such a character.
  const bool is_below =
      (spec.cwd.empty() || spec.cwd.encoded() == ".") && !spec.item.starts_with('/');
  Strings words{
      "env -- " + (contains(spec.python, "/") ? path_word(spec.python) : shell_word(spec.python)),
      R"(-m pytest --rootdir="$COORD_ROOT")",
      is_below ? shell_word("./" + spec.item) : path_word(spec.item)};
  const auto detail = from_json_text<PytestDetail>(spec.detail).value_or(PytestDetail{});
  if (!detail.ini.empty())
    words.push_back("-c " + path_word(detail.ini) +
                    " --confcutdir=" + path_word(detail.confcutdir));
  return TestCommand{.preamble = "export PYTHONUNBUFFERED=\"${PYTHONUNBUFFERED-1}\"\n",
                     .words = with_args(std::move(words), spec)};
}

// CTest has written the run's root into its commands.
NodeText rerooted(std::string_view text, const std::string& old_root) {
  NodeText moved;
  for (std::size_t at = 0;
       old_root.size() > 1 && (at = text.find(old_root)) != std::string::npos;) {
    moved += NodeText::literal(text.substr(0, at));
    text.remove_prefix(at + old_root.size());
    const bool is_whole = text.empty() || contains("/:; ", text.substr(0, 1));
    moved += is_whole ? NodeText::root() : NodeText::literal(old_root);
  }
  return moved += NodeText::literal(text);
}

// "NAME=operation:value" as a line of shell. Empty if there is none for it.
std::string modification_line(std::string_view setting, const std::string& old_root) {
  const std::size_t equals = setting.find('=');
  const std::size_t colon = setting.find(':', equals);
  const std::string_view name = setting.substr(0, equals);
  if (colon == std::string::npos || !is_shell_name(name) || name == "CUDA_VISIBLE_DEVICES")
    return {};
  const std::string_view operation = setting.substr(equals + 1, colon - equals - 1);
  const std::string value = script_word(rerooted(setting.substr(colon + 1), old_root));
  const std::string_view separator = operation.starts_with("path_list")    ? ":"
                                     : operation.starts_with("cmake_list") ? ";"
                                                                           : "";
  if (operation == "set") return fmt::format("export {}={}\n", name, value);
  if (operation == "unset") return fmt::format("unset {}\n", name);
  if (operation.ends_with("_append"))
    return fmt::format("export {0}=\"${{{0}:+${0}{1}}}\"{2}\n", name, separator, value);
  if (operation.ends_with("_prepend"))
    return fmt::format("export {0}={2}\"${{{0}:+{1}${0}}}\"\n", name, separator, value);
  return {};
}

Result<TestCommand> ctest_command(const Repro& repro) {
  const auto test = from_json_text<CtestDetail>(repro.spec.detail);
  if (!test || test->command.empty())
    return fail("CTest did not find the program of {}", quote(repro.spec.id));
  TestCommand command;
  if (!test->folder.empty())
    command.preamble = "cd " + script_path(rerooted(test->folder, repro.old_root)) + " || exit\n";
  const auto modify = [&](const std::string& setting, const std::string& shown) {
    const std::string line = modification_line(setting, repro.old_root);
    if (line.empty()) command.notes.push_back(fmt::format("CTest's {} is left out", quote(shown)));
    command.preamble += line;
  };
  for (const std::string& setting : test->environment) {
    const std::size_t equals = std::min(setting.find('='), setting.size());
    modify(
        setting.substr(0, equals) + "=set:" + setting.substr(std::min(equals + 1, setting.size())),
        setting);
  }
  for (const std::string& setting : test->modifications) modify(setting, setting);
  Command run;
  for (const std::string& word : test->command) run.argv.push_back(rerooted(word, repro.old_root));
  command.words = script_command(run);
  if (test->will_fail || !test->pass_patterns.empty() || !test->fail_patterns.empty())
    command.notes.emplace_back("CTest's WILL_FAIL and regular expressions are not judged");
  if (!test->gpu_groups.empty())
    command.notes.emplace_back("the CTEST_RESOURCE_GROUP variables are not set");
  return command;
}

}  // namespace

Result<TestCommand> test_command(const Repro& repro) {
  const ShardSpec& spec = repro.spec;
  switch (spec.framework) {
    case Framework::Pytest: return pytest_command(spec);
    case Framework::Ctest: return ctest_command(repro);
    case Framework::Gtest: return TestCommand{.words = with_args({path_word(spec.item)}, spec)};
    case Framework::Command: break;
  }
  const std::vector<NodeText>& argv = spec.run.argv;
  if (argv.empty()) return fail("{} has no command", quote(spec.id));
  const bool is_script = argv.front().encoded() == "bash" &&
                         std::count(argv.begin(), argv.end(), NodeText::literal("-c")) > 0;
  return TestCommand{.words = script_command(spec.run), .takes_arguments = !is_script};
}

}  // namespace coord
