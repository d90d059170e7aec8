#include "coordinator/console/console.h"

#include <fcntl.h>

#include <limits>

#include "common/os/process.h"
#include "coordinator/console/explanation.h"
#include "coordinator/console/progress_text.h"
#include "coordinator/report/evidence.h"
#include "coordinator/report/summary.h"
#include "coordinator/schedule/misfit.h"
#include "coordinator/state/rounds.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

constexpr std::size_t kLinesForOneReason = 3;
constexpr std::size_t kLineBytes = 1000;
constexpr Duration kBetweenWrites = std::chrono::milliseconds(20);
constexpr Duration kBetweenViews = std::chrono::milliseconds(100);
constexpr Duration kBetweenProgressLines = std::chrono::minutes(1);
constexpr Duration kSlowDisk = std::chrono::seconds(3);
// However large the cluster, drawing the view takes at most 1/kViewShare of the loop's time.
constexpr int kViewShare = 50;

using Tone = Style::Tone;

std::string_view purpose_of_control(const ShardSpec& spec, const Attempt& attempt) {
  if (!spec.checks_start) return "in a check of the hardware";
  if (!attempt.neighbours.empty()) return "beside its neighbours again";
  if (spec.isolation == Isolation::None && !spec.company.empty())
    return "in a shared process again";
  return spec.preloads_libraries ? "after a warm start again" : "in a fresh process";
}

// How many failures with one cause get their output shown. A CI log folds output, so there all do.
std::size_t times_in_full(const CiLog& ci, bool is_live) {
  if (is_live) return 1;
  return ci.kind == CiLog::Kind::Plain ? 3 : std::numeric_limits<std::size_t>::max();
}

Result<> append_to(const fs::path& path, std::string_view text) {
  const auto file = open_file(path, O_WRONLY | O_APPEND | O_CREAT);
  COORD_TRY(file);
  return write_all(file->get(), text);
}

}  // namespace

struct Console::Outlet {
  Screen screen;
  Explainer explainer;
};

Console::Console(int fd, fs::path run_folder, bool quiet)
    : fd_(fd),
      run_folder_(std::move(run_folder)),
      quiet_(quiet),
      is_live_(!quiet && has_live_screen(fd)),
      style_(Style::for_fd(fd)),
      ci_(CiLog::from_environment()),
      outlet_(std::make_shared<Outlet>(
          Outlet{Screen(fd, is_live_), Explainer(style_, ci_, times_in_full(ci_, is_live_))})) {
  std::error_code error;
  shown_folder_ = relative_if_under(run_folder_, fs::current_path(error));
}

void Console::say(std::string_view text) {
  add(printable(text));
  flush();
}

void Console::flush() {
  if (pending_.empty()) return;
  post([](Outlet& outlet, const std::string& text) { outlet.screen.write(text); });
}

void Console::post(std::function<void(Outlet&, const std::string& pending)> write) {
  worker_.post([outlet = outlet_, written = written_, text = std::exchange(pending_, {}),
                write = std::move(write)] {
    if (written.valid() && written.wait_for(kSlowDisk) == std::future_status::timeout) {
      outlet->screen.write(
          "Waiting for the disk of the run directory: tests go on, and no new ones start\n");
      written.wait();
    }
    write(*outlet, text);
    return nullptr;
  });
}

void Console::watch(Poller& poller, const Coordinator& core, Duration now) {
  if (!quiet_ && !core.state().ended) {
    // A run that is over at once has no use for a view.
    if (!next_look_) next_look_ = now + (is_live_ ? kBetweenViews : kBetweenProgressLines);
    if (now >= *next_look_ && is_live_) {
      redraw(core, now);
    } else if (now >= *next_look_) {
      add(progress_line(core.state(), progress_.look(core, now)));
      next_look_ = now - (now - *next_look_) % kBetweenProgressLines + kBetweenProgressLines;
    }
    poller.wake_in(*next_look_ - now);
  }
  if (pending_.empty()) return;
  if (now < next_write_) return poller.wake_in(next_write_ - now);
  next_write_ = now + (is_live_ ? kBetweenViews : kBetweenWrites);
  flush();
}

