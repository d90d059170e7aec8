// The shell around one Lifecycle: it carries out the orders, and feeds back what happened.
#pragma once

#include "agent/attempt/failure_witness.h"
#include "agent/attempt/local_attempt.h"
#include "agent/containers/container.h"
#include "agent/core/lifecycle.h"
#include "agent/leases/gpu_leases.h"
#include "agent/preload/preloader.h"
#include "agent/process/keepers.h"
#include "agent/process/output.h"
#include "agent/workspace/upload.h"
#include "common/os/worker.h"
#include "common/wire/link.h"

namespace coord {

// What the attempts of a session share.
struct SessionHost {
  const AgentNode& agent_node;
  Keepers& keepers;
  Worker& worker;
  GpuLeases& gpu_leases;
  Supplies& supplies;
  std::function<void(const Message&, std::string_view bytes)> send;
  const Link& link;
  Welcome run;
  Duration keep_until{};  // When keepers end their trees, unless the coordinator is heard again.
  Preloader preloader{keepers, agent_node.scratch->path()};
  Masker masker{};  // Of the run's secrets.
};

class AttemptDriver {
 public:
  AttemptDriver(SessionHost& host, Assignment assignment, std::string input);
  AttemptDriver(const AttemptDriver&) = delete;
  AttemptDriver& operator=(const AttemptDriver&) = delete;
  ~AttemptDriver();

  void receive(const Message& message);
  // Call it before each wait.
  void watch(Poller& poller);
  // From now on it only ends its processes, and sends nothing.
  void abandon();
  [[nodiscard]] bool is_done() const { return phase_ == Phase::Done; }
  // None until it has its folders.
  [[nodiscard]] std::optional<Supplies::Consumer> as_consumer() const;

 private:
  // A worker has `local_` to itself while SettingUp and Concluding.
  enum class Phase {
    Claiming,
    SettingUp,
    StartingContainer,
    Forking,
    Running,
    HandingOver,
    Concluding,
    Done
  };

  void follow_claim();
  void set_up();
  void start_container(Result<ContainerPlan> plan);
  void follow_container();
  void lack_container(const Error& error);
  void refuse(const Error& error);
  [[nodiscard]] std::vector<int> leases() const;
  void on_set_up(const Result<>& set_up);
  void follow_fork(Poller& poller);
  void start_running();
  Result<> open_streams();
  void carry_out(const Orders& orders);
  void run_stage(const RunStage& order);
  void plan_harvest();
  void on_exit(const keeping::Exited& exited);
  void end_stage(Stage stage, const Result<ExitStatus>& exit);
  void on_rank_exit(int number, ExitStatus exit);
  void watch_running(Poller& poller, Duration now);
  [[nodiscard]] bool has_room_for_output() const;
  void notice_output(Duration now);
  void look_for_failure();
  void judge_exit();
  void tell(const Failing& failing);
  void read_keeper();
  void release_keeper();
  void drop_keeper();
  void collect(Collect order);
  void hand_over();
  void conclude();
  void take_results(LocalAttempt::Results results);
  void send_results(Poller& poller);
  void ship(const std::string& name, std::string_view bytes);

  SessionHost& host_;
  Lifecycle lifecycle_;
  std::shared_ptr<LocalAttempt> local_;
  AttemptId attempt_;
  Phase phase_ = Phase::Claiming;
  std::optional<Stage> stage_;  // The latest to begin.
  std::string waited_for_;
  Output output_;
  // For `idle_timeout`: what had been printed at the last look.
  std::pair<std::uint64_t, fs::file_time_type> printed_;
  Duration next_look_{};
  Duration next_failure_look_ = monotonic_now() + std::chrono::seconds(1);
  FailureWitness witness_;
  std::optional<ExitStatus> unjudged_exit_;  // Of a test without a launcher.
  std::optional<Container> container_;
  std::optional<Fork> fork_;
  std::unique_ptr<Keeper> keeper_;  // With a container, the one in it, from first to last.
  bool has_tree_ = false;           // The keeper has run something since it last cleared.
  bool plans_harvest_ = false;
  bool gave_back_ = false;
  Duration renewed_until_{};
  bool lapsed_ = false;
  std::string gpu_state_;  // When it hung.
  Collect collected_;
  Upload upload_;
  bool is_upload_limited_ = false;
  std::optional<Duration> upload_ends_at_;
  std::optional<NodeReport> report_;
  bool hurried_ = false;
  bool abandoned_ = false;
};

}  // namespace coord
