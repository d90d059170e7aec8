// `preload`: takes the attempt's first keeper from a fork server. That keeper comes with a child
// that has done the imports. Where no server can serve, the test starts afresh.
#pragma once

#include "agent/attempt/keeper_executor.h"

namespace coord {

class ForkExecutor final : public KeeperExecutor {
 public:
  using KeeperExecutor::KeeperExecutor;

  void warm_up() override;
  Strings take_warnings() override { return fork_ ? host_.preloader.take_warnings() : Strings{}; }
  void follow_start(Poller& poller) override;

 private:
  std::optional<Fork> fork_;
  bool is_forking_ = false;
};

}  // namespace coord
