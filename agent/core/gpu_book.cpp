#include "agent/core/gpu_book.h"

#include <algorithm>

namespace coord {
namespace {

// The driver's own use wavers. Any CUDA context is several times this.
constexpr std::int64_t kSlackMib = 64;

}  // namespace

GpuBook::GpuBook(std::vector<Gpu> gpus) {
  for (Gpu& gpu : gpus) cards_.push_back({std::move(gpu)});
  seen_.gpus.resize(cards_.size());
  seen_.holders.resize(cards_.size());
}

void GpuBook::observe(GpuSighting sighting, const GpuLook& look) {
  seen_ = std::move(sighting);
  seen_.gpus.resize(cards_.size());
  seen_.holders.resize(cards_.size());
  for (std::size_t gpu = 0; gpu < cards_.size(); ++gpu) {
    Card& card = cards_[gpu];
    card.gpu.fault = sample(gpu).fault;
    if (!look.gpus.empty() && std::ranges::count(look.gpus, gpu) == 0) continue;
    if (sample(gpu).used_mib && !keeps_too_much(gpu)) card.left_by.clear();
    for (auto& [attempt, holder] : holders_) note_use(attempt, holder, gpu);
  }
}

AttemptId GpuBook::owner_of(const GpuProcess& process) const {
  const auto owner = seen_.owners.find(process.pid);
  return owner == seen_.owners.end() ? 0 : owner->second;
}

std::optional<std::int64_t> GpuBook::mib_of(AttemptId attempt, std::size_t gpu) const {
  std::optional<std::int64_t> used;
  for (const GpuProcess& process : sample(gpu).processes) {
    if (owner_of(process) == attempt && process.used_mib)
      used = used.value_or(0) + *process.used_mib;
  }
  return used;
}

void GpuBook::note_use(AttemptId attempt, Holder& holder, std::size_t gpu) {
  const bool is_given = std::find(holder.gpus.begin(), holder.gpus.end(), gpu) != holder.gpus.end();
  for (const GpuProcess& process : sample(gpu).processes) {
    if (owner_of(process) != attempt) continue;
    // A shard has the node to itself so that it may choose its GPUs.
    if (!is_given && !holder.exclusive && holder.strayed_to.insert(gpu).second) {
      holder.use.warnings.push_back(fmt::format("its process {} used GPU {}, which it wasn't given",
                                                process.pid, cards_[gpu].gpu.id));
    }
  }
  if (!is_given) return;
  holder.use.add({.xids = sample(gpu).xids});
  if (const auto host = seen_.host_mib.find(attempt); host != seen_.host_mib.end())
    holder.use.add({.peak_host_mib = host->second});
  if (const auto utilisation = sample(gpu).utilisation; utilisation && !holder.has_exited) {
    holder.utilisation += *utilisation;
    ++holder.samples;
  }

  std::optional<std::int64_t> used = mib_of(attempt, gpu);
  holder.was_seen |= used.has_value();
  // In a container the driver's pids may mean nothing, so the GPU's growth counts instead.
  if (const auto all = sample(gpu).used_mib; !used && all && !holder.had_neighbours) {
    used = std::max<std::int64_t>(unexplained_mib(gpu) - cards_[gpu].idle_unexplained_mib, 0);
  }
  holder.use.add({.peak_gpu_mib = used});
}

std::int64_t GpuBook::unexplained_mib(std::size_t gpu) const {
  std::int64_t mib = sample(gpu).used_mib.value_or(0);
  for (const GpuProcess& process : sample(gpu).processes) {
    if (seen_.owners.contains(process.pid) || cards_[gpu].idle_pids.contains(process.pid))
      mib -= process.used_mib.value_or(0);
  }
  return mib;
}

std::int64_t GpuBook::excess_mib(std::size_t gpu) const {
  const std::int64_t excess = unexplained_mib(gpu) - cards_[gpu].idle_unexplained_mib;
  return sample(gpu).used_mib && excess > kSlackMib ? excess : 0;
}

// Some machines go on counting the pages of a process that has gone.
bool GpuBook::keeps_too_much(std::size_t gpu) const {
  return excess_mib(gpu) > 0 &&
         is_busy(cards_[gpu].gpu, sample(gpu).used_mib.value_or(0), busy_percent_);
}

std::int64_t GpuBook::visibly_foreign_mib(std::size_t gpu) const {
  std::int64_t mib = 0;
  for (const GpuProcess& process : sample(gpu).processes) {
    if (seen_.owners.contains(process.pid) && owner_of(process) == 0)
      mib += process.used_mib.value_or(0);
  }
  return mib;
}

// In steps, so that the status doesn't change with every sample.
int GpuBook::overdrawn_share(std::size_t gpu) const {
  constexpr int kStep = kWholeGpu / 20;
  const std::int64_t card_mib = cards_[gpu].gpu.memory_mib;
  std::int64_t overdrawn = 0;
  std::int64_t unclaimed = sample(gpu).used_mib.value_or(0);
  for (const auto& [attempt, holder] : holders_) {
    if (std::ranges::count(holder.gpus, gpu) == 0) continue;
    if (!holder.reserves) return 0;
    const std::int64_t reserved = card_mib * holder.share / kWholeGpu;
    // Where the driver names no process of a holder, assume that it uses what it reserved.
    const std::int64_t used = mib_of(attempt, gpu).value_or(reserved);
    overdrawn += std::max<std::int64_t>(used - reserved, 0);
    unclaimed -= used;
  }
  if (cards_[gpu].holders == 0 || card_mib == 0) return 0;
  overdrawn += std::max<std::int64_t>(unclaimed, 0);
  return static_cast<int>(overdrawn * kWholeGpu / card_mib) / kStep * kStep;
}

GpuStatus GpuBook::status(std::size_t gpu) const {
  const Card& card = cards_[gpu];
  if (!card.gpu.fault.empty()) return {GpuState::Quarantined, card.gpu.fault};
  if (card.holders > 0 && !card.shared) return {};
  if (!card.left_by.empty()) {
    return {GpuState::Busy,
            fmt::format("the memory that {} left has not come back; --busy-above is {}%",
                        card.left_by, busy_percent_)};
  }
  std::int64_t foreign = sample(gpu).used_mib.value_or(0);
  for (const GpuProcess& process : sample(gpu).processes) {
    if (owner_of(process) != 0) foreign -= process.used_mib.value_or(0);
  }
  // While shards share the GPU, memory without a visible owner may be theirs.
  if (card.holders > 0) foreign = visibly_foreign_mib(gpu);
  if (!is_busy(card.gpu, foreign, busy_percent_)) return {.overdrawn = overdrawn_share(gpu)};
  // A percentage, so that the status doesn't change with every sample.
  const std::string& who = seen_.holders[gpu];
  return {GpuState::Busy,
          fmt::format("{}% of its memory is held by {}; --busy-above is {}%",
                      100 * foreign / card.gpu.memory_mib,
                      who.empty() ? "processes that can't be seen from here" : who, busy_percent_)};
}

void GpuBook::take(AttemptId attempt, const std::vector<std::size_t>& gpus, const ShardSpec& spec) {
  const Demand& demand = spec.demand;
  holders_[attempt] = {spec.id, gpus, demand.share, demand.exclusive, demand.footprint.has_value()};
  for (const std::size_t gpu : gpus) {
    Card& card = cards_[gpu];
    if (card.holders++ > 0) {
      for (auto& [other, holder] : holders_)
        holder.had_neighbours |= std::ranges::count(holder.gpus, gpu) > 0;
      continue;
    }
    card.shared = demand.share < kWholeGpu;
    card.idle_pids.clear();
    for (const GpuProcess& process : sample(gpu).processes) card.idle_pids.insert(process.pid);
    // Without a level to go by, nothing can be called a leak.
    card.idle_unexplained_mib = sample(gpu).used_mib ? unexplained_mib(gpu) : card.gpu.memory_mib;
  }
}

bool GpuBook::is_back(AttemptId attempt) const {
  const std::vector<std::size_t>& gpus = holders_.at(attempt).gpus;
  return std::all_of(gpus.begin(), gpus.end(), [&](std::size_t gpu) {
    return cards_[gpu].holders > 1 || !cards_[gpu].gpu.fault.empty() || excess_mib(gpu) == 0;
  });
}

GpuUse GpuBook::release(AttemptId attempt) {
  Holder holder = std::move(holders_.extract(attempt).mapped());
  for (const std::size_t gpu : holder.gpus) {
    Card& card = cards_[gpu];
    if (--card.holders > 0 || !card.gpu.fault.empty() || excess_mib(gpu) == 0) continue;
    if (keeps_too_much(gpu)) card.left_by = holder.shard;
    holder.use.warnings.push_back(fmt::format(
        "{} MiB of the memory of GPU {} did not come back after this shard{} ended; {}",
        excess_mib(gpu), card.gpu.id, holder.share < kWholeGpu ? " and the others on that GPU" : "",
        keeps_too_much(gpu)
            ? "the GPU gets no tests while the memory in use is over --busy-above"
            : "the memory in use is within --busy-above, so it counts as the new idle level"));
  }
  // The card's growth shows this attempt's use only if it had no neighbour.
  if (holder.had_neighbours && !holder.was_seen) holder.use.peak_gpu_mib.reset();
  if (!holder.had_neighbours && holder.samples > 0)
    holder.use.gpu_load = std::max(1, static_cast<int>(holder.utilisation / holder.samples));
  return std::move(holder.use);
}

}  // namespace coord
