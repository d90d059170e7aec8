#include "coordinator/core/coordinator.h"

#include <algorithm>

#include "coordinator/core/companies.h"
#include "coordinator/core/drain.h"
#include "coordinator/metrics/measures.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

// So that a batch of a hundred thousand shards holds up no heartbeat.
constexpr std::size_t kArrivalsInAStep = 200;

Recorder& begin_with(Recorder& run, Event first) {
  run.record(std::move(first));
  return run;
}

// For a resumed run: records the failures that were salvaged from a damaged journal, and ends the
// old tasks, which the run will make again.
Recorder& end_earlier_shards(Recorder& run, const std::vector<ShardEnded>& salvaged) {
  const std::deque<Shard>& shards = run.state().shards;
  for (const ShardEnded& failure : salvaged) {
    if (failure.shard >= shards.size()) {
      run.record(ProblemFound{
          {.kind = Problem::Kind::Failed,
           .text =
               "the damaged part of the journal holds a failure, but not the name of its shard: " +
               one_line(failure.verdict.reason),
           .lasts = true}});
    } else if (!shards[failure.shard].verdict && shards[failure.shard].spec.role == Role::Test) {
      run.record(failure);
    }
  }
  for (ShardIndex index = 0; index < shards.size(); ++index) {
    if (!shards[index].superseded || shards[index].verdict) continue;
    if (shards[index].spec.role == Role::Company) share_attempt(run, index);
    run.record(ShardEnded{index, {Outcome::NotRun, std::string(kBrokeOff)}});
  }
  return run;
}

}  // namespace

Coordinator::Parts::Parts(State state, Event first, Duration hold,
                          const std::vector<ShardEnded>& salvaged)
    : run(std::move(state)),
      attempts(begin_with(run, std::move(first))),
      triage(end_earlier_shards(run, salvaged)),
      starts(run),
      services(run, attempts),
      scheduler(run, attempts, triage, services, run.now() + hold),
      shards(run, scheduler, triage, starts, run.now() + hold) {}

Coordinator::Coordinator(RunStarted run)
    : Coordinator(std::make_unique<Parts>(State{}, std::move(run), Duration{},
                                          std::vector<ShardEnded>{})) {}

Coordinator::Coordinator(State earlier, Duration node_timeout, Duration hold,
                         const std::vector<ShardEnded>& salvaged)
    : Coordinator(
          std::make_unique<Parts>(std::move(earlier), RunResumed{node_timeout}, hold, salvaged)) {}

Coordinator::Coordinator(std::unique_ptr<Parts> parts)
    : parts_(std::move(parts)), wait_(state().run.request.wait, state().now) {
  for (const Shard& shard : state().shards) {
    if (!shard.superseded) earlier_ids_.emplace(shard.spec.role, shard.spec.id);
  }
}

std::vector<Expand> Coordinator::ended_tasks() const {
  std::vector<Expand> tasks;
  for (ShardIndex index = 0; index < state().shards.size(); ++index) {
    const Shard& task = state().shards[index];
    if (!finds_shards(task.spec) || !task.verdict) continue;
    Findings found =
        task.attempts.empty() ? Findings{} : task.attempts.back().reports.front().findings;
    tasks.push_back({index, with_nodes(state(), task.spec, std::move(found), task.nodes_at_end),
                     is_green(task.verdict->outcome)});
  }
  return tasks;
}

void Coordinator::set_time(Duration now) {
  // The shell turns every second. While it stood still, as after Ctrl-Z, nothing could progress.
  constexpr Duration kStandstill = std::chrono::seconds(2);
  if (settled() || now - parts_->run.now() > kStandstill) wait_.note_progress(now);
  parts_->run.set_time(now);
}

void Coordinator::add(Batch batch) { receive_batch(std::move(batch), std::nullopt); }

void Coordinator::expanded(ShardIndex task, Batch batch) { receive_batch(std::move(batch), task); }

void Coordinator::receive_batch(Batch batch, std::optional<ShardIndex> task) {
  for (Problem& problem : batch.problems) add_problem(std::move(problem));
  arrivals_.push_back({std::move(batch.shards), task});
  add_arrivals();
}

