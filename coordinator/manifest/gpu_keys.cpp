#include "coordinator/manifest/gpu_keys.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/base/size.h"
#include "common/launch/gpu_vendors.h"
#include "coordinator/manifest/limits.h"

namespace coord::manifest {
namespace {

// A card reports less than the size that it is sold with.
constexpr double kMemoryAllowance = 0.95;

std::optional<Capability> parse_least_capability(std::string_view text) {
  if (text.starts_with(">=")) text = trim(text.substr(2));
  const std::size_t dot = text.find('.');
  const auto major = parse_number<std::uint8_t>(text.substr(0, dot));
  const auto minor =
      parse_number<std::uint8_t>(dot == std::string_view::npos ? "0" : text.substr(dot + 1));
  // "80" is nvcc's way to write 8.0, and would fit no GPU.
  if (!major || !minor || (dot == std::string_view::npos && *major >= 30)) return std::nullopt;
  return Capability{*major, *minor};
}

}  // namespace

void read_gpus(Reader& in, const Value& value, Draft& draft) {
  const auto text = in.text(value);
  if (!text) return;
  Demand& demand = draft.spec.demand;
  const double number = parse_number<double>(trim(*text)).value_or(-1);
  if (trim(*text) == "all") {
    demand.all_gpus = true;
  } else if (number > 0 && number < 1) {
    // The addend keeps a product like 0.29 * 1000 from falling just short.
    demand.share = std::clamp(static_cast<int>(number * kWholeGpu + 1e-6), 1, kWholeGpu - 1);
  } else if (number >= 0 && number <= kMaxGpus && number == std::floor(number)) {
    demand.gpus = static_cast<int>(number);
  } else if (parse_size(*text)) {
    in.refuse_text(value, *text, "a size goes into \"gpu_memory\"; \"gpus\" counts GPUs");
  } else {
    in.refuse_text(
        value, *text,
        fmt::format("it takes a whole number from 0 to {}, a share of one GPU like 0.25, "
                    "or all",
                    kMaxGpus));
  }
}

void read_gpu_memory(Reader& in, const Value& value, Draft& draft) {
  constexpr double kMostMib = 1 << 30;
  const auto text = in.text(value);
  if (!text || *text == "none") return;
  const double mib = std::ceil(parse_size(*text).value_or(0) / kMiB);
  if (*text == "auto") {
    draft.spec.demand.footprint = Footprint{.is_learnt = true};
  } else if (mib > 0 && mib <= kMostMib) {
    draft.spec.demand.footprint = Footprint{.mib = static_cast<std::int64_t>(mib)};
  } else {
    in.refuse_text(value, *text,
                   "it takes what a shard needs of each GPU, like 8GiB; auto, to learn that; or "
                   "none, for whole GPUs");
  }
}

void settle_footprint(ShardSpec& spec) {
  Demand& demand = spec.demand;
  if (!demand.footprint) return;
  if (!demand.footprint->is_learnt && demand.gpus > 0) {
    const double least = static_cast<double>(demand.footprint->mib) * kMemoryAllowance;
    demand.needs.memory_mib = std::max(demand.needs.memory_mib, static_cast<std::int64_t>(least));
    demand.share = kWholeGpu;
  }
  // Neighbours would spoil a measurement, and a share that the user has chosen stands.
  if (demand.gpus == 0 || demand.exclusive || demand.all_gpus || !spec.metrics.empty() ||
      demand.share < kWholeGpu)
    demand.footprint.reset();
}

void read_memory(Reader& in, const Value& value, Draft& draft) {
  const auto text = in.text(value);
  if (!text) return;
  if (const auto bytes = parse_size(*text)) {
    draft.spec.demand.needs.memory_mib =
        static_cast<std::int64_t>(std::ceil(*bytes * kMemoryAllowance / kMiB));
  } else {
    in.refuse_text(value, *text, "it takes the least size of each GPU, like 40GiB, 40GB or 512MiB");
  }
}

void read_capability(Reader& in, const Value& value, Draft& draft) {
  const auto text = in.text(value);
  if (!text) return;
  if (const auto capability = parse_least_capability(trim(*text))) {
    draft.spec.demand.needs.capability = *capability;
  } else {
    in.refuse_text(value, *text,
                   "it takes the least compute capability, like 8.0 or \">=8.0\"; \"model\" picks "
                   "one kind of GPU");
  }
}

void read_vendor(Reader& in, const Value& value, Draft& draft) {
  const auto text = in.text(value);
  if (!text) return;
  if (find_vendor(*text) != nullptr) {
    draft.spec.demand.needs.vendor = *text;
  } else {
    in.refuse_text(value, *text, "it takes nvidia or amd");
  }
}

std::string gpus_as_written(const Demand& demand) {
  if (demand.all_gpus) return "all";
  if (demand.share == kWholeGpu) return std::to_string(demand.gpus);
  return fmt::format("{}", static_cast<double>(demand.share) / kWholeGpu);
}

}  // namespace coord::manifest
