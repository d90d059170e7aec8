// What a shard takes of a GPU and its node, so that other shards may have the rest.
#pragma once
#include <map>

#include "common/model/node.h"

namespace coord {

// A whole GPU, in the units of a share.
inline constexpr int kWholeGpu = 1000;

// A GPU's time, in the units of a load. A shard's load is the part that it keeps busy when alone.
inline constexpr int kFullLoad = 100;

struct Footprint {
  bool is_learnt = false;  // `gpu_memory: auto`.
  // What it reserves on each of its GPUs: by the model, or else `mib`. With 0 it takes all.
  std::map<std::string, std::int64_t> mib_on;
  std::int64_t mib = 0;
  int load = 0;               // 0: unknown.
  std::int64_t host_mib = 0;  // Likewise.

  [[nodiscard]] bool is_known() const { return mib > 0 || !mib_on.empty(); }
  [[nodiscard]] int share_of(const Gpu& gpu) const;
  // Grows this footprint until it is enough for either shard.
  void widen_to(const Footprint& other);

  auto operator<=>(const Footprint&) const = default;
  COORD_FIELDS(is_learnt, mib_on, mib, load, host_mib)
};

// A measured peak with its margin.
std::int64_t reservation_for(std::int64_t peak_mib);

// Whether a peak is so high that it may be what a framework sets aside on any card, whatever the
// test needs.
constexpr bool grabs_card(std::int64_t peak_mib, std::int64_t card_mib) {
  return card_mib > 0 && 10 * peak_mib >= 7 * card_mib;
}

// Whether `text` reports a lack of memory, in the words of CUDA, its libraries, the frameworks or
// the host. The mere name of a test or of a constant doesn't count.
bool says_out_of_memory(std::string_view text);

}  // namespace coord
