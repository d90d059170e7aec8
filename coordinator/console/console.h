#pragma once

#include <future>

#include "common/os/poller.h"
#include "common/os/worker.h"
#include "coordinator/console/ci_log.h"
#include "coordinator/console/progress.h"
#include "coordinator/report/style.h"

namespace coord {

// Tells the run as it goes. A worker writes, so a blocked pipe holds nothing else up.
class Console {
 public:
  // A quiet one tells only what went wrong.
  Console(int fd, fs::path run_folder, bool quiet);

  // Holds further output back until `written` says that the journal and the logs are on the disk.
  void follow(std::shared_future<void> written) { written_ = std::move(written); }
  void show(const State& state, const Event& event);
  // Whole lines, which may hold anybody's text.
  void say(std::string_view text);
  void summarise(const State& state, RunOutcome outcome);
  // Call it before each wait. It sends what has gathered, and tells the progress when that is due.
  void watch(Poller& poller, const Coordinator& core, Duration now);
  void flush();

  [[nodiscard]] Worker& worker() { return worker_; }

 private:
  struct Outlet;

  void add(std::string_view text) { pending_ += disarm(text); }
  void post(std::function<void(Outlet&, const std::string& pending)> write);
  void redraw(const Coordinator& core, Duration now);
  void show_node(const NodeInfo& node);
  void show_attempt(const State& state, const AttemptEnded& event);
  void show_server(const State& state, const ServerChanged& event);
  void show_status(const State& state, const NodeChanged& event);
  void show_shard(const State& state, ShardIndex index, const Judgement& verdict);
  void show_line(const State& state, const std::string& label, Duration time, const Attempt* where,
                 const ShardSpec& spec, const std::string& reason);
  void show_evidence(const State& state, const Shard& shard, const Attempt& attempt);

  int fd_;
  fs::path run_folder_;
  fs::path shown_folder_;  // The same, as the user would type it.
  bool quiet_;
  bool is_live_;  // It has a view that is redrawn.
  Style style_;
  CiLog ci_;
  std::shared_ptr<Outlet> outlet_;  // Only the worker looks into it.
  std::shared_future<void> written_;
  Progress progress_;
  std::string pending_;
  Duration next_write_{};
  std::optional<Duration> next_look_;
  std::size_t place_width_ = 8;
  std::set<AttemptId> explained_;
  std::set<ShardIndex> told_;  // Perhaps by a pending verdict.
  std::map<std::pair<NodeIndex, int>, GpuState> gpu_states_;
  std::map<std::string, std::size_t> not_run_;  // By reason.
  Worker worker_;
};

}  // namespace coord
