#include "agent/probe/options.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>

namespace coord::probe {
namespace {

// MPI counts elements in an int.
constexpr std::size_t kLargestBytes = std::size_t{4} << 30;

CLI::Option* add_size(CLI::App& app, const std::string& flag, std::size_t& bytes,
                      const std::string& help) {
  return app.add_option(flag, bytes, help)
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(sizeof(float), kLargestBytes).description(""))
      ->type_name("SIZE");
}

}  // namespace

tl::expected<Options, int> parse_options(int argc, char** argv) {
  const std::map<std::string, Operation> operations{{"all_reduce", Operation::AllReduce},
                                                    {"all_gather", Operation::AllGather},
                                                    {"reduce_scatter", Operation::ReduceScatter},
                                                    {"broadcast", Operation::Broadcast},
                                                    {"send_recv", Operation::SendRecv}};
  Options options;
  CLI::App app("Checks and times a collective operation. Start it with mpirun.", "coord-probe");
  app.add_option("--backend", options.backend, "mpi for host memory, nccl for GPU memory")
      ->required()
      ->check(CLI::IsMember({"mpi", "nccl"}));
  app.add_option("--op", options.operation_name, "The operation (default: all_reduce)")
      ->check(CLI::IsMember(operations));
  const CLI::Option* min =
      add_size(app, "--min-bytes", options.min_bytes, "The smallest size (default: 1KiB)");
  const CLI::Option* max =
      add_size(app, "--max-bytes", options.max_bytes, "The largest size (default: 64MiB)");
  app.add_option("--iterations", options.iterations, "Timed operations for each size (default: 20)")
      ->check(CLI::Range(1, 1'000'000));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return tl::unexpected(app.exit(error) == 0 ? 0 : kExitUsage);
  }
  if (min->empty()) options.min_bytes = std::min(options.min_bytes, options.max_bytes);
  if (max->empty()) options.max_bytes = std::max(options.min_bytes, options.max_bytes);
  if (options.min_bytes > options.max_bytes) {
    fmt::print(stderr, "--min-bytes: {} is more than --max-bytes, {}; swap them\n",
               options.min_bytes, options.max_bytes);
    return tl::unexpected(kExitUsage);
  }
  options.operation = operations.at(options.operation_name);
  return options;
}

}  // namespace coord::probe
