#include "agent/containers/engine.h"

#include <unistd.h>

#include <sys/stat.h>
#include <algorithm>
#include <mutex>

#include "agent/containers/helpers.h"
#include "common/base/hash.h"
#include "common/launch/engine_flags.h"

namespace coord {
namespace {

constexpr Duration kQuestionLimit = std::chrono::seconds(10);

struct Client {
  Engine engine = Engine::Docker;
  std::string program;
};

// Debian's and Fedora's podman-docker, which would take Docker's flag for GPUs and give none.
bool is_podman_in_disguise(const fs::path& program) {
  std::error_code error;
  return fs::canonical(program, error).filename() == "podman" ||
         contains(read_file(program, 4 << 10).value_or(""), "/podman ");
}

// Asked once: Docker's client is often installed where its daemon isn't, or not for this user.
bool daemon_answers(const std::string& docker, const Environment& env) {
  static const bool answers = [&] {
    const auto ran = capture(
        {.argv = {docker, "version", "--format={{.Server.Version}}"}, .env = env}, kQuestionLimit);
    // By its words, since the agent's loop may reap it before its status is read.
    return ran && !ran->timed_out && (ran->err.empty() || !trim(ran->out).empty());
  }();
  return answers;
}

Result<Client> find_client(std::optional<Engine> wanted, const Environment& env) {
  const auto docker = find_program("docker", env, "/");
  const auto podman = find_program("podman", env, "/");
  if (docker && wanted != Engine::Podman) {
    if (is_podman_in_disguise(*docker)) return Client{Engine::Podman, *docker};
    if (wanted || !podman || daemon_answers(*docker, env)) return Client{Engine::Docker, *docker};
  }
  if (podman && wanted != Engine::Docker) return Client{Engine::Podman, *podman};
  return fail("{} on the PATH of its agent; install it, or choose nodes with `requires: labels`",
              wanted ? fmt::format("there is no {}", name_of(*wanted))
                     : "there is neither docker nor podman");
}

// Rootless Podman leaves a process that all of its later commands share. So that must not start
// under one attempt's keeper, which would end it.
void start_podmans_namespace(const Client& client, const Environment& env) {
  static std::once_flag once;
  if (client.engine != Engine::Podman || geteuid() == 0) return;
  std::call_once(once, [&] {
    (void)capture({.argv = {client.program, "unshare", "true"}, .env = env, .new_session = true},
                  kQuestionLimit);
  });
}

Result<Strings> mount_flags(const AttemptContext& context, const ContainerSpec& spec) {
  std::map<fs::path, std::pair<fs::path, bool>> mounts;  // By target; true for read-only.
  const auto helpers = helper_files();
  COORD_TRY(helpers);
  for (const auto& [target, source] : *helpers) mounts[target] = {source, true};
  if (!lies_under(program_folder(), context.folders.root))
    mounts[program_folder()] = {program_folder(), true};
  for (const fs::path& folder :
       {context.in_root("."), fs::path(context.folders.out), context.scratch})
    mounts[folder] = {folder, false};
  for (const Mount& mount : spec.mounts) {
    const fs::path source = context.in_root(mount.source.resolve(context.folders));
    if (!path_exists(source)) return fail("its mount {} doesn't exist", quote(source.native()));
    const fs::path target =
        mount.target.empty() ? source : context.in_root(mount.target.resolve(context.folders));
    mounts[target] = {source, mount.read_only};
  }
  Strings flags;
  for (const auto& [target, mount] : mounts) {
    flags.push_back(
        fmt::format("--mount=type=bind,{},{}{}", engine_csv_field("source=" + mount.first.native()),
                    engine_csv_field("target=" + target.native()), mount.second ? ",ro=true" : ""));
  }
  return flags;
}

EngineHost engine_host(const AttemptContext& context, const NodeInfo& node) {
  // As on a node, half of the memory. It is a limit, and reserves nothing.
  const auto half_mib = (sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) >> 21;
  EngineHost host{.user = fmt::format("{}:{}", geteuid(), getegid()),
                  .shm_size = fmt::format("{}m", std::max<long>(half_mib, 1024))};
  if (node.inventory.simulated) return host;
  host.vendor = &vendor_of(context.assignment.gpus);
  for (const Gpu& gpu : context.assignment.gpus) {
    host.gpus.push_back(host.vendor->shared_device != nullptr ? gpu.device_file : gpu.uuid);
    if (struct stat file{}; stat(gpu.device_file.c_str(), &file) == 0)
      host.device_group = std::to_string(file.st_gid);
  }
  return host;
}

}  // namespace

Result<ContainerPlan> plan_container(const AttemptContext& context, const NodeInfo& node,
                                     Environment env) {
  const ContainerSpec spec = context.spec().container.value_or(ContainerSpec{});
  const auto client = find_client(spec.engine, env);
  COORD_TRY(client);
  const auto mounts = mount_flags(context, spec);
  COORD_TRY(mounts);
  start_podmans_namespace(*client, env);
  ContainerPlan plan{.engine = std::string(name_of(client->engine)),
                     .image = spec.image,
                     .name = "coord-" + random_token(),
                     .socket = context.scratch / "keeper"};
  const Strings keeper = in_container({program_folder() / "coord-keeper", plan.socket});
  const Strings args = context.resolve(spec.args);
  Strings argv{client->program,
               "run",
               "--name=" + plan.name,
               "--label=coord.node=" + node.name,
               "--entrypoint=" + keeper.front(),
               "--workdir=/"};
  for (const Strings& more :
       {engine_flags(client->engine, args, engine_host(context, node)), *mounts, args,
        Strings{spec.image}, Strings(keeper.begin() + 1, keeper.end())}) {
    argv.insert(argv.end(), more.begin(), more.end());
  }
  plan.run = {.argv = std::move(argv),
              .env = env,
              .cwd = context.folders.root,
              .output = context.scratch / "engine.log"};
  plan.remove = {.argv = {client->program, "rm", "--force", "--volumes", plan.name},
                 .env = std::move(env),
                 .cwd = "/",
                 .output = "/dev/null"};
  if (client->engine == Engine::Podman)
    plan.remove.argv.insert(plan.remove.argv.end() - 1, {"--ignore", "--time=0"});
  return plan;
}

void number_gpus_inside(AttemptContext& context) {
  const Strings args = context.resolve(context.spec().container.value_or(ContainerSpec{}).args);
  const char* folder = vendor_of(context.assignment.gpus).device_folder;
  const auto adds_gpus = [&](const std::string& arg) { return contains(arg, folder); };
  const bool sees_all =
      sees_all_gpus(args) || (folder != nullptr && std::ranges::any_of(args, adds_gpus));
  int next = 0;
  for (Gpu& gpu : context.assignment.gpus)
    gpu.id = sees_all || gpu.id == gpu.uuid ? uuid_or_index(gpu) : std::to_string(next++);
}

}  // namespace coord
