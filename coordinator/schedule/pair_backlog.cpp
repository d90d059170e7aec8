#include "coordinator/schedule/pair_backlog.h"

namespace coord {
namespace {

// So many cost the queue little, and there they run in the best order.
constexpr std::size_t kSmallSweep = 64;

// Also true for a node that is missing or unusable, so that the queue sees the shard and reports
// that it can't run.
bool has_room(const Node* node, const Demand& demand) {
  if (node == nullptr || !node->is_usable() || node->attempts == 0) return true;
  return !node->held_alone && !demand.exclusive && !demand.all_gpus &&
         node->free_cpus >= demand.cpus &&
         (demand.share < kWholeGpu || node->free_gpus >= demand.gpus);
}

}  // namespace

std::size_t PairBacklog::end_named(const std::string& name) {
  const auto [place, is_new] = places_.try_emplace(name, ends_.size());
  if (is_new) ends_.push_back({name});
  return place->second;
}

void PairBacklog::push(WorkItem work, const Demand& demand) {
  const std::size_t one = end_named(demand.on_nodes[0]);
  const std::size_t other = end_named(demand.on_nodes[1]);
  ends_[one].partners.emplace_back(other, pairs_.size());
  pairs_.push_back({std::move(work), {one, other}});
  ++waiting_;
}

const Node* PairBacklog::node_of(const State& state, End& end) {
  if (!end.node || state.nodes[*end.node].replaced) {
    const auto named = state.node_names.find(end.name);
    if (named == state.node_names.end()) return nullptr;
    end.node = named->second;
  }
  return &state.nodes[*end.node];
}

WorkItem PairBacklog::let_go(Pair& pair) {
  pair.has_left = true;
  --waiting_;
  while (first_ < pairs_.size() && pairs_[first_].has_left) ++first_;
  return pair.work;
}

std::vector<WorkItem> PairBacklog::take_ready(const State& state) {
  if (pairs_.size() <= kSmallSweep) return take_all();
  std::vector<WorkItem> ready;
  const auto promise = [&](Pair& pair) {
    for (const std::size_t end : pair.ends) ends_[end].is_promised = true;
    promises_[{pair.work.shard, pair.work.part}] = pair.ends;
    ready.push_back(let_go(pair));
  };
  if (waiting_ == 0) return ready;
  // By the demand of the first. Those of another suite may wait longer for it, or join too early.
  const Demand& demand = state.spec_of(*first()).demand;
  std::vector<char> is_open(ends_.size());
  for (std::size_t end = 0; end < ends_.size(); ++end) {
    is_open[end] =
        static_cast<char>(!ends_[end].is_promised && has_room(node_of(state, ends_[end]), demand));
  }
  for (std::size_t end = 0; end < ends_.size(); ++end) {
    if (is_open[end] == 0) continue;
    auto& partners = ends_[end].partners;
    const auto partner = std::ranges::find_if(partners, [&](const auto& one) {
      return is_open[one.first] != 0 && !pairs_[one.second].has_left;
    });
    if (partner == partners.end()) continue;
    is_open[partner->first] = 0;
    promise(pairs_[partner->second]);
    partners.erase(partner);
  }
  // One pair always queues and reserves its nodes. Otherwise narrower shards could keep every node
  // busy.
  const auto runs_pair = [&](const auto& running) {
    return takes(state.shards[running.second].spec.demand);
  };
  if (promises_.empty() && std::ranges::none_of(state.running, runs_pair)) promise(pairs_[first_]);
  return ready;
}

void PairBacklog::note_departure(const WorkItem& work) {
  if (const auto promise = promises_.extract({work.shard, work.part})) {
    for (const std::size_t end : promise.mapped()) ends_[end].is_promised = false;
  }
}

std::vector<WorkItem> PairBacklog::take_all() {
  std::vector<WorkItem> all;
  if (pairs_.empty()) return all;
  for (Pair& pair : pairs_) {
    if (!pair.has_left) all.push_back(std::move(pair.work));
  }
  *this = {};
  return all;
}

const WorkItem* PairBacklog::first() const { return waiting_ > 0 ? &pairs_[first_].work : nullptr; }

}  // namespace coord
