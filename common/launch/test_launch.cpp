#include "common/launch/test_launch.h"

#include <cctype>
#include <filesystem>

namespace coord {
namespace {

bool continues_name(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || byte > 0x7F || c == '_' || c == '-' || c == '.' || c == '+';
}

}  // namespace

bool runs_workers(const Assignment& assignment) {
  return assignment.seat > 0 && !assignment.spec.workers.empty();
}

TestLaunch command_launch(const Command& command, const NodeFolders& folders) {
  TestLaunch launch{.argv = resolve_all(command.argv, folders)};
  for (const auto& [name, value] : command.values)
    launch.variables.set(name, value.resolve(folders));
  const bool is_script =
      !launch.argv.empty() && launch.argv.front() == "bash" && contains(launch.argv, "-c");
  launch.takes_arguments = !is_script;
  return launch;
}

Strings resolve_all(const std::vector<NodeText>& texts, const NodeFolders& folders) {
  Strings resolved;
  for (const NodeText& text : texts) resolved.push_back(text.resolve(folders));
  return resolved;
}

std::string path_in_root(const std::string& path, const NodeFolders& folders) {
  std::filesystem::path whole = std::filesystem::path(folders.root) / path;
  // A ".." would cancel a stand-in for the root.
  if (whole.is_absolute()) whole = whole.lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

std::string python_of(const ShardSpec& spec, const NodeFolders& folders) {
  return contains(spec.python, "/") ? path_in_root(spec.python, folders) : spec.python;
}

std::string with_root_moved(std::string_view text, std::string_view from, std::string_view to) {
  if (from == to || from.size() < 2) return std::string(text);
  std::string out;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += from.size()) {
    const std::size_t end = at + from.size();
    if ((at > 0 && continues_name(text[at - 1])) ||
        (end < text.size() && continues_name(text[end])))
      continue;
    out.append(text.substr(done, at - done)).append(to);
    done = end;
  }
  return out.append(text.substr(done));
}

}  // namespace coord
