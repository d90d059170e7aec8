// coord-probe: checks and times a collective operation over the ranks of an MPI job.
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "agent/probe/backend.h"
#include "agent/probe/measure.h"

namespace {

int become_nccl_probe(char** argv) {
  std::error_code error;
  const auto program =
      std::filesystem::read_symlink("/proc/self/exe", error).replace_filename("coord-probe-nccl");
  execv(program.c_str(), argv);
  fmt::print(stderr,
             "coord-probe: there is no nccl back end: {}: {}. Build coord where CUDA and NCCL are "
             "installed, with -DCOORD_REQUIRE_NCCL=ON\n",
             program.native(), std::strerror(errno));
  return coord::probe::kExitFailed;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace coord::probe;
  const auto options = parse_options(argc, argv);
  if (!options) return options.error();
  if (options->backend == "nccl") return become_nccl_probe(argv);
  return measure(*options, *make_mpi_backend());
}
