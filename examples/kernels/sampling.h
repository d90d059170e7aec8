#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tinylm {

// The indices of the `k` largest scores, best first. Of equal scores the earlier comes first.
std::vector<std::size_t> top_k(std::span<const float> scores, std::size_t k);

// The fewest tokens, best first, whose probabilities add up to at least `mass`.
std::vector<std::size_t> top_p(std::span<const float> probabilities, float mass);

}  // namespace tinylm
