// The processes of a hung attempt, as /proc shows them.
#pragma once

#include <sys/types.h>

#include "common/base/text.h"
#include "common/os/files.h"

namespace coord {

struct Suspect {
  pid_t pid = 0;
  int depth = 0;
  bool has_children = false;
  std::string name;
  std::string program;  // The name of its executable file.
  std::string command;
  std::string state;  // Like "S (sleeping)".
  std::string wchan;

  [[nodiscard]] bool is_zombie() const { return state.starts_with('Z'); }
  [[nodiscard]] bool is_python() const { return program.starts_with("python"); }
  [[nodiscard]] bool is_shell() const;
  [[nodiscard]] fs::path proc() const;
  [[nodiscard]] std::string heading() const;
};

// All below `ancestor` but this process, each followed by its own descendants.
std::vector<Suspect> find_suspects(pid_t ancestor);

std::string process_tree_text(const std::vector<Suspect>& suspects);

// The entries of a folder of /proc that are named by a number, in order.
std::vector<int> numbered_entries(const fs::path& folder);

}  // namespace coord
