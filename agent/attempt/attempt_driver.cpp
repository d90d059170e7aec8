#include "agent/attempt/attempt_driver.h"

#include <csignal>

#include "agent/workspace/environment.h"
#include "common/base/overloaded.h"
#include "common/os/host.h"
#include "common/os/signals.h"

namespace coord {
namespace {

// The keeper knows a process by its stage, and a rank by this plus its number.
constexpr int kFirstRankTag = 100;
// For the artifacts of a run that is being stopped.
constexpr Duration kLastUpload = std::chrono::seconds(1);

Strings patterns_of(const ShardSpec& spec) {
  Strings patterns;
  for (const Strings* kind :
       {&spec.expect.required, &spec.expect.forbidden, &spec.retry.only_if, &spec.retry.unless}) {
    patterns.insert(patterns.end(), kind->begin(), kind->end());
  }
  return patterns;
}

}  // namespace

AttemptDriver::AttemptDriver(SessionHost& host, Assignment assignment, std::string input)
    : host_(host),
      lifecycle_(assignment),
      local_(std::make_shared<LocalAttempt>(std::move(assignment), std::move(input))),
      attempt_(local_->context().assignment.attempt),
      output_(patterns_of(local_->context().spec()), host.masker,
              [this](const std::string& log, std::string_view bytes) { ship(log, bytes); }),
      witness_(local_->context().assignment, host.supplies,
               [this](const Failing& failing) { tell(failing); }) {
  host_.gpu_leases.claim(local_->context().assignment,
                         host.masker.masked(local_->context().spec().id));
}

AttemptDriver::~AttemptDriver() {
  host_.gpu_leases.forget(attempt_);
  // To remove its folders may block.
  host_.worker.post_chore([local = std::move(local_)]() mutable { local.reset(); });
}

void AttemptDriver::receive(const Message& message) {
  if (std::holds_alternative<Begin>(message)) {
    carry_out(lifecycle_.begin(monotonic_now()));
  } else if (const auto* daemon = std::get_if<StartDaemon>(&message)) {
    carry_out(lifecycle_.start_daemon(daemon->script));
  } else if (const auto* alarm = std::get_if<Alarm>(&message)) {
    carry_out(lifecycle_.hear(alarm->kind, monotonic_now()));
  } else if (std::holds_alternative<Active>(message)) {
    lifecycle_.had_output(monotonic_now());
  } else if (const auto* failing = std::get_if<Failing>(&message)) {
    witness_.confirm(*failing);
  } else if (const auto* room = std::get_if<ArtifactRoom>(&message)) {
    upload_.admit(*room);
  } else if (const auto* stop = std::get_if<Stop>(&message)) {
    hurried_ |= stop->kind == StopKind::Hurried;
    is_upload_limited_ |= stop->ends_upload;
    carry_out(phase_ == Phase::Claiming ? lifecycle_.unprepared("", true)
                                        : lifecycle_.stop(stop->kind, monotonic_now()));
  }
}

void AttemptDriver::abandon() {
  look_for_failure();
  abandoned_ = true;
  receive(Stop{attempt_, StopKind::Hurried});
}

std::optional<Supplies::Consumer> AttemptDriver::as_consumer() const {
  if (phase_ <= Phase::SettingUp || local_->context().scratch.empty()) return std::nullopt;
  const AttemptContext& context = local_->context();
  Supplies::Consumer consumer{context.spec().id, keeper_ ? keeper_->pid : 0, {context.scratch}};
  if (!lies_under(context.folders.out, context.scratch))
    consumer.folders.emplace_back(context.folders.out);
  return consumer;
}

void AttemptDriver::watch(Poller& poller) {
  // Heartbeats wake the agent often enough for this.
  if (const Duration now = monotonic_now(); now >= next_failure_look_) {
    look_for_failure();
    next_failure_look_ = now + std::chrono::seconds(1);
  }
  if (phase_ == Phase::Claiming) follow_claim();
  if (phase_ == Phase::StartingContainer) follow_container();
  if (phase_ == Phase::Forking) follow_fork(poller);
  if (phase_ == Phase::Running) watch_running(poller, monotonic_now());
  if (container_) container_->watch(poller, host_.keep_until);
  if (phase_ == Phase::HandingOver) hand_over();
  if (report_) send_results(poller);
}

// Only the network may slow a test. When the coordinator's disk does, the cap on a log bounds what
// waits in memory.
bool AttemptDriver::has_room_for_output() const {
  return abandoned_ || host_.link.has_room() || host_.link.all_received();
}

// A writer that our full window holds up isn't silent.
void AttemptDriver::notice_output(Duration now) {
  const auto printed = std::pair(output_.bytes_read(), local_->last_capture());
  if (std::exchange(printed_, printed) == printed && has_room_for_output()) return;
  lifecycle_.had_output(now);
  if (local_->context().assignment.seat != 0) host_.send(Active{attempt_}, {});
}

void AttemptDriver::look_for_failure() {
  if (witness_.has_seen() || (phase_ != Phase::Running && phase_ != Phase::HandingOver)) return;
  if (unjudged_exit_) judge_exit();
  witness_.review_output(phase_ == Phase::Running ? output_.matched() : collected_.report.matched);
  if (!lifecycle_.is_running()) return;
  for (int local = 0; local < local_->context().spec().ranks_per_node; ++local) {
    const Rank* rank = local_->find_rank(global_rank(local_->context().assignment, local));
    if (rank == nullptr || rank->exit()) continue;
    if (auto first = rank->runner().first_failure()) return witness_.see(std::move(*first));
  }
}

// Only its framework knows what an exit code means.
void AttemptDriver::judge_exit() {
  Rank& rank = *local_->find_rank(0);
  output_.drain();
  if (rank.ended_itself(*std::exchange(unjudged_exit_, std::nullopt), false)) return;
  witness_.see(rank.first_failure(), rank.outcome());
}

void AttemptDriver::tell(const Failing& failing) {
  // Whoever preempts a job signals its tests too.
  if (abandoned_ || Signals::is_pending({SIGTERM, SIGINT, SIGHUP}) ||
      lifecycle_.report().ending == Ending::Lost || !host_.gpu_leases.fault_under(attempt_).empty())
    return;
  host_.send(failing, {});
}

void AttemptDriver::watch_running(Poller& poller, Duration now) {
  if (const auto idle_timeout = local_->context().spec().idle_timeout) {
    if (now >= next_look_ || now >= lifecycle_.deadline().value_or(next_look_)) {
      notice_output(now);
      next_look_ = now + *idle_timeout / 10;
    }
    poller.wake_in(next_look_ - now);
  }
  // On a GPU that has failed, a test may hang, and its result would mean nothing.
  if (!host_.gpu_leases.fault_under(attempt_).empty())
    carry_out(lifecycle_.stop(StopKind::Cancelled, now));
  carry_out(lifecycle_.tick(now));
  if (phase_ != Phase::Running) return;
  if (const auto deadline = lifecycle_.deadline()) poller.wake_in(*deadline - now);
  output_.watch(poller, [this] { return has_room_for_output(); });
  const auto on_daemon = [this](const StartDaemon& request) {
    if (request.seat == 0) return receive(request);
    host_.send(request, {});
  };
  local_->launcher().watch(
      poller, {on_daemon, [this](int rank, ExitStatus exit) { on_rank_exit(rank, exit); }});
  if (!keeper_) return;
  // In steps, since the coordinator may be heard thousands of times a second.
  if (host_.keep_until > renewed_until_ + host_.run.node_timeout / 20) {
    keeper_->channel.send(keeping::Renew{renewed_until_ = host_.keep_until});
  }
  // Last, since its news may end the attempt and close what is watched above.
  poller.watch(keeper_->channel.fd(), [this] { read_keeper(); });
}

void AttemptDriver::carry_out(const Orders& orders) {
  witness_.review(lifecycle_.report());
  for (const Order& order : orders) {
    std::visit(Overloaded{
                   [&](const RunStage& run) {
                     run.stage == Stage::Harvest ? plan_harvest() : run_stage(run);
                   },
                   [&](const ClearTree& clear) {
                     if (keeper_ && has_tree_)
                       return keeper_->channel.send(keeping::Clear{clear.grace});
                     carry_out(lifecycle_.cleared({}, monotonic_now()));
                   },
                   [&](const DropKeeper&) { drop_keeper(); },
                   [&](const Collect& last) { collect(last); },
                   [&](const Reserved& reserved) { host_.send(reserved, {}); },
                   [&](const Alarm& alarm) { host_.send(alarm, {}); },
               },
               order);
  }
}

void AttemptDriver::plan_harvest() {
  plans_harvest_ = true;
  host_.worker.post([this, setup = local_] {
    setup->plan_harvest();
    return [this] {
      plans_harvest_ = false;
      if (lifecycle_.is_harvesting()) run_stage({Stage::Harvest});
    };
  });
}

void AttemptDriver::run_stage(const RunStage& order) {
  // What one stage printed must not be taken for the next one's.
  if (std::exchange(stage_, order.stage)) output_.drain();
  std::vector<RankLauncher::Process> processes = local_->begin_stage(order);
  if (processes.empty())
    return carry_out(lifecycle_.exited(order.stage, ExitStatus{}, monotonic_now()));
  std::vector<int> held;
  if (!keeper_) {
    auto keeper = container_ ? fail("its container is gone") : host_.keepers.take();
    if (!keeper) return end_stage(order.stage, fail(keeper.error()));
    keeper_ = std::move(*keeper);
    host_.gpu_leases.set_keeper(attempt_, keeper_->pid);
    held = leases();
  }
  has_tree_ = true;
  if (order.stage == Stage::Inspect) gpu_state_ = host_.gpu_leases.describe(attempt_);
  renewed_until_ = host_.keep_until;
  const bool is_all = order.stage == Stage::Main && !container_ &&
                      local_->context().spec().launcher == Launcher::None;
  for (RankLauncher::Process& process : processes) {
    const int tag = process.rank ? kFirstRankTag + *process.rank : static_cast<int>(order.stage);
    keeper_->channel.send(keeping::Run{tag, std::move(process.launch), renewed_until_, is_all},
                          std::exchange(held, {}));
  }
}

void AttemptDriver::on_exit(const keeping::Exited& exited) {
  const bool is_rank = exited.tag >= kFirstRankTag;
  Result<ExitStatus> exit = ExitStatus::from_wait_status(exited.wait_status);
  if (!exited.start_error.empty()) exit = fail(Error{exited.start_error, exited.error_number});
  if (is_rank && exit) return on_rank_exit(exited.tag - kFirstRankTag, *exit);
  end_stage(is_rank ? Stage::Main : static_cast<Stage>(exited.tag), exit);
}

void AttemptDriver::end_stage(Stage stage, const Result<ExitStatus>& exit) {
  if (!exit && exit.error().number == EAGAIN) {
    return carry_out(
        lifecycle_.starved(stage, host_.supplies.note_lack_of_pids(), monotonic_now()));
  }
  if (stage == Stage::Main && exit && lifecycle_.is_running()) {
    if (local_->context().spec().launcher == Launcher::None) {
      // After a 0 that can wait for the next look, which most attempts don't live to see.
      unjudged_exit_ = *exit;
      if (exit->code != 0) judge_exit();
    } else if (exit->code != 0) {
      witness_.see({.message = "the launcher " + exit->describe()});
    }
  }
  carry_out(lifecycle_.exited(stage, exit, monotonic_now()));
}

void AttemptDriver::on_rank_exit(int number, ExitStatus exit) {
  Rank* rank = phase_ == Phase::Running ? local_->find_rank(number) : nullptr;
  if (rank == nullptr || rank->exit()) return;
  if (!lifecycle_.is_running()) return rank->was_ended(exit);
  output_.drain();
  const bool passed = rank->ended_itself(exit, lifecycle_.knows_of_failure());
  if (!passed) {
    Case first = rank->first_failure();
    first.message = fmt::format("rank {}: {}", number, first.message);
    witness_.see(std::move(first), rank->outcome());
  }
  // To mpirun every other code is a failure, even one that a framework takes for a skip.
  const bool upsets_launcher = exit.code != 0 && local_->context().spec().launcher == Launcher::Mpi;
  carry_out(lifecycle_.rank_ended(!passed || upsets_launcher, monotonic_now()));
}

void AttemptDriver::read_keeper() {
  if (!keeper_) return;
  const auto notes = keeper_->channel.receive();
  if (!notes) {
    drop_keeper();
    if (container_ && !lapsed_)
      return carry_out(lifecycle_.container_gone(
          fmt::format("its container on {} was stopped from outside, or ran out of memory",
                      host_.agent_node.node.name)));
    return carry_out(lifecycle_.keeper_gone(lapsed_, monotonic_now()));
  }
  for (const keeping::Note& note : *notes) {
    if (const auto* exited = std::get_if<keeping::Exited>(&note)) {
      // The order to inspect may have crossed it, and then the keeper is in use again.
      const bool has_cleared = exited->has_cleared && stage_ == Stage::Main;
      if (has_cleared) release_keeper();
      on_exit(*exited);
      // So may the order to clear, which then gets no answer.
      if (has_cleared) carry_out(lifecycle_.cleared({}, monotonic_now()));
    } else if (const auto* cleared = std::get_if<keeping::Cleared>(&note)) {
      release_keeper();
      carry_out(lifecycle_.cleared(cleared->leftovers, monotonic_now()));
    } else {
      lapsed_ |= std::holds_alternative<keeping::Lapsed>(note);
    }
  }
}

void AttemptDriver::release_keeper() {
  has_tree_ = false;
  if (container_) return;
  host_.gpu_leases.set_keeper(attempt_, 0);
  host_.keepers.give_back(std::move(keeper_));
}

void AttemptDriver::drop_keeper() {
  if (container_) keeper_.reset();
  if (keeper_) host_.keepers.destroy(std::move(keeper_), host_.gpu_leases.child());
}

void AttemptDriver::collect(Collect order) {
  phase_ = Phase::HandingOver;
  collected_ = std::move(order);
  collected_.report.matched = output_.finish();
  if (!container_) return;
  keeper_.reset();
  host_.gpu_leases.set_keeper(attempt_, 0);
  container_->remove();
}

void AttemptDriver::hand_over() {
  if (container_ && !container_->is_gone()) return;
  if (!std::exchange(gave_back_, true) || hurried_) host_.gpu_leases.give_back(attempt_, hurried_);
  if (!plans_harvest_ &&
      host_.gpu_leases.claim_of(attempt_).step == GpuLeases::Claim::Step::Returned)
    conclude();
}

void AttemptDriver::conclude() {
  phase_ = abandoned_ ? Phase::Done : Phase::Concluding;
  if (abandoned_) return;
  NodeReport& report = collected_.report;
  const GpuLeases::Claim& claim = host_.gpu_leases.claim_of(attempt_);
  const GpuUse& use = claim.use;
  report.peak_gpu_mib = use.peak_mib;
  report.xids.assign(use.xids.begin(), use.xids.end());
  if (claim.lost_lease) {
    report.warnings.push_back(fmt::format(
        "its lease was removed from {}, and another run took its GPUs or its node meanwhile; keep "
        "cleaners away from that folder",
        lock_folder()));
  }
  report.warnings.insert(report.warnings.end(), use.warnings.begin(), use.warnings.end());
  for (std::string& warning : fork_ ? host_.preloader.take_warnings() : Strings{})
    report.warnings.push_back(std::move(warning));
  if (container_ && !container_->warning().empty())
    report.warnings.push_back(container_->warning());
  if (std::string fault = host_.gpu_leases.fault_under(attempt_);
      !fault.empty() && report.ending != Ending::Refused) {
    report.ending = Ending::Lost;
    report.blames_node = true;
    report.fault = std::move(fault);
  }
  host_.worker.post([this, setup = local_, order = std::move(collected_), gpus = gpu_state_] {
    return [this, results = setup->conclude(order, gpus)]() mutable {
      take_results(std::move(results));
    };
  });
}

void AttemptDriver::take_results(LocalAttempt::Results results) {
  for (Artifact& file : results.files) upload_.add(std::move(file));
  report_ = std::move(results.report);
  witness_.conclude(*report_);
  if (!results.artifacts.empty() && !abandoned_)
    host_.send(ArtifactSizes{attempt_, upload_.hold(std::move(results.artifacts))}, {});
}

void AttemptDriver::send_results(Poller& poller) {
  const Upload::Ship ship_file = [this](const std::string& name, std::string_view bytes) {
    ship(name, bytes);
  };
  const Duration now = monotonic_now();
  if (is_upload_limited_ && !upload_ends_at_) upload_ends_at_ = now + kLastUpload;
  const bool is_late = upload_ends_at_ && now >= *upload_ends_at_;
  if (is_late) upload_.cut("the run was stopped");
  while (!abandoned_ && upload_.has_piece() && (is_late || host_.link.has_room()))
    upload_.send_piece(ship_file);
  if (!abandoned_ && !upload_.done()) {
    if (upload_ends_at_) poller.wake_in(*upload_ends_at_ - now);
    return;
  }
  if (!abandoned_ && report_) {
    for (std::string& warning : upload_.name_left_out(ship_file))
      report_->warnings.push_back(std::move(warning));
    host_.send(Report{attempt_, std::move(*report_)}, {});
  }
  report_.reset();
  phase_ = Phase::Done;
}

void AttemptDriver::ship(const std::string& name, std::string_view bytes) {
  if (!abandoned_) host_.send(FileChunk{attempt_, name}, bytes);
}

}  // namespace coord
