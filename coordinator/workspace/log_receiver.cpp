#include "coordinator/workspace/log_receiver.h"

#include <algorithm>

#include "coordinator/store/layout.h"

namespace coord {

void LogReceiver::take(const State& state, NodeIndex node, const FileChunk& chunk,
                       std::string_view bytes) {
  const std::optional<std::size_t> seat = awaited_seat(state, chunk.attempt, node);
  if (!seat || !is_contained(chunk.path)) return;
  const Attempt* attempt = state.running_attempt(chunk.attempt);
  const ShardSpec& spec = state.shards[attempt->turn.shard].spec;
  const fs::path folder = attempt_folder(spec, attempt->number);
  if (secrets_.empty())
    return writer_.append_file(attempt->id, folder / uploadable_path(chunk.path), bytes);
  Files& files = files_[{attempt->id, node}];
  const auto [place, is_new] = files.by_sent_name.try_emplace(chunk.path);
  Arriving& arriving = place->second;
  if (is_new) {
    arriving.is_coverage = chunk.path == coverage_part_name(static_cast<int>(*seat)) ||
                           (spec.role == Role::Analysis && chunk.path != kOutputLog);
    arriving.file =
        folder / (arriving.is_coverage ? chunk.path : stored_name(chunk.path, files.masked_names));
  }
  pass_on(attempt->id, arriving, bytes, false);
}

void LogReceiver::take(const std::string& node, HookOutput output, std::string_view bytes) {
  const fs::path file = hook_log(output.hook, node);
  writer_.append_file(0, file, hook_streams_[file].feed(secrets_.masker(), bytes, output.is_last));
}

void LogReceiver::finish(AttemptId attempt, NodeIndex node) {
  auto files = files_.extract({attempt, node});
  if (!files) return;
  for (auto& [name, arriving] : files.mapped().by_sent_name) pass_on(attempt, arriving, {}, true);
}

// Only artifacts are named by a test. Two that differ only in a secret must not become one file.
std::string LogReceiver::stored_name(const std::string& sent, std::set<std::string>& taken) const {
  const std::string folder = std::string(kArtifactFolder) + "/";
  if (!sent.starts_with(folder)) return sent;
  std::string name = folder + secrets_.masked(sent.substr(folder.size()));
  if (name != sent && !taken.insert(name).second) {
    name += fmt::format("~{}", taken.size() + 1);
    taken.insert(name);
  }
  return uploadable_path(name);
}

void LogReceiver::pass_on(AttemptId attempt, Arriving& arriving, std::string_view bytes,
                          bool is_last) {
  writer_.append_file(attempt, arriving.file,
                      arriving.is_coverage
                          ? secrets_.aliased(arriving.stream, bytes, is_last)
                          : arriving.stream.feed(secrets_.masker(), bytes, is_last));
}

}  // namespace coord
