// What the samples of a node's GPUs mean: which are busy, and what each attempt used and left.
#pragma once

#include <map>
#include <set>

#include "common/model/attempt.h"
#include "common/model/gpu_sample.h"
#include "common/model/usage.h"

namespace coord {

// A look at all GPUs, and what /proc knew of the processes on them.
struct GpuSighting {
  std::vector<GpuSample> gpus;
  // The attempt of each live process, or 0 for someone else's. One that isn't here may be dead, or
  // in another PID namespace.
  std::map<int, AttemptId> owners;
  std::vector<std::string> holders;  // For each GPU, in words: the processes of no attempt.
  std::map<AttemptId, std::int64_t> host_mib;  // Only now and then.
};

struct GpuUse : Usage {
  Strings warnings;
};

class GpuBook {
 public:
  explicit GpuBook(std::vector<Gpu> gpus);

  void set_busy_percent(int percent) { busy_percent_ = percent; }
  // Only the samples of `look` are new.
  void observe(GpuSighting sighting, const GpuLook& look = {});
  // The state is never Leased: only the LeaseMachine knows of other runs.
  [[nodiscard]] GpuStatus status(std::size_t gpu) const;
  [[nodiscard]] const GpuSample& sample(std::size_t gpu) const { return seen_.gpus[gpu]; }

  // The latest sample gives the idle level of each GPU that had no holder.
  void take(AttemptId attempt, const std::vector<std::size_t>& gpus, const ShardSpec& spec);
  // The attempt's processes are gone, so later samples say nothing of its load.
  void note_exit(AttemptId attempt) { holders_.at(attempt).has_exited = true; }
  // Whether the GPUs of which the attempt is the last holder are at their idle level again.
  [[nodiscard]] bool is_back(AttemptId attempt) const;
  // A GPU that isn't back stays busy while what is left counts as busy.
  GpuUse release(AttemptId attempt);

 private:
  struct Card {
    Gpu gpu;
    int holders = 0;
    bool shared = false;
    std::set<int> idle_pids;
    std::int64_t idle_unexplained_mib = 0;
    std::string left_by;  // The shard whose memory has not come back.
  };
  struct Holder {
    std::string shard;
    std::vector<std::size_t> gpus;
    int share = kWholeGpu;
    bool exclusive = false;
    bool reserves = false;  // Its share comes from `gpu_memory`.
    bool had_neighbours = false;
    bool has_exited = false;
    bool was_seen = false;         // The driver has named a process of it.
    std::int64_t utilisation = 0;  // The sum over `samples`.
    int samples = 0;
    std::set<std::size_t> strayed_to;
    GpuUse use;
  };

  // Memory that no other live process accounts for.
  [[nodiscard]] std::int64_t unexplained_mib(std::size_t gpu) const;
  [[nodiscard]] std::int64_t excess_mib(std::size_t gpu) const;
  [[nodiscard]] bool keeps_too_much(std::size_t gpu) const;
  [[nodiscard]] std::int64_t visibly_foreign_mib(std::size_t gpu) const;
  [[nodiscard]] AttemptId owner_of(const GpuProcess& process) const;
  // None unless the driver names a process of that attempt.
  [[nodiscard]] std::optional<std::int64_t> mib_of(AttemptId attempt, std::size_t gpu) const;
  [[nodiscard]] int overdrawn_share(std::size_t gpu) const;
  void note_use(AttemptId attempt, Holder& holder, std::size_t gpu);

  std::vector<Card> cards_;
  std::map<AttemptId, Holder> holders_;
  GpuSighting seen_;
  int busy_percent_ = kDefaultBusyPercent;
};

}  // namespace coord