void Coordinator::add_arrivals() {
  for (std::size_t budget = kArrivalsInAStep; !arrivals_.empty(); arrivals_.pop_front()) {
    Arrival& arrival = arrivals_.front();
    while (arrival.added < arrival.shards.size()) {
      if (budget == 0) return;
      ShardSpec& spec = arrival.shards[arrival.added++];
      if (!earlier_ids_.empty() && earlier_ids_.contains({spec.role, spec.id})) continue;
      parts_->shards.add(std::move(spec));
      --budget;
    }
    if (arrival.task) parts_->shards.on_expanded(*arrival.task);
  }
}

void Coordinator::add_problem(Problem problem) {
  const std::vector<Problem>& known = state().problems;
  const auto is_same = [&](const Problem& one) {
    return one.fields() == std::as_const(problem).fields();
  };
  if (!earlier_ids_.empty() && std::any_of(known.begin(), known.end(), is_same)) return;
  parts_->run.record(ProblemFound{std::move(problem), concluding_});
}

void Coordinator::attribute(ShardAttributed event) {
  const ShardIndex shard = event.shard;
  parts_->run.record(std::move(event));
  parts_->shards.count_if_failed(shard);
}

NodeIndex Coordinator::node_joined(NodeInfo node, bool has_copy, int local_pid) {
  const bool is_back = state().node_names.contains(node.name);
  parts_->run.record(NodeJoined{std::move(node), has_copy, local_pid});
  const NodeInfo& joined = state().nodes.back().info;
  for (const Gpu& gpu : joined.inventory.gpus) {
    if (!gpu.warning.empty() && !is_back)
      add_problem({.text = fmt::format("GPU {}:{} {}", joined.name, gpu.id, gpu.warning)});
  }
  if (is_back) parts_->triage.follow_nodes();
  wait_.note_progress(parts_->run.now());
  return static_cast<NodeIndex>(state().nodes.size() - 1);
}

void Coordinator::node_lost(NodeIndex node, const std::string& reason, Duration hold) {
  if (state().nodes[node].lost) return;
  parts_->run.record(NodeLost{node, reason});
  const std::string fault =
      fmt::format("node {} was lost: {}", state().nodes[node].info.name, reason);
  for (const auto& [id, shard] : std::map(state().running)) {
    if (const auto seat = awaited_seat(state(), id, node))
      on_report(id, *seat, {.ending = Ending::Lost, .fault = fault}, hold);
  }
}

void Coordinator::set_roster(Roster roster) {
  parts_->scheduler.set_roster(gave_up_on_nodes_ ? Roster::Final : roster);
}

Result<std::string> Coordinator::drain(const std::string& place) {
  return find_place_to_drain(state(), place).map([&](const Drained& drained) {
    parts_->run.record(drained);
    return describe_drain(state(), drained, place);
  });
}

void Coordinator::receive(NodeIndex from, Message message) {
  if (auto* status = std::get_if<Status>(&message)) {
    on_status(from, std::move(status->status));
  } else if (auto* report = std::get_if<Report>(&message)) {
    if (const auto seat = awaited_seat(state(), report->attempt, from))
      on_report(report->attempt, *seat, std::move(report->report));
  } else {
    const AttemptId id = attempt_of(message);
    parts_->attempts.receive(from, std::move(message));
    if (const Attempt* attempt = state().running_attempt(id)) parts_->shards.on_news(*attempt);
  }
}

void Coordinator::on_status(NodeIndex node, NodeStatus status) {
  if (status.gpus.size() != state().nodes[node].taken.size()) return;
  if (!status.shortage.empty() && shortages_told_.insert(status.shortage).second)
    add_problem({.text = "a node is paused while " + status.shortage});
  parts_->run.record(NodeChanged{node, std::move(status)});
}

