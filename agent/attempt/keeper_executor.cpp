#include "agent/attempt/keeper_executor.h"

namespace coord {
namespace {

// The keeper knows a process by its stage, and a rank by this plus its number.
constexpr int kFirstRankTag = 100;

}  // namespace

void KeeperExecutor::use_keeper(std::unique_ptr<Keeper> keeper) {
  keeper_ = std::move(keeper);
  host_.gpu_leases.set_keeper(attempt(), keeper_->pid);
}

std::vector<int> KeeperExecutor::leases() const {
  std::vector<int> fds = host_.gpu_leases.leases_of(attempt());
  for (const int port : local_->ports().fds()) fds.push_back(port);
  fds.push_back(host_.agent_node.scratch->lock());
  return fds;
}

void KeeperExecutor::run(const RunStage& order) {
  stage_ = order.stage;
  std::vector<RankLauncher::Process> processes = local_->begin_stage(order);
  if (processes.empty()) return machine_.stage_ended(order.stage, ExitStatus{}, monotonic_now());
  std::vector<int> held;
  if (!keeper_) {
    auto keeper = hire_keeper();
    if (!keeper) return machine_.stage_ended(order.stage, fail(keeper.error()), monotonic_now());
    use_keeper(std::move(*keeper));
    held = leases();
  }
  has_tree_ = true;
  renewed_until_ = host_.session.keep_until();
  const ShardSpec& spec = local_->context().spec();
  const bool is_all = order.stage == Stage::Main && !spec.container &&
                      spec.launcher == Launcher::None && spec.role != Role::Service;
  for (RankLauncher::Process& process : processes) {
    const int tag = process.rank ? kFirstRankTag + *process.rank : static_cast<int>(order.stage);
    keeper_->channel.send(keeping::Run{tag, std::move(process.launch), renewed_until_, is_all},
                          std::exchange(held, {}));
  }
}

void KeeperExecutor::clear(Duration grace) {
  if (keeper_ && has_tree_) return keeper_->channel.send(keeping::Clear{grace});
  machine_.cleared({}, monotonic_now());
}

void KeeperExecutor::drop() {
  if (keeper_) host_.keepers.destroy(std::move(keeper_), host_.gpu_leases.child());
}

void KeeperExecutor::watch(Poller& poller) {
  if (!keeper_ || !machine_.is_running()) return;
  // In steps, since the coordinator may be heard thousands of times a second.
  const Duration keep_until = host_.session.keep_until();
  if (keep_until > renewed_until_ + host_.run.node_timeout / 20)
    keeper_->channel.send(keeping::Renew{renewed_until_ = keep_until});
  poller.watch(keeper_->channel.fd(), [this] { read_keeper(); });
}

void KeeperExecutor::read_keeper() {
  if (!keeper_) return;
  const auto notes = keeper_->channel.receive();
  if (!notes) {
    drop();
    return lose_keeper(lapsed_);
  }
  for (const keeping::Note& note : *notes) {
    if (const auto* exited = std::get_if<keeping::Exited>(&note)) {
      // An order to inspect may have crossed this note, and then the keeper is in use again.
      const bool has_cleared = exited->has_cleared && stage_ == Stage::Main;
      if (has_cleared) on_empty_tree();
      on_exit(*exited);
      // An order to clear may have crossed the note too, and the keeper won't answer that order.
      if (has_cleared) machine_.cleared({}, monotonic_now());
    } else if (const auto* cleared = std::get_if<keeping::Cleared>(&note)) {
      on_empty_tree();
      machine_.cleared(cleared->leftovers, monotonic_now());
    } else {
      lapsed_ |= std::holds_alternative<keeping::Lapsed>(note);
    }
  }
}

void KeeperExecutor::on_exit(const keeping::Exited& exited) {
  const bool is_rank = exited.tag >= kFirstRankTag;
  const Duration now = monotonic_now();
  Result<ExitStatus> exit = ExitStatus::from_wait_status(exited.wait_status);
  if (!exited.start_error.empty()) exit = fail(Error{exited.start_error, exited.error_number});
  if (is_rank && exit) return machine_.rank_ended(exited.tag - kFirstRankTag, *exit, now);
  machine_.stage_ended(is_rank ? Stage::Main : static_cast<Stage>(exited.tag), exit, now);
}

void KeeperExecutor::on_empty_tree() {
  has_tree_ = false;
  release_keeper();
}

void KeeperExecutor::release_keeper() {
  host_.gpu_leases.clear_keeper(attempt());
  host_.keepers.give_back(std::move(keeper_));
}

void KeeperExecutor::lose_keeper(bool lapsed) { machine_.keeper_gone(lapsed, monotonic_now()); }

}  // namespace coord
