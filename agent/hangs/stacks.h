// Stacks of either kind, and how a report shows them.
#pragma once

#include <csignal>
#include "agent/hangs/suspects.h"
#include "common/base/duration.h"
#include "common/model/rank_stacks.h"

namespace coord {

struct StackFrame {
  std::string function;
  std::string file;  // The source, or the library where `line` is 0.
  int line = 0;
  bool is_framework = false;  // pytest's or GoogleTest's, and so the same in every report.

  bool operator==(const StackFrame&) const = default;
};

struct ThreadStack {
  std::string name;
  std::vector<StackFrame> frames;  // Innermost first.
  bool is_cut = false;
};

// Part of Python, of an installed package or of the system's headers.
bool is_installed_code(const StackFrame& frame);

// Empty if the file can't be read.
std::string source_line(const StackFrame& frame, const Suspect& process);

// Shows threads with equal stacks once, folds the framework's frames, and quotes the source of the
// innermost frames that aren't a library's. Paths under `root` become relative.
std::string stacks_text(const std::vector<ThreadStack>& threads, const Suspect& process,
                        const fs::path& root);

// Empty if the process isn't Python. The error says why one that is can't tell its stacks.
// Forked processes answer through one file, so ask one process at a time.
Result<std::vector<ThreadStack>> python_stacks(const Suspect& process, Duration limit);

// What coord_flight.py tells of a PyTorch process.
struct FlightRecord {
  int rank = -1;
  int world_size = 0;
  std::vector<LastCollective> entered;

  COORD_FIELDS(rank, world_size, entered)
};
inline int flight_signal() { return SIGRTMAX - 4; }
// None unless the process is a rank. Likewise one process at a time.
std::optional<FlightRecord> flight_record(const Suspect& process, Duration limit);

}  // namespace coord
