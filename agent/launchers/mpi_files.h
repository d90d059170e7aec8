// The folder through which an agent talks to coord-mpi, which starts mpirun and each rank.
#pragma once

#include <sys/un.h>

#include "agent/process/keeper_channel.h"
#include "common/os/files.h"

namespace coord::mpi {

inline constexpr const char* kFolderVariable = "COORD_MPI_FOLDER";
// mpirun knows a node only as this and its seat.
inline constexpr std::string_view kHostPrefix = "coord-seat-";

// Each has its own command line. Hydra is the launcher of MPICH, and of the MPIs made from that.
enum class Mpirun { OpenMpi, Hydra };
COORD_ENUM_NAMES(Mpirun, "open-mpi", "hydra")

// A Launch whose `argv` holds the arguments for that kind of mpirun.
inline fs::path arguments_file(const fs::path& folder, Mpirun kind) {
  return folder / fmt::format("{}.json", name_of(kind));
}

inline fs::path launch_file(const fs::path& folder, std::string_view rank) {
  return folder / fmt::format("rank-{}.json", rank);
}

// Holds the rank's wait status, then " cut" if it had been told to end.
inline fs::path exit_file(const fs::path& folder, std::string_view rank) {
  return folder / fmt::format("rank-{}.exit", rank);
}

inline constexpr std::string_view kEndedPrefix = "ended ";

// Takes a datagram for each daemon: the host, a newline, and the script. And one for each rank that
// ends by itself: kEndedPrefix and its number.
inline sockaddr_un request_address(const fs::path& folder) {
  return keeping::address_of(folder / "requests");
}

}  // namespace coord::mpi
