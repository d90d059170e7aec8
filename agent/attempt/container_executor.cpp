#include "agent/attempt/container_executor.h"

namespace coord {

void ContainerExecutor::open() {
  host_.worker.post([this, local = local_, &agent_node = host_.agent_node] {
    return [this, plan = local->plan_container(agent_node)] { start(plan); };
  });
}

void ContainerExecutor::start(Result<ContainerPlan> plan) {
  if (!plan) return give_up(plan.error());
  if (is_stopped_) return give_up({});
  is_starting_ = true;
  container_.emplace(std::move(*plan), host_.keepers, [this] { return host_.gpu_leases.child(); });
  container_->start(leases(), host_.session.keep_until());
}

void ContainerExecutor::follow_start(Poller& /*poller*/) {
  if (!is_starting_) return;
  if (is_stopped_) return give_up({});
  auto started = container_->take_start();
  if (!started) return;
  if (!*started) {
    host_.session.send(FileChunk{attempt(), std::string(kOutputLog)},
                       read_tail(container_->log(), 200, 64 << 10).value_or(""));
    return give_up(started->error());
  }
  is_starting_ = false;
  use_keeper(std::move((*started)->keeper));
  local_->use_image_environment(std::move((*started)->env));
  machine_.opened({});
}

void ContainerExecutor::give_up(const Error& error) {
  is_starting_ = false;
  machine_.opened(fail("no container on {}: {}", host_.agent_node.node.name, error.message));
}

void ContainerExecutor::watch(Poller& poller) {
  KeeperExecutor::watch(poller);
  if (is_closed()) return;
  container_->watch(poller, host_.session.keep_until());
  if (is_closed()) poller.wake_in({});
}

void ContainerExecutor::lose_keeper(bool lapsed) {
  if (lapsed) return KeeperExecutor::lose_keeper(lapsed);
  machine_.container_gone(
      fmt::format("its container on {} was stopped from outside, or ran out of memory",
                  host_.agent_node.node.name));
}

void ContainerExecutor::close() {
  KeeperExecutor::close();
  keeper_.reset();
  if (container_) container_->remove();
}

Strings ContainerExecutor::take_warnings() {
  if (!container_ || container_->warning().empty()) return {};
  return {container_->warning()};
}

}  // namespace coord
