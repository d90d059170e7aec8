#include "coordinator/schedule/packing_order.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "common/model/footprint.h"

namespace coord {
namespace {

using Job = PackingSketch::Job;

// The scheduler's rules on a sketch: whenever a job ends, each that fits starts, in the order.
class PackingRehearsal {
 public:
  explicit PackingRehearsal(const PackingSketch& sketch) : sketch_(sketch) {}

  Duration end_of(const std::vector<std::size_t>& order) {
    gpus_.assign(sketch_.running.size(), {});
    now_ = end_ = {};
    tenants_.clear();
    for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
      for (const Job& job : sketch_.running[gpu]) start(job, gpu);
    }
    left_ = order;
    while (true) {
      std::erase_if(left_, [&](std::size_t job) { return try_to_start(sketch_.waiting[job]); });
      if (left_.empty()) return end_;
      const auto first = std::ranges::min_element(tenants_, {}, &Tenant::end);
      now_ = first->end;
      gpus_[first->gpu].share -= first->job->share;
      gpus_[first->gpu].load -= first->job->load;
      tenants_.erase(first);
    }
  }

 private:
  struct Tenant {
    Duration end{};
    std::size_t gpu = 0;
    const Job* job = nullptr;
  };

  bool try_to_start(const Job& job) {
    const auto emptiest = std::ranges::min_element(gpus_, {}, &Job::share);
    const bool fits = emptiest->share == 0 || (emptiest->share + job.share <= kWholeGpu &&
                                               emptiest->load + job.load <= kFullLoad &&
                                               std::ssize(tenants_) < sketch_.slots);
    if (fits) start(job, emptiest - gpus_.begin());
    return fits;
  }

  void start(const Job& job, std::size_t gpu) {
    gpus_[gpu].share += job.share;
    gpus_[gpu].load += job.load;
    tenants_.push_back({now_ + job.time, gpu, &job});
    end_ = std::max(end_, now_ + job.time);
  }

  const PackingSketch& sketch_;
  std::vector<Job> gpus_;  // The sums of each one's tenants.
  std::vector<Tenant> tenants_;
  std::vector<std::size_t> left_;
  Duration now_{};
  Duration end_{};
};

// No order ends sooner.
Duration packing_bound(const PackingSketch& sketch) {
  Duration longest{};
  double area = 0;
  const auto add = [&](const std::vector<Job>& jobs) {
    for (const Job& job : jobs) {
      longest = std::max(longest, job.time);
      area += to_seconds(job.time) * job.share / kWholeGpu;
    }
  };
  add(sketch.waiting);
  for (const std::vector<Job>& jobs : sketch.running) add(jobs);
  return std::max(longest, from_seconds(area / static_cast<double>(sketch.running.size())));
}

}  // namespace

std::vector<std::size_t> best_packing_order(const PackingSketch& sketch) {
  // A rehearsal takes about a step for each pair of jobs and each GPU. This is some 50 ms.
  constexpr std::size_t kMostSteps = 12'000'000;
  constexpr std::size_t kTriesForEachPair = 40;
  // To escape a local minimum, the search accepts a worse order: at first one that ends 2% later,
  // and then ever less.
  constexpr double kFirstTolerance = 0.02;

  const std::size_t jobs = sketch.waiting.size();
  std::vector<std::size_t> best(jobs);
  std::iota(best.begin(), best.end(), 0);
  if (jobs < 2 || sketch.running.empty()) return best;

  PackingRehearsal rehearsal(sketch);
  const Duration good_enough = packing_bound(sketch) * 101 / 100;
  Duration best_end = rehearsal.end_of(best);
  Duration current_end = best_end;
  std::vector<std::size_t> current = best;
  std::vector<std::size_t> next;
  std::minstd_rand dice(jobs);
  const std::size_t tries =
      std::min(kTriesForEachPair * jobs * jobs, kMostSteps / (jobs * jobs * sketch.running.size()));
  for (std::size_t left = tries; left > 0 && best_end > good_enough; --left) {
    next = current;
    const std::size_t one = dice() % jobs;
    std::swap(next[one], next[dice() % jobs]);
    const Duration end = rehearsal.end_of(next);
    const double tolerance =
        kFirstTolerance * static_cast<double>(left) / static_cast<double>(tries);
    if (to_seconds(end) > to_seconds(current_end) * (1 + tolerance)) continue;
    current.swap(next);
    current_end = end;
    if (end < best_end) std::tie(best, best_end) = std::pair(current, end);
  }
  return best;
}

}  // namespace coord
