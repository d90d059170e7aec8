#include "coordinator/core/dry_run.h"

namespace coord {
namespace {

// Leaves what decides where and when it runs.
void reduce(ShardSpec& spec) {
  if (!spec.expect.required.empty() || !spec.metrics.empty()) spec.split = 1;
  spec.launcher = Launcher::None;
  make_fresh(spec);  // A file's time from a company has only its part of the start-up.
  spec.expect = {};
  spec.metrics.clear();
  for (ShardSpec& part : spec.apart) reduce(part);
}

// A shard whose cases are unknown is taken to have many short ones.
NodeReport passing_report(const ShardSpec& spec) {
  constexpr int kAssumedCases = 720;
  Account account{Outcome::Passed};
  for (int number = 0; spec.role == Role::Census && number < kAssumedCases; ++number)
    account.cases.push_back({std::to_string(number)});
  for (const std::string& id : spec.cases) account.cases.push_back({id, CaseOutcome::Passed});
  NodeReport report{.ranks = {{.account = std::move(account)}}};
  if (spec.demand.gpus > 0)
    report.add({.peak_gpu_mib = spec.forecast.peak_gpu_mib, .gpu_load = spec.forecast.gpu_load});
  return report;
}

}  // namespace

State dry_run(RunStarted run, const std::vector<NodeInfo>& nodes, std::vector<ShardSpec> shards,
              const RealTime& real_time) {
  run.rules.suites.clear();
  Coordinator core(std::move(run));
  const State& state = core.state();
  for (const NodeInfo& node : nodes) core.node_joined(node);
  core.set_roster(Roster::Final);
  for (ShardSpec& spec : shards) reduce(spec);
  std::map<std::string, Duration> start_ups;  // Of servers, by key.
  for (const ShardSpec& spec : shards) {
    if (spec.forecast.service_start) start_ups[spec.demand.service] = *spec.forecast.service_start;
  }
  core.add({std::move(shards)});

  std::multimap<Duration, AttemptId> ends;
  Duration now{};
  const auto on_assign = [&](NodeIndex node, const Assignment& assignment) {
    core.receive(node, Reserved{assignment.attempt});
    if (assignment.seat > 0) return;
    // For a server, the end of its start.
    if (assignment.spec.role == Role::Service) {
      ends.emplace(now + start_ups[assignment.spec.serves], assignment.attempt);
      return;
    }
    const WorkItem& turn = state.running_attempt(assignment.attempt)->turn;
    const int parts = state.shards[turn.shard].parts_in_repeat();
    const Duration time =
        core.estimates().time_of(state, turn).value_or(core.estimates().assumed_time() / parts);
    ends.emplace(now + (assignment.spec.role != Role::Test ? Duration{}
                        : real_time                        ? real_time(turn, time)
                                                           : time),
                 assignment.attempt);
  };
  while (true) {
    for (Step step = core.step(); !step.empty(); step = core.step()) {
      for (const Send& send : step.sends) {
        if (const auto* assign = std::get_if<Assign>(&send.message))
          on_assign(send.node, assign->assignment);
        if (const auto* stop = std::get_if<Stop>(&send.message))
          core.receive(send.node, Report{stop->attempt});
      }
    }
    if (state.running.empty() || ends.empty()) return state;
    core.set_time(now = ends.begin()->first);
    for (; !ends.empty() && ends.begin()->first == now; ends.erase(ends.begin())) {
      if (!state.running.contains(ends.begin()->second)) continue;
      const Attempt& attempt = *state.running_attempt(ends.begin()->second);
      const std::vector<Seat> seats = attempt.seats;
      if (state.spec_of(attempt.turn).role == Role::Service) {
        core.receive(seats.front().node, Serving{attempt.id, true});
        continue;
      }
      NodeReport report = passing_report(state.spec_of(attempt.turn));
      for (const Seat& seat : seats)
        core.receive(seat.node, Report{ends.begin()->second, std::exchange(report, {})});
    }
  }
}

}  // namespace coord
