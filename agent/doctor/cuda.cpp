#include "agent/doctor/cuda.h"

#include <dlfcn.h>

#include <unistd.h>
#include <algorithm>
#include <array>
#include <map>

#include "common/base/json_fields.h"
#include "common/launch/gpu_vendors.h"
#include "common/model/attempt.h"
#include "common/os/files.h"
#include "common/os/process.h"

namespace coord {
namespace {

// A driver without persistence mode takes seconds for each GPU.
constexpr Duration kCudaLimit = std::chrono::seconds(60);
constexpr int kCudaStub = 34;
constexpr int kCudaNoDevice = 100;
constexpr const char* kResetGpu =
    "look for errors in `dmesg`; then reset the GPU (nvidia-smi -r, rocm-smi --gpureset) or reboot";
constexpr const char* kInstallDriver =
    "for GPU tests, install NVIDIA's driver or start the container with --gpus all; to try coord "
    "without GPUs, use --simulate";

struct CudaStart {
  std::string load_error;
  int status = 0;
  std::string status_name;
  int devices = 0;
  int version = 0;

  COORD_FIELDS(load_error, status, status_name, devices, version)
};

struct KnownCudaError {
  int status;
  const char* name;  // The stub library can't name its own error.
  const char* fix;
};

constexpr std::array<KnownCudaError, 8> kKnownCudaErrors{{
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "lift the limit on address space (ulimit -v), or free memory"},
    {kCudaStub, "CUDA_ERROR_STUB_LIBRARY",
     "take the toolkit's stubs folder out of LD_LIBRARY_PATH"},
    {46, "CUDA_ERROR_DEVICE_UNAVAILABLE",
     "check the compute mode (nvidia-smi -q -d COMPUTE), and who holds the GPU"},
    {kCudaNoDevice, "CUDA_ERROR_NO_DEVICE",
     "check CUDA_VISIBLE_DEVICES, and that this user may open /dev/nvidia*"},
    {802, "CUDA_ERROR_SYSTEM_NOT_READY",
     "start nvidia-fabricmanager, in the same version as the driver"},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
     "reboot if the driver was updated; else take the other libcuda out of LD_LIBRARY_PATH"},
    {804, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
     "remove the cuda-compat package, or update the driver"},
    {999, "CUDA_ERROR_UNKNOWN",
     "check that /dev/nvidia-uvm exists (nvidia-modprobe -u -c0); else reload nvidia_uvm or "
     "reboot"},
}};

template <class... Args>
int call_cuda(void* library, const char* name, Args... args) {
  constexpr int kNotFound = 500;
  const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(library, name));
  return function != nullptr ? function(args...) : kNotFound;
}

CudaStart start_cuda() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) return {.load_error = dlerror()};
  CudaStart start{.status = call_cuda(library, "cuInit", 0U)};
  if (start.status == 0) start.status = call_cuda(library, "cuDeviceGetCount", &start.devices);
  call_cuda(library, "cuDriverGetVersion", &start.version);
  const char* name = nullptr;
  if (call_cuda(library, "cuGetErrorName", start.status, &name) == 0 && name != nullptr)
    start.status_name = name;
  return start;
}

Result<CudaStart> start_cuda_in_child() {
  const auto child = capture(
      {.argv = {program_folder() / "coord-agent", std::string(kStartCudaArgument)}}, kCudaLimit);
  COORD_TRY(child);
  if (child->timed_out) return fail("cuInit did not return in {}", format_duration(kCudaLimit));
  if (!child->succeeded()) {
    return fail("the process that called cuInit {}",
                ExitStatus::from_wait_status(child->wait_status).describe());
  }
  return from_json_text<CudaStart>(split(trim(child->out), '\n').back());
}

Checkup explain_cuda_error(const CudaStart& start, bool expects_gpus) {
  std::string name = start.status_name;
  std::string fix = kResetGpu;
  for (const KnownCudaError& known : kKnownCudaErrors) {
    if (known.status != start.status) continue;
    if (name.empty()) name = known.name;
    fix = known.fix;
  }
  const bool is_absent =
      !expects_gpus && (start.status == kCudaNoDevice || start.status == kCudaStub);
  return (is_absent ? Checkup::warning : Checkup::problem)(
      fmt::format("start-up failed with {} ({})", name.empty() ? "an error" : name, start.status),
      fix);
}

