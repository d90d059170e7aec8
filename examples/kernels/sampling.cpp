#include "sampling.h"

#include <algorithm>
#include <numeric>

namespace tinylm {

std::vector<std::size_t> top_k(std::span<const float> scores, std::size_t k) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return scores[a] > scores[b]; });
  order.resize(std::min(k, order.size()));
  return order;
}

std::vector<std::size_t> top_p(std::span<const float> probabilities, float mass) {
  std::vector<std::size_t> order = top_k(probabilities, probabilities.size());
  std::size_t count = 0;
  float sum = 0;
  while (count < order.size() && sum < mass) sum += probabilities[order[count++]];
  order.resize(count);
  return order;
}

}  // namespace tinylm
