#include "agent/attempt/fork_executor.h"

namespace coord {

void ForkExecutor::warm_up() {
  fork_ = host_.preloader.ask(local_->context(), local_->launcher().main().front().launch);
  // A discovery doesn't wait for named modules: it may not need them, and has a longer timeout.
  const ShardSpec& spec = local_->context().spec();
  if (spec.role == Role::Discovery && !spec.preload.empty()) fork_.reset();
  is_forking_ = fork_.has_value();
  if (!is_forking_) KeeperExecutor::warm_up();
}

void ForkExecutor::follow_start(Poller& poller) {
  if (!is_forking_) return;
  if (!is_stopped_) {
    auto keeper = fork_->follow(poller);
    if (!keeper) return;
    if (*keeper) {
      use_keeper(std::move(*keeper));
      keeper_->channel.send(keeping::Cast{static_cast<int>(Stage::Main)}, leases());
    }
  }
  is_forking_ = false;
  KeeperExecutor::warm_up();
}

}  // namespace coord
