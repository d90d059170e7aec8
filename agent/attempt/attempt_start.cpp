// An attempt until it can run: its GPUs, its folders and its container.
#include "agent/attempt/attempt_driver.h"

namespace coord {

void AttemptDriver::follow_claim() {
  using Step = GpuLeases::Claim::Step;
  const GpuLeases::Claim& claim = host_.gpu_leases.claim_of(attempt_);
  if (claim.step == Step::Granted) return set_up();
  if (claim.step == Step::Refused) return carry_out(lifecycle_.unprepared(claim.reason, true));
  if (claim.reason.empty() || claim.reason == waited_for_) return;
  waited_for_ = claim.reason;
  host_.send(Waiting{attempt_, waited_for_}, {});
}

void AttemptDriver::set_up() {
  if (!host_.supplies.shortage().empty()) return carry_out(lifecycle_.unprepared("", true));
  phase_ = Phase::SettingUp;
  host_.worker.post([this, setup = local_, &agent_node = host_.agent_node,
                     run = host_.run]() -> Worker::Reply {
    if (const Result<> reserved = setup->reserve(agent_node, run); !reserved) {
      return [this, error = reserved.error()] { refuse(error); };
    }
    if (setup->context().spec().container)
      return [this, plan = setup->plan_container(agent_node)] { start_container(plan); };
    return [this, prepared = setup->prepare(agent_node, agent_node.env)] { on_set_up(prepared); };
  });
}

// A shortage passes, so it isn't held against the node or the shard.
void AttemptDriver::refuse(const Error& error) {
  carry_out(lifecycle_.unprepared(host_.supplies.check().empty() ? error.message : "", true));
}

void AttemptDriver::start_container(Result<ContainerPlan> plan) {
  if (!plan) return lack_container(plan.error());
  if (lifecycle_.is_stopped()) return lack_container({});
  phase_ = Phase::StartingContainer;
  container_.emplace(std::move(*plan), host_.keepers, [this] { return host_.gpu_leases.child(); });
  container_->start(leases(), host_.keep_until);
}

void AttemptDriver::follow_container() {
  if (lifecycle_.is_stopped()) return lack_container({});
  auto started = container_->take_start();
  if (!started) return;
  if (!*started) {
    ship(std::string(kOutputLog), read_tail(container_->log(), 200, 64 << 10).value_or(""));
    return lack_container(started->error());
  }
  keeper_ = std::move((*started)->keeper);
  host_.gpu_leases.set_keeper(attempt_, keeper_->pid);
  phase_ = Phase::SettingUp;
  host_.worker.post(
      [this, setup = local_, &agent_node = host_.agent_node, env = std::move((*started)->env)] {
        return [this, prepared = setup->prepare(agent_node, env)] { on_set_up(prepared); };
      });
}

void AttemptDriver::lack_container(const Error& error) {
  if (!lifecycle_.is_stopped() && !host_.supplies.check().empty()) return refuse(error);
  carry_out(lifecycle_.no_container(
      fmt::format("no container on {}: {}", host_.agent_node.node.name, error.message)));
}

std::vector<int> AttemptDriver::leases() const {
  std::vector<int> fds = host_.gpu_leases.leases_of(attempt_);
  for (const int port : local_->ports().fds()) fds.push_back(port);
  fds.push_back(host_.agent_node.scratch->lock());
  return fds;
}

void AttemptDriver::on_set_up(const Result<>& set_up) {
  // The coordinator must know that the wait is over, even if no Begin is needed.
  if (!waited_for_.empty() && local_->context().assignment.peers.size() == 1)
    host_.send(Reserved{attempt_}, {});
  if (!set_up) return carry_out(lifecycle_.unprepared(set_up.error().message, false));
  if (const Result<> opened = open_streams(); !opened) return refuse(opened.error());
  if (Preloader::suits(local_->context()) && !lifecycle_.is_stopped() && !host_.run.only_lists)
    fork_ = host_.preloader.ask(local_->context(), local_->launcher().main().front().launch);
  // A discovery only gets the server going, so that the imports and the search overlap.
  if (local_->context().spec().role == Role::Discovery) fork_.reset();
  if (!fork_) return start_running();
  phase_ = Phase::Forking;
}

void AttemptDriver::follow_fork(Poller& poller) {
  if (lifecycle_.is_stopped()) return start_running();
  auto keeper = fork_->follow(poller);
  if (!keeper) return;
  keeper_ = std::move(*keeper);
  if (keeper_) {
    host_.gpu_leases.set_keeper(attempt_, keeper_->pid);
    keeper_->channel.send(keeping::Cast{static_cast<int>(Stage::Main)}, leases());
  }
  start_running();
}

void AttemptDriver::start_running() {
  phase_ = Phase::Running;
  carry_out(lifecycle_.prepared(local_->prepared(), monotonic_now()));
}

Result<> AttemptDriver::open_streams() {
  for (const LocalAttempt::Stream& stream : local_->streams())
    COORD_TRY(output_.open(stream.fifo, stream.rank, stream.tap));
  return {};
}

}  // namespace coord
