#include "coordinator/run/event_loop.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/os/interruption.h"
#include "common/os/process.h"
#include "coordinator/run/preemption.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

using namespace std::chrono_literals;

// One sync of the disk covers all the results that arrive within this time. No start waits for a
// sync.
constexpr Duration kBetweenSyncs = 10ms;

// Past --deadline by so much, coord exits even if it could not write its reports.
constexpr Duration kLongestOverrun = 30s;

// Blocks the signals that the loop looks at. Call it before the first thread starts.
Signals run_signals() {
  interruption::watch();
  return Signals({SIGCHLD});
}

Welcome welcome_for(const NodeOptions& options, const NodeSource& nodes, bool only_lists) {
  const bool is_shared = nodes.is_local() && options.workspace == WorkspaceMode::Auto;
  return {.node_timeout = options.node_timeout,
          .busy_percent = options.busy_percent,
          .xids = options.xids,
          .only_lists = only_lists,
          .workspace = is_shared ? WorkspaceMode::Shared : options.workspace};
}

// The planner takes real names, and answers with them.
Batch plan_found(Planner& planner, const Secrets& secrets, ShardSpec task, Findings findings,
                 bool complete) {
  secrets.restore_in(task);
  secrets.restore_in(findings);
  return planner.expand(task, findings, complete);
}

}  // namespace

Result<EventLoop::Parts> EventLoop::prepare(
    const RunSettings& settings, const std::shared_ptr<Planner>& planner,
    const std::function<Result<RunDirectory>()>& open_directory) {
  run_signals();
  Strings vars;
  for (const auto& [name, value] : settings.vars) vars.push_back(value);
  auto provisions = Provisions::gather(planner->rules(), vars);
  COORD_TRY(provisions);
  auto nodes = make_node_source(settings.nodes);
  auto socket = nodes->listen();
  COORD_TRY(socket);
  auto directory = open_directory();
  COORD_TRY(directory);
  return Parts{settings,
               planner,
               std::move(*provisions),
               std::move(nodes),
               std::move(*socket),
               std::move(*directory)};
}

EventLoop::EventLoop(Coordinator core, Parts parts, History history, Listener& listener,
                     bool only_lists)
    : child_exits_(run_signals()),
      settings_(std::move(parts.settings)),
      listener_(listener),
      planner_(std::move(parts.planner)),
      history_(std::make_shared<History>(std::move(history))),
      nodes_(std::move(parts.nodes)),
      writer_(std::move(parts.directory)),
      core_(std::move(core)),
      console_(only_lists ? STDERR_FILENO : STDOUT_FILENO, writer_.path(), only_lists),
      router_(core_, writer_, console_, std::move(parts.provisions), std::move(parts.socket),
              welcome_for(settings_.nodes, *nodes_, only_lists), *nodes_),
      began_(monotonic_now() - state().now) {
  core_.set_wait(settings_.wait);
}

void EventLoop::begin(Batch first) {
  for (const Expand& task : core_.ended_tasks()) {
    Batch batch = plan_found(*planner_, secrets(), state().shards[task.task].spec, task.findings,
                             task.complete);
    std::move(batch.shards.begin(), batch.shards.end(), std::back_inserter(first.shards));
    std::move(batch.problems.begin(), batch.problems.end(), std::back_inserter(first.problems));
  }
  if (const auto deadline = state().run.options.deadline)
    interruption::exit_within(*deadline + kLongestOverrun, state().run.rules.exit_codes.incomplete);
  if (!settings_.nodes.listen.empty())
    console_.say(fmt::format("Listening on {}\n", router_.endpoint()));
  if (!history_->warning().empty()) core_.add_problem({.text = history_->warning()});
  secrets().hide_in(first);
  history_->inform(first);
  listener_.on_planned(first);
  core_.add(std::move(first));
}

bool EventLoop::settle() {
  advance();
  if (!core_.settled()) start_agents();
  return run_until([this] { return core_.settled() && worker_.idle() && !writer_.is_writing(); });
}

void EventLoop::tear_down() {
  if (!run_until(
          [this] { return router_.tear_down(now_, settings_.wait) && !writer_.is_writing(); }))
    router_.give_up_teardown("had not ended when the run's time was up");
  core_.begin_conclusion();
}

