find_path(COORD_NVML_INCLUDE nvml.h HINTS ENV CUDA_HOME ENV CONDA_PREFIX
  PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)

# A stand-in for the driver's library, which the tests put on LD_LIBRARY_PATH.
function(coord_fake_nvml name folder)
  add_library(${name} SHARED fake_nvml.cpp)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  if(COORD_NVML_INCLUDE)
    target_include_directories(${name} SYSTEM PRIVATE ${COORD_NVML_INCLUDE})
  endif()
endfunction()

coord_fake_nvml(fake_nvml fake-nvml)
coord_fake_nvml(fake_nvml_old fake-nvml-old)
target_compile_definitions(fake_nvml_old PRIVATE FAKE_NVML_OLD)
add_dependencies(fake_nvml fake_nvml_old)
