#include "coordinator/schedule/queue.h"
#include "common/model/service.h"

#include <algorithm>
#include <limits>

namespace coord {

bool Queue::Key::operator<(const Key& other) const {
  const auto flags = [](const Key& key) {
    return std::tie(key.tier, key.knows_times, key.has_locks, key.is_packed, key.place);
  };
  if (flags(*this) != flags(other)) return flags(*this) < flags(other);
  return demand.fields() < other.demand.fields();
}

int Queue::gpus_on_each(const Demand& demand) const {
  return demand.exclusive || demand.all_gpus ? scale_.node_gpus
                                             : std::min(demand.gpus, scale_.node_gpus);
}

Queue::Rank Queue::rank_of(const Groups::value_type& group) const {
  // Work without GPUs competes only with its like, by its CPU slots.
  constexpr double kCpuSlot = 1e-9;
  const auto& [key, items] = group;
  const Demand& demand = key.demand;
  // Whatever its size, it can fill what whole GPUs leave.
  constexpr double kPackedShare = 0.5;
  const double share = key.is_packed      ? kPackedShare
                       : demand.exclusive ? 1
                                          : static_cast<double>(demand.share) / kWholeGpu;
  const double width = demand.nodes * (gpus_on_each(demand) > 0 ? gpus_on_each(demand) * share
                                                                : demand.cpus * kCpuSlot);
  const Duration length = items.begin()->length + unknown_part(key);
  return {-static_cast<int>(key.tier),
          items.begin()->urgency,
          -key.place,
          scarcity_.priority(demand, length),
          order_.priority(length, width),
          demand.exclusive,
          demand.nodes,
          demand.cpus,
          key.has_locks,
          -items.begin()->number};
}

void Queue::push(Demand demand, WorkItem turn, Standing standing, Duration not_before) {
  const bool has_locks = !std::exchange(demand.locks, {}).empty();
  const std::optional<Footprint> size = std::exchange(demand.footprint, std::nullopt);
  const bool is_packed = size && size->is_known();
  Key key{standing.tier, standing.time.has_value(), std::move(demand), has_locks, is_packed};
  const Duration time = standing.time.value_or(Duration{});
  // Among equals, a shard that has begun goes first, so that its verdict isn't left for the end.
  ++pushed_;
  Item item{time + standing.tail, not_before > Duration{} ? -pushed_ : pushed_, time,
            std::move(turn), standing.urgency};
  if (not_before > Duration{}) {
    delayed_.emplace(not_before, std::pair(std::move(key), std::move(item)));
  } else {
    std::set<Item>& items = groups_[std::move(key)];
    items.insert(items.end(), std::move(item));
  }
}

void Queue::let_in(const Taker& taker) {
  for (auto& [lock, waiting] : locked_out_) {
    while (!waiting.empty()) {
      const std::string* held =
          taker.held_lock ? taker.held_lock(waiting.begin()->first.turn) : nullptr;
      if (held != nullptr && *held == lock) break;
      auto first = waiting.extract(waiting.begin());
      if (held != nullptr) {
        locked_out_[*held].insert(std::move(first));
        continue;
      }
      groups_[std::move(first.mapped())].insert(std::move(first.key()));
      if (taker.held_lock) break;
    }
  }
  std::erase_if(locked_out_, [](const auto& one) { return one.second.empty(); });
}

void Queue::offer(Duration now, const Taker& taker) {
  let_in(taker);
  for (; !delayed_.empty() && delayed_.begin()->first <= now; delayed_.erase(delayed_.begin())) {
    auto& [key, item] = delayed_.begin()->second;
    groups_[key].insert(std::move(item));
  }
  using Contender = std::pair<Rank, Groups::iterator>;
  const auto is_behind = [](const Contender& a, const Contender& b) { return a.first < b.first; };
  std::vector<Contender> heap;
  for (auto group = groups_.begin(); group != groups_.end(); ++group)
    heap.emplace_back(rank_of(*group), group);
  std::make_heap(heap.begin(), heap.end(), is_behind);
  while (!heap.empty()) {
    std::pop_heap(heap.begin(), heap.end(), is_behind);
    const Groups::iterator group = heap.back().second;
    heap.pop_back();
    std::set<Item>& items = group->second;
    const bool knows_times = group->first.knows_times;
    const auto take = [&](std::set<Item>::iterator item) {
      if (item == items.end() ||
          !taker.take(item->turn, knows_times ? std::optional(item->time) : std::nullopt))
        return false;
      items.erase(item);
      return true;
    };
    const auto fill_gap = [&] {
      const std::optional<Duration> gap = knows_times && taker.gap ? taker.gap() : std::nullopt;
      const auto shorter =
          gap ? items.lower_bound({*gap, std::numeric_limits<std::int64_t>::min()}) : items.begin();
      return shorter != items.begin() && take(shorter);
    };
    // Only the first few are tried, so that a GPU empties for them once all are too large.
    const auto take_smaller = [&] {
      constexpr int kMostTried = 24;
      auto item = items.begin();
      for (int tried = 1; group->first.is_packed && tried < kMostTried && item != items.end();
           ++tried) {
        if (take(++item)) return true;
      }
      return false;
    };
    const auto stands_aside = [&] {
      const std::string* lock = group->first.has_locks && taker.held_lock
                                    ? taker.held_lock(items.begin()->turn)
                                    : nullptr;
      if (lock != nullptr)
        locked_out_[*lock].emplace(std::move(items.extract(items.begin()).value()), group->first);
      return lock != nullptr;
    };
    if (!stands_aside() && !take(items.begin()) && !take_smaller() && !fill_gap()) {
      if (taker.blocked && !heap.empty() && group->first.place == 0)
        taker.blocked(items.begin()->turn);
    } else if (items.empty()) {
      groups_.erase(group);
    } else {
      heap.emplace_back(rank_of(*group), group);
      std::push_heap(heap.begin(), heap.end(), is_behind);
    }
  }
}

std::vector<WorkItem> Queue::remove_if(const std::function<bool(const WorkItem&)>& unwanted) {
  std::vector<WorkItem> removed;
  const auto remove = [&](const Item& item) {
    if (!unwanted(item.turn)) return false;
    removed.push_back(item.turn);
    return true;
  };
  let_all_in();
  for (auto& [key, items] : groups_) std::erase_if(items, remove);
  std::erase_if(groups_, [](const auto& group) { return group.second.empty(); });
  std::erase_if(delayed_, [&](const auto& entry) { return remove(entry.second.second); });
  return removed;
}

void Queue::revise(const std::function<Standing(const WorkItem&)>& standing_of) {
  let_all_in();
  for (auto& [key, items] : std::exchange(groups_, {})) {
    while (!items.empty()) {
      auto entry = items.extract(items.begin());
      Item& item = entry.value();
      const Standing standing = standing_of(item.turn);
      item.time = standing.time.value_or(Duration{});
      item.length = item.time + standing.tail;
      item.urgency = standing.urgency;
      groups_[{standing.tier, standing.time.has_value(), key.demand, key.has_locks, key.is_packed}]
          .insert(std::move(entry));
    }
  }
}

void Queue::arrange(const std::vector<WorkItem>& order) {
  for (auto& [key, items] : std::exchange(groups_, {})) {
    if (key.demand.gpus == 0) groups_[key].merge(items);
    while (!items.empty()) {
      auto entry = items.extract(items.begin());
      const auto found = std::ranges::find_if(order, [&](const WorkItem& work) {
        return work.shard == entry.value().turn.shard && work.part == entry.value().turn.part;
      });
      Key own = key;
      own.place = found == order.end() ? 0 : static_cast<int>(found - order.begin()) + 1;
      groups_[std::move(own)].insert(std::move(entry));
    }
  }
}

std::vector<WorkItem> Queue::turns_for_gpus() const {
  std::vector<std::pair<int, const Item*>> found;
  for (const auto& [key, items] : groups_) {
    if (key.demand.gpus == 0 || key.demand.guest_of) continue;
    for (const Item& item : items) found.emplace_back(key.place, &item);
  }
  std::ranges::sort(found, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : *a.second < *b.second;
  });
  std::vector<WorkItem> turns;
  turns.reserve(found.size());
  for (const auto& [place, item] : found) turns.push_back(item->turn);
  return turns;
}

