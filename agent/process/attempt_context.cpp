#include "agent/process/attempt_context.h"

#include <algorithm>

namespace coord {

Launch AttemptContext::launch_of(const Command& command, Launch launch) const {
  launch.argv = resolve(command.argv);
  for (const auto& [name, value] : command.values) launch.env[name] = value.resolve(folders);
  return launch;
}

Strings AttemptContext::resolve(const std::vector<NodeText>& texts) const {
  Strings resolved;
  for (const NodeText& text : texts) resolved.push_back(text.resolve(folders));
  return resolved;
}

fs::path AttemptContext::in_root(const std::string& path) const {
  const fs::path whole = (fs::path(folders.root) / path).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

std::string AttemptContext::python() const {
  return contains(spec().python, "/") ? in_root(spec().python).native() : spec().python;
}

bool AttemptContext::is_on_one_host() const {
  const std::vector<Peer>& peers = assignment.peers;
  return std::all_of(peers.begin(), peers.end(),
                     [&](const Peer& peer) { return peer.network == peers.front().network; });
}

fs::path script_folder(std::string_view name) {
  static const fs::path scripts = program_folder() / "python";
  return scripts / name;
}

}  // namespace coord
