#pragma once

#include "agent/containers/engine.h"
#include "agent/process/keepers.h"
#include "common/os/poller.h"

namespace coord {

// An attempt's container on this node. It has two keepers. The outer one runs the engine's client,
// holds the leases, and removes the container whatever becomes of the agent. The inner one is the
// container's first process, and runs the attempt. Until that one has called, all that goes wrong
// is the engine's doing; from then on, every exit code is a test's own.
class Container {
 public:
  struct Inside {
    std::unique_ptr<Keeper> keeper;
    keeping::Greeting greeting;
  };

  // `spared` gives the agent's child that is no keeper.
  Container(ContainerPlan plan, Keepers& keepers, std::function<pid_t()> spared);

  void start(const std::vector<int>& leases, Duration keep_until);
  // Call it before each wait.
  void watch(Poller& poller, Duration keep_until);
  // Once: how the start went, as soon as that is known.
  std::optional<Result<Inside>> take_start() { return std::exchange(start_, std::nullopt); }
  // Close the inner keeper's channel first.
  void remove();
  [[nodiscard]] bool is_gone() const { return state_ == State::Gone; }

  [[nodiscard]] const ContainerPlan& plan() const { return plan_; }
  // What the engine has printed.
  [[nodiscard]] const std::string& log() const { return plan_.run.output; }
  // Set if it may have been left behind.
  [[nodiscard]] const std::string& warning() const { return warning_; }

 private:
  enum class State { Starting, Failed, Up, Leaving, Removing, Gone };

  Result<> listen();
  Result<> hire_keeper(const std::vector<int>& leases);
  void accept_call();
  void read_inner();
  void read_outer();
  void on_client_exit(const keeping::Exited& exited);
  void give_up_start(const std::string& why);
  void clear();
  void finish();

  ContainerPlan plan_;
  Keepers& keepers_;
  std::function<pid_t()> spared_;
  State state_ = State::Starting;
  Duration deadline_{};
  Duration renewed_until_{};
  Fd listener_;
  std::unique_ptr<Keeper> outer_;
  std::unique_ptr<Keeper> inner_;
  std::optional<Result<Inside>> start_;
  bool client_runs_ = false;
  bool may_exist_ = false;
  std::string warning_;
};

}  // namespace coord
