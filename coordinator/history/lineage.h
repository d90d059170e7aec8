// Which of the logged runs speak for the base, and in what order. A branch's runs never do.
#pragma once

#include "coordinator/history/run_log.h"
#include "coordinator/workspace/ancestry.h"

namespace coord {

struct Lineage {
  // Each list has the oldest first.
  std::vector<LoggedRun> before;  // The base's, up to the fork. All of them if that is unknown.
  std::vector<LoggedRun> after;
  std::vector<LoggedRun> own;  // Of this branch since the fork, and those with uncommitted edits.
  std::string fork;            // Empty if neither the clone nor the runs can tell.
  std::string base_name;
  bool is_on_base = false;

  // `runs` are in the order of logging.
  static Lineage of(const Ancestry& ancestry, const std::vector<LoggedRun>& runs);
};

}  // namespace coord