void Coordinator::on_report(AttemptId id, std::size_t seat, NodeReport report, Duration hold) {
  const Attempt& attempt = *state().running_attempt(id);
  const NodeIndex node = attempt.seats[seat].node;
  // Another node may refuse for want of the head's ports.
  if (seat == 0) parts_->triage.count_refusal(node, report);
  for (const std::string& warning : report.warnings) {
    add_problem({.text = fmt::format("{} on {}: {}", state().shards[attempt.turn.shard].spec.id,
                                     state().nodes[node].info.name, warning)});
  }
  const auto closed = parts_->attempts.report(id, seat, std::move(report), hold);
  if (!closed) return;
  if (state().shards[closed->shard].spec.role == Role::Company) {
    for (const ShardIndex member : share_attempt(parts_->run, closed->shard))
      on_closed({Judged{&state().shards[member].attempts.back()}, member, closed->lives_until});
  }
  on_closed(*closed);
}

void Coordinator::on_closed(const ClosedAttempt& closed) {
  // Progress is an attempt that ends: one that was only assigned may find its GPUs taken.
  if (const auto* judged = std::get_if<Judged>(&closed.end)) {
    wait_.note_progress(parts_->run.now());
    parts_->triage.observe(*judged->attempt);
    parts_->scheduler.observe(*judged->attempt);
  }
  parts_->shards.on_closed(closed);
}

bool Coordinator::is_stalled() const { return !is_working() && wait_.is_due(parts_->run.now()); }

void Coordinator::review_wait(const std::string& joined, const std::string& preparing) {
  const Roster roster = parts_->scheduler.roster();
  std::optional<std::string> obstacle =
      roster == Roster::Gathering ? joined + preparing : parts_->scheduler.obstacle();
  if (const Node* node = obstacle ? nullptr : node_awaited_for_control())
    obstacle = fmt::format("a check of the hardware needs node {} to join again", node->info.name);
  const std::string limit = format_duration(wait_.limit());
  if (!obstacle || settled()) {
    wait_.note_progress(parts_->run.now());
  } else if (wait_.should_tell()) {
    parts_->run.step().waiting = fmt::format("Waiting up to {}: {}\n", limit, one_line(*obstacle));
  } else if (!preparing.empty()) {
    parts_->run.step().preparers_out =
        fmt::format("it was not ready after the --wait of {} without output", limit);
  } else if (roster == Roster::Gathering) {
    stop(StopCause::Trouble, fmt::format("only {} within the --wait of {}", *obstacle, limit));
  } else {
    gave_up_on_nodes_ |= roster == Roster::Open;
    parts_->scheduler.give_up_waiting(fmt::format("the --wait of {} passed: ", limit), to_shards());
  }
}

Scheduler::OnDeparture Coordinator::to_shards() {
  return [&shards = parts_->shards](const Departure& one) { shards.on_departure(one); };
}

void Coordinator::stop(StopCause cause, const std::string& reason) {
  if (state().stopping && state().stopping->cause >= cause) return;
  parts_->run.record(RunStopping{cause, reason});
  parts_->shards.stop();
  const StopKind kind = cause == StopCause::Signal ? StopKind::Hurried : StopKind::Cancelled;
  // The latest first, so that no client sees its server go.
  for (auto one = state().running.rbegin(); one != state().running.rend(); ++one) {
    const auto [attempt, shard] = *one;
    if (state().stops(state().shards[shard].spec)) parts_->attempts.stop(attempt, kind);
  }
}

void Coordinator::hurry() {
  for (const auto& [attempt, shard] : state().running)
    parts_->attempts.stop(attempt, StopKind::Hurried);
}

void Coordinator::abandon_attempts() {
  while (!state().running.empty()) {
    const AttemptId id = state().running.begin()->first;
    on_report(id, *state().running_attempt(id)->awaited.begin(), {.ending = Ending::Cancelled});
  }
}

Step Coordinator::step() {
  auto& [run, attempts, triage, starts, services, scheduler, shards] = *parts_;
  add_arrivals();
  if (!arrivals_.empty()) return std::exchange(run.step(), {});
  const std::optional<Duration> deadline = state().run.options.deadline;
  if (deadline && run.now() >= state().resumed_at + *deadline && !settled())
    stop(StopCause::Deadline,
         fmt::format("the --deadline of {} passed", format_duration(*deadline)));
  std::size_t recorded = 0;
  do {
    recorded = run.step().entries.size();
    weigh_evidence();
    stop_if_due();
    shards.admit_ready();
    if (scheduler.roster() != Roster::Gathering || state().stopping) {
      scheduler.review_nodes();
      shards.split_ready();
      shards.gather_ready();
      services.bury_ended();
      scheduler.start_what_fits(to_shards());
      tend_services();
    }
    settle_standstill();
  } while (run.step().entries.size() > recorded);
  return std::exchange(run.step(), {});
}

