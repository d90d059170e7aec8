#pragma once

#include <set>

#include "coordinator/store/run_writer.h"
#include "coordinator/workspace/secrets.h"

namespace coord {

// Writes the files that agents send into the run directory, with secrets masked.
class LogReceiver {
 public:
  LogReceiver(RunWriter& writer, const Secrets& secrets) : writer_(writer), secrets_(secrets) {}

  // Passes over a chunk of an attempt that doesn't run on that node.
  void take(const State& state, NodeIndex node, const FileChunk& chunk, std::string_view bytes);
  void take(const std::string& node, HookOutput output, std::string_view bytes);
  // Writes what was held back of that node's files.
  void finish(AttemptId attempt, NodeIndex node);

 private:
  using Sender = std::pair<AttemptId, NodeIndex>;
  struct Arriving {
    fs::path file;
    bool is_coverage = false;  // It is read again, so it gets aliases, not masks.
    MaskedStream stream;
  };
  struct Files {
    std::map<std::string, Arriving> by_sent_name;
    std::set<std::string> masked_names;
  };

  std::string stored_name(const std::string& sent, std::set<std::string>& taken) const;
  void pass_on(AttemptId attempt, Arriving& arriving, std::string_view bytes, bool is_last);

  RunWriter& writer_;
  const Secrets& secrets_;
  std::map<Sender, Files> files_;
  std::map<fs::path, MaskedStream> hook_streams_;
};

}  // namespace coord
