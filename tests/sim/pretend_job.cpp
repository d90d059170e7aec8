#include "tests/sim/pretend_job.h"

#include <algorithm>
#include <utility>

#include "common/base/overloaded.h"

namespace coord::sim {

PretendJob::PretendJob(JobHost& host, Assignment assignment, std::string_view label)
    : host_(host),
      world_(host.world),
      assignment_(std::move(assignment)),
      lifecycle_(assignment_),
      blueprint_{.node = host.node,
                 .agent = host.process,
                 .attempt = std::string(split(label, '\n').front()),
                 .turn = std::string(split(label, '\n').back()),
                 .locks = assignment_.spec.demand.locks,
                 .share = assignment_.spec.demand.share,
                 .ignores_sigterm = world_.dice.percent(30)},
      prepared_at_(world_.leases_free_at(host.node, host.process) + world_.dice.up_to(50ms)) {
  for (const Gpu& gpu : assignment_.gpus) {
    const bool errs = world_.sabotage == Sabotage::AgentsIgnoreGpus;
    blueprint_.gpus.push_back(errs ? fmt::format("n{}:0", host.node) : gpu.uuid);
  }
}

void PretendJob::receive(const Message& message) {
  if (std::holds_alternative<Begin>(message)) {
    carry_out(lifecycle_.begin(world_.now));
  } else if (const auto* alarm = std::get_if<Alarm>(&message)) {
    carry_out(lifecycle_.hear(alarm->kind, world_.now));
  } else if (const auto* stop = std::get_if<Stop>(&message)) {
    carry_out(lifecycle_.stop(stop->kind, world_.now));
  }
}

void PretendJob::abandon() {
  abandoned_ = true;
  receive(Stop{assignment_.attempt, StopKind::Hurried});
}

void PretendJob::orphan() {
  if (tree_) tree_->terminate(world_.now, kCancelGrace);
}

Duration PretendJob::keeper_deadline() const {
  return world_.sabotage == Sabotage::KeepersIgnoreDeadlines ? kNever : host_.keep_until;
}

void PretendJob::advance() {
  const Duration now = world_.now;
  if (now >= prepared_at_) {
    prepared_at_ = kNever;
    const bool finds_gpus_busy = world_.has_faults && world_.dice.percent(3);
    carry_out(finds_gpus_busy ? lifecycle_.unprepared("", true) : lifecycle_.prepared({}, now));
  }
  if (tree_ && now < tree_->deadline) tree_->deadline = keeper_deadline();
  if (tree_ && now >= stage_ends_at_ && stage_ends_at_ < tree_->deadline) end_stage();
  if (tree_ && now >= tree_->gone_at()) {
    const auto gone = std::exchange(tree_, nullptr);
    stage_ends_at_ = kNever;
    carry_out(gone->deadline < gone->killed_at ? lifecycle_.keeper_gone(true, now)
                                               : lifecycle_.cleared({}, now));
  }
  carry_out(lifecycle_.tick(now));
}

Duration PretendJob::next_wake() const {
  const Duration own = std::min(prepared_at_, lifecycle_.deadline().value_or(kNever));
  if (!tree_) return own;
  return std::min(
      {own, tree_->gone_at(), stage_ends_at_ < tree_->deadline ? stage_ends_at_ : kNever});
}

void PretendJob::carry_out(const Orders& orders) {
  for (const Order& order : orders) {
    std::visit(Overloaded{
                   [&](const RunStage& run) { run_stage(run.stage); },
                   [&](const ClearTree& clear) {
                     stage_ends_at_ = kNever;
                     if (tree_) return tree_->terminate(world_.now, clear.grace);
                     carry_out(lifecycle_.cleared({}, world_.now));
                   },
                   [&](const DropKeeper&) { world_.complain("a keeper was given up"); },
                   [&](const Collect& last) { collect(last); },
                   [&](const Reserved& reserved) { host_.send(reserved); },
                   [&](const Alarm& alarm) { host_.send(alarm); },
               },
               order);
  }
}

void PretendJob::run_stage(Stage stage) {
  if (!tree_) {
    tree_ = std::make_shared<ProcessTree>(blueprint_);
    tree_->deadline = keeper_deadline();
    if (stage == Stage::After) tree_->turn.clear();
    world_.start(tree_);
  }
  stage_ = stage;
  const bool is_long = stage == Stage::Main && world_.dice.percent(15);
  stage_ends_at_ = world_.now + world_.dice.up_to(is_long ? 3 * kNodeTimeout : 1s);
  if (stage == Stage::Main && assignment_.spec.item == kHangs) stage_ends_at_ = kNever;
}

void PretendJob::end_stage() {
  stage_ends_at_ = kNever;
  if (stage_ != Stage::Main) return carry_out(lifecycle_.exited(stage_, ExitStatus{}, world_.now));
  const ShardSpec& spec = assignment_.spec;
  const bool passed = spec.role != Role::Test || spec.item != kUnsteady || world_.dice.percent(50);
  passed_ = passed;
  if (!passed && !abandoned_) host_.send(Failing{assignment_.attempt});
  if (passed) ++world_.passes[blueprint_.turn][blueprint_.attempt];
  carry_out(spec.launcher == Launcher::None
                ? lifecycle_.exited(stage_, ExitStatus{passed ? 0 : 1}, world_.now)
                : lifecycle_.rank_ended(!passed, world_.now));
}

void PretendJob::collect(Collect order) {
  done_ = true;
  if (tree_) world_.complain("a report leaves while its processes live");
  if (abandoned_) return;
  if (order.report.ending != Ending::Refused) {
    order.report.ranks.push_back(
        {.rank = assignment_.seat,
         .interrupted = !passed_.has_value(),
         .account = {passed_.value_or(false) ? Outcome::Passed : Outcome::Failed}});
  }
  host_.send(Report{assignment_.attempt, std::move(order.report)});
}

}  // namespace coord::sim
