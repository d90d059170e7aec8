#include "tests/sim/audit.h"

#include <algorithm>

#include "coordinator/state/tally.h"

namespace coord::sim {
namespace {

template <class T>
bool same(const T& a, const T& b);

template <class... Members>
bool same_members(const std::tuple<Members...>& a, const std::tuple<Members...>& b) {
  return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    return (same(std::get<Index>(a), std::get<Index>(b)) && ...);
  }
  (std::index_sequence_for<Members...>{});
}

// The parts of a state that no file holds, and so have no COORD_FIELDS.
auto members_of(const Node& node) {
  return std::tie(node.info, node.status, node.lost, node.quarantined, node.convicted, node.taken,
                  node.free_gpus, node.free_cpus, node.attempts, node.held_alone, node.from_earlier,
                  node.replaced);
}
auto members_of(const Attempt& attempt) {
  return std::tie(attempt.id, attempt.number, attempt.turn, attempt.seats, attempt.start,
                  attempt.end, attempt.reports, attempt.awaited, attempt.judgement,
                  attempt.discounted, attempt.excused, attempt.first_failure);
}
auto members_of(const Shard& shard) {
  return std::tie(shard.spec.id, shard.spec.role, shard.spec.demand, shard.spec.retry,
                  shard.spec.needs, shard.attempts, shard.verdict, shard.pending_verdict,
                  shard.superseded);
}
auto members_of(const State& state) {
  return std::tie(state.nodes, state.node_names, state.shards, state.problems, state.resumed_at,
                  state.stopping, state.ended, state.now, state.last_attempt, state.running,
                  state.waiting, state.serving, state.clients, state.held_locks, state.affinities);
}

template <class T>
bool same(const T& a, const T& b) {
  if constexpr (requires { a.fields(); }) {
    return same_members(a.fields(), b.fields());
  } else if constexpr (requires { members_of(a); }) {
    return same_members(members_of(a), members_of(b));
  } else if constexpr (requires { a.has_value(); }) {
    return a && b ? same(*a, *b) : !a && !b;
  } else if constexpr (requires { a.second; }) {
    return a.first == b.first && same(a.second, b.second);
  } else if constexpr (requires { a.begin(); }) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), same<typename T::value_type>);
  } else {
    return a == b;
  }
}

// `resume` opens a shard again that was left `not_run`.
std::vector<int> count_endings(const Disk& disk, std::size_t shards) {
  std::vector<int> endings(shards);
  std::vector<ShardIndex> unrun;
  for (const Entry& entry : disk.entries()) {
    if (const auto* ended = std::get_if<ShardEnded>(&entry.event)) {
      ++endings[ended->shard];
      if (ended->verdict.outcome == Outcome::NotRun) unrun.push_back(ended->shard);
    } else if (std::holds_alternative<RunResumed>(entry.event)) {
      for (const ShardIndex shard : std::exchange(unrun, {})) --endings[shard];
    }
  }
  return endings;
}

bool really_passed(World& world, const Shard& shard, int part) {
  const ShardSpec& spec = shard.spec;
  // A round that was discounted uses up no retry.
  const auto discounted =
      std::count_if(shard.attempts.begin(), shard.attempts.end(),
                    [](const Attempt& one) { return static_cast<bool>(one.discounted); });
  for (int round = 0; round <= spec.retry.count + discounted; ++round) {
    for (const auto& [attempt, nodes] : world.passes[turn_name(spec.id, part, round)]) {
      if (nodes == spec.demand.nodes) return true;
    }
  }
  return false;
}

bool was_excused(const World& world, const Shard& shard) {
  const auto blames_node = [](const NodeReport& report) { return report.blames_node; };
  return !world.bad_gpu.uuid.empty() &&
         std::any_of(shard.attempts.begin(), shard.attempts.end(), [&](const Attempt& one) {
           return one.discounted ||
                  std::any_of(one.reports.begin(), one.reports.end(), blames_node);
         });
}

// The cluster can spare only its bad GPU. But a control of a whole node, or one that needs several
// GPUs, may fail on that one and convict its neighbours too.
bool has_lost_sound_gpu(const Node& node) {
  return node.failed_control || node.convicted.size() > 1;
}

