// What the tests of a node share and one of them can use up: disk space and process ids. A node
// that is short of either takes no work until it is back, and names the test that holds it.
#pragma once

#include <sys/types.h>

#include <functional>

#include "common/base/text.h"
#include "common/os/files.h"
#include "common/os/poller.h"

namespace coord {

class Supplies {
 public:
  // An attempt on this node.
  struct Consumer {
    std::string shard;
    pid_t keeper = 0;
    std::vector<fs::path> folders;
  };
  using Consumers = std::vector<Consumer>;

  // `disks` are the folders in which attempts get their own.
  Supplies(std::string node, std::vector<fs::path> disks, std::function<Consumers()> consumers)
      : node_(std::move(node)), disks_(std::move(disks)), consumers_(std::move(consumers)) {}

  // Looks now, and returns what the node is short of. Empty if it has enough.
  std::string check();
  // For a process that could not be forked. Returns the shortage.
  std::string note_lack_of_pids();
  // Call it before each wait. It ends a shortage that is over.
  void watch(Poller& poller);

  [[nodiscard]] const std::string& shortage() const { return shortage_; }

 private:
  [[nodiscard]] const fs::path* full_disk() const;
  std::string note(std::string shortage);

  std::string node_;
  std::vector<fs::path> disks_;
  std::function<Consumers()> consumers_;
  std::string shortage_;
  Duration next_look_{};
};

}  // namespace coord
