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
  const auto apptainer = find_program("apptainer", env, "/");
  const auto may_use = [&](Engine engine) { return wanted.value_or(engine) == engine; };
  if (docker && may_use(Engine::Docker)) {
    if (is_podman_in_disguise(*docker)) return Client{Engine::Podman, *docker};
    if (wanted || (!podman && !apptainer) || daemon_answers(*docker, env))
      return Client{Engine::Docker, *docker};
  }
  if (podman && may_use(Engine::Podman)) return Client{Engine::Podman, *podman};
  if (apptainer && may_use(Engine::Apptainer)) return Client{Engine::Apptainer, *apptainer};
  return fail("{} on the PATH of its agent; install it, or choose nodes with `requires: labels`",
              wanted ? fmt::format("there is no {}", name_of(*wanted))
                     : "there is neither docker nor podman nor apptainer");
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

using Mounts = std::map<fs::path, std::pair<fs::path, bool>>;  // By target; true for read-only.

Result<Mounts> mounts_of(const AttemptContext& context, const ContainerSpec& spec) {
  Mounts mounts;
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
  return mounts;
}

// Unless the shard chooses its user itself, or brings its own lists of them.
bool may_add_user(const Strings& args, const Mounts& mounts) {
  const auto names_users = [](const std::string& arg) { return contains(arg, "/etc/passwd"); };
  return geteuid() != 0 && !chooses_user(args) && std::ranges::none_of(args, names_users) &&
         !mounts.contains("/etc/passwd") && !mounts.contains("/etc");
}

Result<> mount_accounts(const AttemptContext& context, const Accounts& of_image, Mounts& mounts) {
  const auto home = make_container_home(context);
  COORD_TRY(home);
  const Accounts all = of_image.with_own_user(*home);
  for (const auto& [name, text] : {std::pair("passwd", all.users), {"group", all.groups}}) {
    COORD_TRY(write_file(context.scratch / name, text));
    mounts.try_emplace(fs::path("/etc") / name, context.scratch / name, true);
  }
  return {};
}

Strings mount_flags(const Mounts& mounts) {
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
                  .shm_size = fmt::format("{}m", std::max<long>(half_mib, 1024)),
                  .groups = geteuid() != 0 ? own_groups() : Strings{},
                  .is_root = geteuid() == 0};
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
                                     Environment env, const DockerRemedies& remedies) {
  const ContainerSpec spec = context.spec().container.value_or(ContainerSpec{});
  const auto client = find_client(spec.engine, env);
  COORD_TRY(client);
  auto mounts = mounts_of(context, spec);
  COORD_TRY(mounts);
  start_podmans_namespace(*client, env);
  const Strings args = context.resolve(spec.args);
  ContainerPlan plan{.engine = client->engine,
                     .image = spec.image,
                     .name = "coord-" + random_token(),
                     .socket = context.scratch / "keeper"};
  plan.may_add_user = plan.engine == Engine::Docker && may_add_user(args, *mounts);
  if (remedies.accounts && std::exchange(plan.may_add_user, false))
    COORD_TRY(mount_accounts(context, *remedies.accounts, *mounts));
  EngineHost host = engine_host(context, node);
  host.raises_memlock = !remedies.keeps_memlock;
  const Strings flags = engine_flags(plan.engine, args, host);
  plan.raises_memlock = contains(flags, kUnlimitedMemlock);

  Strings keeper = in_container({program_folder() / "coord-keeper", plan.socket});
  Strings argv{client->program};
  if (plan.engine == Engine::Apptainer) {
    argv.insert(argv.end(), {"exec", "--pwd=/"});
    keeper.insert(keeper.begin(), apptainer_image(spec.image));
  } else {
    argv.insert(argv.end(), {"run", "--name=" + plan.name, "--label=coord.node=" + node.name,
                             "--entrypoint=" + keeper.front(), "--workdir=/"});
    keeper.front() = spec.image;
    plan.remove = Launch{.argv = {client->program, "rm", "--force", "--volumes", plan.name},
                         .env = env,
                         .cwd = "/",
                         .output = "/dev/null"};
    if (plan.engine == Engine::Podman)
      plan.remove->argv.insert(plan.remove->argv.end() - 1, {"--ignore", "--time=0"});
  }
  for (const Strings& more : {flags, mount_flags(*mounts), args, keeper})
    argv.insert(argv.end(), more.begin(), more.end());
  plan.run = {.argv = std::move(argv),
              .env = std::move(env),
              .cwd = context.folders.root,
              .output = context.scratch / "engine.log"};
  return plan;
}

Result<fs::path> make_container_home(const AttemptContext& context) {
  const fs::path home = context.scratch / "home";
  COORD_TRY(make_folders(home));
  return home;
}

void number_gpus_inside(AttemptContext& context, Engine engine) {
  const Strings args = context.resolve(context.spec().container.value_or(ContainerSpec{}).args);
  const char* folder = vendor_of(context.assignment.gpus).device_folder;
  const auto adds_gpus = [&](const std::string& arg) { return contains(arg, folder); };
  const bool sees_all =
      sees_all_gpus(engine, args) || (folder != nullptr && std::ranges::any_of(args, adds_gpus));
  int next = 0;
  for (Gpu& gpu : context.assignment.gpus)
    gpu.id = sees_all || gpu.id == gpu.uuid ? uuid_or_index(gpu) : std::to_string(next++);
}

}  // namespace coord
