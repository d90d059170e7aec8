// From one process's stacks to a few words: the user's calls, and the collective that they wait in.
#pragma once

#include "agent/hangs/stacks.h"
#include "common/model/rank_stacks.h"

namespace coord {

struct Whereabouts {
  std::string collective;
  std::vector<CallSite> calls;
  bool in_users_code = false;  // Otherwise `calls` are a library's.
};

// Of the thread that is in a collective, or else of the main one, which comes first.
Whereabouts find_whereabouts(const std::vector<ThreadStack>& threads, bool is_python,
                             const Suspect& process, const fs::path& root);

}  // namespace coord