std::string fault_in_verdict(World& world, const Disk& disk, const State& live,
                             const Shard& shard) {
  const ShardSpec& spec = shard.spec;
  const Outcome outcome = outcome_of(shard);
  // Evidence against hardware excuses a failure, and without it the test takes the blame.
  const bool met_bad_gpu = world.met_bad_gpu.contains(spec.id);
  const bool has_failed =
      disk.stored_failures().contains(spec.id) && !met_bad_gpu && !was_excused(world, shard);
  if (has_failed && (outcome == Outcome::Passed || (spec.retry.count == 0 && !is_failure(outcome))))
    return "it had failed";
  if (spec.item.empty() && !met_bad_gpu && (is_failure(outcome) || outcome == Outcome::Flaky))
    return "its test never fails";
  const int parts = live.run.options.repeat * std::max(1, static_cast<int>(shard.portions.size()));
  for (int part = 0; is_green(outcome) && part < parts; ++part) {
    if (!really_passed(world, shard, part)) return "its test never passed";
  }
  if (is_green(outcome) && world.passed_cases[spec.id].size() != cases_in(spec).size())
    return "one of its cases never passed";
  const bool is_barred = std::any_of(live.shards.begin(), live.shards.end(), [&](const Shard& one) {
    return contains(spec.needs, one.spec.suite) && !is_green(outcome_of(one));
  });
  if (is_barred && !shard.attempts.empty()) return "it ran without what it needs";
  const auto losses = std::count_if(shard.attempts.begin(), shard.attempts.end(), [](auto& one) {
    return !one.excused && one.judgement.value_or(Judgement{}).outcome == Outcome::Lost;
  });
  const bool lacks_room = std::any_of(live.nodes.begin(), live.nodes.end(), has_lost_sound_gpu);
  const bool lost_servers =
      contains(shard.verdict.value_or(Judgement{}).reason, "had ended 4 times");
  const bool could_run = !is_barred && !lacks_room && losses < 3 && !lost_servers;
  return outcome == Outcome::NotRun && could_run ? "it could have run" : "";
}

}  // namespace

void check_replay(World& world, const Disk& disk, const State& live) {
  if (!same(disk.replay(), live)) world.complain("replay doesn't give the live state");
}

void check_verdicts(World& world, const Disk& disk, const State& live, const Workload& workload) {
  std::vector<ShardSpec> planned = workload.first;
  std::erase_if(planned, [](const ShardSpec& spec) { return spec.role != Role::Test; });
  if (std::any_of(live.shards.begin(), live.shards.end(), [](const Shard& one) {
        return one.spec.role == Role::Discovery && is_green(outcome_of(one));
      }))
    planned.insert(planned.end(), workload.found.begin(), workload.found.end());
  const std::vector<int> endings = count_endings(disk, live.shards.size());
  for (const ShardSpec& spec : planned) {
    int ended = 0;
    for (std::size_t index = 0; index < live.shards.size(); ++index) {
      const Shard& shard = live.shards[index];
      if (shard.spec.role != Role::Test || shard.spec.id != spec.id) continue;
      ended += endings[index];
      if (const std::string fault = fault_in_verdict(world, disk, live, shard); !fault.empty())
        world.complain(fmt::format("{} is {}, but {}", spec.id, name_of(outcome_of(shard)), fault));
    }
    if (ended != 1) world.complain(fmt::format("{} ended {} times", spec.id, ended));
  }
}

void check_quarantines(World& world, const Disk& disk) {
  std::vector<std::vector<Gpu>> gpus;  // By node, as often as each has joined.
  std::set<std::string> quarantined;
  for (const Entry& entry : disk.entries()) {
    if (const auto* joined = std::get_if<NodeJoined>(&entry.event)) {
      gpus.push_back(joined->node.inventory.gpus);
    } else if (const auto* changed = std::get_if<NodeChanged>(&entry.event)) {
      for (std::size_t gpu = 0; gpu < changed->status.gpus.size(); ++gpu) {
        if (changed->status.gpus[gpu].state == GpuState::Quarantined)
          quarantined.insert(gpus[changed->node][gpu].uuid);
      }
    } else if (const auto* convicted = std::get_if<Quarantined>(&entry.event)) {
      if (convicted->gpu) quarantined.insert(gpus[convicted->node][*convicted->gpu].uuid);
    } else if (const auto* started = std::get_if<AttemptStarted>(&entry.event)) {
      for (const Seat& seat : started->seats) {
        for (const int gpu : seat.gpus) {
          if (const std::string& uuid = gpus[seat.node][gpu].uuid; quarantined.contains(uuid))
            world.complain(fmt::format("attempt {} starts on GPU {}, which is quarantined",
                                       started->attempt, uuid));
        }
      }
    }
  }
}

}  // namespace coord::sim
