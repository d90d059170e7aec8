#include "agent/cli/job.h"

#include "common/base/overloaded.h"

namespace coord {
namespace {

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
      output_(patterns_of(setup_->site().spec()),
              [this](const std::string& log, std::string_view bytes) { ship(log, bytes); }) {
  host_.worker.post(
      [this, setup = setup_, &station = host_.station, run = host_.run]() -> Worker::Reply {
        if (const Result<> reserved = setup->reserve(station, run); !reserved) {
          return [this, reason = reserved.error().message] {
            carry_out(lifecycle_.unprepared(reason, true));
          };
        }
        return [this, set_up = setup->prepare()] { on_set_up(set_up); };
      });
}

// Removing the attempt's folders may take long.
Job::~Job() {
  host_.worker.post([setup = std::move(setup_)] { return nullptr; });
}

void Job::on_set_up(const Result<>& set_up) {
  if (!set_up) return carry_out(lifecycle_.unprepared(set_up.error().message, false));
  if (const Result<> opened = open_streams(); !opened)
    return carry_out(lifecycle_.unprepared(opened.error().message, true));
  running_ = true;
  carry_out(lifecycle_.prepared({setup_->ports(), setup_->survey().has_value()}, monotonic_now()));
}

Result<> Job::open_streams() {
  for (const Setup::Stream& stream : setup_->streams())
    COORD_TRY(output_.open(stream.fifo, stream.rank, stream.tap));
  return {};
}

void Job::receive(const Message& message) {
  if (std::holds_alternative<Begin>(message)) {
    carry_out(lifecycle_.begin(monotonic_now()));
  } else if (const auto* daemon = std::get_if<StartDaemon>(&message)) {
    carry_out(lifecycle_.start_daemon(daemon->script));
  } else if (const auto* stop = std::get_if<Stop>(&message)) {
    carry_out(lifecycle_.stop(stop->kind, monotonic_now()));
  }
}

void Job::abandon() {
  abandoned_ = true;
  receive(Stop{attempt_, StopKind::Hurried});
}

void Job::watch(Poller& poller) {
  const Duration now = monotonic_now();
  carry_out(lifecycle_.tick(now));
  if (const auto deadline = lifecycle_.deadline()) poller.wake_in(*deadline - now);
  if (report_) send_results();
  if (done_) poller.wake_in({});
  if (!running_) return;
  output_.watch(poller, [this] { return abandoned_ || host_.has_room(); });
  setup_->starter().watch(poller, [this](const StartDaemon& request) {
    if (request.seat == 0) return receive(request);
    host_.send(request, {});
  });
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
                   [&](const RunStage& stage) { run_stage(stage); },
                   [&](const ClearTree& clear) {
                     if (keeper_) return keeper_->channel.send(keeping::Clear{clear.grace});
                     carry_out(lifecycle_.cleared({}, monotonic_now()));
                   },
                   [&](const DropKeeper&) {
                     if (keeper_) host_.keepers.destroy(std::move(keeper_));
                   },
                   [&](const Collect& last) { collect(last); },
                   [&](const Reserved& reserved) { host_.send(reserved, {}); },
               },
               order);
  }
}

void Job::run_stage(const RunStage& order) {
  if (!keeper_) {
    auto keeper = host_.keepers.take();
    if (!keeper)
      return carry_out(lifecycle_.exited(order.stage, fail(keeper.error()), monotonic_now()));
    keeper_ = std::move(*keeper);
  }
  // What one stage printed must not be taken for the next one's.
  output_.drain();
  renewed_until_ = host_.keep_until;
  keeper_->channel.send(
      keeping::Run{static_cast<int>(order.stage), setup_->begin_stage(order), renewed_until_});
}

void Job::read_keeper() {
  if (!keeper_) return;
  const auto notes = keeper_->channel.receive();
  if (!notes) {
    host_.keepers.destroy(std::move(keeper_));
    return carry_out(lifecycle_.keeper_gone(lapsed_, monotonic_now()));
  }
  for (const keeping::Note& note : *notes) {
    if (const auto* exited = std::get_if<keeping::Exited>(&note)) {
      Result<ExitStatus> exit = ExitStatus::from_wait_status(exited->wait_status);
      if (!exited->start_error.empty()) exit = fail("{}", exited->start_error);
      carry_out(lifecycle_.exited(static_cast<Stage>(exited->tag), exit, monotonic_now()));
    } else if (const auto* cleared = std::get_if<keeping::Cleared>(&note)) {
      host_.keepers.give_back(std::move(keeper_));
      carry_out(lifecycle_.cleared(cleared->leftovers, monotonic_now()));
    } else {
      lapsed_ |= std::holds_alternative<keeping::Lapsed>(note);
    }
  }
}

void Job::collect(Collect order) {
  running_ = false;
  order.report.matched = output_.finish();
  if (abandoned_) {
    done_ = true;
    return;
  }
  host_.worker.post([this, setup = setup_, order = std::move(order)] {
    return [this, results = setup->conclude(order)]() mutable {
      for (Artifact& file : results.files) upload_.add(std::move(file));
      report_ = std::move(results.report);
    };
  });
}

void Job::send_results() {
  while (!abandoned_ && !upload_.done()) {
    if (!host_.has_room()) return;
    upload_.send_piece(
        [this](const std::string& name, std::string_view bytes) { ship(name, bytes); });
  }
  if (!abandoned_ && report_) host_.send(Report{attempt_, std::move(*report_)}, {});
  report_.reset();
  done_ = true;
}

void Job::ship(const std::string& name, std::string_view bytes) {
  if (!abandoned_) host_.send(FileChunk{attempt_, name}, bytes);
}

}  // namespace coord
