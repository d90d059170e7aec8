// `preload`: the fork servers of one run on this node.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "agent/preload/fork_server.h"
#include "agent/process/attempt_context.h"

namespace coord {

// An attempt's wait for a keeper that has a preforked child.
class Fork {
 public:
  Fork(Keepers& keepers, std::shared_ptr<ForkServer> server, Duration limit);

  // Call it before each wait. None while it waits; null if a fresh process must do.
  std::optional<std::unique_ptr<Keeper>> follow(Poller& poller);

 private:
  std::unique_ptr<Keeper> meet_keeper();

  Keepers* keepers_;
  std::shared_ptr<ForkServer> server_;
  Duration limit_;
  Duration deadline_;
  std::optional<keeping::Channel> call_;
};

class Preloader {
 public:
  Preloader(Keepers& keepers, fs::path scratch) : keepers_(keepers), scratch_(std::move(scratch)) {}

  // Whether such an attempt could be forked at all.
  static bool suits(const AttemptContext& context);
  // `test` is what the attempt's keeper will be told to run.
  std::optional<Fork> ask(const AttemptContext& context, const Launch& test);
  // Why shards start afresh. Each reason is given once.
  Strings take_warnings();

 private:
  struct Entry {
    std::shared_ptr<ForkServer> server;
    AttemptId last_use = 0;
    bool is_asked_for = false;  // Otherwise its failure is no news to the user.
  };

  bool make_room();

  Keepers& keepers_;
  fs::path scratch_;
  std::map<Strings, Entry> servers_;  // By all that an import may depend on.
  std::set<Strings> refused_;
  std::set<std::string> told_;
};

}  // namespace coord
