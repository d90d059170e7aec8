option(COORD_REQUIRE_NCCL "Fail if coord-probe can't be built with its NCCL back end" OFF)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)

# Only headers and libraries are needed, no nvcc. NVIDIA's wheels lack the links without a version.
# NVIDIA calls the servers with Arm cores sbsa.
string(REPLACE aarch64 sbsa cuda_target targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
set(places HINTS ENV NCCL_HOME ENV CUDA_HOME ENV CONDA_PREFIX PATHS /usr/local/cuda
  PATH_SUFFIXES include lib64 lib ${cuda_target}/include ${cuda_target}/lib)
find_path(COORD_CUDA_INCLUDE cuda_runtime_api.h ${places})
find_path(COORD_NCCL_INCLUDE nccl.h ${places})
find_library(COORD_CUDA_LIBRARY NAMES cudart libcudart.so.13 libcudart.so.12 NAMES_PER_DIR ${places})
find_library(COORD_NCCL_LIBRARY NAMES nccl libnccl.so.2 NAMES_PER_DIR ${places})

set(missing "")
if(NOT MPI_CXX_FOUND)
  list(APPEND missing "MPI (Debian: libopenmpi-dev)")
endif()
if(NOT COORD_CUDA_INCLUDE OR NOT COORD_CUDA_LIBRARY)
  list(APPEND missing "the CUDA runtime (set CUDA_HOME)")
endif()
if(NOT COORD_NCCL_INCLUDE OR NOT COORD_NCCL_LIBRARY)
  list(APPEND missing "NCCL (set NCCL_HOME)")
endif()
list(JOIN missing ", " missing)
if(missing AND COORD_REQUIRE_NCCL)
  message(FATAL_ERROR "COORD_REQUIRE_NCCL is on, but coord-probe lacks ${missing}")
elseif(NOT MPI_CXX_FOUND)
  message(STATUS "Leaving out coord-probe, for lack of ${missing}")
  return()
endif()

# None of coord's libraries, so that the probe needs little in a container.
add_library(agent_probe STATIC collective.cpp measure.cpp options.cpp world.cpp)
set_target_properties(agent_probe PROPERTIES UNITY_BUILD ${COORD_UNITY})
coord_optimise(-O1 agent_probe)
target_include_directories(agent_probe PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(agent_probe PUBLIC MPI::MPI_CXX fmt::fmt tl::expected PRIVATE CLI11::CLI11)
coord_program(coord-probe "main.cpp;mpi_backend.cpp" agent_probe)

if(missing)
  message(STATUS "Leaving out coord-probe's NCCL back end, for lack of ${missing}")
  file(REMOVE ${COORD_BIN_DIR}/coord-probe-nccl)
else()
  add_library(nccl_headers INTERFACE)
  target_include_directories(nccl_headers SYSTEM INTERFACE
    ${COORD_NCCL_INCLUDE} ${COORD_CUDA_INCLUDE})
  # A program of its own, so that coord-probe starts where these libraries are missing.
  coord_program(coord-probe-nccl "nccl_main.cpp;nccl_backend.cpp"
    agent_probe nccl_headers ${COORD_NCCL_LIBRARY} ${COORD_CUDA_LIBRARY})
  add_dependencies(coord-probe coord-probe-nccl)
endif()

# From here, since the targets for MPI are known only below this folder.
if(COORD_TESTS AND NOT COORD_FUZZ)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/e2e/fixtures/mpi fixtures)
endif()
