#include "coordinator/core/queue.h"

namespace coord {

bool Queue::Key::operator<(const Key& other) const {
  const auto urgency = [](const Key& key) {
    const Demand& need = key.demand;
    return std::tuple(!key.goes_last, !key.is_test, need.exclusive,
                      std::int64_t{need.gpus} * need.nodes, need.nodes, need.cpus,
                      !need.locks.empty());
  };
  if (urgency(*this) != urgency(other)) return urgency(*this) > urgency(other);
  return demand.fields() < other.demand.fields();
}

void Queue::push(const ShardSpec& spec, Turn turn, Duration not_before) {
  Key key{spec.role == Role::Test, turn.goes_last, demand_of(spec, turn)};
  if (not_before > Duration{}) {
    delayed_.emplace(not_before, std::pair(std::move(key), std::move(turn)));
  } else {
    groups_[key].push_back(std::move(turn));
  }
}

void Queue::offer(Duration now, const std::function<bool(const Turn&)>& take) {
  // A shard that has begun goes first, so that its verdict isn't left for the end of the run.
  for (; !delayed_.empty() && delayed_.begin()->first <= now; delayed_.erase(delayed_.begin())) {
    auto& [key, turn] = delayed_.begin()->second;
    groups_[key].push_front(std::move(turn));
  }
  for (auto group = groups_.begin(); group != groups_.end();) {
    std::deque<Turn>& turns = group->second;
    while (!turns.empty() && take(turns.front())) turns.pop_front();
    group = turns.empty() ? groups_.erase(group) : std::next(group);
  }
}

std::vector<Turn> Queue::remove_if(const std::function<bool(const Turn&)>& unwanted) {
  std::vector<Turn> removed;
  const auto remove = [&](const Turn& turn) {
    if (!unwanted(turn)) return false;
    removed.push_back(turn);
    return true;
  };
  for (auto& [key, turns] : groups_) std::erase_if(turns, remove);
  std::erase_if(groups_, [](const auto& group) { return group.second.empty(); });
  std::erase_if(delayed_, [&](const auto& entry) { return remove(entry.second.second); });
  return removed;
}

std::optional<Duration> Queue::next_due() const {
  return delayed_.empty() ? std::nullopt : std::optional(delayed_.begin()->first);
}

std::vector<Queue::Line> Queue::lines() const {
  std::vector<Line> all;
  all.reserve(groups_.size() + delayed_.size());
  for (const auto& [key, group] : groups_) all.push_back({&group.front(), group.size()});
  for (const auto& [time, delayed] : delayed_) all.push_back({&delayed.second, 1, time});
  return all;
}

std::vector<const Turn*> Queue::fronts() const {
  std::vector<const Turn*> turns;
  turns.reserve(groups_.size());
  for (const auto& [key, group] : groups_) turns.push_back(&group.front());
  return turns;
}

}  // namespace coord
