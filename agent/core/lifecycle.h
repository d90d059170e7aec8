// The stages that one attempt runs on one node, and their timeouts. It sees no process, file or
// clock.
//
//   prepare ▶ (wait for Begin) ▶ before ▶ survey ▶ main ▶ (inspect) ▶ clear ▶ harvest ▶ clear ▶
//   after ▶ clear ▶ collect
//
// Beside a server's `main` runs its probe, again and again until that passes.
//
// However it ends, it passes through `clear`, so that no report leaves while a process lives. The
// nodes of an attempt keep in step through Alarms.
#pragma once

#include <map>
#include <variant>

#include "common/model/messages.h"

namespace coord {

// How long the other ranks may go on after one has failed.
inline constexpr Duration kRankGrace = std::chrono::seconds(3);

enum class Stage {
  Before,
  Survey,   // The framework lists its cases.
  Main,     // The test, its launcher, or this node's ranks.
  Daemon,   // The launcher's helper on this node.
  Probe,    // A server's `ready`.
  Inspect,  // The stacks of a test that hangs.
  Harvest,  // The coverage tool reads its counters.
  After,
};
COORD_ENUM_NAMES(Stage, "before", "survey", "main", "daemon", "probe", "inspect", "harvest",
                 "after")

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
using Order = std::variant<RunStage, ClearTree, DropKeeper, Collect, Reserved, Alarm>;
using Orders = std::vector<Order>;

struct Prepared {
  std::vector<int> ports;
  bool has_survey = false;
  bool has_harvest = false;
};

class Lifecycle {
 public:
  explicit Lifecycle(const Assignment& assignment);

  Orders prepared(Prepared prepared, Duration now);
  // The attempt's own settings are wrong, or else the node isn't ready for it.
  Orders unprepared(const std::string& reason, bool refused);
  Orders no_container(const std::string& reason);
  Orders begin(Duration now);
  Orders start_daemon(std::string script);
  // An error means that the process could not be started.
  Orders exited(Stage stage, const Result<ExitStatus>& exit, Duration now);
  // The node lacked what it takes to start the process, which is no fault of the test.
  Orders starved(Stage stage, const std::string& shortage, Duration now);
  // With a launcher: one of this node's ranks has ended by itself.
  Orders rank_ended(bool failed, Duration now);
  Orders hear(Alarm::Kind kind, Duration now, bool is_for_case = false);
  Orders cases_overran(Strings ids, Duration now);
  Orders cleared(Strings leftovers, Duration now);
  // The keeper's tree is gone too. `lapsed` if the keeper ended because nobody renewed its
  // deadline.
  Orders keeper_gone(bool lapsed, Duration now);
  // Nothing more can run then, not even `after`.
  Orders container_gone(const std::string& reason);
  // Its server has ended, as ServerLink::end says.
  Orders service_gone(const NodeReport& end, Duration now);
  Orders stop(StopKind kind, Duration now);
  void had_output(Duration now) { heard_ = now; }
  Orders tick(Duration now);

  [[nodiscard]] std::optional<Duration> deadline() const;
  // As far as it is known, and without the frameworks' accounts.
  [[nodiscard]] const NodeReport& report() const { return report_; }
  // Whether a rank that ends now does so by itself.
  [[nodiscard]] bool is_running() const { return phase_ == Phase::Running; }
  [[nodiscard]] bool is_serving() const { return is_running() && is_ready_; }
  [[nodiscard]] bool is_harvesting() const { return phase_ == Phase::Harvesting; }
  [[nodiscard]] bool is_stopped() const { return stop_.has_value(); }
  [[nodiscard]] bool knows_of_failure() const { return rank_failed_; }

 private:
  enum class Phase {
    Preparing,
    Reserved,
    Before,
    Ready,  // It waits for the other nodes' `before`.
    Running,
    Inspecting,
    Inspected,  // It waits for the other nodes' stacks.
    Clearing,
    Harvesting,
    After,
    Done
  };

  static Phase phase_of(Stage stage);
  // Tells the other nodes, and then does what they will.
  Orders announce(Alarm::Kind kind, Duration now);
  [[nodiscard]] bool all_said(Alarm::Kind kind) const;
  Orders run_test(Duration now);
  Orders probed(const Result<ExitStatus>& exit, Duration now);
  void judge_stopped_server(const ExitStatus& exit, Duration now);
  Orders follow_ranks(Duration now);
  void shorten_to_grace(Duration now);
  Orders inspect(Duration now);
  Orders inspected(Duration now);
  Orders clear(Duration now);
  Orders collect();

  AttemptId attempt_;
  bool is_head_;
  std::size_t nodes_;
  Launcher launcher_;
  bool ends_with_head_;
  bool has_workers_;
  int ranks_left_;
  bool is_server_;
  bool has_probe_;
  bool has_before_;
  bool has_after_;  // Until it has begun.
  Duration timeout_;
  std::optional<Duration> idle_timeout_;  // On the head, which hears of all nodes' output.

  Phase phase_ = Phase::Preparing;
  bool has_survey_ = false;
  bool has_harvest_ = false;  // Until it has begun.
  bool test_began_ = false;
  bool test_ended_itself_ = false;
  bool test_is_gone_ = false;
  bool after_began_ = false;
  bool rank_failed_ = false;                 // On any node.
  bool in_grace_ = false;                    // The deadline ends a grace, and is no timeout.
  std::map<Alarm::Kind, std::size_t> said_;  // By how many nodes, this one included.
  std::optional<StopKind> stop_;
  bool is_ready_ = false;
  std::optional<Duration> probe_at_;
  std::optional<ExitStatus> last_probe_;
  std::optional<Duration> deadline_;
  Duration heard_{};
  NodeReport report_;
};

}  // namespace coord
