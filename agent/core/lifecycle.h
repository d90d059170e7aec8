// The agent's core: the course of one attempt on one node. It sees no process, file or clock.
//
//   prepare ▶ (wait for Begin) ▶ before ▶ survey ▶ main ▶ (inspect) ▶ clear ▶ after ▶ clear ▶
//   collect
//
// However it ends, it passes through `clear`, so that no report leaves while a process lives.
#pragma once

#include <variant>

#include "common/model/messages.h"

namespace coord {

enum class Stage {
  Before,
  Survey,   // The framework lists its cases.
  Main,     // The test, or its launcher.
  Daemon,   // The launcher's helper on this node.
  Inspect,  // The stacks of a test that hangs.
  After,
};
COORD_ENUM_NAMES(Stage, "before", "survey", "main", "daemon", "inspect", "after")

struct RunStage {
  Stage stage = Stage::Main;
  std::string script;  // For a Daemon.
};
// End every process: SIGTERM, and SIGKILL after the grace. The answer is `cleared`.
struct ClearTree {
  Duration grace{};
};
// The keeper can't clear its tree, and is given up.
struct DropKeeper {};
// The last order: add the frameworks' accounts to this, and send it.
struct Collect {
  NodeReport report;
  bool test_was_cut = false;  // The main process was told to end, or never began.
};
using Order = std::variant<RunStage, ClearTree, DropKeeper, Collect, Reserved>;
using Orders = std::vector<Order>;

struct Prepared {
  std::vector<int> ports;
  bool has_survey = false;
};

class Lifecycle {
 public:
  explicit Lifecycle(const Assignment& assignment);

  Orders prepared(Prepared prepared, Duration now);
  // The attempt's own settings are wrong, or else the node isn't ready for it.
  Orders unprepared(const std::string& reason, bool refused);
  Orders begin(Duration now);
  Orders start_daemon(std::string script);
  // An error means that the process could not be started.
  Orders exited(Stage stage, const Result<ExitStatus>& exit, Duration now);
  Orders cleared(Strings leftovers, Duration now);
  // Its tree is gone too. `lapsed` if it ended because nobody renewed its deadline.
  Orders keeper_gone(bool lapsed, Duration now);
  Orders stop(StopKind kind, Duration now);
  void had_output(Duration now) { heard_ = now; }
  Orders tick(Duration now);

  [[nodiscard]] std::optional<Duration> deadline() const;

 private:
  enum class Phase {
    Preparing,
    Reserved,
    Before,
    Running,
    Inspecting,
    Clearing,
    After,
    LastClearing,
    Done
  };

  Orders run_test();
  Orders inspect(Duration now);
  Orders clear(Duration now);
  Orders collect();

  AttemptId attempt_;
  bool is_head_;
  bool is_alone_;
  bool has_before_;
  bool has_after_;
  Duration timeout_;
  std::optional<Duration> idle_timeout_;  // On the head, which hears of all nodes' output.

  Phase phase_ = Phase::Preparing;
  bool has_survey_ = false;
  bool test_ended_itself_ = false;
  bool after_began_ = false;
  std::optional<StopKind> stop_;
  std::optional<Duration> deadline_;
  Duration heard_{};
  std::optional<std::string> early_daemon_;  // Asked for while `before` still ran.
  NodeReport report_;
};

}  // namespace coord
