#include "coordinator/schedule/balance.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <tuple>

namespace coord {

std::vector<Bin> fill_bins(const std::vector<Duration>& times, std::size_t count, BinTie tie,
                           Duration start_up) {
  std::vector<std::size_t> order(times.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return times[a] > times[b]; });

  std::vector<Bin> bins(count, Bin{start_up, {}});
  using Weight = std::tuple<Duration, std::size_t, std::size_t>;  // Time, jobs, bin.
  std::priority_queue<Weight, std::vector<Weight>, std::greater<>> lightest;
  for (std::size_t index = 0; index < count; ++index)
    lightest.emplace(start_up, std::size_t{0}, index);
  for (const std::size_t job : order) {
    const std::size_t index = std::get<2>(lightest.top());
    lightest.pop();
    Bin& bin = bins[index];
    bin.time = std::min(bin.time + times[job], kLongestDuration);
    bin.jobs.push_back(job);
    lightest.emplace(bin.time, tie == BinTie::FewestJobs ? bin.jobs.size() : std::size_t{0}, index);
  }
  return bins;
}

}  // namespace coord
