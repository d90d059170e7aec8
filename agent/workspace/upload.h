#pragma once

#include <deque>

#include "agent/workspace/artifacts.h"

namespace coord {

// Sends files a piece at a time, so that their size doesn't matter to memory.
class Upload {
 public:
  using Ship = std::function<void(const std::string& name, std::string_view bytes)>;

  void add(Artifact artifact) { waiting_.push_back(std::move(artifact)); }
  [[nodiscard]] bool done() const { return waiting_.empty(); }
  // Passes over a file that can't be read.
  void send_piece(const Ship& ship);

 private:
  std::deque<Artifact> waiting_;
  Fd file_;
  std::uintmax_t left_ = 0;  // Another attempt may still be writing to a collected file.
  std::string buffer_;
};

}  // namespace coord
