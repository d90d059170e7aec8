#include "coordinator/workspace/intake.h"

#include <algorithm>

#include "coordinator/store/layout.h"

namespace coord {

Result<> Intake::take(const State& state, NodeIndex node, const FileChunk& chunk,
                      std::string_view bytes) {
  const Attempt* attempt = state.running_attempt(chunk.attempt);
  if (attempt == nullptr || !is_contained(chunk.path)) return {};
  const auto seat = std::find_if(attempt->awaited.begin(), attempt->awaited.end(),
                                 [&](std::size_t one) { return attempt->seats[one].node == node; });
  if (seat == attempt->awaited.end()) return {};
  const ShardSpec& spec = state.shards[attempt->turn.shard].spec;
  const fs::path file = attempt_folder(spec, attempt->number) / chunk.path;
  // Coverage data holds only paths and numbers, and a mask would damage it.
  const bool is_data = chunk.path == coverage_part_name(static_cast<int>(*seat)) ||
                       (spec.role == Role::Analysis && chunk.path != kOutputLog);
  if (secrets_.empty() || is_data) return append(attempt->id, file, bytes);
  return append(attempt->id, file,
                streams_[{attempt->id, node}][file].feed(secrets_.forms(), bytes, false));
}

Result<> Intake::take(const std::string& node, HookOutput output, std::string_view bytes) {
  const fs::path file = hook_log(output.hook, node);
  return append(0, file, hook_streams_[file].feed(secrets_.forms(), bytes, output.is_last));
}

Result<> Intake::finish(AttemptId attempt, NodeIndex node) {
  auto streams = streams_.extract({attempt, node});
  if (!streams) return {};
  for (auto& [file, stream] : streams.mapped())
    COORD_TRY(append(attempt, file, stream.feed(secrets_.forms(), {}, true)));
  return {};
}

Result<> Intake::append(AttemptId attempt, const fs::path& file, std::string_view bytes) {
  Result<> written = directory_.append_file(attempt, file, bytes);
  for (const int error : {ENAMETOOLONG, ENOTDIR, EISDIR, EEXIST, EILSEQ, EINVAL}) {
    if (!written && written.error().message.ends_with(std::generic_category().message(error)))
      return {};
  }
  return written;
}

}  // namespace coord
