#include "common/launch/engine_flags.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/launch/gpu_vendors.h"

namespace coord {
namespace {

bool has_option(const Strings& args, std::string_view name) {
  return std::any_of(args.begin(), args.end(),
                     [&](std::string_view arg) { return arg.substr(0, arg.find('=')) == name; });
}

void add_gpu_flags(Strings& flags, Engine engine, const EngineHost& host) {
  const GpuVendor& vendor = *host.vendor;
  const bool has_files = vendor.shared_device != nullptr;
  if (engine == Engine::Docker && !host.gpus.empty() && !has_files)
    return flags.push_back("--gpus=" + engine_csv_field("device=" + join(host.gpus, ",")));
  // Or NVIDIA's container runtime would obey an image that asks for all GPUs.
  flags.emplace_back("--env=NVIDIA_VISIBLE_DEVICES=void");
  for (const std::string& gpu : host.gpus)
    flags.push_back(has_files ? "--device=" + gpu
                              : fmt::format("--device={}={}", vendor.cdi_kind, gpu));
  if (!has_files || host.gpus.empty()) return;
  flags.push_back(fmt::format("--device={}", vendor.shared_device));
  if (engine == Engine::Docker && !host.device_group.empty())
    flags.push_back("--group-add=" + host.device_group);
}

}  // namespace

Strings engine_flags(Engine engine, const Strings& args, const EngineHost& host) {
  Strings flags{"--rm", "--no-healthcheck", "--security-opt=label=disable"};
  const auto add = [&](const std::string& name, const std::string& value,
                       std::string_view rival = "-") {
    if (!has_option(args, name) && !has_option(args, rival)) flags.push_back(name + "=" + value);
  };
  add("--network", "host", "--net");
  add("--shm-size", host.shm_size, "--ipc");
  // What it writes must belong to the node's user, who is root inside Podman.
  add("--user", engine == Engine::Podman ? "0:0" : host.user, "--userns");
  add("--pids-limit", "-1");
  if (engine == Engine::Podman) add("--http-proxy", "false");
  // NCCL and RDMA pin memory. Podman hands on the agent's limit, and would drop the site's others.
  const auto sets_memlock = [](const std::string& arg) { return contains(arg, "memlock="); };
  if (engine == Engine::Docker && std::none_of(args.begin(), args.end(), sets_memlock))
    flags.emplace_back("--ulimit=memlock=-1:-1");
  add_gpu_flags(flags, engine, host);
  return flags;
}

bool sees_all_gpus(const Strings& args) { return has_option(args, "--privileged"); }

std::string engine_csv_field(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string field = "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace coord
