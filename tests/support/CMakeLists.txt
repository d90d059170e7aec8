# A stand-in for the driver's library, which the tests put on LD_LIBRARY_PATH.
add_library(fake_nvml SHARED fake_nvml.cpp)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake-nvml)

find_path(COORD_NVML_INCLUDE nvml.h HINTS ENV CUDA_HOME ENV CONDA_PREFIX
  PATH_SUFFIXES include targets/x86_64-linux/include)
if(COORD_NVML_INCLUDE)
  target_include_directories(fake_nvml SYSTEM PRIVATE ${COORD_NVML_INCLUDE})
endif()
