// What `coord init` sees in a repository. It only reads files, and runs nothing.
#pragma once

#include "common/base/text.h"
#include "common/os/files.h"

namespace coord {

// All paths are relative to the root.
struct ProjectFiles {
  fs::path root;
  Strings own;       // Neither built nor borrowed.
  Strings built;     // In a CMake build folder.
  Strings borrowed;  // The folders with other projects' code.

  // Empty if it is missing or too large to be written by hand.
  [[nodiscard]] std::string text_of(const std::string& file) const;
};

ProjectFiles list_project(const fs::path& root);

// A file that shows that the project uses GPUs. Empty if there is none.
std::string find_gpu_use(const ProjectFiles& files);

struct PytestSurvey {
  Strings paths;  // Globs. Empty if the project has no such tests.
  Strings exclude;
  Strings left_out;              // Folders of examples and the like, with files named like tests.
  bool leaves_doctests = false;  // A bare `pytest` would run some outside `paths`.
  std::string python;            // Of its virtual environment, if it has one.
};

PytestSurvey survey_pytest(const ProjectFiles& files);

struct NativeSurvey {
  std::string ctest;               // A build folder.
  bool needs_build = false;        // That folder doesn't exist yet.
  Strings other_ctest;             // Folders with tests that `ctest` doesn't reach.
  bool has_unbuilt_ctest = false;  // CMake files add tests, and `ctest` is empty.
  bool uses_mpi = false;
  Strings gtest;  // Globs of the programs that CTest doesn't run.
  bool has_unbuilt_gtest = false;
};

NativeSurvey survey_native(const ProjectFiles& files);

}  // namespace coord
