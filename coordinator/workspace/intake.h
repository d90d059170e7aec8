#pragma once

#include "coordinator/store/run_writer.h"
#include "coordinator/workspace/secrets.h"

namespace coord {

// Writes the files that agents send into the run directory, with secrets masked.
class Intake {
 public:
  Intake(RunWriter& writer, const Secrets& secrets) : writer_(writer), secrets_(secrets) {}

  // Passes over a chunk of an attempt that doesn't run on that node.
  void take(const State& state, NodeIndex node, const FileChunk& chunk, std::string_view bytes);
  void take(const std::string& node, HookOutput output, std::string_view bytes);
  // Writes what was held back of that node's files.
  void finish(AttemptId attempt, NodeIndex node);

 private:
  using Sender = std::pair<AttemptId, NodeIndex>;

  RunWriter& writer_;
  const Secrets& secrets_;
  std::map<Sender, std::map<fs::path, MaskedStream>> streams_;
  std::map<fs::path, MaskedStream> hook_streams_;
};

}  // namespace coord