bool Queue::wants_gpus() const {
  return std::ranges::any_of(groups_, [](const auto& group) {
    const Demand& demand = group.first.demand;
    return demand.exclusive || (demand.gpus > 0 && demand.service.empty()) ||
           contains(demand.node_locks, kFixedPortLock);
  });
}

std::map<std::string, Backlog> Queue::backlogs() const {
  std::map<std::string, Backlog> all;
  const auto add = [&](const Key& key, const Item& item) {
    if (key.demand.service.empty()) return;
    Backlog& backlog = all[key.demand.service];
    if (backlog.count++ == 0) backlog.first = item.turn;
    backlog.of_unknown_time += key.knows_times ? 0 : 1;
    backlog.known_time = std::min(backlog.known_time + item.time, kLongestDuration);
    backlog.has_locks |= key.has_locks || !key.demand.affinity.empty();
  };
  for (const auto& [key, items] : groups_) {
    if (key.tier != Standing::Tier::Client) break;
    for (const Item& item : items) add(key, item);
  }
  for (const auto& [lock, waiting] : locked_out_) {
    for (const auto& [item, key] : waiting) add(key, item);
  }
  for (const auto& [time, delayed] : delayed_) add(delayed.first, delayed.second);
  return all;
}

std::vector<Sketch::Group> Queue::sketch() const {
  std::map<std::pair<int, int>, std::vector<Sketch::Job>> by_shape;
  for (const auto& [key, items] : groups_) {
    const Demand& demand = key.demand;
    if (key.tier == Standing::Tier::Task || gpus_on_each(demand) == 0) continue;
    std::vector<Sketch::Job>& jobs = by_shape[{gpus_on_each(demand), demand.nodes}];
    for (const Item& item : items) {
      // A share counts as a whole GPU for as much shorter a time.
      jobs.push_back({(item.time + unknown_part(key)) * demand.share / kWholeGpu,
                      item.length + unknown_part(key)});
    }
  }
  std::vector<Sketch::Group> groups;
  for (auto& [shape, jobs] : by_shape) {
    std::stable_sort(jobs.begin(), jobs.end(), [](const Sketch::Job& a, const Sketch::Job& b) {
      return a.length > b.length;
    });
    groups.push_back({shape.first, shape.second, std::move(jobs)});
  }
  return groups;
}

