// What the parts of the core share: the state, which they change only by recording events, the
// time, and the step in which they leave what the shell must do.
#pragma once

#include "common/model/messages.h"
#include "coordinator/state/state.h"

namespace coord {

struct Send {
  NodeIndex node = 0;
  Message message;
};

// Asks for the shards that a task stood for. The answer is `Coordinator::expanded`.
struct Expand {
  ShardIndex task = 0;
  Findings findings;
  bool complete = false;
};

struct Step {
  std::vector<Entry> entries;
  std::vector<Send> sends;
  std::vector<Expand> expansions;
  std::string waiting;        // A line for the console, on what the run waits for.
  std::string preparers_out;  // Why the nodes that are still getting ready are given up.

  [[nodiscard]] bool empty() const {
    return entries.empty() && sends.empty() && expansions.empty() && waiting.empty() &&
           preparers_out.empty();
  }
};

class Recorder {
 public:
  explicit Recorder(State state) : state_(std::move(state)), now_(state_.now) {}

  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] Duration now() const { return now_; }
  void set_time(Duration now) { now_ = now; }

  void record(Event event);
  void send(NodeIndex node, Message message) { step_.sends.push_back({node, std::move(message)}); }
  [[nodiscard]] Step& step() { return step_; }

  // Counts the events that have changed which hardware can be used.
  [[nodiscard]] std::uint64_t node_changes() const { return node_changes_; }

 private:
  State state_;
  Duration now_;
  Step step_;
  std::uint64_t node_changes_ = 0;
};

}  // namespace coord
