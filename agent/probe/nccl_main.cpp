// coord-probe-nccl: what `coord-probe --backend nccl` turns into. Only this links CUDA and NCCL.
#include "agent/probe/backend.h"
#include "agent/probe/measure.h"

int main(int argc, char** argv) {
  using namespace coord::probe;
  const auto options = parse_options(argc, argv);
  if (!options) return options.error();
  if (options->backend == "nccl") return measure(*options, *make_nccl_backend());
  fmt::print(stderr, "coord-probe-nccl has only the nccl back end; start coord-probe instead\n");
  return kExitUsage;
}
