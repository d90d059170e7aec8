// What was measured of an attempt's GPUs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace coord {

struct Usage {
  std::optional<std::int64_t> peak_gpu_mib;  // On any one of them.
  std::vector<unsigned> xids;                // That they reported meanwhile: ascending, each once.

  int gpu_load = 0;                // Their mean utilisation, if it had them to itself.
  std::int64_t peak_host_mib = 0;  // Of its processes on one node.

  // Takes in the usage of another GPU, node or moment.
  void add(const Usage& more) {
    peak_gpu_mib = std::max(peak_gpu_mib, more.peak_gpu_mib);
    gpu_load = std::max(gpu_load, more.gpu_load);
    peak_host_mib = std::max(peak_host_mib, more.peak_host_mib);
    for (const unsigned code : more.xids) {
      const auto place = std::lower_bound(xids.begin(), xids.end(), code);
      if (place == xids.end() || *place != code) xids.insert(place, code);
    }
  }
};

}  // namespace coord
