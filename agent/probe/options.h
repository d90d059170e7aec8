// The command line of coord-probe.
#pragma once

#include <string>
#include <tl/expected.hpp>

#include "agent/probe/collective.h"

namespace coord::probe {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;

struct Options {
  std::string backend;
  std::string operation_name = "all_reduce";
  Operation operation = Operation::AllReduce;
  std::size_t min_bytes = 1 << 10;
  std::size_t max_bytes = 64 << 20;
  int iterations = 20;
};

// After --help or a mistake, it has printed what there is to say, and gives the exit code.
tl::expected<Options, int> parse_options(int argc, char** argv);

}  // namespace coord::probe
