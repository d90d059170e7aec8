// Writes a live run's directory from a thread of its own, in the order of the calls, so that a slow
// disk holds up no heartbeat. What must follow a write waits for it: see `last_attempt`, `written`
// and `store`.
#pragma once

#include <future>

#include "common/model/messages.h"
#include "common/os/poller.h"
#include "common/os/worker.h"
#include "coordinator/store/run_directory.h"

namespace coord {

class RunWriter {
 public:
  explicit RunWriter(RunDirectory directory);

  [[nodiscard]] const fs::path& path() const { return path_; }

  // `state` has had the entries applied.
  void append(const State& state, std::span<const Entry> entries);
  // Both paths are relative to the run directory. A name that no file can have only loses that
  // file.
  void append_file(AttemptId attempt, fs::path file, std::string_view bytes);
  void remove(fs::path folder);
  void find_room(ArtifactSizes wanted, std::optional<std::uint64_t> max_bytes,
                 std::function<void(ArtifactRoom)> on_answer);

  // The latest attempt whose start is in the journal.
  [[nodiscard]] AttemptId last_attempt() const { return last_attempt_; }
  [[nodiscard]] bool has_lost_journal() const { return has_lost_journal_; }
  // For another thread: ready when all up to the latest `append` has been written, or has failed.
  [[nodiscard]] std::shared_future<void> written() const { return written_; }
  // Calls back when all so far is written, and its results are synced; after a failure, never.
  void store(std::function<void()> on_stored);
  [[nodiscard]] bool is_storing() const { return stores_ > 0; }
  [[nodiscard]] bool is_writing() const { return !writer_.idle(); }
  // Stores everything. Blocks.
  void finish(Duration limit);

  // The first write or sync that failed.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
  // The directory was deleted since the last call, and has been made again around the journal.
  bool take_deletion() { return std::exchange(was_deleted_, false); }

  void watch(Poller& poller) const;
  void deliver();

 private:
  struct Disk;
  // `work` has the disk to itself, and returns what this thread then does.
  void post(std::function<Worker::Reply(Disk&)> work);

  fs::path path_;
  std::shared_ptr<Disk> disk_;
  Worker writer_;
  Worker syncer_;  // No start waits for a sync.
  std::shared_future<void> written_;
  AttemptId last_attempt_ = 0;
  int stores_ = 0;
  std::optional<Error> failure_;
  bool has_lost_journal_ = false;
  bool was_deleted_ = false;
};

}  // namespace coord
