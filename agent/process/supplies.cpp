#include "agent/process/supplies.h"

#include <sys/stat.h>

#include <algorithm>
#include <future>
#include <map>
#include <thread>

#include "agent/process/tree.h"
#include "common/os/disk_space.h"
#include "common/os/process.h"

namespace coord {
namespace {

constexpr Duration kBetweenLooksAtSupplies = std::chrono::milliseconds(200);

// A thread takes a process id, so this meets every limit: a cgroup's, the user's and the kernel's.
bool has_spare_pids() {
  constexpr std::size_t kWanted = 4;
  std::vector<std::jthread> threads;
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  bool has_them = true;
  try {
    while (threads.size() < kWanted) threads.emplace_back([released] { released.wait(); });
  } catch (const std::system_error&) {
    has_them = false;
  }
  release.set_value();
  return has_them;
}

struct Holdings {
  std::uint64_t bytes = 0;
  std::uint64_t files = 0;
};

// It runs between heartbeats, so it counts only so many files.
Holdings holdings_in(const std::vector<fs::path>& folders) {
  constexpr std::uint64_t kMostFiles = 20'000;
  Holdings held;
  for (const fs::path& folder : folders) {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, error), end;
         entry != end && held.files < kMostFiles; entry.increment(error)) {
      struct stat status {};
      if (lstat(entry->path().c_str(), &status) != 0) continue;
      held.bytes += static_cast<std::uint64_t>(status.st_blocks) * 512;
      ++held.files;
    }
  }
  return held;
}

// Names the one that holds the most, if that is at least `enough`, and otherwise all of them.
std::string name_consumer(const Supplies::Consumers& consumers, std::uint64_t enough,
                          const std::function<std::uint64_t(const Supplies::Consumer&)>& held_by) {
  std::multimap<std::uint64_t, std::string, std::greater<>> shards;
  for (const Supplies::Consumer& one : consumers) shards.emplace(held_by(one), one.shard);
  if (shards.empty()) return "";
  if (shards.begin()->first >= enough)
    return fmt::format("; {} holds the most", shards.begin()->second);
  Strings ids;
  for (const auto& [held, id] : shards) ids.push_back(id);
  return "; these shards are running there: " + shorten(join(ids, ", "), 300);
}

}  // namespace

const fs::path* Supplies::full_disk() const {
  const auto full = std::find_if(disks_.begin(), disks_.end(), [](const fs::path& folder) {
    return DiskSpace::of(folder).is_full();
  });
  return full == disks_.end() ? nullptr : &*full;
}

std::string Supplies::check() {
  const fs::path* folder = full_disk();
  if (folder == nullptr) return has_spare_pids() ? "" : note_lack_of_pids();
  if (!shortage_.empty()) return note(shortage_);
  constexpr std::uint64_t kManyFiles = 100;
  const DiskSpace disk = DiskSpace::of(*folder);
  const auto held_by = [&](const Consumer& one) {
    const Holdings held = holdings_in(one.folders);
    return disk.has_inodes ? held.bytes : held.files;
  };
  return note(fmt::format(
      "no space is left on the disk of {} on {}{}", folder->native(), node_,
      name_consumer(consumers_(), disk.has_inodes ? disk.capacity / 20 : kManyFiles, held_by)));
}

std::string Supplies::note_lack_of_pids() {
  if (!shortage_.empty()) return note(shortage_);
  constexpr std::uint64_t kManyPids = 8;
  const std::vector<Descendant> processes = find_descendants();
  const auto held_by = [&](const Consumer& one) {
    std::set<pid_t> tree{one.keeper};
    std::uint64_t pids = 0;
    for (const Descendant& process : processes) {
      if (!tree.contains(process.parent)) continue;
      tree.insert(process.pid);
      pids += process.threads;
    }
    return pids;
  };
  return note(fmt::format("no process ids are left on {}{}", node_,
                          name_consumer(consumers_(), kManyPids, held_by)));
}

std::string Supplies::note(std::string shortage) {
  next_look_ = monotonic_now() + kBetweenLooksAtSupplies;
  return shortage_ = std::move(shortage);
}

void Supplies::watch(Poller& poller) {
  if (shortage_.empty()) return;
  if (monotonic_now() >= next_look_)
    note(full_disk() == nullptr && has_spare_pids() ? "" : shortage_);
  poller.wake_in(next_look_ - monotonic_now());
}

}  // namespace coord
