#include "coordinator/store/run_writer.h"

#include <algorithm>

#include "common/os/process.h"
#include "coordinator/store/artifact_budget.h"

namespace coord {
namespace {

// What follows from a step's entries, besides their lines.
struct JournalWrite {
  std::string lines;
  AttemptId last_attempt = 0;
  std::vector<fs::path> new_folders;
  std::vector<AttemptId> to_sync;
  std::vector<AttemptId> closed;
  bool is_last = false;

  JournalWrite(const State& state, std::span<const Entry> entries) : lines(journal_lines(entries)) {
    for (const Entry& entry : entries) {
      if (const auto* started = std::get_if<AttemptStarted>(&entry.event)) {
        last_attempt = started->attempt;
        new_folders.push_back(
            attempt_folder(state.shards[started->turn.shard].spec, started->number));
      } else if (const auto* failing = std::get_if<AttemptFailing>(&entry.event)) {
        to_sync.push_back(failing->attempt);
      } else if (const auto* reported = std::get_if<NodeReported>(&entry.event)) {
        to_sync.push_back(reported->attempt);
      } else if (const auto* ended = std::get_if<AttemptEnded>(&entry.event)) {
        closed.push_back(ended->attempt);
      } else if (std::holds_alternative<RunEnded>(entry.event)) {
        to_sync.push_back(0);
        is_last = true;
      }
    }
  }
};

bool is_bad_name(const Error& error) {
  constexpr std::array kNumbers{ENAMETOOLONG, ENOTDIR, EISDIR, EEXIST, EILSEQ, EINVAL};
  return std::find(kNumbers.begin(), kNumbers.end(), error.number) != kNumbers.end();
}

}  // namespace

struct RunWriter::Disk {
  RunDirectory directory;
  ArtifactBudget budget;
  std::optional<Error> failure;
  bool was_deleted = false;

  void note(const Result<>& done) {
    if (!done && !failure) failure = done.error();
  }

  void restore_if_deleted() {
    if (!directory.was_deleted()) return;
    was_deleted = true;
    note(directory.restore());
  }

  bool write(const JournalWrite& step) {
    // A run that broke off may have left files of attempts that its journal never got.
    for (const fs::path& folder : step.new_folders) remove_tree(directory.path() / folder);
    const Result<> written = directory.append(step.lines);
    note(written);
    if (!failure) restore_if_deleted();
    if (step.is_last) {
      directory.release_room();
    } else if (!failure) {
      note(directory.reserve_room());
    }
    for (const AttemptId attempt : step.to_sync) directory.settle(attempt);
    for (const AttemptId attempt : step.closed) budget.close(attempt);
    return written.has_value();
  }
};

RunWriter::RunWriter(RunDirectory directory)
    : path_(directory.path()), disk_(std::make_shared<Disk>(Disk{std::move(directory)})) {
  std::promise<void> nothing;
  nothing.set_value();
  written_ = nothing.get_future();
}

void RunWriter::post(std::function<Worker::Reply(Disk&)> work) {
  writer_.post([this, disk = disk_, work = std::move(work)] {
    Worker::Reply reply = work(*disk);
    return [this, reply = std::move(reply), failure = disk->failure,
            was_deleted = std::exchange(disk->was_deleted, false)] {
      if (!failure_) failure_ = failure;
      was_deleted_ |= was_deleted;
      if (reply) reply();
    };
  });
}

void RunWriter::append(const State& state, std::span<const Entry> entries) {
  if (entries.empty()) return;
  auto done = std::make_shared<std::promise<void>>();
  written_ = done->get_future();
  post([this, done, step = JournalWrite(state, entries)](Disk& disk) {
    const bool is_written = disk.write(step);
    done->set_value();
    return [this, is_written, attempt = step.last_attempt] {
      has_lost_journal_ |= !is_written;
      if (is_written) last_attempt_ = std::max(last_attempt_, attempt);
    };
  });
}

void RunWriter::append_file(AttemptId attempt, fs::path file, std::string_view bytes) {
  writer_.post_chore([disk = disk_, attempt, file = std::move(file), bytes = std::string(bytes)] {
    const Result<> written = disk->directory.append_file(attempt, file, bytes);
    disk->budget.spend(attempt, bytes.size());
    // A folder that vanishes under it is being deleted, which the journal's next write finds.
    if (!written && !is_bad_name(written.error()) && written.error().number != ENOENT)
      disk->note(written);
  });
}

void RunWriter::remove(fs::path folder) {
  writer_.post_chore([folder = path_ / folder] { remove_tree(folder); });
}

void RunWriter::find_room(ArtifactSizes wanted, std::optional<std::uint64_t> max_bytes,
                          std::function<void(ArtifactRoom)> on_answer) {
  post([=, wanted = std::move(wanted)](Disk& disk) {
    if (!disk.failure) disk.restore_if_deleted();
    const ArtifactRoom room =
        disk.budget.grant(wanted, max_bytes, DiskSpace::of(disk.directory.path()));
    return [=] { on_answer(room); };
  });
}

void RunWriter::store(std::function<void()> on_stored) {
  ++stores_;
  const auto end = [this, on_stored = std::move(on_stored)](const Result<>& synced) {
    --stores_;
    if (!synced && !failure_) failure_ = synced.error();
    if (!failure_) on_stored();
  };
  post([this, end](Disk& disk) {
    return [this, end, files = disk.directory.take_unsynced()] {
      if (files.empty()) return end({});
      syncer_.post([end, files] {
        Result<> synced;
        for (const fs::path& file : files) {
          if (auto one = sync_file(file); !one && one.error().number != ENOENT) synced = one;
        }
        return [end, synced] { end(synced); };
      });
    };
  });
}

void RunWriter::finish(Duration limit) {
  store([] {});
  for (const Duration deadline = monotonic_now() + limit;
       is_storing() && monotonic_now() < deadline; deliver()) {
    Poller poller;
    watch(poller);
    poller.wake_in(deadline - monotonic_now());
    poller.wait();
  }
}

void RunWriter::watch(Poller& poller) const {
  poller.watch(writer_.fd());
  poller.watch(syncer_.fd());
}

void RunWriter::deliver() {
  writer_.deliver();
  syncer_.deliver();
}

}  // namespace coord