std::string driver_fix(std::string note) {
  std::transform(note.begin(), note.end(), note.begin(),
                 [](unsigned char letter) { return std::tolower(letter); });
  if (contains(note, "mismatch"))
    return "reboot, so that the kernel module and the driver's libraries have one version";
  if (contains(note, "permission"))
    return "let this user open /dev/nvidia*, and check the container's or the job's devices";
  if (contains(note, "not loaded") || contains(note, "libnvidia-ml"))
    return "install NVIDIA's driver and load it (modprobe nvidia); give a container --gpus all";
  if (contains(note, "cuda_visible_devices")) return "correct or unset CUDA_VISIBLE_DEVICES";
  if (contains(note, "_visible_devices")) return "correct or unset that variable";
  if (contains(note, "prohibited")) return "allow programs on it (nvidia-smi -c DEFAULT)";
  if (contains(note, "fabric"))
    return "start nvidia-fabricmanager, in the same version as the driver";
  if (contains(note, "mig")) return "create MIG instances, or turn MIG off (nvidia-smi -mig 0)";
  return kResetGpu;
}

}  // namespace

int print_cuda_start() {
  // A library may have left half a line.
  fmt::print("\n{}\n", to_json_text(start_cuda()));
  return 0;
}

Checkups check_gpus(const GpuInventory& inventory) {
  Checkups findings;
  std::map<std::string, int> models;
  for (const Gpu& gpu : inventory.gpus) {
    if (gpu.fault.empty()) {
      ++models[gpu.model];
    } else {
      findings.push_back(Checkup::problem(
          fmt::format("GPU {} ({}): {}", gpu.id, gpu.uuid, gpu.fault), driver_fix(gpu.fault)));
    }
    if (!gpu.warning.empty()) {
      findings.push_back(Checkup::warning(fmt::format("GPU {} {}", gpu.id, gpu.warning),
                                          "if the count keeps growing, have the card replaced"));
    }
  }
  Strings parts;
  for (const auto& [model, count] : models) parts.push_back(fmt::format("{} x {}", count, model));
  if (!parts.empty()) {
    if (!inventory.driver.empty()) parts.push_back("driver " + inventory.driver);
    findings.insert(findings.begin(), Checkup::ok(join(parts, ", ")));
  }
  const std::string& note = inventory.note;
  if (inventory.faulty) {
    findings.push_back(Checkup::problem(note, driver_fix(note)));
  } else if (inventory.gpus.empty()) {
    const bool has_driver = !inventory.driver.empty() || contains(note, "_VISIBLE_DEVICES");
    findings.push_back(
        Checkup::warning(note.empty() ? "none" : fmt::format("none ({})", note),
                         has_driver && !note.empty() ? driver_fix(note) : kInstallDriver));
  } else if (!note.empty()) {
    findings.push_back(Checkup::warning(note, driver_fix(note)));
  }
  return findings;
}

Checkup check_device_files(const GpuInventory& inventory) {
  Strings files{vendor_of(inventory.gpus).shared_device};
  for (const Gpu& gpu : inventory.gpus) files.push_back(gpu.device_file);
  for (const std::string& file : files) {
    if (access(file.c_str(), R_OK | W_OK) == 0) continue;
    const std::string reason = system_error_text();
    return Checkup::problem(fmt::format("can't open {}: {}", file, reason),
                            "add this user to the groups render and video; give a container "
                            "--device=/dev/kfd --device=/dev/dri");
  }
  return Checkup::ok(fmt::format("this user may open {}", join(files, ", ")));
}

Checkup check_cuda(const GpuInventory& inventory) {
  const Result<CudaStart> start = start_cuda_in_child();
  if (!start) return Checkup::problem(start.error().message, kResetGpu);
  const bool expects_gpus = !inventory.gpus.empty();
  if (!start->load_error.empty()) {
    const std::string text = "can't load the driver's library: " + start->load_error;
    if (!expects_gpus) return Checkup::warning(text, kInstallDriver);
    return Checkup::problem(text,
                            "install the driver's libcuda.so.1; give a container "
                            "NVIDIA_DRIVER_CAPABILITIES=compute,utility");
  }
  if (start->status != 0) return explain_cuda_error(*start, expects_gpus);
  return Checkup::ok(fmt::format("starts, and sees {}; the driver supports CUDA {}.{}",
                                 count_of(start->devices, "device"), start->version / 1000,
                                 start->version % 1000 / 10));
}

}  // namespace coord