void Console::redraw(const Coordinator& core, Duration now) {
  next_look_ = now + kBetweenViews;
  // Views must not pile up behind a terminal that takes nothing.
  worker_.deliver();
  if (!worker_.idle()) return;
  const Duration began = monotonic_now();
  Strings view = live_view(core.state(), progress_.look(core, now), screen_size(fd_), style_);
  next_look_ = now + std::max(kBetweenViews, (monotonic_now() - began) * kViewShare);
  next_write_ = now + kBetweenViews;
  post([view = std::move(view)](Outlet& outlet, const std::string& text) {
    outlet.screen.write(text, view);
  });
}

void Console::summarise(const State& state, RunOutcome outcome) {
  const std::vector<Cause> causes = group_by_cause(state, run_folder_);
  const std::string summary = coord::summarise(state, outcome, causes, shown_folder_, style_);
  if (!ci_.step_summary.empty()) {
    if (const auto written = append_to(ci_.step_summary, step_summary_text(state, causes, summary));
        !written)
      add(style_.problem({.text = "the step summary was not written: " + written.error().message}));
  }
  pending_ += ci_.annotations(state, causes, run_folder_) + summary;
  post([](Outlet& outlet, const std::string& text) { outlet.screen.write(text, {}); });
}

void Console::show(const State& state, const Event& event) {
  progress_.note(state, event);
  if (const auto* joined = std::get_if<NodeJoined>(&event)) {
    show_node(joined->node);
  } else if (const auto* lost = std::get_if<NodeLost>(&event)) {
    add(style_.problem({.text = fmt::format("node {} was lost: {}",
                                            state.nodes[lost->node].info.name, lost->reason)}));
  } else if (const auto* attempt = std::get_if<AttemptEnded>(&event)) {
    show_attempt(state, *attempt);
  } else if (const auto* shard = std::get_if<ShardEnded>(&event)) {
    show_shard(state, shard->shard, shard->verdict);
  } else if (const auto* pending = std::get_if<VerdictPending>(&event)) {
    show_shard(state, pending->shard, pending->verdict);
  } else if (const auto* server = std::get_if<ServerChanged>(&event)) {
    show_server(state, *server);
  } else if (const auto* changed = std::get_if<NodeChanged>(&event)) {
    show_status(state, *changed);
  } else if (const auto* quarantined = std::get_if<Quarantined>(&event)) {
    const Node& node = state.nodes[quarantined->node];
    add(style_.problem(
        {.text = one_line(fmt::format("{} is quarantined: {}",
                                      quarantined->gpu ? "GPU " + gpu_name(node, *quarantined->gpu)
                                                       : "node " + node.info.name,
                                      quarantined->evidence))}));
  } else if (const auto* discounted = std::get_if<AttemptDiscounted>(&event)) {
    if (told_.erase(discounted->shard) > 0) {
      show_line(state, style_.label(Tone::Warning, "AGAIN"), {}, nullptr,
                state.shards[discounted->shard].spec, discounted->reason);
    }
  } else if (const auto* found = std::get_if<ProblemFound>(&event)) {
    add(style_.problem(found->problem));
  } else if (const auto* stopping = std::get_if<RunStopping>(&event)) {
    add(fmt::format("{} {}\n", style_.paint(Tone::Warning, "Stopping:"),
                    one_line(stopping->reason)));
  }
}

void Console::show_node(const NodeInfo& node) {
  place_width_ = std::max(place_width_, node.name.size() + 4);
  // A node that never answered is shown only as lost.
  if (quiet_ || (node.host.empty() && node.inventory.faulty)) return;
  const GpuInventory& inventory = node.inventory;
  std::map<std::string, std::size_t> models;
  for (const Gpu& gpu : inventory.gpus) ++models[gpu.model];
  Strings parts;
  for (const auto& [model, count] : models) {
    parts.push_back(inventory.simulated ? count_of(count, "simulated GPU")
                                        : fmt::format("{} x {}", count, model));
  }
  if (parts.empty()) parts.emplace_back("no GPU");
  if (!inventory.note.empty()) parts.back() += fmt::format(" ({})", inventory.note);
  add(fmt::format("Node {}: {}, {}\n", one_line(node.name), one_line(join(parts, ", ")),
                  count_of(node.cpus, "CPU slot")));
}