bool EventLoop::run_until(const std::function<bool()>& is_done) {
  while (true) {
    take_input();
    tell_of_nodes();
    advance();
    if (hurry_.reports_are_overdue(now_)) return false;
    if (is_done()) return true;
    store_and_acknowledge();
    wait(state().stopping || !core_.is_working() ? 100ms : 1s);
  }
}

void EventLoop::finish_plan() {
  add_problems(planner_->finish());
  beat();
}

void EventLoop::add_problems(std::vector<Problem> problems) {
  for (Problem& problem : problems) {
    secrets().hide_in(problem);
    core_.add_problem(std::move(problem));
  }
}

// A run whose end the journal doesn't have is not green.
void EventLoop::record_end(const std::optional<CoverageSummary>& coverage) {
  constexpr Duration kHurriedSync = 300ms;
  read_clock();
  core_.end_run(coverage);
  advance();
  writer_.finish(hurry_.has_begun() ? kHurriedSync : kLongestDuration);
  take_news_of_disk();
  if (run_outcome(state()) != state().ended->outcome) core_.end_run(coverage);
  advance();
  router_.hub().say_farewell();
  wait({});
}

void EventLoop::leave() {
  const auto patience = [this](Duration usual) {
    hurry_.begin_if_due(core_, read_clock());
    return hurry_.patience(usual, now_);
  };
  const Duration allowed = patience(2s);
  for (const Duration limit = now_ + allowed; !router_.hub().all_received() && now_ < limit;) {
    wait(10ms);
    hurry_.begin_if_due(core_, read_clock());
    writer_.deliver();
    router_.receive(now_);
  }
  nodes_->shut_down(patience(kGrace));
  console_.flush();
  // A slow reader gets all of the output, unless the run is in a hurry.
  while (!console_.worker().drain(100ms) && patience(1s) > Duration{}) continue;
}

void EventLoop::start_agents() {
  if (std::exchange(agents_started_, true)) return;
  if (auto started = nodes_->start_agents(); !started) trouble(started.error());
}

Duration EventLoop::read_clock() {
  core_.set_time(now_ = monotonic_now() - began_);
  return now_;
}

void EventLoop::take_input() {
  read_clock();
  bool child_ended = false;
  while (child_exits_.next()) child_ended = true;
  if (signal() == 0 && interruption::signal() == SIGTERM) cancel_if_preempted(core_, *nodes_);
  hurry_.begin_if_due(core_, now_);
  router_.receive(now_);
  take_news_of_disk();
  const NodeSource::News news = nodes_->news(child_ended);
  for (const NodeSource::Exit& exit : news.exits) router_.agent_exited(exit.name, exit.reason);
  for (const std::string& remark : news.remarks)
    console_.say(one_line(secrets().masked(remark)) + "\n");
  if (!news.stop.empty() && !core_.settled()) core_.stop(StopCause::Deadline, news.stop);
  for (Worker* worker : {&worker_, &console_.worker()}) worker->deliver();
  if (hurry_.reports_are_overdue(now_)) core_.abandon_attempts();
}

void EventLoop::take_news_of_disk() {
  writer_.deliver();
  if (const auto& failure = writer_.failure()) trouble(*failure);
  if (writer_.has_lost_journal() && !std::exchange(told_of_lost_journal_, true)) {
    core_.add_problem({.text =
                           "the journal lacks the last results, failures too, so `coord resume` "
                           "would run those shards again"});
  }
  router_.release_sends();
  if (!writer_.take_deletion() || writer_.failure()) return;
  listener_.on_directory_restored();
  std::set<std::string> ids;
  for (const Attempt* recent : state().attempts_since(now_ - 1s))
    ids.insert(one_line(state().shards[recent->turn.shard].spec.id));
  core_.add_problem(
      {.text = fmt::format(
           "the run directory was deleted{}; its journal is back, but its logs until then are "
           "gone\n  hint: give --out a folder that no test or cleaner empties",
           ids.empty()
               ? ""
               : " while these ran: " + shorten(join({ids.begin(), ids.end()}, ", "), 300))});
}

void EventLoop::tell_of_nodes() {
  if (!agents_started_) return;
  core_.set_roster(nodes_->roster(state()));
  core_.note_preparation(router_.last_preparation());
  if (core_.is_stalled()) core_.review_wait(nodes_->progress(state()), router_.preparations());
}

