#include "coordinator/state/state.h"

#include <algorithm>

namespace coord {

const GpuStatus& Node::gpu_status(int gpu) const {
  const auto found = convicted.find(gpu);
  return found != convicted.end() ? found->second.status : status.gpus[gpu];
}

const Attribution* Shard::attribution_of(const std::string& case_id) const {
  const auto found = attributions.find(case_id);
  return found != attributions.end() ? &found->second : nullptr;
}

Usage Attempt::usage() const {
  Usage all;
  for (const NodeReport& report : reports) all.add(report);
  return all;
}

// Only an attempt without a launcher is forked.
bool Attempt::is_warm() const {
  return !reports.front().ranks.empty() && reports.front().ranks.front().account.warm;
}

bool Attempt::uses_libraries() const {
  if (!judgement) return failed_with_libraries;
  return is_warm() && reports.front().ranks.front().account.uses_libraries;
}

const PlainRunOwed* Shard::plain_run_of(int part) const {
  const auto found = std::ranges::find(plain_runs, part, &PlainRunOwed::part);
  return found == plain_runs.end() ? nullptr : &*found;
}

int Shard::parts_in_repeat() const {
  return static_cast<int>(spec.apart.size() + std::max<std::size_t>(portions.size(), 1));
}

const ShardSpec& Shard::spec_of(int part) const {
  const auto place = static_cast<std::size_t>(part % parts_in_repeat());
  return place < spec.apart.size() ? spec.apart[place] : spec;
}

const Portion* Shard::portion_of(int part) const {
  const std::size_t place = static_cast<std::size_t>(part % parts_in_repeat()) - spec.apart.size();
  return place < portions.size() ? &portions[place] : nullptr;
}

bool Shard::is_soft() const {
  const std::optional<Judgement>& latest = verdict ? verdict : pending_verdict;
  return spec.soft_fail || (latest && latest->is_known);
}

const Attempt* Shard::find_attempt(AttemptId id) const {
  const auto found = std::find_if(attempts.rbegin(), attempts.rend(),
                                  [&](const Attempt& attempt) { return attempt.id == id; });
  return found == attempts.rend() ? nullptr : &*found;
}

bool Shard::has_unheard_attempt() const {
  const auto is_unheard = [](const NodeReport& report) {
    return report.ending == Ending::Lost ||
           (report.ending == Ending::Cancelled && report.ranks.empty());
  };
  return std::any_of(attempts.begin(), attempts.end(), [&](const Attempt& one) {
    return std::any_of(one.reports.begin(), one.reports.end(), is_unheard);
  });
}

const Attempt* State::running_attempt(AttemptId id) const {
  const auto found = running.find(id);
  return found == running.end() ? nullptr : shards[found->second].find_attempt(id);
}

bool State::simulates_gpus() const {
  return std::any_of(nodes.begin(), nodes.end(),
                     [](const Node& node) { return node.info.inventory.simulated; });
}

std::vector<NodeInfo> State::nodes_by_name(std::size_t joined) const {
  std::map<std::string_view, const NodeInfo*> latest;
  for (std::size_t i = 0; i < joined; ++i) latest[nodes[i].info.name] = &nodes[i].info;
  std::vector<NodeInfo> all;
  all.reserve(latest.size());
  for (const auto& [name, node] : latest) all.push_back(*node);
  return all;
}

NodeIndex State::latest_of(NodeIndex node) const {
  if (!nodes[node].replaced) return node;
  const NodeIndex latest = node_names.at(nodes[node].info.name);
  const std::vector<Gpu>& before = nodes[node].info.inventory.gpus;
  const std::vector<Gpu>& after = nodes[latest].info.inventory.gpus;
  const auto is_same = [](const Gpu& a, const Gpu& b) { return a.uuid == b.uuid; };
  return std::equal(before.begin(), before.end(), after.begin(), after.end(), is_same) ? latest
                                                                                       : node;
}

std::vector<const Attempt*> State::attempts_since(Duration time) const {
  std::vector<const Attempt*> attempts;
  for (const Shard& shard : shards) {
    for (const Attempt& attempt : shard.attempts) {
      if (!attempt.judgement || attempt.end >= time) attempts.push_back(&attempt);
    }
  }
  return attempts;
}

std::optional<std::size_t> awaited_seat(const State& state, AttemptId attempt, NodeIndex node) {
  const Attempt* running = state.running_attempt(attempt);
  if (running == nullptr) return std::nullopt;
  for (const std::size_t seat : running->awaited) {
    if (running->seats[seat].node == node) return seat;
  }
  return std::nullopt;
}

int parts_of(const State& state, const Shard& shard) {
  return shard.spec.role != Role::Test ? 1 : state.run.options.repeat * shard.parts_in_repeat();
}

Demand demand_of(const ShardSpec& spec, const WorkItem& turn) {
  Demand demand = spec.demand;
  demand.exclusive |= turn.goes_alone && demand.service.empty();
  // A retry gets whole GPUs, so that a second failure needs no control.
  if (turn.round > 0 || demand.exclusive) demand.footprint.reset();
  return demand;
}

}  // namespace coord