void Console::show_server(const State& state, const ServerChanged& event) {
  const Attempt* server = state.running_attempt(event.attempt);
  if (quiet_ || !event.is_up || server == nullptr) return;
  show_line(state, style_.label(Tone::Faint, "SERVICE"),
            server->ready_at.value_or(server->start) - server->start, server,
            state.spec_of(server->turn), "ready");
}

// Once for each spell of being busy, however the figures change.
void Console::show_status(const State& state, const NodeChanged& event) {
  for (int gpu = 0; gpu < static_cast<int>(event.status.gpus.size()); ++gpu) {
    const auto& [now, reason, overdrawn] = event.status.gpus[gpu];
    if (now == GpuState::Leased || std::exchange(gpu_states_[{event.node, gpu}], now) == now ||
        now == GpuState::Ok)
      continue;
    add(style_.problem(
        {.text = one_line(fmt::format("GPU {} is {}: {}", gpu_name(state.nodes[event.node], gpu),
                                      name_of(now), reason))}));
  }
}

// An attempt that doesn't settle its shard is shown at once, if it went wrong.
void Console::show_attempt(const State& state, const AttemptEnded& event) {
  const Shard& shard = state.shards[event.turn.shard];
  const Attempt& attempt = *shard.find_attempt(event.attempt);
  if (shard.verdict || shard.pending_verdict || shard.spec.role != Role::Test) return;
  if (!has_failed(attempt) && event.judgement.outcome != Outcome::Lost) return;
  if (failed_only_as_known(shard, attempt)) return;
  show_line(state, style_.label(Tone::Warning, fmt::format("TRY {}", attempt.number)),
            attempt.end - attempt.start, &attempt, shard.spec, event.judgement.reason);
  show_evidence(state, shard, attempt);
}

void Console::show_shard(const State& state, ShardIndex index, const Judgement& verdict) {
  const Shard& shard = state.shards[index];
  if (shard.spec.role == Role::Control && !shard.attempts.empty() && !shard.spec.demand.guest_of) {
    return show_line(state, style_.label(Tone::Faint, "CONTROL"), time_taken(shard),
                     &shard.attempts.back(), shard.spec,
                     fmt::format("{}, {}", name_of(verdict.outcome),
                                 purpose_of_control(shard.spec, shard.attempts.back())));
  }
  if (shard.spec.role == Role::Service && is_failure(verdict.outcome) && !shard.attempts.empty()) {
    show_line(state, style_.label(Tone::Bad, "SERVICE"), time_taken(shard), &shard.attempts.back(),
              shard.spec, verdict.reason);
    return show_evidence(state, shard, shard.attempts.back());
  }
  if (!is_reported(shard) || !told_.insert(index).second) return;
  // The summary counts those that a stop or one cause kept from running.
  if (verdict.outcome == Outcome::NotRun &&
      (state.stopping || ++not_run_[verdict.reason] > kLinesForOneReason)) {
    return;
  }
  const Attempt* where = telling_attempt(shard);
  if (!is_failure(verdict.outcome) || where == nullptr) {
    where = shard.attempts.empty() ? nullptr : &shard.attempts.back();
  }
  show_line(
      state,
      verdict.is_known ? style_.known_label() : style_.label(verdict.outcome, shard.is_soft()),
      time_taken(shard), where, shard.spec, verdict.reason);
  for (const Attempt& attempt : shard.attempts) show_evidence(state, shard, attempt);
}

void Console::show_line(const State& state, const std::string& label, Duration time,
                        const Attempt* where, const ShardSpec& spec, const std::string& reason) {
  const std::string note =
      reason.empty() ? "" : fmt::format("  ({})", one_line(shorten(reason, kLineBytes)));
  add(fmt::format("{} {:>6}  {:<{}}  {}{}\n", label, where != nullptr ? format_duration(time) : "",
                  where != nullptr ? place_of(state, *where) : "", place_width_, one_line(spec.id),
                  note));
}

void Console::show_evidence(const State& state, const Shard& shard, const Attempt& attempt) {
  if (!has_failed(attempt) || !explained_.insert(attempt.id).second) return;
  FailedAttempt failure = failed_attempt(state, run_folder_, shard, attempt);
  if (!quiet_) failure.shown_folder = shown_folder_ / attempt_folder(shard.spec, attempt);
  post([failure = std::move(failure)](Outlet& outlet, const std::string& text) {
    outlet.screen.write(text + outlet.explainer.explain(failure));
  });
}

}  // namespace coord