void EventLoop::advance() {
  for (Step step = core_.step(); !step.empty(); step = core_.step()) {
    carry_out(std::move(step));
    // A suite may bring a hundred thousand shards, in many steps.
    if (core_.is_adding()) beat();
  }
}

// A stop may end a hundred thousand shards in one step.
void EventLoop::append(std::span<const Entry> entries) {
  constexpr std::size_t kEntriesInOneGo = 2000;
  for (; entries.size() > kEntriesInOneGo; entries = entries.subspan(kEntriesInOneGo)) {
    writer_.append(state(), entries.first(kEntriesInOneGo));
    beat();
  }
  writer_.append(state(), entries);
  console_.follow(writer_.written());
}

// Sends the heartbeats that are due. Call it during long work.
void EventLoop::beat() { router_.hub().flush(monotonic_now() - began_); }

void EventLoop::carry_out(Step step) {
  for (Entry& entry : step.entries) {
    if (auto* started = std::get_if<RunStarted>(&entry.event)) secrets().hide_in(*started);
  }
  append(step.entries);
  for (const Entry& entry : step.entries) {
    if (const auto* ended = std::get_if<AttemptEnded>(&entry.event))
      listener_.on_attempt_ended(*ended);
    if (const auto* ended = std::get_if<ShardEnded>(&entry.event))
      listener_.on_shard_ended(ended->shard);
    console_.show(state(), entry.event);
  }
  if (!step.waiting.empty()) console_.say(step.waiting);
  if (!step.preparers_out.empty()) router_.hub().give_up_preparing(step.preparers_out);
  for (Send& send : step.sends) {
    secrets().restore_in(send.message);
    const auto* assign = std::get_if<Assign>(&send.message);
    std::string input = assign != nullptr ? listener_.input_for(assign->assignment.spec) : "";
    router_.send(std::move(send), std::move(input));
  }
  for (Expand& expand : step.expansions) plan_findings(std::move(expand));
}

void EventLoop::plan_findings(Expand expand) {
  listener_.on_found(expand.findings);
  const ShardSpec& spec = state().shards[expand.task].spec;
  worker_.post([this, planner = planner_, secrets = secrets(), history = history_, spec,
                expand = std::move(expand)] {
    Batch found = plan_found(*planner, secrets, spec, expand.findings, expand.complete);
    secrets.hide_in(found);
    history->inform(found);
    return [this, task = expand.task, batch = std::move(found)]() mutable {
      if (state().ended) return;
      listener_.on_planned(batch);
      core_.expanded(task, std::move(batch));
    };
  });
}

// An agent forgets a result once it is acknowledged, so the acknowledgement waits for the sync.
void EventLoop::store_and_acknowledge() {
  if (writer_.is_storing() || now_ < next_sync_) return;
  Hub::Marks marks = router_.hub().take_marks();
  if (marks.empty()) return;
  next_sync_ = now_ + kBetweenSyncs;
  writer_.store([this, marks = std::move(marks)] { router_.hub().acknowledge(marks); });
}

void EventLoop::wait(Duration limit) {
  Poller poller;
  poller.wake_in(limit);
  if (const auto due = core_.next_timer()) poller.wake_in(std::max<Duration>(*due - now_, 1ms));
  poller.watch(child_exits_.fd());
  if (signal() == 0) poller.watch(interruption::fd());
  writer_.watch(poller);
  poller.watch(worker_.fd());
  nodes_->watch(poller);
  listener_.watch(poller);
  if (!writer_.is_storing() && now_ < next_sync_) poller.wake_in(next_sync_ - now_);
  console_.watch(poller, core_, now_);
  router_.watch(poller, now_);
  poller.wait();
}

void EventLoop::trouble(const Error& error) {
  if (std::exchange(in_trouble_, true)) return;
  const std::string hint = agents_started_ && state().last_attempt > 0
                               ? "\n  hint: once that is mended, `coord resume` finishes the run"
                               : "";
  core_.add_problem({.kind = Problem::Kind::Incomplete, .text = error.message + hint});
  core_.stop(StopCause::Trouble, error.message);
}

}  // namespace coord
