#include "coordinator/repro/repro.h"

#include "common/base/result.h"
#include "common/launch/engine_flags.h"
#include "common/launch/gpu_vendors.h"
#include "coordinator/repro/shell_text.h"

namespace coord {
namespace {

std::string engine_lines(std::optional<Engine> engine) {
  if (engine == Engine::Podman) return "coord_engine=podman\n";
  if (engine == Engine::Docker) {
    return "coord_engine=docker\n"
           "if docker --version 2>/dev/null | grep -q '^podman'; then coord_engine=podman; fi\n";
  }
  return "coord_engine=podman\n"
         "if docker version 2>/dev/null | grep -q '^Server: Docker' || ! command -v podman "
         ">/dev/null\nthen coord_engine=docker; fi\n";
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
done
)sh",
      join(patterns, "|"));
}

// A script can't tell which is whose, so the vendor's variable chooses among them.
bool gets_all_device_files(const Repro& repro) {
  return repro.gpus > 0 && !repro.simulated && repro.vendor->device_folder != nullptr;
}

// Defines `coord_run`, which starts the engine with the flags that an agent gives it.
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
  text += "coord_run() {\n  case $coord_engine in\n";
  for (const Engine engine : {Engine::Docker, Engine::Podman}) {
    text += fmt::format("  ({0}) {0} run {1} \"$@\" ;;\n", name_of(engine),
                        script_words(engine_flags(engine, args, host)));
  }
  return text + "  esac\n}\n";
}

}  // namespace

std::string container_line(const Repro& repro, const std::string& script) {
  const ContainerSpec spec = repro.spec.container.value_or(ContainerSpec{});
  const Strings args = resolve_all(spec.args, script_folders());
  std::string text = engine_lines(spec.engine) + run_function_lines(repro, args);
  text += "coord_flags=\n[ -t 0 ] && [ -t 1 ] && coord_flags=--tty\n";
  text += variable_flag_lines(repro.rules);
  text += "[ -d \"$COORD_BIN\" ] || COORD_BIN=$COORD_SCRATCH/tmp\n";

  Strings inside;
  for (int gpu = 0; gpu < repro.gpus; ++gpu) inside.push_back(std::to_string(gpu));
  const bool keeps_ids =
      sees_all_gpus(args) || repro.spec.gpus_by_uuid || gets_all_device_files(repro);
  Strings words{"coord_run --interactive $coord_flags",
                fmt::format("--env={}{}", repro.vendor->visible_variable,
                            keeps_ids ? "" : "=" + join(inside, ",")),
                R"(--volume="$COORD_ROOT:$COORD_ROOT" --volume="$COORD_SCRATCH:$COORD_SCRATCH")",
                R"(--volume="$COORD_BIN:$COORD_BIN:ro")"};
  for (const Mount& mount : spec.mounts) {
    words.push_back(fmt::format("--volume={}:{}{}", script_path(mount.source),
                                script_path(mount.target.empty() ? mount.source : mount.target),
                                mount.read_only ? ":ro" : ""));
  }
  for (const std::string& word : args) words.push_back(script_word(word));
  // The shell stays as process 1, which would otherwise be a test that no signal can end.
  words.push_back(fmt::format("--entrypoint=sh {} -c {} sh \"$@\"", shell_word(spec.image),
                              shell_word("\n" + script + "exit $?\n")));
  return text + join(words, " \\\n  ") + "\n";
}

}  // namespace coord
