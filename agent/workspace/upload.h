// Sends an attempt's files a piece at a time, so that their size doesn't matter to memory. coord's
// own files always go. The test's artifacts go as far as the coordinator has room and time for
// them.
#pragma once

#include <deque>

#include "agent/workspace/artifacts.h"
#include "common/model/messages.h"

namespace coord {

class Upload {
 public:
  using Ship = std::function<void(const std::string& name, std::string_view bytes)>;

  void add(Artifact own_file) { waiting_.push_back(std::move(own_file)); }
  // Holds them until `admit`, and returns the sizes to ask room for.
  std::vector<std::uint64_t> hold(std::vector<Artifact> artifacts);
  void admit(const ArtifactRoom& room);
  // Gives up the artifacts that have not been sent.
  void cut(const std::string& reason);

  [[nodiscard]] bool has_piece() const { return !waiting_.empty(); }
  [[nodiscard]] bool done() const { return waiting_.empty() && held_.empty(); }
  // Passes over a file that can't be read.
  void send_piece(const Ship& ship);
  // A warning for each reason for which artifacts were left out. Where they are too many to name
  // there, it ships their list.
  Strings name_left_out(const Ship& ship) const;

 private:
  void leave_out(const Artifact& artifact, const std::string& reason, bool is_begun = false);

  std::deque<Artifact> waiting_;  // coord's own first.
  std::vector<Artifact> held_;
  std::map<std::string, std::deque<std::string>> left_out_;  // By reason, the largest first.
  Fd file_;
  std::uintmax_t left_ = 0;  // Another attempt may still be writing to a collected file.
  std::string buffer_;
};

}  // namespace coord
