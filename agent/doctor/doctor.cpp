#include "agent/doctor/doctor.h"

#include <cstdio>
#include <map>

#include "agent/doctor/cuda.h"
#include "agent/doctor/programs.h"
#include "agent/doctor/system.h"
#include "agent/gpu/inventory.h"
#include "common/launch/gpu_vendors.h"
#include "common/model/run_rules.h"

namespace coord {
namespace {

constexpr std::string_view kDoctorHelp =
    R"(Checks that this node can run GPU tests, and gives a fix for each finding.
Usage: coord doctor

It looks at the driver and the GPUs, CUDA's start-up, MPI, /dev/shm, limits, the container
engine, the debugger and the lock folder. It changes nothing and contacts no other machine.

Exits with 1 if it finds a problem, and with 0 if it finds only warnings or nothing.

Options:
  -h,--help                   Print this help message and exit
)";

std::string_view level_name(Checkup::Level level) {
  switch (level) {
    case Checkup::Level::Ok: return "ok";
    case Checkup::Level::Warning: return "warning";
    case Checkup::Level::Problem: break;
  }
  return "problem";
}

int examine_node() {
  std::map<Checkup::Level, std::size_t> counts;
  const auto show = [&](std::string_view subject, const Checkups& findings) {
    for (const Checkup& finding : findings) {
      ++counts[finding.level];
      fmt::print("{:9}{}: {}\n", level_name(finding.level), subject, one_line(finding.text));
      if (!finding.fix.empty()) fmt::print("{:9}fix: {}\n", "", one_line(finding.fix));
    }
    // The next check may take a while.
    std::fflush(stdout);
  };
  DriverChild driver;
  const GpuInventory inventory = find_gpus(driver);
  driver.drop();
  show("GPUs", check_gpus(inventory));
  const GpuVendor& vendor = vendor_of(inventory.gpus);
  const bool has_device_files = vendor.shared_device != nullptr;
  show(has_device_files ? "devices" : "CUDA",
       {has_device_files ? check_device_files(inventory) : check_cuda(inventory)});
  show("MPI", {check_mpi()});
  show("/dev/shm", {check_shared_memory()});
  show("open files", {check_open_files()});
  show("locked memory", {check_locked_memory()});
  show("processes", {check_process_limit()});
  show("containers", check_containers(!inventory.gpus.empty() && !has_device_files));
  show("debugger", {check_debugger()});
  show("ptrace", {check_ptrace()});
  show("lock folder", {check_lock_folder()});
  const std::size_t problems = counts[Checkup::Level::Problem];
  fmt::print("\n{}, {}\n", count_of(problems, "problem"),
             count_of(counts[Checkup::Level::Warning], "warning"));
  return problems > 0 ? 1 : 0;
}

}  // namespace

int run_doctor(const Strings& arguments) {
  if (arguments.empty()) return examine_node();
  if (contains(arguments, "--help") || contains(arguments, "-h")) {
    fmt::print("{}", kDoctorHelp);
    return 0;
  }
  fmt::print(stderr, "error: {} was not expected\n  hint: `coord doctor --help` shows the usage\n",
             quote(arguments.front()));
  return kUsageExitCode;
}

}  // namespace coord
