#include "agent/cli/job.h"

#include "common/base/overloaded.h"

namespace coord {
namespace {

// The keeper knows a process by its stage, and a rank by this plus its number.
constexpr int kFirstRankTag = 100;

Strings patterns_of(const ShardSpec& spec) {
  Strings patterns;
  for (const Strings* kind :
       {&spec.expect.required, &spec.expect.forbidden, &spec.retry.only_if, &spec.retry.unless}) {
    patterns.insert(patterns.end(), kind->begin(), kind->end());
  }
  return patterns;
}

}  // namespace

Job::Job(JobHost& host, Assignment assignment, std::string input)
    : host_(host),
      lifecycle_(assignment),
      setup_(std::make_shared<Setup>(std::move(assignment), std::move(input))),
      attempt_(setup_->site().assignment.attempt),
      output_(patterns_of(setup_->site().spec()), host.run.masked,
              [this](const std::string& log, std::string_view bytes) { ship(log, bytes); }) {
  host_.warden.claim(setup_->site().assignment);
}

Job::~Job() {
  host_.warden.forget(attempt_);
  host_.worker.post_chore([setup = std::move(setup_), spares = host_.station.spare_folders] {
    setup->leave_folders(*spares);
  });
}

void Job::receive(const Message& message) {
  if (std::holds_alternative<Begin>(message)) {
    carry_out(lifecycle_.begin(monotonic_now()));
  } else if (const auto* daemon = std::get_if<StartDaemon>(&message)) {
    carry_out(lifecycle_.start_daemon(daemon->script));
  } else if (const auto* alarm = std::get_if<Alarm>(&message)) {
    carry_out(lifecycle_.hear(alarm->kind, monotonic_now()));
  } else if (std::holds_alternative<Active>(message)) {
    lifecycle_.had_output(monotonic_now());
  } else if (const auto* stop = std::get_if<Stop>(&message)) {
    hurried_ |= stop->kind == StopKind::Hurried;
    carry_out(phase_ == Phase::Claiming ? lifecycle_.unprepared("", true)
                                        : lifecycle_.stop(stop->kind, monotonic_now()));
  }
}

void Job::abandon() {
  look_for_failure();
  abandoned_ = true;
  receive(Stop{attempt_, StopKind::Hurried});
}

void Job::watch(Poller& poller) {
  if (phase_ == Phase::Claiming) follow_claim();
  if (phase_ == Phase::StartingContainer) follow_container();
  if (phase_ == Phase::Forking) follow_fork(poller);
  if (phase_ == Phase::Running) watch_running(poller, monotonic_now());
  if (container_) container_->watch(poller, host_.keep_until);
  if (phase_ == Phase::HandingOver) hand_over();
  if (report_) send_results();
}

// A writer that our full window holds up isn't silent.
void Job::notice_output(Duration now) {
  const auto printed = std::pair(output_.bytes_read(), setup_->last_capture());
  if (std::exchange(printed_, printed) == printed && host_.has_room()) return;
  lifecycle_.had_output(now);
  if (setup_->site().assignment.seat != 0) host_.send(Active{attempt_}, {});
}

void Job::look_for_failure() {
  if (told_failure_ || phase_ != Phase::Running || !lifecycle_.is_running()) return;
  for (int number = 0; const Rank* rank = setup_->find_rank(number); ++number) {
    if (rank->exit()) continue;
    if (auto first = rank->runner().first_failure()) return tell_failure(std::move(*first));
  }
}

void Job::tell_failure(Case first) {
  const Assignment& assignment = setup_->site().assignment;
  if (std::exchange(told_failure_, true) || abandoned_ || assignment.peers.size() > 1 ||
      assignment.spec.role != Role::Test || !host_.warden.fault_under(attempt_).empty())
    return;
  host_.send(Failing{attempt_, std::move(first)}, {});
}

void Job::watch_running(Poller& poller, Duration now) {
  // Heartbeats wake the agent often enough for this.
  if (now >= next_failure_look_) {
    look_for_failure();
    next_failure_look_ = now + std::chrono::seconds(1);
  }
  if (const auto idle_timeout = setup_->site().spec().idle_timeout) {
    if (now >= next_look_ || now >= lifecycle_.deadline().value_or(next_look_)) {
      notice_output(now);
      next_look_ = now + *idle_timeout / 10;
    }
    poller.wake_in(next_look_ - now);
  }
  // On a GPU that has failed, a test may hang, and its result would mean nothing.
  if (!host_.warden.fault_under(attempt_).empty())
    carry_out(lifecycle_.stop(StopKind::Cancelled, now));
  carry_out(lifecycle_.tick(now));
  if (phase_ != Phase::Running) return;
  if (const auto deadline = lifecycle_.deadline()) poller.wake_in(*deadline - now);
  output_.watch(poller, [this] { return abandoned_ || host_.has_room(); });
  const auto on_daemon = [this](const StartDaemon& request) {
    if (request.seat == 0) return receive(request);
    host_.send(request, {});
  };
  setup_->starter().watch(
      poller, {on_daemon, [this](int rank, ExitStatus exit) { on_rank_exit(rank, exit); }});
  if (!keeper_) return;
  // In steps, since the coordinator may be heard thousands of times a second.
  if (host_.keep_until > renewed_until_ + host_.run.node_timeout / 20) {
    keeper_->channel.send(keeping::Renew{renewed_until_ = host_.keep_until});
  }
  // Last, since its news may end the attempt and close what is watched above.
  poller.watch(keeper_->channel.fd(), [this] { read_keeper(); });
}

void Job::carry_out(const Orders& orders) {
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

void Job::plan_harvest() {
  plans_harvest_ = true;
  host_.worker.post([this, setup = setup_] {
    setup->plan_harvest();
    return [this] {
      plans_harvest_ = false;
      if (lifecycle_.is_harvesting()) run_stage({Stage::Harvest});
    };
  });
}

void Job::run_stage(const RunStage& order) {
  // What one stage printed must not be taken for the next one's.
  if (std::exchange(stage_, order.stage)) output_.drain();
  std::vector<Starter::Process> processes = setup_->begin_stage(order);
  if (processes.empty())
    return carry_out(lifecycle_.exited(order.stage, ExitStatus{}, monotonic_now()));
  std::vector<int> held;
  if (!keeper_) {
    auto keeper = container_ ? fail("its container is gone") : host_.keepers.take();
    if (!keeper)
      return carry_out(lifecycle_.exited(order.stage, fail(keeper.error()), monotonic_now()));
    keeper_ = std::move(*keeper);
    host_.warden.set_keeper(attempt_, keeper_->pid);
    held = leases();
  }
  has_tree_ = true;
  if (order.stage == Stage::Inspect) gpu_state_ = host_.warden.describe(attempt_);
  renewed_until_ = host_.keep_until;
  const bool is_all =
      order.stage == Stage::Main && !container_ && setup_->site().spec().launcher == Launcher::None;
  for (Starter::Process& process : processes) {
    const int tag = process.rank ? kFirstRankTag + *process.rank : static_cast<int>(order.stage);
    keeper_->channel.send(keeping::Run{tag, std::move(process.launch), renewed_until_, is_all},
                          std::exchange(held, {}));
  }
}

void Job::on_exit(const keeping::Exited& exited) {
  const bool is_rank = exited.tag >= kFirstRankTag;
  Result<ExitStatus> exit = ExitStatus::from_wait_status(exited.wait_status);
  if (!exited.start_error.empty()) exit = fail("{}", exited.start_error);
  if (is_rank && exit) return on_rank_exit(exited.tag - kFirstRankTag, *exit);
  const Stage stage = is_rank ? Stage::Main : static_cast<Stage>(exited.tag);
  // Its report is still some way off. Only its framework knows what its exit code means.
  const ShardSpec& spec = setup_->site().spec();
  if (stage == Stage::Main && exit && exit->code != 0 && lifecycle_.is_running() &&
      spec.launcher == Launcher::None && setup_->find_rank(0) != nullptr &&
      (!spec.after.empty() || spec.coverage)) {
    output_.drain();
    look_for_failure();
    if (!setup_->find_rank(0)->ended_itself(*exit, false))
      tell_failure({.message = exit->describe()});
  }
  carry_out(lifecycle_.exited(stage, exit, monotonic_now()));
}

void Job::on_rank_exit(int number, ExitStatus exit) {
  Rank* rank = phase_ == Phase::Running ? setup_->find_rank(number) : nullptr;
  if (rank == nullptr || rank->exit()) return;
  if (!lifecycle_.is_running()) return rank->was_ended(exit);
  output_.drain();
  const bool passed = rank->ended_itself(exit, lifecycle_.knows_of_failure());
  if (!passed) tell_failure({.message = fmt::format("rank {} {}", number, exit.describe())});
  // To mpirun every other code is a failure, even one that a framework takes for a skip.
  const bool upsets_launcher = exit.code != 0 && setup_->site().spec().launcher == Launcher::Mpi;
  carry_out(lifecycle_.rank_ended(!passed || upsets_launcher, monotonic_now()));
}

void Job::read_keeper() {
  if (!keeper_) return;
  const auto notes = keeper_->channel.receive();
  if (!notes) {
    drop_keeper();
    if (container_ && !lapsed_)
      return carry_out(lifecycle_.container_gone(
          fmt::format("its container on {} was stopped from outside, or ran out of memory",
                      host_.station.node.name)));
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

void Job::release_keeper() {
  has_tree_ = false;
  if (container_) return;
  host_.warden.set_keeper(attempt_, 0);
  host_.keepers.give_back(std::move(keeper_));
}

void Job::drop_keeper() {
  if (container_) keeper_.reset();
  if (keeper_) host_.keepers.destroy(std::move(keeper_), host_.warden.child());
}

void Job::collect(Collect order) {
  phase_ = Phase::HandingOver;
  collected_ = std::move(order);
  collected_.report.matched = output_.finish();
  if (!container_) return;
  keeper_.reset();
  host_.warden.set_keeper(attempt_, 0);
  container_->remove();
}

void Job::hand_over() {
  if (container_ && !container_->is_gone()) return;
  if (!std::exchange(gave_back_, true) || hurried_) host_.warden.give_back(attempt_, hurried_);
  if (!plans_harvest_ && host_.warden.claim_of(attempt_).step == Warden::Claim::Step::Returned)
    conclude();
}

void Job::conclude() {
  phase_ = abandoned_ ? Phase::Done : Phase::Concluding;
  if (abandoned_) return;
  NodeReport& report = collected_.report;
  const GpuUse& use = host_.warden.claim_of(attempt_).use;
  report.peak_gpu_mib = use.peak_mib;
  report.warnings.insert(report.warnings.end(), use.warnings.begin(), use.warnings.end());
  for (std::string& warning : fork_ ? host_.preloader.take_warnings() : Strings{})
    report.warnings.push_back(std::move(warning));
  if (container_ && !container_->warning().empty())
    report.warnings.push_back(container_->warning());
  if (std::string fault = host_.warden.fault_under(attempt_);
      !fault.empty() && report.ending != Ending::Refused) {
    report.ending = Ending::Lost;
    report.blames_node = true;
    report.fault = std::move(fault);
  }
  if (setup_->concludes_at_once(report)) return take_results(setup_->conclude(collected_, {}));
  host_.worker.post([this, setup = setup_, order = std::move(collected_), gpus = gpu_state_] {
    return [this, results = setup->conclude(order, gpus)]() mutable {
      take_results(std::move(results));
    };
  });
}

void Job::take_results(Setup::Results results) {
  for (Artifact& file : results.files) upload_.add(std::move(file));
  report_ = std::move(results.report);
}

void Job::send_results() {
  while (!abandoned_ && !upload_.done()) {
    if (!host_.has_room()) return;
    upload_.send_piece(
        [this](const std::string& name, std::string_view bytes) { ship(name, bytes); });
  }
  if (!abandoned_ && report_) host_.send(Report{attempt_, std::move(*report_)}, {});
  report_.reset();
  phase_ = Phase::Done;
}

void Job::ship(const std::string& name, std::string_view bytes) {
  if (!abandoned_) host_.send(FileChunk{attempt_, name}, bytes);
}

}  // namespace coord
