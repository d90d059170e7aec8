// One attempt on one node, from its Assign to its Report. It sees no process, file or clock.
//
//   claim GPUs ▶ reserve ▶ open ▶ prepare ▶ warm up ▶ run ▶ hand GPUs over ▶ conclude ▶ upload
//
// Lifecycle decides the stages of `run`. An attempt that ends sooner goes on at the hand-over.
#pragma once

#include <memory>
#include "agent/core/executor.h"
#include "agent/core/failure_witness.h"
#include "agent/core/harness.h"
#include "agent/core/lease_machine.h"
#include "agent/core/server_link.h"

namespace coord {

class AttemptMachine {
 public:
  // All must outlive the machine.
  struct Parts {
    const Assignment& assignment;
    std::function<void(const Message&)> send;
    NodeCondition& node;
    LeaseMachine& leases;
    Harness& harness;
    Executor& executor;
  };

  // Other runs see `shown_id` while they wait for its GPUs.
  AttemptMachine(Parts parts, std::string shown_id, Duration now);
  AttemptMachine(const AttemptMachine&) = delete;
  AttemptMachine& operator=(const AttemptMachine&) = delete;
  ~AttemptMachine();

  // Null unless it runs a server.
  [[nodiscard]] std::shared_ptr<ServerLink> link_for_clients() const { return clients_; }
  // For an attempt that has a service, before its first `advance`.
  void use_server(std::shared_ptr<ServerLink> server) { server_ = std::move(server); }

  void receive(const Message& message, Duration now);
  // From now on it only ends its processes, and sends nothing.
  void abandon(Duration now);
  // Call it before each wait. Returns when to call it again at the latest.
  std::optional<Duration> advance(Duration now);

  // The harness's answers. `reserved` fails if the node isn't ready, `prepared` if the shard is
  // wrong.
  void reserved(const Result<>& result);
  void prepared(const Result<>& result, Duration now);
  void harvest_planned();
  void concluded(NodeReport report, std::vector<std::uint64_t> artifact_sizes);

  // The executor's answers and news.
  void opened(const Result<>& result);
  void warmed_up(Duration now);
  // An error means that the process could not be started.
  void stage_ended(Stage stage, const Result<ExitStatus>& exit, Duration now);
  void rank_ended(int rank, ExitStatus exit, Duration now);
  void cleared(Strings leftovers, Duration now);
  // The keeper's tree is gone too. `lapsed` if the keeper ended because nobody renewed its
  // deadline.
  void keeper_gone(bool lapsed, Duration now);
  void container_gone(const std::string& reason);

  // The launcher on this node asks for its daemon on a node of the attempt.
  void wants_daemon(const StartDaemon& request);

  [[nodiscard]] bool is_set_up() const { return phase_ > Phase::SettingUp; }
  [[nodiscard]] bool is_running() const { return phase_ == Phase::Running; }
  [[nodiscard]] bool is_abandoned() const { return is_abandoned_; }
  [[nodiscard]] bool is_done() const { return phase_ == Phase::Done; }

 private:
  enum class Phase {
    Claiming,
    SettingUp,
    WarmingUp,
    Running,
    HandingOver,
    Concluding,
    Uploading,
    Done
  };

  void stop(const Stop& order, Duration now);
  void follow_claim();
  void refuse(const Error& error);
  std::optional<Duration> supervise(Duration now);
  void inform_clients();
  [[nodiscard]] bool awaits_server_stacks() const;
  void carry_out(const Orders& orders);
  void run_stage(const RunStage& order);

  void look_for_failure();
  void judge_exit();
  void tell(const Failing& failing);

  void collect(Collect order);
  void hand_over(Duration now);
  void conclude();
  std::optional<Duration> upload(Duration now);

  const Assignment& assignment_;
  AttemptId attempt_;
  std::function<void(const Message&)> send_;
  NodeCondition& node_;
  LeaseMachine& leases_;
  Harness& harness_;
  Executor& executor_;

  Lifecycle lifecycle_;
  FailureWitness witness_;
  std::optional<CaseTimer> case_timer_;
  std::shared_ptr<ServerLink> clients_;
  std::shared_ptr<ServerLink> server_;
  std::vector<int> ports_;
  Phase phase_ = Phase::Claiming;
  std::string waited_for_;  // Who was last said to be in the way.
  Prepared prepared_;
  bool has_run_stage_ = false;
  bool plans_harvest_ = false;
  Duration next_output_look_{};
  Duration next_failure_look_;
  std::optional<ExitStatus> unjudged_exit_;  // Of a test without a launcher.
  std::optional<HangNotes> hang_;
  Collect collected_;
  bool gave_back_ = false;
  bool is_upload_limited_ = false;
  std::optional<Duration> upload_ends_at_;
  bool is_hurried_ = false;
  bool is_abandoned_ = false;
};

}  // namespace coord
