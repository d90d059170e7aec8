// What the machines may ask about the node that they run on.
#pragma once

#include <string>

namespace coord {

class NodeCondition {
 public:
  virtual ~NodeCondition() = default;

  // What the node was short of at the last look, such as disk space. Empty if it had enough.
  [[nodiscard]] virtual std::string shortage() const = 0;
  virtual std::string look_for_shortage() = 0;
  // For a process that could not be forked. Returns the shortage.
  virtual std::string note_lack_of_pids() = 0;
  // The agent has been told to stop, and has not yet acted on it.
  [[nodiscard]] virtual bool has_stop_signal() const = 0;
};

}  // namespace coord
