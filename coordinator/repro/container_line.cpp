#include "coordinator/repro/repro.h"

#include "common/base/result.h"
#include "common/launch/engine_flags.h"
#include "common/launch/gpu_vendors.h"
#include "coordinator/repro/shell_text.h"

namespace coord {
namespace {

std::string engine_lines(std::optional<Engine> engine) {
  if (engine && engine != Engine::Docker) return fmt::format("coord_engine={}\n", name_of(*engine));
  if (engine == Engine::Docker) {
    return "coord_engine=docker\n"
           "if docker --version 2>/dev/null | grep -q '^podman'; then coord_engine=podman; fi\n";
  }
  return R"sh(coord_engine=docker
if ! docker --version 2>/dev/null | grep -q '^podman' && docker version >/dev/null 2>&1; then :
elif command -v podman >/dev/null; then coord_engine=podman
elif command -v apptainer >/dev/null; then coord_engine=apptainer; fi
)sh";
}

// Only names, so that no value shows in the list of processes.
std::string variable_flag_lines(const NodeRules& rules) {
  Strings patterns{"COORD_*"};
  for (const Strings* names : {&rules.pass_env, &rules.secrets}) {
    for (const std::string& name : *names) {
      if (is_shell_name_glob(name)) patterns.push_back(name);
    }
  }
  return fmt::format(
      R"sh(for coord_name in $(awk 'BEGIN {{ for (name in ENVIRON) print name }}'); do
  case $coord_name in ({}) ;; (*) grep -q "^$coord_name=" "$COORD_ENV" || continue ;; esac
  coord_flags="$coord_flags --env=$coord_name"
  [ $coord_engine != apptainer ] || eval "export APPTAINERENV_$coord_name=\"\$$coord_name\""
done
)sh",
      join(patterns, "|"));
}

// A script can't match device files to GPUs. It passes all, and the vendor's variable chooses.
bool gets_all_device_files(const Repro& repro) {
  return repro.gpus > 0 && !repro.simulated && repro.vendor->device_folder != nullptr;
}

// A file that shows that the container has started. A service has its own.
std::string entry_mark(const Repro& repro) {
  return fmt::format(R"("$COORD_SCRATCH/entered-{}")", name_of(repro.spec.role));
}

// Defines `coord_run`, which starts the engine with the flags that an agent gives it. Docker ends
// with 125, 126 or 127 where it can't start a container, as when it may not raise the limit.
std::string run_function_lines(const Repro& repro, const Strings& args) {
  EngineHost host{
      .user = stand_in("$(id -u):$(id -g)"),
      .shm_size = stand_in("$(awk '/^MemTotal/ { print int($2 / 2) }' /proc/meminfo)k")};
  std::string text;
  host.vendor = repro.vendor;
  if (gets_all_device_files(repro)) {
    host.gpus = {repro.vendor->device_folder};
    host.device_group = stand_in(fmt::format("$(stat -c %g {})", repro.vendor->shared_device));
  } else if (repro.gpus > 0 && !repro.simulated) {
    text = fmt::format("coord_gpus=${{COORD_GPU_UUIDS:-${}}}\n", repro.vendor->visible_variable);
    for (int gpu = 0; gpu < repro.gpus; ++gpu) {
      text += fmt::format("coord_gpu{}={}\n", gpu, list_element("coord_gpus", gpu));
      host.gpus.push_back(stand_in(fmt::format("$coord_gpu{}", gpu)));
    }
  }
  const auto flags_of = [&](Engine engine) {
    return script_words(engine_flags(engine, args, host));
  };
  text +=
      fmt::format(R"sh(coord_run() {{
  case $coord_engine in
  (podman) podman run {} "$@" ;;
  (apptainer) apptainer exec {} $([ "$(id -u)" != 0 ] || echo --userns) "$@" ;;
  (docker) docker run {} $coord_user "$@")sh",
                  flags_of(Engine::Podman), flags_of(Engine::Apptainer), flags_of(Engine::Docker));
  host.raises_memlock = false;
  return text + fmt::format(R"sh( && return
    coord_code=$?
    [ $coord_code -ge 125 ] && [ ! -e {} ] || return $coord_code
    echo "coord: trying again, without a higher limit for locked memory" >&2
    docker run {} $coord_user "$@" ;;
  esac
}}
)sh",
                            entry_mark(repro), flags_of(Engine::Docker));
}

// As under an agent, the user has a name, a home and the same groups.
constexpr std::string_view kDockerUserLines = R"sh(if [ "$(id -u)" != 0 ]; then
  coord_user="--env=USER=$(id -un) $(for coord_group in $(id -G); do echo "--group-add=$coord_group"; done)"
fi
)sh";
constexpr std::string_view kHomeLine =
    R"sh([ -x "$HOME" ] && { [ "$HOME" != / ] || [ -w / ]; } || export HOME="$COORD_SCRATCH/tmp"
)sh";

}  // namespace

std::string container_line(const Repro& repro, const std::string& script) {
  const ContainerSpec spec = repro.spec.container.value_or(ContainerSpec{});
  const Strings args = resolve_all(spec.args, script_folders());
  std::string text = engine_lines(spec.engine) + run_function_lines(repro, args);
  text += fmt::format("coord_user=\n{}", chooses_user(args) ? "" : kDockerUserLines);
  text += "coord_flags=\n[ -t 0 ] && [ -t 1 ] && coord_flags=--tty\n";
  text += variable_flag_lines(repro.rules);
  text += "[ -d \"$COORD_BIN\" ] || COORD_BIN=$COORD_SCRATCH/tmp\n";

  Strings inside;
  for (int gpu = 0; gpu < repro.gpus; ++gpu) inside.push_back(std::to_string(gpu));
  const bool keeps_ids = sees_all_gpus(Engine::Docker, args) || repro.spec.gpus_by_uuid ||
                         gets_all_device_files(repro);
  const char* visible = repro.vendor->visible_variable;
  const auto call = [&](std::string_view mount_flag, std::string_view image_words) {
    Strings words{
        fmt::format(R"({0}="$COORD_ROOT:$COORD_ROOT" {0}="$COORD_SCRATCH:$COORD_SCRATCH")",
                    mount_flag),
        fmt::format(R"({}="$COORD_BIN:$COORD_BIN:ro")", mount_flag)};
    for (const Mount& mount : spec.mounts) {
      words.push_back(fmt::format("{}={}:{}{}", mount_flag, script_path(mount.source),
                                  script_path(mount.target.empty() ? mount.source : mount.target),
                                  mount.read_only ? ":ro" : ""));
    }
    for (const std::string& word : args) words.push_back(script_word(word));
    words.push_back(fmt::format(R"({} -c "$coord_script" sh "$@")", image_words));
    return join(words, " \\\n    ");
  };
  // The shell stays as process 1, which would otherwise be a test that no signal can end.
  text += fmt::format(
      "coord_script={}\n",
      shell_word(fmt::format("\n: >{}\n{}{}exit $?\n", entry_mark(repro), kHomeLine, script)));
  return text + fmt::format(R"sh(if [ $coord_engine = apptainer ]; then
  export APPTAINERENV_{0}="${0}"
  cd "$COORD_ROOT" && coord_run {1}
else
  coord_run --interactive $coord_flags --env={0}{2} \
    {3}
fi
)sh",
                            visible,
                            call("--bind", shell_word(apptainer_image(spec.image)) + " sh"),
                            keeps_ids ? "" : "=" + join(inside, ","),
                            call("--volume", "--entrypoint=sh " + shell_word(spec.image)));
}

}  // namespace coord
