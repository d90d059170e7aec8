// The shell around one Lifecycle: it carries out the orders, and feeds back what happened.
#pragma once

#include "agent/cli/setup.h"
#include "agent/core/lifecycle.h"
#include "agent/process/keepers.h"
#include "agent/process/output.h"
#include "agent/workspace/upload.h"
#include "common/os/worker.h"

namespace coord {

// What the jobs of a session share.
struct JobHost {
  const Station& station;
  Keepers& keepers;
  Worker& worker;
  std::function<void(const Message&, std::string_view bytes)> send;
  std::function<bool()> has_room;
  Welcome run;
  Duration keep_until{};  // When keepers end their trees, unless the coordinator is heard again.
};

class Job {
 public:
  Job(JobHost& host, Assignment assignment, std::string input);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  void receive(const Message& message);
  // Call it before each wait.
  void watch(Poller& poller);
  // From now on it only ends its processes, and sends nothing.
  void abandon();
  [[nodiscard]] bool is_done() const { return done_; }

 private:
  void on_set_up(const Result<>& set_up);
  Result<> open_streams();
  void carry_out(const Orders& orders);
  void run_stage(const RunStage& order);
  void read_keeper();
  void collect(Collect order);
  void send_results();
  void ship(const std::string& name, std::string_view bytes);

  JobHost& host_;
  Lifecycle lifecycle_;
  // A worker has it to itself while it is being set up, and again while it is concluded.
  std::shared_ptr<Setup> setup_;
  AttemptId attempt_;
  bool running_ = false;  // In between.
  Output output_;
  std::unique_ptr<Keeper> keeper_;
  Duration renewed_until_{};
  bool lapsed_ = false;
  Upload upload_;
  std::optional<NodeReport> report_;
  bool abandoned_ = false;
  bool done_ = false;
};

}  // namespace coord
