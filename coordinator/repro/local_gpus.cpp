#include "coordinator/repro/local_gpus.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "common/base/json_fields.h"
#include "common/os/files.h"
#include "common/os/host.h"
#include "common/os/process.h"

namespace coord {
namespace {

// As `coord gpus --json` has them.
struct ListedGpu {
  std::string id;
  std::string uuid;
  std::string model;
  std::int64_t memory_mib = 0;
  std::string capability;
  std::string state;
  std::string reason;
  std::string vendor;

  COORD_FIELDS(id, uuid, model, memory_mib, capability, state, reason, vendor)
};

struct GpuListing {
  std::vector<ListedGpu> gpus;
  COORD_FIELDS(gpus)
};

Result<GpuListing> list_local_gpus() {
  const auto ran = capture({.argv = {program_folder() / "coord-agent", "gpus", "--json"}},
                           std::chrono::minutes(2));
  COORD_TRY(ran);
  if (!ran->succeeded()) return fail("`coord gpus` failed: {}", trim(ran->err));
  return from_json_text<GpuListing>(ran->out);
}

Gpu gpu_of(const ListedGpu& listed) {
  const auto version = split(listed.capability, '.');
  Gpu gpu{listed.id, listed.uuid, listed.model, listed.memory_mib};
  gpu.vendor = listed.vendor;
  if (version.size() == 2) {
    gpu.capability = {parse_number<int>(version[0]).value_or(0),
                      parse_number<int>(version[1]).value_or(0)};
  }
  return gpu;
}

// The lock that an agent takes, in agent/leases/lease_folder.h. Empty if someone else has it.
Result<Fd> try_lease(std::string name, int kind) {
  const fs::path folder = lock_folder();
  std::replace(name.begin(), name.end(), '/', '_');
  const fs::path file = folder / name;
  (void)make_folders(folder.parent_path());
  // Open to all users from the start.
  const mode_t mask = umask(0);
  mkdir(folder.c_str(), 01777);
  (void)open_file(file, O_RDONLY | O_CREAT | O_EXCL, 0444);
  umask(mask);
  auto fd = open_file(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
  COORD_TRY(fd);
  if (flock(fd->get(), kind | LOCK_NB) == 0) return fd;
  if (errno == EWOULDBLOCK) return Fd();
  return fail("can't lock {}: {}", quote(file.native()), system_error_text());
}

}  // namespace

Result<LocalGpus> take_local_gpus(const Demand& demand, int count, const std::string& model) {
  LocalGpus held;
  if (count == 0 && !demand.exclusive) return held;
  auto listing = count > 0 ? list_local_gpus() : GpuListing{};
  COORD_TRY(listing);
  auto node = try_lease("node", demand.exclusive ? LOCK_EX : LOCK_SH);
  COORD_TRY(node);
  if (!*node) {
    return fail(
        "another run is using this machine, and its shard or this one is `exclusive`\n  hint: wait "
        "for that run, or use --print");
  }
  held.leases.push_back(std::move(*node));
  std::stable_partition(listing->gpus.begin(), listing->gpus.end(),
                        [&](const ListedGpu& gpu) { return gpu.model == model; });
  std::string obstacles;
  for (const ListedGpu& listed : listing->gpus) {
    if (std::ssize(held.gpus) == count) break;
    std::string obstacle;
    if (listed.state != "ok") {
      obstacle = fmt::format("is {}: {}", listed.state, listed.reason);
    } else if (!demand.needs.met_by(gpu_of(listed))) {
      obstacle = "doesn't meet `requires`";
    } else {
      auto lease = try_lease(listed.uuid, LOCK_EX);
      COORD_TRY(lease);
      if (*lease) {
        held.leases.push_back(std::move(*lease));
        held.gpus.push_back(gpu_of(listed));
        continue;
      }
      obstacle = "is leased to another run";
    }
    obstacles += fmt::format("\n  GPU {} {}", one_line(listed.id), one_line(obstacle));
  }
  if (std::ssize(held.gpus) == count) return held;
  return fail(
      "the shard needs {}, and this machine has {} free{}\n  hint: --print gives a script to run "
      "elsewhere; `coord gpus` shows this machine's GPUs",
      count_of(count, "GPU"), held.gpus.size(), obstacles);
}

}  // namespace coord
