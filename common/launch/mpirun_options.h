// A shard's `launcher_args`, as each MPI's mpirun gets them. One manifest serves both: each mpirun
// is spared the options that only the other understands.
#pragma once

#include <map>

#include "common/base/text.h"

namespace coord::mpi {

// With coord's defaults, and without the options that say how to reach other nodes.
Strings for_open_mpi(const Strings& given, bool is_on_one_host);
Strings for_hydra(const Strings& given);

// Sets the variables that those options give to the ranks.
void export_arguments(const Strings& given, std::map<std::string, std::string>& env);

// A program that doesn't know its launcher runs each rank as a job of its own, and may well pass.
// Each of these variables makes one MPI's MPI_Init fail, for a rank of the other MPI's launcher.
using Refusal = std::pair<const char*, const char*>;
// Open MPI prints the name of the component that it can't find.
inline constexpr Refusal kRefusalOfOpenMpi{"OMPI_MCA_pml",
                                           "this_program_has_Open_MPI_but_mpirun_is_of_MPICH"};
inline constexpr Refusal kRefusalOfMpich{"PMI_PORT",
                                         "this_program_has_MPICH_but_mpirun_is_of_Open_MPI"};

// What to tell the user, if this line of a rank's output shows such a refusal. Otherwise empty.
std::string_view explain_refusal(std::string_view line);

}  // namespace coord::mpi
