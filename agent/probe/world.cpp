#include "agent/probe/world.h"

#include <mpi.h>

#include <cstdio>
#include <cstdlib>

#include "agent/probe/options.h"

namespace coord::probe {

World World::join() {
  World world;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world.size);
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, world.rank, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &world.local_rank);
  MPI_Comm_free(&node);
  return world;
}

Result<> World::check_size() const {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "WORLD_SIZE", "NNODES"}) {
    const char* value = std::getenv(name);
    const long launched = value != nullptr ? std::strtol(value, nullptr, 10) : 0;
    if (size > 1 || launched <= 1) continue;
    return fail(
        "{} is {}, but MPI finds no other rank. Use `launcher: mpi`, with the mpirun of the MPI "
        "that coord-probe was built with",
        name, launched);
  }
  return {};
}

void World::abort(const Error& error) const {
  std::fflush(stdout);
  fmt::print(stderr, "coord-probe: rank {}: {}\n", rank, error.message);
  if (size > 1) {
    MPI_Abort(MPI_COMM_WORLD, kExitFailed);
  } else {
    MPI_Finalize();
  }
  std::_Exit(kExitFailed);
}

}  // namespace coord::probe
