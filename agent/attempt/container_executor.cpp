#include "agent/attempt/container_executor.h"

namespace coord {

void ContainerExecutor::open() {
  if (!remedies_)
    remedies_ = host_.remedies[local_->context().spec().container.value_or(ContainerSpec{}).image];
  host_.worker.post([this, local = local_, &agent_node = host_.agent_node, remedies = *remedies_] {
    return [this, plan = local->plan_container(agent_node, remedies)] { start(plan); };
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
  if (starts_again_ && container_->is_gone()) {
    starts_again_ = is_starting_ = false;
    return open();
  }
  auto started = container_->take_start();
  if (!started || add_remedy(*started)) return;
  if (!*started) {
    host_.session.send(FileChunk{attempt(), std::string(kOutputLog)},
                       read_tail(container_->log(), 200, 64 << 10).value_or(""));
    return give_up(started->error());
  }
  is_starting_ = false;
  use_keeper(std::move((*started)->keeper));
  host_.remedies[container_->plan().image] = remedies_.value_or(DockerRemedies{});
  local_->enter_container(container_->plan().engine, std::move((*started)->greeting));
  machine_.opened({});
}

bool ContainerExecutor::add_remedy(Result<Container::Inside>& started) {
  DockerRemedies remedies = remedies_.value_or(DockerRemedies{});
  if (started) {
    const Accounts accounts{started->greeting.users, started->greeting.groups};
    if (!container_->plan().may_add_user || accounts.has_own_user()) return false;
    remedies.accounts = accounts;
    started->keeper.reset();
  } else if (container_->plan().raises_memlock && contains(started.error().message, "rlimit")) {
    // Docker tells this only in the words of runc or crun.
    remedies.keeps_memlock = true;
    warnings_.emplace_back(
        "Docker may not raise the limit of locked memory on this node, so containers keep the "
        "daemon's; RDMA may need more");
  } else {
    return false;
  }
  remedies_ = std::move(remedies);
  container_->remove();
  starts_again_ = true;
  return true;
}

void ContainerExecutor::give_up(const Error& error) {
  is_starting_ = false;
  machine_.opened(fail("no container on {}: {}", host_.agent_node.node.name, error.message));
}

void ContainerExecutor::watch(Poller& poller) {
  KeeperExecutor::watch(poller);
  if (is_closed() && is_starting_) poller.wake_in({});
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
  if (container_ && !container_->warning().empty()) warnings_.push_back(container_->warning());
  return std::exchange(warnings_, {});
}

}  // namespace coord
