#include "coordinator/report/console.h"

#include "coordinator/core/misfit.h"
#include "coordinator/core/tally.h"
#include "coordinator/report/evidence.h"
#include "coordinator/report/summary.h"

namespace coord {
namespace {

constexpr std::size_t kCasesNamed = 10;
constexpr std::size_t kLinesForOneReason = 3;
constexpr std::size_t kLineBytes = 1000;

using Tone = Style::Tone;

// "gpu1:0,1 gpu2:0,1"
std::string place_of(const State& state, const Attempt& attempt) {
  Strings places;
  for (const Seat& seat : attempt.seats) {
    const NodeInfo& node = state.nodes[seat.node].info;
    Strings gpus;
    for (const int gpu : seat.gpus) gpus.push_back(node.inventory.gpus[gpu].id);
    places.push_back(gpus.empty() ? node.name : node.name + ":" + join(gpus, ","));
  }
  if (const std::size_t count = places.size(); count > 4) {
    places.resize(3);
    places.push_back(fmt::format("+{}", count - 3));
  }
  return one_line(join(places, " "));
}

std::string failed_cases(const Attempt& attempt) {
  std::string text;
  std::size_t count = 0;
  for (const Case& one : cases_of(attempt.reports)) {
    if (one.outcome != CaseOutcome::Failed || ++count > kCasesNamed) continue;
    text +=
        fmt::format("    failed {}: {}\n", one_line(one.id), one_line(shorten(one.message, 300)));
  }
  if (count > kCasesNamed) text += fmt::format("    and {} more\n", count - kCasesNamed);
  return text;
}

// The bar marks the test's own words, and keeps them from starting a line.
std::string quoted_block(const Excerpt& excerpt, const Style& style) {
  std::string text =
      fmt::format("    {}\n", style.paint(Tone::Faint, one_line(excerpt.title) + ":"));
  for (std::string_view line : split(excerpt.text, '\n')) {
    while (line.ends_with('\r')) line.remove_suffix(1);
    // A progress bar is shown in its last state.
    line.remove_prefix(line.rfind('\r') + 1);
    text += fmt::format("    {} {}\n", style.paint(Tone::Faint, "|"),
                        printable(shorten(line, kLineBytes)));
  }
  return text;
}

}  // namespace

Console::Console(int fd, fs::path run_folder, bool quiet)
    : fd_(fd), run_folder_(std::move(run_folder)), quiet_(quiet), style_(Style::for_fd(fd)) {
  std::error_code error;
  shown_folder_ = relative_if_under(run_folder_, fs::current_path(error));
}

void Console::say(std::string_view text) {
  pending_ += text;
  flush();
}

void Console::watch(Poller& poller, const Coordinator& /*core*/, Duration now) {
  constexpr Duration kBetweenWrites = std::chrono::milliseconds(20);
  if (pending_.empty()) return;
  if (now < quiet_until_) return poller.wake_in(quiet_until_ - now);
  quiet_until_ = now + kBetweenWrites;
  flush();
}

void Console::flush() {
  if (pending_.empty()) return;
  // Nobody is left to tell if the reader has gone.
  worker_.post([fd = fd_, text = std::exchange(pending_, {})] {
    (void)write_all(fd, text);
    return nullptr;
  });
}

void Console::summarise(const State& state, RunOutcome outcome) {
  say(coord::summarise(state, outcome, shown_folder_, style_));
}

void Console::show(const State& state, const Event& event) {
  if (const auto* joined = std::get_if<NodeJoined>(&event)) {
    show_node(joined->node);
  } else if (const auto* lost = std::get_if<NodeLost>(&event)) {
    say(style_.problem({.text = fmt::format("node {} was lost: {}",
                                            state.nodes[lost->node].info.name, lost->reason)}));
  } else if (const auto* attempt = std::get_if<AttemptEnded>(&event)) {
    show_attempt(state, *attempt);
  } else if (const auto* shard = std::get_if<ShardEnded>(&event)) {
    show_shard(state, shard->shard, shard->verdict);
  } else if (const auto* pending = std::get_if<VerdictPending>(&event)) {
    show_shard(state, pending->shard, pending->verdict);
  } else if (const auto* changed = std::get_if<NodeChanged>(&event)) {
    show_status(state, *changed);
  } else if (const auto* quarantined = std::get_if<Quarantined>(&event)) {
    const Node& node = state.nodes[quarantined->node];
    say(style_.problem(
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
    say(style_.problem(found->problem));
  } else if (const auto* stopping = std::get_if<RunStopping>(&event)) {
    say(fmt::format("{} {}\n", style_.paint(Tone::Warning, "Stopping:"),
                    one_line(stopping->reason)));
  }
}

void Console::show_node(const NodeInfo& node) {
  place_width_ = std::max(place_width_, node.name.size() + 4);
  // One that never answered has nothing to tell but its loss.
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
  say(fmt::format("Node {}: {}, {}\n", one_line(node.name), one_line(join(parts, ", ")),
                  count_of(node.cpus, "CPU slot")));
}

// Once for each spell of being busy, however the figures change.
void Console::show_status(const State& state, const NodeChanged& event) {
  for (int gpu = 0; gpu < static_cast<int>(event.status.gpus.size()); ++gpu) {
    const auto& [now, reason] = event.status.gpus[gpu];
    if (now == GpuState::Leased || std::exchange(gpu_states_[{event.node, gpu}], now) == now ||
        now == GpuState::Ok)
      continue;
    say(style_.problem(
        {.text = one_line(fmt::format("GPU {} is {}: {}", gpu_name(state.nodes[event.node], gpu),
                                      name_of(now), reason))}));
  }
}

// An attempt that doesn't settle its shard is shown at once, if it went wrong.
void Console::show_attempt(const State& state, const AttemptEnded& event) {
  const Shard& shard = state.shards[event.turn.shard];
  const Attempt& attempt = *shard.find_attempt(event.attempt);
  if (shard.verdict || shard.verdict_pending || shard.spec.role != Role::Test) return;
  if (!has_failed(attempt) && event.judgement.outcome != Outcome::Lost) return;
  show_line(state, style_.label(Tone::Warning, fmt::format("TRY {}", attempt.number)),
            attempt.end - attempt.start, &attempt, shard.spec, event.judgement.reason);
  show_evidence(shard, attempt);
}

void Console::show_shard(const State& state, ShardIndex index, const Judgement& verdict) {
  const Shard& shard = state.shards[index];
  if (shard.spec.role == Role::Control && !shard.attempts.empty()) {
    return show_line(state, style_.label(Tone::Faint, "CONTROL"), time_taken(shard),
                     &shard.attempts.back(), shard.spec,
                     fmt::format("{}, in a check of the hardware", name_of(verdict.outcome)));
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
  show_line(state, style_.label(verdict.outcome, shard.spec.soft_fail), time_taken(shard), where,
            shard.spec, verdict.reason);
  for (const Attempt& attempt : shard.attempts) show_evidence(shard, attempt);
}

void Console::show_line(const State& state, const std::string& label, Duration time,
                        const Attempt* where, const ShardSpec& spec, const std::string& reason) {
  const std::string note =
      reason.empty() ? "" : fmt::format("  ({})", one_line(shorten(reason, kLineBytes)));
  pending_ += fmt::format(
      "{} {:>6}  {:<{}}  {}{}\n", label, where != nullptr ? format_duration(time) : "",
      where != nullptr ? place_of(state, *where) : "", place_width_, one_line(spec.id), note);
}

void Console::show_evidence(const Shard& shard, const Attempt& attempt) {
  if (!has_failed(attempt) || !explained_.insert(attempt.id).second) return;
  const fs::path folder = attempt_folder(shard.spec, attempt.number);
  const std::string where =
      fmt::format("    logs: {}\n", one_line((shown_folder_ / folder).native()));
  flush();
  worker_.post([fd = fd_, style = style_, cases = failed_cases(attempt),
                files = files_of(run_folder_, shard.spec, attempt), rules = shard.spec.logs,
                where = quiet_ ? "" : where] {
    const Diagnosis diagnosis = diagnose(files);
    std::string text;
    for (const std::string& finding : diagnosis.findings)
      text += fmt::format("    {}\n", style.paint(Tone::Warning, finding));
    text += cases;
    for (const Excerpt& excerpt : gather_excerpts(files, diagnosis, rules))
      text += quoted_block(excerpt, style);
    (void)write_all(fd, is_folder(files.folder) ? text + where : text);
    return nullptr;
  });
}

}  // namespace coord
