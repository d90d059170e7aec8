#include "common/model/footprint.h"
#include "common/base/pattern.h"

#include <algorithm>

namespace coord {

int Footprint::share_of(const Gpu& gpu) const {
  constexpr int kLoadWithoutRoom = 90;
  const auto measured = mib_on.find(gpu.model);
  const std::int64_t reserved = measured != mib_on.end() ? measured->second : mib;
  if (reserved <= 0 || reserved >= gpu.memory_mib || load >= kLoadWithoutRoom) return kWholeGpu;
  return static_cast<int>((reserved * kWholeGpu + gpu.memory_mib - 1) / gpu.memory_mib);
}

void Footprint::widen_to(const Footprint& other) {
  const auto larger = [](std::int64_t a, std::int64_t b) {
    return a == 0 || b == 0 ? 0 : std::max(a, b);
  };
  for (const auto& [model, size] : other.mib_on) mib_on.emplace(model, mib);
  for (auto& [model, size] : mib_on)
    size = larger(size, other.mib_on.contains(model) ? other.mib_on.at(model) : other.mib);
  mib = larger(mib, other.mib);
  load = std::max(load, other.load);
  host_mib = std::max(host_mib, other.host_mib);
}

std::int64_t reservation_for(std::int64_t peak_mib) {
  // So the margins of a full card come to 15% of it.
  constexpr std::int64_t kPercentInUse = 85;
  // A CUDA context, which a short test may open and close between two samples.
  constexpr std::int64_t kLeastMib = 512;
  return std::max((peak_mib * 100 + kPercentInUse - 1) / kPercentInUse, kLeastMib);
}

bool says_out_of_memory(std::string_view text) {
  static const Pattern words = *Pattern::compile(
      R"((?m)(?i:out of memory)|(MemoryError|ResourceExhaustedError)(:|$)|RESOURCE_EXHAUSTED:|)"
      R"(cudaErrorMemoryAllocation|hipErrorOutOfMemory|CUDA_ERROR_OUT_OF_MEMORY|)"
      R"(_STATUS_ALLOC(ATION)?_FAILED|std::bad_alloc|OOM when allocating|Cannot allocate memory|)"
      R"(Free memory on device.* is less than)");
  return words.found_in(text);
}

}  // namespace coord
