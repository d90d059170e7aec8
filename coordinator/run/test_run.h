// What a run does beyond the event loop: coverage, history, the control socket and the reports.
#pragma once

#include "coordinator/coverage/run_coverage.h"
#include "coordinator/run/attributor.h"
#include "coordinator/run/control.h"
#include "coordinator/run/event_loop.h"
#include "coordinator/slices/slicer.h"

namespace coord {

class TestRun final : private EventLoop::Listener {
 public:
  // `core` is new, or has taken a run up again.
  TestRun(Coordinator core, EventLoop::Parts parts);

  // Returns the exit code.
  int run(Batch first);

 private:
  TestRun(History history, Coordinator& core, EventLoop::Parts& parts);

  void on_planned(Batch& batch) override;
  void on_attempt_ended(const AttemptEnded& event) override;
  [[nodiscard]] std::string input_for(const ShardSpec& spec) const override;
  void on_shard_ended(ShardIndex shard) override { attributor_.review(shard); }
  void on_directory_restored() override;
  void watch(Poller& poller) override;

  [[nodiscard]] const State& state() const { return loop_.state(); }
  Result<std::string> answer(const std::string& request);
  void look_for_edits();
  bool run_tests();
  bool run_share();
  std::optional<CoverageSummary> make_last_checks();
  RunOutcome report();

  EventLoop loop_;
  ControlSocket control_;
  RunCoverage coverage_;
  Attributor attributor_{loop_};
  std::optional<Slicer> slicer_;
  std::optional<SliceFinished> slice_account_;  // Once its shards are chosen.
};

}  // namespace coord
