#include "coordinator/run/run_loop.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/os/interruption.h"
#include "common/os/process.h"
#include "coordinator/console/status_text.h"
#include "coordinator/report/evidence.h"
#include "coordinator/state/tally.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

using namespace std::chrono_literals;

// One sync serves all the results of so long a time. No start waits for it.
constexpr Duration kBetweenSyncs = 10ms;

// Past --deadline by so much, coord exits even if it could not write its reports.
constexpr Duration kLongestOverrun = 30s;

// Blocks the signals that RunLoop looks at. Call it before the first thread starts.
Signals run_signals() {
  interruption::watch();
  return Signals({SIGCHLD});
}

Welcome welcome_for(const NodeOptions& options, const NodeSource& nodes, RunLoop::Purpose purpose) {
  const bool is_shared = nodes.is_local() && options.workspace == WorkspaceMode::Auto;
  return {.node_timeout = options.node_timeout,
          .busy_percent = options.busy_percent,
          .xids = options.xids,
          .only_lists = purpose != RunLoop::Purpose::Run,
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

Result<RunLoop::Parts> RunLoop::prepare(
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
  return Parts{planner, std::move(*provisions), std::move(nodes), std::move(*socket),
               std::move(*directory)};
}

RunLoop::RunLoop(RunSettings settings, Purpose purpose, Coordinator core, Parts parts)
    : child_exits_(run_signals()),
      settings_(std::move(settings)),
      purpose_(purpose),
      planner_(std::move(parts.planner)),
      nodes_(std::move(parts.nodes)),
      writer_(std::move(parts.directory)),
      control_(writer_.path()),
      core_(std::move(core)),
      console_(purpose == Purpose::Run ? STDOUT_FILENO : STDERR_FILENO, writer_.path(),
               purpose != Purpose::Run),
      history_(std::make_shared<History>(purpose == Purpose::List
                                             ? History()
                                             : History::load(state().run.request.history,
                                                             state().run.rules.root,
                                                             purpose == Purpose::Run))),
      router_(core_, writer_, console_, std::move(parts.provisions), std::move(parts.socket),
              welcome_for(settings_.nodes, *nodes_, purpose), nodes_->is_local()),
      coverage_(writer_.path(), reader_, secrets()),
      began_(monotonic_now() - state().now) {
  core_.set_wait(settings_.wait);
}

int RunLoop::resume(Batch first) {
  const auto open = std::count_if(state().shards.begin(), state().shards.end(),
                                  [](const Shard& shard) { return !shard.verdict; });
  console_.say(fmt::format("Resuming {}: {} left\n", one_line(writer_.path().native()),
                           count_of(open, "shard")));
  for (const Shard& shard : state().shards) coverage_.absorb(shard, writer_.written());
  for (const Expand& task : core_.ended_tasks()) {
    Batch batch = plan_found(*planner_, secrets(), state().shards[task.task].spec, task.findings,
                             task.complete);
    std::move(batch.shards.begin(), batch.shards.end(), std::back_inserter(first.shards));
    std::move(batch.problems.begin(), batch.problems.end(), std::back_inserter(first.problems));
  }
  return run(std::move(first));
}

int RunLoop::run(Batch first) {
  if (const auto deadline = state().run.options.deadline)
    interruption::exit_within(*deadline + kLongestOverrun, state().run.rules.exit_codes.incomplete);
  if (!settings_.nodes.listen.empty())
    console_.say(fmt::format("Listening on {}\n", router_.endpoint()));
  if (!history_->warning().empty()) core_.add_problem({.text = history_->warning()});
  // They get ready while a long plan is written down.
  const auto runs = [](const ShardSpec& spec) { return spec.skip.empty(); };
  if (purpose_ == Purpose::Run && state().shards.empty() &&
      std::any_of(first.shards.begin(), first.shards.end(), runs))
    start_agents();
  secrets().hide_in(first);
  history_->inform(first);
  core_.add(divert_listed(std::move(first)));
  advance();
  if (!core_.settled()) start_agents();
  if (purpose_ == Purpose::Run && !state().run.request.commit.empty()) {
    reader_.post([this, rules = state().run.rules] {
      return [this, edits = edits_of(rules)] {
        if (edits && !state().ended) core_.note_edits(*edits);
      };
    });
  }
  while (true) {
    take_input();
    tell_of_nodes();
    advance();
    if (is_over()) return conclude();
    store_and_acknowledge();
    wait(state().stopping || !core_.is_working() ? 100ms : 1s);
  }
}

void RunLoop::start_agents() {
  if (std::exchange(agents_started_, true)) return;
  if (auto started = nodes_->start_agents(); !started) trouble(started.error());
}

void RunLoop::read_clock() { core_.set_time(now_ = monotonic_now() - began_); }

void RunLoop::take_input() {
  read_clock();
  bool child_ended = false;
  while (child_exits_.next()) child_ended = true;
  hurry_if_due();
  router_.receive(now_);
  take_news_of_disk();
  const NodeSource::News news = nodes_->news(child_ended);
  for (const auto& [name, reason] : news.exits) router_.agent_exited(name, reason);
  for (const std::string& remark : news.remarks)
    console_.say(one_line(secrets().masked(remark)) + "\n");
  if (!news.stop.empty() && !core_.settled()) core_.stop(StopCause::Deadline, news.stop);
  for (Worker* worker : {&reader_, &console_.worker()}) worker->deliver();
  if (reports_are_overdue()) core_.abandon_attempts();
}

void RunLoop::take_news_of_disk() {
  writer_.deliver();
  if (const auto& failure = writer_.failure()) trouble(*failure);
  if (writer_.has_lost_journal() && !std::exchange(told_of_lost_journal_, true)) {
    core_.add_problem({.text =
                           "the journal lacks the last results, failures too, so `coord resume` "
                           "would run those shards again"});
  }
  router_.release_sends();
  if (!writer_.take_deletion() || writer_.failure()) return;
  writer_.append_file(0, kLiveFile, control_.announcement());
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

void RunLoop::tell_of_nodes() {
  if (!agents_started_) return;
  core_.set_roster(nodes_->roster(state()));
  core_.note_preparation(router_.last_preparation());
  if (core_.is_stalled()) core_.review_wait(nodes_->progress(state()), router_.preparations());
}

void RunLoop::advance() {
  for (Step step = core_.step(); !step.empty(); step = core_.step()) {
    carry_out(std::move(step));
    // A suite may bring a hundred thousand shards, in many steps.
    if (core_.is_adding()) beat();
  }
}

// A stop may end a hundred thousand shards in one step.
void RunLoop::append(std::span<const Entry> entries) {
  constexpr std::size_t kEntriesInOneGo = 2000;
  for (; entries.size() > kEntriesInOneGo; entries = entries.subspan(kEntriesInOneGo)) {
    writer_.append(state(), entries.first(kEntriesInOneGo));
    beat();
  }
  writer_.append(state(), entries);
  console_.follow(writer_.written());
}

// In the midst of long work.
void RunLoop::beat() { router_.hub().flush(monotonic_now() - began_); }

void RunLoop::carry_out(Step step) {
  for (Entry& entry : step.entries) {
    if (auto* started = std::get_if<RunStarted>(&entry.event)) secrets().hide_in(*started);
  }
  append(step.entries);
  for (const Entry& entry : step.entries) {
    if (const auto* ended = std::get_if<AttemptEnded>(&entry.event)) on_attempt_ended(*ended);
    console_.show(state(), entry.event);
  }
  if (!step.waiting.empty()) console_.say(step.waiting);
  if (!step.preparers_out.empty()) router_.hub().give_up_preparing(step.preparers_out);
  for (Send& send : step.sends) {
    secrets().restore_in(send.message);
    const auto* assign = std::get_if<Assign>(&send.message);
    std::string input = assign != nullptr ? coverage_.input_for(assign->assignment.spec) : "";
    router_.send(std::move(send), std::move(input));
  }
  for (Expand& expand : step.expansions) {
    const ShardSpec& spec = state().shards[expand.task].spec;
    if (spec.suite.empty()) {
      listed_nodes_ = std::move(expand.findings.nodes);
      core_.expanded(expand.task, {});
      continue;
    }
    reader_.post([this, planner = planner_, secrets = secrets(), history = history_, spec,
                  expand = std::move(expand)] {
      Batch found = plan_found(*planner, secrets, spec, expand.findings, expand.complete);
      secrets.hide_in(found);
      history->inform(found);
      return [this, task = expand.task, batch = std::move(found)]() mutable {
        if (!state().ended) core_.expanded(task, divert_listed(std::move(batch)));
      };
    });
  }
}

void RunLoop::on_attempt_ended(const AttemptEnded& event) {
  const Shard& shard = state().shards[event.turn.shard];
  const Attempt& attempt = *shard.find_attempt(event.attempt);
  coverage_.absorb(shard, writer_.written());
  // Its nodes couldn't tell that the attempt passed, so they sent their files anyway.
  if ((attempt.seats.size() > 1 || !shard.spec.metrics.empty()) &&
      is_green(event.judgement.outcome) && !shard.spec.logs.keep_always) {
    writer_.remove(attempt_folder(shard.spec, attempt.number) / kArtifactFolder);
  }
}

// An agent keeps a result until it is acknowledged, so that waits for the sync.
void RunLoop::store_and_acknowledge() {
  if (writer_.is_storing() || now_ < next_sync_) return;
  Hub::Marks marks = router_.hub().take_marks();
  if (marks.empty()) return;
  next_sync_ = now_ + kBetweenSyncs;
  writer_.store([this, marks = std::move(marks)] { router_.hub().acknowledge(marks); });
}

void RunLoop::wait(Duration limit) {
  Poller poller;
  poller.wake_in(limit);
  if (const auto due = core_.next_timer()) poller.wake_in(std::max<Duration>(*due - now_, 1ms));
  poller.watch(child_exits_.fd());
  if (signal_ == 0) poller.watch(interruption::fd());
  writer_.watch(poller);
  poller.watch(reader_.fd());
  nodes_->watch(poller);
  control_.watch(poller, [this](const std::string& request) { return answer(request); });
  if (!writer_.is_storing() && now_ < next_sync_) poller.wake_in(next_sync_ - now_);
  console_.watch(poller, core_, now_);
  router_.watch(poller, now_);
  poller.wait();
}

Result<std::string> RunLoop::answer(const std::string& request) {
  constexpr std::string_view kDrain = "drain ";
  read_clock();
  if (request == "status") return status_text(state(), now_, core_.waits());
  if (!request.starts_with(kDrain) || state().ended)
    return fail("the run takes no such request now");
  return core_.drain(request.substr(kDrain.size())).map([&](const std::string& text) {
    console_.say(fmt::format("Draining: {}\n", one_line(text)));
    return one_line(text) + "\n";
  });
}

Batch RunLoop::divert_listed(Batch batch) {
  if (purpose_ == Purpose::Run) return batch;
  std::erase_if(batch.shards, [&](const ShardSpec& spec) {
    if (spec.role == Role::Test) listed_.push_back(spec);
    return spec.role == Role::Test;
  });
  return batch;
}

void RunLoop::trouble(const Error& error) {
  if (std::exchange(in_trouble_, true)) return;
  const std::string hint = agents_started_ && state().last_attempt > 0
                               ? "\n  hint: once that is mended, `coord resume` finishes the run"
                               : "";
  core_.add_problem({.kind = Problem::Kind::Incomplete, .text = error.message + hint});
  core_.stop(StopCause::Trouble, error.message);
}

}  // namespace coord