Scarcity::Loads Queue::loads() const {
  Scarcity::Loads loads;
  for (const auto& [key, items] : groups_) {
    const Demand& demand = key.demand;
    if (gpus_on_each(demand) == 0) continue;
    const double gpus = 1.0 * gpus_on_each(demand) * demand.nodes * demand.share / kWholeGpu;
    double& load = loads[demand.needs];
    for (const Item& item : items) load += gpus * to_seconds(item.time + unknown_part(key));
  }
  return loads;
}

std::size_t Queue::size() const {
  std::size_t count = delayed_.size();
  for (const auto& [key, items] : groups_) count += items.size();
  for (const auto& [lock, waiting] : locked_out_) count += waiting.size();
  return count;
}

bool Queue::has_shares() const {
  return std::any_of(groups_.begin(), groups_.end(),
                     [](const auto& group) { return group.first.demand.share < kWholeGpu; }) ||
         has_packed();
}

bool Queue::has_packed() const {
  return std::ranges::any_of(groups_, [](const auto& group) { return group.first.is_packed; });
}

std::optional<Duration> Queue::next_due() const {
  return delayed_.empty() ? std::nullopt : std::optional(delayed_.begin()->first);
}

std::vector<Queue::Line> Queue::lines() const {
  std::vector<Line> all;
  all.reserve(groups_.size() + delayed_.size());
  for (const auto& [key, items] : groups_) all.push_back({&items.begin()->turn, items.size()});
  for (const auto& [lock, waiting] : locked_out_)
    all.push_back({&waiting.begin()->first.turn, waiting.size()});
  for (const auto& [time, delayed] : delayed_) all.push_back({&delayed.second.turn, 1, time});
  return all;
}

std::vector<const WorkItem*> Queue::fronts() const {
  std::vector<const WorkItem*> turns;
  turns.reserve(groups_.size());
  for (const auto& [key, items] : groups_) turns.push_back(&items.begin()->turn);
  for (const auto& [lock, waiting] : locked_out_) turns.push_back(&waiting.begin()->first.turn);
  return turns;
}

}  // namespace coord
