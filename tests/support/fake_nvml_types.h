// NVML's types for the fake library. With the real header, the compiler checks each of the
// library's definitions against NVIDIA's declaration.
#pragma once

#if __has_include(<nvml.h>)
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#else
// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): these are NVML's names.
using nvmlReturn_t = int;
using nvmlMemoryErrorType_t = int;
using nvmlEccCounterType_t = int;
using nvmlComputeMode_t = int;
using nvmlGpuTopologyLevel_t = int;
using nvmlGpuP2PCapsIndex_t = int;
using nvmlGpuP2PStatus_t = int;
using nvmlDevice_t = struct nvmlDevice_st*;
using nvmlEventSet_t = struct nvmlEventSet_st*;

struct nvmlMemory_t {
  unsigned long long total, free, used;
};
struct nvmlMemory_v2_t {
  unsigned version;
  unsigned long long total, reserved, free, used;
};
struct nvmlUtilization_t {
  unsigned gpu, memory;
};
struct nvmlProcessInfo_v1_t {
  unsigned pid;
  unsigned long long usedGpuMemory;
};
struct nvmlProcessInfo_t {
  unsigned pid;
  unsigned long long usedGpuMemory;
  unsigned gpuInstanceId, computeInstanceId;
};
using nvmlEnableState_t = int;

struct nvmlFieldValue_t {
  unsigned fieldId, scopeId;
  long long timestamp, latencyUsec;
  int valueType;
  nvmlReturn_t nvmlReturn;
  union {
    unsigned uiVal;
    unsigned long long ullVal;
  } value;
};

struct nvmlGpuFabricInfo_t {
  unsigned char clusterUuid[16];  // NOLINT(modernize-avoid-c-arrays)
  nvmlReturn_t status;
  unsigned cliqueId;
  unsigned char state;
};

struct nvmlEventData_t {
  nvmlDevice_t device;
  unsigned long long eventType, eventData;
  unsigned gpuInstanceId, computeInstanceId;
};
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
#endif
