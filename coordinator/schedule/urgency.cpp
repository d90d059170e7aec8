#include "coordinator/schedule/urgency.h"

#include <algorithm>
#include <cmath>

namespace coord {
namespace {

constexpr double kEarlyPart = 0.3;

double cost_of(const Urgency::Job& job) { return std::max(job.seconds, 1e-3) * job.width; }
double yield_of(const Urgency::Job& job) { return job.chance / cost_of(job); }

}  // namespace

Urgency::Urgency(std::vector<Job> jobs) {
  double even_seconds = 0;
  bool take_turns = true;
  for (const Job& job : jobs) {
    even_seconds += cost_of(job);
    take_turns &= job.width >= 1;
  }

  // The longest shards go first too, but they leave half of the cluster to the others.
  std::ranges::sort(jobs, std::greater(), &Job::seconds);
  double taken = 0;
  for (const Job& job : jobs) {
    taken += job.width;
    if (taken > 0.5 || job.seconds < (1 - kEarlyPart) * even_seconds) break;
    long_seconds_ = job.seconds;
  }

  std::ranges::sort(jobs, std::greater(), yield_of);
  // Where shards run one at a time, every order takes as long.
  double seconds_left = take_turns ? kNever : kEarlyPart * even_seconds;
  for (const Job& job : jobs) {
    if (seconds_left <= 0 || job.chance <= 0) break;
    least_yield_ = yield_of(job);
    seconds_left -= cost_of(job);
  }
  // Among equals there is nothing to gain, and a tie would take in far more than its part.
  if (!take_turns && !jobs.empty() && least_yield_ <= yield_of(jobs.back()))
    least_yield_ = std::nextafter(least_yield_, kNever);
}

double Urgency::of(const Job& job, bool is_awaited) const {
  if (least_yield_ == kNever) return 0;
  if (is_awaited || job.seconds >= long_seconds_) return kNever;
  return yield_of(job) >= least_yield_ ? yield_of(job) : 0;
}

}  // namespace coord
