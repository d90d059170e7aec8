// A stand-in for libnvidia-ml.so.1. $FAKE_NVML is a word for each GPU: ok, no_memory, mig, lost or
// no_permission. Or it is no_driver, mismatch or crash, for a library that doesn't start.
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

// With the real header, the compiler checks each definition below against NVIDIA's declaration.
#if __has_include(<nvml.h>)
#include <nvml.h>
#else
using nvmlReturn_t = int;
using nvmlDevice_t = struct nvmlDevice_st*;
struct nvmlMemory_t {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};
#endif

namespace {

std::vector<std::string>& words() {
  static std::vector<std::string> all = [] {
    const char* text = std::getenv("FAKE_NVML");
    std::istringstream stream(text != nullptr ? text : "");
    std::vector<std::string> read;
    for (std::string word; stream >> word;) read.push_back(word);
    return read;
  }();
  return all;
}

const std::string& kind_of(nvmlDevice_t device) { return *reinterpret_cast<std::string*>(device); }

nvmlReturn_t status(int code) { return static_cast<nvmlReturn_t>(code); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NVML's names.
extern "C" {

nvmlReturn_t nvmlInit_v2() {
  const std::string first = words().empty() ? "" : words().front();
  if (first == "crash") std::abort();
  if (first == "no_driver") std::puts("WARNING: the toolkit's stub prints a banner like this");
  return status(first == "no_driver" ? 9 : first == "mismatch" ? 18 : 0);
}

nvmlReturn_t nvmlShutdown() { return status(0); }

const char* nvmlErrorString(nvmlReturn_t result) {
  switch (static_cast<int>(result)) {
    case 4: return "Insufficient Permissions";
    case 9: return "Driver Not Loaded";
    case 15: return "GPU is lost";
    case 18: return "Driver/library version mismatch";
    default: return "Unknown Error";
  }
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int* count) {
  *count = words().size();
  return status(0);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t* device) {
  if (index >= words().size()) return status(2);
  *device = reinterpret_cast<nvmlDevice_t>(&words()[index]);
  return status(words()[index] == "lost" ? 15 : words()[index] == "no_permission" ? 4 : 0);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned int length) {
  const auto index = static_cast<int>(&kind_of(device) - words().data());
  std::snprintf(uuid, length, "GPU-a%d000000-1111-2222-3333-444444444444", index);
  return status(0);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t /*device*/, char* name, unsigned int length) {
  std::snprintf(name, length, "Fake H100");
  return status(0);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  if (kind_of(device) == "no_memory") return status(3);
  *memory = {81559ULL << 20, 81000ULL << 20, 559ULL << 20};
  return status(0);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned int* current,
                                  unsigned int* pending) {
  if (kind_of(device) != "mig") return status(3);
  *current = *pending = 1;
  return status(0);
}
}
// NOLINTEND(readability-identifier-naming)
