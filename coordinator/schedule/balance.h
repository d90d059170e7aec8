// Shares jobs out among bins, so that the bins end at about the same time.
#pragma once

#include <vector>

#include "common/base/duration.h"

namespace coord {

struct Bin {
  Duration time{};                // With its start-up.
  std::vector<std::size_t> jobs;  // Places in `times`, the longest first.
};

// Which of two bins with the same time gets the next job.
enum class BinTie { First, FewestJobs };

// Gives each job, the longest first, to the bin with the least time so far. `count` is at least 1.
std::vector<Bin> fill_bins(const std::vector<Duration>& times, std::size_t count, BinTie tie,
                           Duration start_up = {});

}  // namespace coord
