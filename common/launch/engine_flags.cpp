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

// By default it would also hand on the agent's variables and its home, with the packages there.
Strings apptainer_flags(const EngineHost& host) {
  Strings flags{"--cleanenv", "--no-eval", "--no-home"};
  // Otherwise root needs capabilities that it lacks inside another container.
  if (host.is_root) flags.emplace_back("--userns");
  if (!host.gpus.empty()) flags.emplace_back(host.vendor->apptainer_flag);
  return flags;
}

}  // namespace

Strings engine_flags(Engine engine, const Strings& args, const EngineHost& host) {
  if (engine == Engine::Apptainer) return apptainer_flags(host);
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
  const auto sets_memlock = [](const std::string& arg) { return contains(arg, "memlock="); };
  if (engine == Engine::Docker && host.raises_memlock && std::ranges::none_of(args, sets_memlock))
    flags.emplace_back(kUnlimitedMemlock);
  if (engine == Engine::Docker && !chooses_user(args)) {
    for (const std::string& group : host.groups) flags.push_back("--group-add=" + group);
  }
  add_gpu_flags(flags, engine, host);
  return flags;
}

bool chooses_user(const Strings& args) {
  return has_option(args, "--user") || has_option(args, "-u") || has_option(args, "--userns");
}

bool sees_all_gpus(Engine engine, const Strings& args) {
  return engine == Engine::Apptainer || has_option(args, "--privileged");
}

std::string apptainer_image(const std::string& image) {
  const bool is_path = image.starts_with('/') || image.starts_with('.') || image.ends_with('/') ||
                       image.ends_with(".sif");
  const bool is_uri =
      contains(image, "://") || contains(image, "-archive:") || image.starts_with("docker-daemon:");
  return is_path || is_uri ? image : "docker://" + image;
}

std::string engine_csv_field(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string field = "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

}  // namespace coord
