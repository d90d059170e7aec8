#include "coordinator/schedule/order.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace coord {
namespace {

// The limit on the number of shards multiplied by the number of GPUs. Above it a fixed order is
// used: a rehearsal would hold the run up, and with so many shards the order matters little.
constexpr std::size_t kMostRehearsed = 400'000;
constexpr int kLatePercent = 150;
constexpr double kRiskWeight = 0.2;

// The scheduler's rules on a sketch: the first that doesn't fit reserves, and short ones fill the
// gap.
class Rehearsal {
 public:
  Rehearsal(const Sketch& sketch, QueueOrder order) : order_(order), free_at_(sketch.free_at) {
    for (const Sketch::Group& group : sketch.groups) {
      Line& line = lines_.emplace_back(Line{group.gpus, group.nodes});
      for (const Sketch::Job& job : group.jobs)
        line.jobs.emplace_hint(line.jobs.end(), job.length, job.time);
    }
    for (std::vector<Duration>& node : free_at_) std::sort(node.begin(), node.end());
  }

  // The run's end, plus a share of the time that it would lose if any one shard ran late. Less is
  // better.
  double cost() {
    while (!lines_.empty() && now_ < kLongestDuration) {
      start_what_fits();
      Duration next = kLongestDuration;
      for (const std::vector<Duration>& node : free_at_) {
        const auto busy = std::upper_bound(node.begin(), node.end(), now_);
        if (busy != node.end()) next = std::min(next, *busy);
      }
      now_ = next;
    }
    return to_seconds(end_) + kRiskWeight * to_seconds(late_end_ - end_);
  }

 private:
  using Jobs = std::multimap<Duration, Duration, std::greater<>>;  // From length to time.
  struct Line {
    int gpus = 1;
    int nodes = 1;
    Jobs jobs;
    bool is_blocked = false;
  };

  void start_what_fits() {
    reserved_.assign(free_at_.size(), 0);
    reserved_from_.reset();
    for (Line& line : lines_) line.is_blocked = false;
    const auto priority = [&](const Line& line) {
      return std::pair(!line.is_blocked,
                       order_.priority(line.jobs.begin()->first, line.gpus * line.nodes));
    };
    while (!lines_.empty()) {
      const auto line =
          std::max_element(lines_.begin(), lines_.end(),
                           [&](const Line& a, const Line& b) { return priority(a) < priority(b); });
      if (line->is_blocked) return;
      if (start(*line, line->jobs.begin()) ||
          (reserved_from_ && start(*line, line->jobs.lower_bound(*reserved_from_ - now_)))) {
        if (line->jobs.empty()) lines_.erase(line);
        continue;
      }
      line->is_blocked = true;
      if (!reserved_from_ && line->gpus * line->nodes > 1) reserve(*line);
    }
  }

  bool start(Line& line, Jobs::iterator job) {
    if (job == line.jobs.end()) return false;
    const Duration end = now_ + std::max(job->second, Duration(1));
    const bool fills_gap = reserved_from_ && end <= *reserved_from_;
    std::vector<std::pair<std::ptrdiff_t, std::size_t>> fits;
    for (std::size_t node = 0; node < free_at_.size(); ++node) {
      const std::vector<Duration>& gpus = free_at_[node];
      const std::ptrdiff_t free = std::upper_bound(gpus.begin(), gpus.end(), now_) - gpus.begin();
      if (free - (fills_gap ? 0 : reserved_[node]) >= line.gpus) fits.emplace_back(free, node);
    }
    if (static_cast<int>(fits.size()) < line.nodes) return false;
    std::partial_sort(fits.begin(), fits.begin() + line.nodes, fits.end());
    for (int seat = 0; seat < line.nodes; ++seat) {
      std::vector<Duration>& gpus = free_at_[fits[seat].second];
      std::fill_n(gpus.begin(), line.gpus, end);
      std::sort(gpus.begin(), gpus.end());
    }
    end_ = std::max(end_, now_ + job->first);
    late_end_ = std::max(late_end_, now_ + job->first * kLatePercent / 100);
    line.jobs.erase(job);
    return true;
  }

  void reserve(const Line& line) {
    std::vector<std::pair<Duration, std::size_t>> ready;
    for (std::size_t node = 0; node < free_at_.size(); ++node) {
      if (static_cast<int>(free_at_[node].size()) >= line.gpus)
        ready.emplace_back(free_at_[node][line.gpus - 1], node);
    }
    if (static_cast<int>(ready.size()) < line.nodes) return;
    std::partial_sort(ready.begin(), ready.begin() + line.nodes, ready.end());
    for (int seat = 0; seat < line.nodes; ++seat) reserved_[ready[seat].second] = line.gpus;
    reserved_from_ = ready[line.nodes - 1].first;
  }

  QueueOrder order_;
  std::vector<std::vector<Duration>> free_at_;  // Each node's are sorted.
  std::vector<Line> lines_;
  std::vector<int> reserved_;  // So many of each node's first GPUs.
  std::optional<Duration> reserved_from_;
  Duration now_{};
  Duration end_{};
  Duration late_end_{};
};

}  // namespace

std::pair<double, double> QueueOrder::priority(Duration length, double width) const {
  const double seconds = to_seconds(length);
  if (width_power) return {seconds * std::pow(width, *width_power), width};
  return {length >= critical ? HUGE_VAL : width, seconds};
}

QueueOrder best_order(const Sketch& sketch) {
  std::size_t gpus = 0;
  std::size_t jobs = 0;
  double area = 0;
  double longest = 0;
  for (const std::vector<Duration>& node : sketch.free_at) {
    gpus += node.size();
    for (const Duration time : node) area += to_seconds(time);
  }
  for (const Sketch::Group& group : sketch.groups) {
    jobs += group.jobs.size();
    for (const Sketch::Job& job : group.jobs) {
      area += to_seconds(job.time) * group.gpus * group.nodes;
      longest = std::max(longest, to_seconds(job.length));
    }
  }
  const double bound =
      std::max(longest, area / static_cast<double>(std::max<std::size_t>(gpus, 1)));
  const auto beyond = [&](double part) {
    return QueueOrder{.critical = from_seconds(part * bound)};
  };
  if (sketch.groups.size() < 2) return {};
  if (jobs * gpus > kMostRehearsed) return beyond(0.1);

  // Those that end with narrow shards come first and win a tie: they suffer least from bad
  // estimates.
  const std::vector<QueueOrder> orders{{},
                                       beyond(0.5),
                                       beyond(0.35),
                                       beyond(0.2),
                                       beyond(0.1),
                                       {.width_power = 2},
                                       {.width_power = 1},
                                       {.width_power = 0.5},
                                       {.width_power = 0}};
  constexpr double kGainThatCounts = 0.999;
  QueueOrder best;
  double least = HUGE_VAL;
  for (const QueueOrder& order : orders) {
    const double cost = Rehearsal(sketch, order).cost();
    if (cost < least * kGainThatCounts) std::tie(best, least) = std::pair(order, cost);
  }
  return best;
}

}  // namespace coord
