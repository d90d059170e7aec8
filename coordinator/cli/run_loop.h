// The shell around the coordinator's core: one thread that polls the agents and the signals, and
// hands slow work to workers.
#pragma once

#include "common/os/signals.h"
#include "coordinator/cli/options.h"
#include "coordinator/cluster/hub.h"
#include "coordinator/coverage/run_coverage.h"
#include "coordinator/report/console.h"
#include "coordinator/store/run_directory.h"

namespace coord {

class RunLoop final : private Hub::Listener {
 public:
  enum class Purpose { Run, List };

  // Everything that can be refused as bad usage is made before the run directory is touched.
  struct Parts {
    std::shared_ptr<Planner> planner;
    std::unique_ptr<NodeSource> nodes;
    Socket socket;
    RunDirectory directory;
  };

  RunLoop(const RunCommand& command, Purpose purpose, Parts parts);

  // Returns the exit code.
  int run(Batch first);

  // For Purpose::List: the tests, which were not run.
  std::vector<ShardSpec> take_listed() { return std::move(listed_); }

 private:
  Hub::NodeNumber on_join(NodeInfo node) override;
  void on_loss(Hub::NodeNumber node, const std::string& reason, Duration hold) override;
  void on_message(Hub::NodeNumber node, Message message, std::string_view bytes) override;
  void on_notice(const std::string& text) override;

  [[nodiscard]] const State& state() const { return core_.state(); }
  void read_clock();
  void take_input();
  void watch_progress();
  void note_progress();
  void advance();
  void carry_out(Step step);
  void on_attempt_ended(const AttemptEnded& event);
  void store_and_acknowledge();
  void wait(Duration limit);
  bool is_over();
  int conclude();

  Batch divert_listed(Batch batch);
  void trouble(const Error& error);
  // How long a step of the ending may take: less after a signal.
  [[nodiscard]] Duration patience(Duration usual) const;

  Signals signals_;  // First, so that every thread is started with the signals blocked.
  const RunCommand& command_;
  Purpose purpose_;
  std::shared_ptr<Planner> planner_;
  std::unique_ptr<NodeSource> nodes_;
  RunDirectory directory_;
  Coordinator core_;
  Hub hub_;
  Console console_;
  Worker syncer_;
  Worker reader_;  // Expands suites, and merges coverage.
  RunCoverage coverage_;

  Duration began_;
  Duration now_{};
  Duration progressed_{};
  std::optional<Duration> signalled_;
  int signal_ = 0;
  bool waiting_told_ = false;
  bool gave_up_on_nodes_ = false;
  bool in_trouble_ = false;
  bool analysing_ = false;
  std::vector<ShardSpec> listed_;
};

// Blocks the signals that RunLoop reads. Call it before the first thread starts.
Signals run_signals();

}  // namespace coord
