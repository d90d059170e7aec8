// The folder in which the runs of all users keep their leases and tickets. Each is a flock on a
// file, so it ends with its last holder.
#pragma once

#include "agent/core/lease_store.h"
#include "common/os/files.h"
#include "common/os/poller.h"

namespace coord {

// A ticket is live while this, or a copy of its descriptor, is open.
class PostedTicket {
 public:
  PostedTicket(fs::path file, Fd lock) : file_(std::move(file)), lock_(std::move(lock)) {}
  PostedTicket(const PostedTicket&) = delete;
  PostedTicket& operator=(const PostedTicket&) = delete;
  ~PostedTicket();

  [[nodiscard]] int fd() const { return lock_.get(); }
  [[nodiscard]] bool was_removed() const { return !is_still_at(lock_, file_); }

 private:
  fs::path file_;
  Fd lock_;
};

struct Lease {
  std::string name;
  bool is_shared = false;
  Fd lock;
};

class LeaseFolder {
 public:
  LeaseFolder();

  // For a ticket that takes its place in the order now, whenever it is posted.
  [[nodiscard]] std::string next_name() const;
  Result<std::unique_ptr<PostedTicket>> post(const Ticket& ticket) const;
  // The live tickets of other agents, oldest first.
  [[nodiscard]] std::vector<Ticket> others() const;
  // Null if someone else has it.
  [[nodiscard]] Result<std::shared_ptr<Lease>> try_lease(const std::string& name, bool shared);
  // Takes a lease again whose file was removed. False if someone else was quicker.
  bool restore(Lease& lease);
  // Calls `on_removal` when a file here is removed, as by a cleaner of temporary files.
  void watch(Poller& poller, std::function<void()> on_removal);

 private:
  Result<> make() const;
  void guard();
  [[nodiscard]] fs::path file_of(std::string lease) const;
  // Calls `fill` on a new file that all may read, and only then gives it its name.
  Result<Fd> publish(const fs::path& file, const std::function<Result<>(int)>& fill) const;

  fs::path folder_;
  std::string agent_;
  Fd guarded_;
  Fd removals_;
};

}  // namespace coord
