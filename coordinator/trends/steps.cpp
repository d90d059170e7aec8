#include "coordinator/trends/steps.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace coord {
namespace {

using Values = std::span<const float>;

constexpr std::size_t kLeastBefore = 3;
constexpr std::size_t kLeastAfter = 2;
constexpr double kLeastShift = 0.08;
constexpr double kLeastSigmas = 4;

// Of two middle values, the one that is nearer to `towards`.
double median_of(Values values, double towards) {
  std::vector<float> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return std::clamp<double>(towards, sorted[(sorted.size() - 1) / 2], sorted[sorted.size() / 2]);
}

// From neighbours' differences, which shifts and spikes hardly touch once the largest are capped.
double noise_of(Values values) {
  constexpr double kMeanGapInSigmas = 1.128;
  std::vector<float> gaps;
  for (std::size_t i = 1; i < values.size(); ++i)
    gaps.push_back(std::abs(values[i] - values[i - 1]));
  const double cap = 3 * median_of(gaps, 0);
  double sum = 0;
  for (const double gap : gaps) sum += std::min(gap, cap);
  return sum / static_cast<double>(gaps.size()) / kMeanGapInSigmas;
}

// So that one slow run pulls no mean along.
std::vector<float> without_spikes(Values values) {
  std::vector<float> calm(values.begin(), values.end());
  for (std::size_t i = 0; i + 1 < values.size(); ++i) {
    const std::size_t other = i == 0 ? 2 : i - 1;
    const auto [low, high] = std::minmax(values[other], values[i + 1]);
    calm[i] = std::clamp(values[i], low, high);
  }
  return calm;
}

struct Split {
  std::size_t place = 0;
  double before = 0;  // Means.
  double after = 0;
  double contrast = 0;  // Their difference over its error, squared, for a noise of 1.
};

Split best_split(Values values) {
  const auto count = static_cast<double>(values.size());
  const double total = std::accumulate(values.begin(), values.end(), 0.0);
  Split best;
  double sum = 0;
  for (std::size_t place = 1; place + kLeastAfter <= values.size(); ++place) {
    sum += values[place - 1];
    const auto left = static_cast<double>(place);
    const double excess = sum - total * left / count;
    const double contrast = excess * excess * count / (left * (count - left));
    if (place >= kLeastBefore && contrast > best.contrast)
      best = {place, sum / left, (total - sum) / (count - left), contrast};
  }
  return best;
}

bool is_far(double from, double to, double part) {
  return std::abs(to - from) > part * std::abs(from);
}

// Binary segmentation. A half may hold a shift even where the two halves' levels are alike.
void find_splits(Values values, Values calm, std::size_t offset, std::vector<std::size_t>& places) {
  if (values.size() < kLeastBefore + kLeastAfter) return;
  const Split split = best_split(calm);
  if (!is_far(split.before, split.after, kLeastShift / 2) ||
      std::sqrt(split.contrast) < kLeastSigmas * noise_of(values))
    return;
  find_splits(values.first(split.place), calm.first(split.place), offset, places);
  places.push_back(offset + split.place);
  find_splits(values.subspan(split.place), calm.subspan(split.place), offset + split.place, places);
}

}  // namespace

std::vector<LevelShift> find_shifts(Values values) {
  if (values.size() < kLeastBefore + kLeastAfter) return {};
  std::vector<std::size_t> places;
  find_splits(values, without_spikes(values), 0, places);
  places.push_back(values.size());

  std::vector<LevelShift> shifts;
  std::size_t start = 0;
  for (std::size_t i = 0; i + 1 < places.size(); ++i) {
    const Values before = values.subspan(start, places[i] - start);
    const double from = median_of(before, before.back());
    const double to = median_of(values.subspan(places[i], places[i + 1] - places[i]), from);
    if (!is_far(from, to, kLeastShift)) continue;
    shifts.push_back({places[i], from, to});
    start = places[i];
  }
  return shifts;
}

}  // namespace coord
