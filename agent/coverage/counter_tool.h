// A tool that reads the counters of compiled code.
#pragma once

#include <functional>
#include <memory>

#include "agent/process/attempt_context.h"
#include "common/coverage/source_coverage.h"

namespace coord {

// What a tool is to read.
struct Counters {
  std::vector<fs::path> build;  // The folders that hold the objects.
  // The counter files that the tests wrote, each with the folder that it is relative to. None: the
  // tool lists the lines of all objects, with counts of 0.
  std::vector<std::pair<fs::path, std::string>> files;
  fs::path work;  // An empty folder.
  std::string program;
};

// Takes a source file by its absolute path where it was compiled.
using OnSourceFile = std::function<void(const fs::path&, FileCoverage)>;

struct CounterTool {
  std::string_view program;
  std::string_view compiler_flags;
  // The commands that print the report. They run where the tests did, as in their container.
  Result<std::vector<Strings>> (*plan)(const AttemptContext& context, const Counters& counters);
  // Fails if what those wrote to standard error means that the report is wrong.
  Result<> (*check)(std::string_view errors, bool succeeded);
  Result<> (*read)(const fs::path& report, const OnSourceFile& on_file);
};

const CounterTool& gcov_tool();
const CounterTool& llvm_tool();

// One line of `gcov --json-format --stdout`.
Result<> read_gcov_json(std::string_view json, const OnSourceFile& on_file);

// The regular files in build folders, without those that CMake makes to try the compiler.
std::vector<fs::path> built_files(const std::vector<fs::path>& folders);

}  // namespace coord
