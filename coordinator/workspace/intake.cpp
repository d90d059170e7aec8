#include "coordinator/workspace/intake.h"

#include <algorithm>

#include "coordinator/store/layout.h"

namespace coord {

void Intake::take(const State& state, NodeIndex node, const FileChunk& chunk,
                  std::string_view bytes) {
  const Attempt* attempt = state.running_attempt(chunk.attempt);
  if (attempt == nullptr || !is_contained(chunk.path)) return;
  const auto seat = std::find_if(attempt->awaited.begin(), attempt->awaited.end(),
                                 [&](std::size_t one) { return attempt->seats[one].node == node; });
  if (seat == attempt->awaited.end()) return;
  const ShardSpec& spec = state.shards[attempt->turn.shard].spec;
  const fs::path file = attempt_folder(spec, attempt->number) / chunk.path;
  // Coverage data holds only paths and numbers, and a mask would damage it.
  const bool is_data = chunk.path == coverage_part_name(static_cast<int>(*seat)) ||
                       (spec.role == Role::Analysis && chunk.path != kOutputLog);
  if (secrets_.empty() || is_data) return writer_.append_file(attempt->id, file, bytes);
  writer_.append_file(attempt->id, file,
                      streams_[{attempt->id, node}][file].feed(secrets_.forms(), bytes, false));
}

void Intake::take(const std::string& node, HookOutput output, std::string_view bytes) {
  const fs::path file = hook_log(output.hook, node);
  writer_.append_file(0, file, hook_streams_[file].feed(secrets_.forms(), bytes, output.is_last));
}

void Intake::finish(AttemptId attempt, NodeIndex node) {
  auto streams = streams_.extract({attempt, node});
  if (!streams) return;
  for (auto& [file, stream] : streams.mapped())
    writer_.append_file(attempt, file, stream.feed(secrets_.forms(), {}, true));
}

}  // namespace coord
