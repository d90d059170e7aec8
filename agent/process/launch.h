// Describes a process of an attempt, and starts it.
#pragma once

#include "common/base/fields.h"
#include "common/os/files.h"
#include "common/os/process.h"

namespace coord {

// A process to start.
struct Launch {
  Strings argv;
  Environment env;
  std::string cwd;
  std::string output;   // The file or FIFO for its output.
  std::string capture;  // If set, standard output goes here instead.

  COORD_FIELDS(argv, env, cwd, output, capture)
};

Result<pid_t> start(const Launch& launch, bool new_group);

Result<> save_launch(const fs::path& file, const Launch& launch);
Result<Launch> load_launch(const fs::path& file);

// Adds a folder to a variable such as PYTHONPATH.
void prepend_path(Environment& env, const std::string& name, const fs::path& folder);

}  // namespace coord