// --max-failures waits while a control runs, since the control may yet excuse those failures.
void Coordinator::stop_if_due() {
  const int most = state().run.options.max_failures;
  if (most > 0 && static_cast<int>(parts_->shards.failures()) >= most &&
      !parts_->triage.has_trials() && !parts_->shards.are_all_in_doubt())
    stop(StopCause::MaxFailures, fmt::format("--max-failures {} was reached", most));
}

void Coordinator::weigh_evidence() {
  Triage& triage = parts_->triage;
  Shards& shards = parts_->shards;
  for (const ShardIndex control : shards.take_ended_controls()) {
    if (state().shards[control].spec.checks_start) {
      parts_->starts.end_control(control);
      continue;
    }
    Triage::Finding finding = triage.end_control(control);
    if (finding.goes_on) shards.add(triage.begin(std::move(*finding.goes_on)));
    for (const ShardIndex shard : finding.discounted) shards.reconsider(shard);
  }
  // Where nothing is queued, the next GPU to become free would idle.
  StartTriage& starts = parts_->starts;
  do {
    for (const ShardIndex shard : starts.take_cleared()) shards.end_trial(shard);
    while (auto control = starts.next_control(parts_->scheduler.is_empty()))
      shards.add(std::move(*control));
  } while (starts.has_cleared());
  if (state().stopping) triage.close_all();
  for (Trial& trial : triage.open_trials()) shards.add(triage.begin(std::move(trial)));
  for (const ShardIndex shard : triage.take_cleared()) shards.reconsider(shard);
}

void Coordinator::tend_services() {
  Scheduler& scheduler = parts_->scheduler;
  const bool is_at_rest =
      !state().is_working() && scheduler.is_empty() && parts_->shards.are_at_rest();
  if (auto server = parts_->services.review({scheduler.queue(), scheduler.estimates(), is_at_rest}))
    parts_->shards.add(std::move(*server));
}

// When nothing runs and nothing can start, this gives the pending verdicts, or else ends the shards
// that wait for each other.
void Coordinator::settle_standstill() {
  if (!parts_->scheduler.is_empty() || !state().running.empty() || !parts_->shards.are_at_rest() ||
      node_awaited_for_control() != nullptr)
    return;
  if (parts_->shards.in_doubt().empty()) return parts_->shards.end_held();
  parts_->triage.close_all();
  weigh_evidence();
}

// A resumed run that has only pending verdicts left must not give them before its nodes are back.
const Node* Coordinator::node_awaited_for_control() const {
  const Node* node = parts_->triage.awaited_node();
  const bool may_come = node != nullptr && parts_->scheduler.roster() != Roster::Final;
  return may_come && !parts_->shards.in_doubt().empty() ? node : nullptr;
}

std::optional<Duration> Coordinator::next_timer() const {
  const std::optional<Duration> due = parts_->scheduler.next_due();
  if (!state().run.options.deadline) return due;
  const Duration deadline = state().resumed_at + *state().run.options.deadline;
  return deadline <= parts_->run.now() ? due : std::min(deadline, due.value_or(deadline));
}

std::vector<Wait> Coordinator::waits() const {
  std::vector<Wait> all = parts_->scheduler.waits();
  for (Wait& wait : parts_->shards.waits()) all.push_back(std::move(wait));
  return all;
}

void Coordinator::check_suites(const std::map<std::string, SuiteRules>& suites) {
  for (Problem& problem : coord::check_suites(state(), suites)) add_problem(std::move(problem));
  for (Problem& problem : check_measures(state())) add_problem(std::move(problem));
}

void Coordinator::end_run(std::optional<CoverageSummary> coverage) {
  parts_->triage.quarantine_short_nodes();
  parts_->run.record(RunEnded{run_outcome(state()), coverage});
}

}  // namespace coord
