#include "coordinator/schedule/packing.h"

#include <queue>

#include "coordinator/schedule/estimates.h"
#include "coordinator/schedule/packing_order.h"

namespace coord {
namespace {

// With more, the order matters little, and a search would hold the run up.
constexpr std::size_t kMostArrangedShards = 48;
constexpr std::size_t kMostArrangedGpus = 8;

// No run has shown yet that the shard keeps its speed beside neighbours.
bool may_be_bound_by_compute(const Demand& demand) {
  constexpr int kLightLoad = kFullLoad / 4;
  const std::optional<Footprint>& footprint = demand.footprint;
  return footprint && footprint->is_learnt &&
         (footprint->load == 0 || footprint->load > kLightLoad);
}

}  // namespace

void Packing::observe(const Attempt& ended) {
  if (!ended.neighbours.empty()) suites_[state_.spec_of(ended.turn).suite].add(state_, ended);
}

Duration Packing::time_of(const WorkItem& work) const {
  return estimates_.guess_for(state_, work).value_or(estimates_.assumed_time());
}

bool Packing::may_join(const WorkItem& work, Hardware gpu) const {
  const ShardSpec& spec = state_.spec_of(work);
  const std::vector<AttemptId>& tenants = state_.nodes[gpu.node].tenancies[gpu.gpu].attempts;
  const ShardSpec& test = spec.company.empty() ? spec : state_.shards[spec.company[0].shard].spec;
  const auto suite = suites_.find(test.suite);
  const bool is_tried = suite != suites_.end() && !suite->second.empty();
  if (is_tried && std::ssize(tenants) * suite->second.load() >= kFullLoad) return false;

  // Even if they must take turns, they end no later than they would on whole GPUs.
  Duration in_turn = time_of(work);
  bool is_risky = may_be_bound_by_compute(spec.demand);
  for (const AttemptId id : tenants) {
    const WorkItem& other = state_.running_attempt(id)->turn;
    in_turn += time_of(other);
    is_risky |= may_be_bound_by_compute(state_.spec_of(other).demand);
  }
  if (!is_risky) return true;
  const bool is_first_try = !is_tried && spec.demand.footprint && spec.demand.footprint->load == 0;
  return in_turn <= whole_time_ && (!is_first_try || is_cheap_try(gpu, in_turn));
}

// A GPU loses time when it switches between processes. So the first try at sharing is kept small:
// one pair of shards, for a part of the run, on the GPU that the newcomer would have had next
// anyway.
bool Packing::is_cheap_try(Hardware place, Duration in_turn) const {
  const std::vector<Hardware> gpus = usable_gpus();
  const auto tenants_of = [&](Hardware gpu) -> const std::vector<AttemptId>& {
    return state_.nodes[gpu.node].tenancies[gpu.gpu].attempts;
  };
  const auto free_at = [&](Hardware gpu) {
    const Attempt* tenant =
        tenants_of(gpu).empty() ? nullptr : state_.running_attempt(tenants_of(gpu).front());
    return tenant != nullptr ? tenant->start + time_of(tenant->turn) : kLongestDuration;
  };
  return in_turn <= whole_time_ / 3 * std::min<int>(static_cast<int>(gpus.size()), 2) &&
         std::ranges::all_of(gpus, [&](Hardware gpu) {
           return tenants_of(gpu).size() < 2 && free_at(gpu) >= free_at(place);
         });
}

std::vector<Hardware> Packing::usable_gpus() const {
  std::vector<Hardware> gpus;
  for (NodeIndex index = 0; index < state_.nodes.size(); ++index) {
    const Node& node = state_.nodes[index];
    for (int gpu = 0; node.is_usable() && gpu < static_cast<int>(node.taken.size()); ++gpu) {
      if (node.gpu_status(gpu).state < GpuState::Busy) gpus.push_back({index, gpu});
    }
  }
  return gpus;
}

// The longest first, each on the GPUs that are free first.
Duration Packing::time_on_whole_gpus(const std::vector<WorkItem>& waiting,
                                     const std::vector<Hardware>& gpus) const {
  std::vector<Duration> times;
  const auto add = [&](const WorkItem& work) {
    const Demand& demand = state_.spec_of(work).demand;
    const auto width = static_cast<std::size_t>(demand.gpus) * demand.nodes;
    times.insert(times.end(), std::min(width, gpus.size()), time_of(work));
  };
  for (const WorkItem& work : waiting) add(work);
  for (const auto& [id, shard] : state_.running) add(state_.running_attempt(id)->turn);
  std::ranges::sort(times, std::greater());

  std::priority_queue free_at(std::greater<>(), std::vector<Duration>(gpus.size()));
  Duration end{};
  for (const Duration time : times) {
    const Duration own_end = std::min(free_at.top() + time, kLongestDuration);
    free_at.pop();
    free_at.push(own_end);
    end = std::max(end, own_end);
  }
  return end;
}

void Packing::replan(Queue& queue, Duration now) {
  if (!queue.has_packed()) return;
  const std::vector<Hardware> gpus = usable_gpus();
  const std::vector<WorkItem> waiting = queue.turns_for_gpus();
  whole_time_ = std::max(whole_time_, time_on_whole_gpus(waiting, gpus));
  if (!gpus.empty() && gpus.size() <= kMostArrangedGpus && waiting.size() <= kMostArrangedShards)
    arrange(queue, waiting, gpus, now);
}

// Leaves the queue as it is if the shards have needs that a PackingSketch can't express.
void Packing::arrange(Queue& queue, const std::vector<WorkItem>& waiting,
                      const std::vector<Hardware>& gpus, Duration now) const {
  const auto card_of = [&](Hardware gpu) -> const Gpu& {
    return state_.nodes[gpu.node].info.inventory.gpus[gpu.gpu];
  };
  const Gpu& card = card_of(gpus.front());
  PackingSketch sketch{.slots = 0};
  for (const WorkItem& work : waiting) {
    const ShardSpec& spec = state_.spec_of(work);
    const Demand demand = demand_of(spec, work);
    const std::optional<Duration> time = estimates_.time_of(state_, work);
    // On several GPUs, an order that counts on sharing is slow where that fails.
    if (!time || demand.gpus * demand.nodes != 1 || demand.exclusive || demand.all_gpus ||
        !demand.locks.empty() || estimates_.has_chains() ||
        (gpus.size() > 1 && may_be_bound_by_compute(demand)))
      return;
    sketch.waiting.push_back(
        {*time, demand.share_of(card), demand.footprint ? demand.footprint->load : 0});
  }

  std::set<NodeIndex> nodes;
  for (const Hardware gpu : gpus) {
    if (card_of(gpu).model != card.model) return;
    const Node& node = state_.nodes[gpu.node];
    if (nodes.insert(gpu.node).second) sketch.slots += slots_for_sharing(node.info);
    std::vector<PackingSketch::Job>& tenants = sketch.running.emplace_back();
    for (const AttemptId id : node.tenancies[gpu.gpu].attempts) {
      const Attempt& attempt = *state_.running_attempt(id);
      const Seat& seat = attempt.seats.front();
      const Duration left = attempt.start + time_of(attempt.turn) - now;
      tenants.push_back({std::max(left, Duration{}), seat.share, seat.load});
    }
  }

  std::vector<WorkItem> order;
  for (const std::size_t place : best_packing_order(sketch)) order.push_back(waiting[place]);
  queue.arrange(order);
}

}  // namespace coord
