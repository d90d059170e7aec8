#include "coordinator/repro/container_line.h"

#include <algorithm>

#include "common/base/result.h"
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

constexpr std::string_view kGpuFlagLines = R"sh(coord_gpus=${COORD_GPU_UUIDS:-$CUDA_VISIBLE_DEVICES}
if [ $coord_engine = docker ]; then coord_flags="$coord_flags --gpus=\"device=$coord_gpus\""
else coord_flags="$coord_flags --env=NVIDIA_VISIBLE_DEVICES=void $(echo ",$coord_gpus" | sed 's|,| --device=nvidia.com/gpu=|g')"; fi
)sh";

}  // namespace

std::string container_line(const Repro& repro, const std::string& script) {
  const ContainerSpec spec = repro.spec.container.value_or(ContainerSpec{});
  const auto has = [&](std::string_view name) {
    return std::any_of(spec.args.begin(), spec.args.end(), [&](const NodeText& word) {
      return word.encoded().substr(0, word.encoded().find('=')) == name;
    });
  };
  std::string text = engine_lines(spec.engine) + "coord_flags=\n";
  text += "[ -t 0 ] && [ -t 1 ] && coord_flags=--tty\n";
  if (!has("--user") && !has("--userns")) {
    text +=
        R"sh(if [ $coord_engine = docker ]; then coord_flags="$coord_flags --user=$(id -u):$(id -g)"
else coord_flags="$coord_flags --user=0:0"; fi
)sh";
  }
  const auto sets_memlock = [](const NodeText& word) {
    return contains(word.encoded(), "memlock=");
  };
  if (std::none_of(spec.args.begin(), spec.args.end(), sets_memlock))
    text += "[ $coord_engine = docker ] && coord_flags=\"$coord_flags --ulimit=memlock=-1:-1\"\n";
  if (!has("--http-proxy"))
    text += "[ $coord_engine = podman ] && coord_flags=\"$coord_flags --http-proxy=false\"\n";
  text += variable_flag_lines(repro.rules);
  text += repro.gpus > 0 && !repro.simulated
              ? kGpuFlagLines
              : "coord_flags=\"$coord_flags --env=NVIDIA_VISIBLE_DEVICES=void\"\n";
  text += "[ -d \"$COORD_BIN\" ] || COORD_BIN=$COORD_SCRATCH/tmp\n";

  Strings inside;
  for (int gpu = 0; gpu < repro.gpus; ++gpu) inside.push_back(std::to_string(gpu));
  // A privileged container sees every GPU of the machine, under its own number.
  const bool keeps_ids = has("--privileged") || repro.spec.gpus_by_uuid;
  Strings words{
      "$coord_engine run --rm --interactive --no-healthcheck --security-opt=label=disable",
      "$coord_flags", "--env=CUDA_VISIBLE_DEVICES" + (keeps_ids ? "" : "=" + join(inside, ",")),
      R"(--volume="$COORD_ROOT:$COORD_ROOT" --volume="$COORD_SCRATCH:$COORD_SCRATCH")",
      R"(--volume="$COORD_BIN:$COORD_BIN:ro")"};
  if (!has("--pids-limit")) words.emplace_back("--pids-limit=-1");
  if (!has("--network") && !has("--net")) words.emplace_back("--network=host");
  if (!has("--shm-size") && !has("--ipc"))
    words.emplace_back(
        R"sh(--shm-size="$(awk '/^MemTotal/ { print int($2 / 2) }' /proc/meminfo)k")sh");
  for (const Mount& mount : spec.mounts) {
    words.push_back(fmt::format("--volume={}:{}{}", script_path(mount.source),
                                script_path(mount.target.empty() ? mount.source : mount.target),
                                mount.read_only ? ":ro" : ""));
  }
  for (const NodeText& word : spec.args) words.push_back(script_word(word));
  // The shell stays as process 1, which would otherwise be a test that no signal can end.
  words.push_back(fmt::format("--entrypoint=sh {} -c {} sh \"$@\"", shell_word(spec.image),
                              shell_word("\n" + script + "exit $?\n")));
  return text + join(words, " \\\n  ") + "\n";
}

}  // namespace coord
