// Finds the places at which a noisy series moved to another level, and stayed there.
#pragma once

#include <span>
#include <vector>

namespace coord {

struct LevelShift {
  std::size_t place = 0;  // Of the first value on the new level.
  double from = 0;        // Medians.
  double to = 0;
};

// In their order. A shift is at least 8%, stands well out of the noise, and has two values after
// it.
std::vector<LevelShift> find_shifts(std::span<const float> values);

}  // namespace coord
