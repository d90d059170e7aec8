// Runs all of an attempt's stages under the keeper in its container.
#pragma once

#include "agent/attempt/keeper_executor.h"
#include "agent/containers/container.h"

namespace coord {

class ContainerExecutor final : public KeeperExecutor {
 public:
  using KeeperExecutor::KeeperExecutor;

  void open() override;
  void drop() override { keeper_.reset(); }
  void close() override;
  [[nodiscard]] bool is_closed() const override { return !container_ || container_->is_gone(); }
  Strings take_warnings() override;

  void follow_start(Poller& poller) override;
  void watch(Poller& poller) override;

 private:
  Result<std::unique_ptr<Keeper>> hire_keeper() override { return fail("its container is gone"); }
  void release_keeper() override {}  // The container lives as long as its keeper.
  void lose_keeper(bool lapsed) override;

  void start(Result<ContainerPlan> plan);
  // True if the start showed a need for one. The container is then removed, and started anew.
  bool add_remedy(Result<Container::Inside>& started);
  void give_up(const Error& error);

  std::optional<Container> container_;
  std::optional<DockerRemedies> remedies_;  // Those of this start.
  Strings warnings_;
  bool is_starting_ = false;
  bool starts_again_ = false;
};

}  // namespace coord
