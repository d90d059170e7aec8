// The descendants of this process. As a subreaper it keeps them all, whatever they do to detach.
#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

#include "common/base/text.h"

namespace coord {

void become_subreaper();

struct Descendant {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string started;  // Tells it from a later process with the same id.
  std::string name;
  bool is_zombie = false;
  bool is_stopped = false;
  int threads = 1;
};

// Parents come before their children. Leaves out `spared` and all below them.
std::vector<Descendant> find_descendants(const std::set<pid_t>& spared = {});

// The process and its ancestors. Empty if it is dead, or unknown here.
std::vector<pid_t> lineage_of(pid_t pid);

// The memory of a process and all below it, without the files that they map.
std::int64_t private_mib_under(pid_t pid);

// Does nothing if the id has passed to another process.
void send_signal(const Descendant& process, int signal);

// Kills and reaps the descendants outside `spared`. Blocks, for a second at most.
void kill_strays(const std::set<pid_t>& spared);

}  // namespace coord
