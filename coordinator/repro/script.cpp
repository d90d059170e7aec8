#include "coordinator/repro/script.h"

#include <algorithm>

#include "common/model/batch_variables.h"
#include "common/os/files.h"
#include "coordinator/repro/container_line.h"
#include "coordinator/repro/shell_text.h"
#include "coordinator/repro/test_command.h"

namespace coord {
namespace {

// No trap on EXIT runs after a signal that has none of its own.
constexpr std::string_view kTraps = R"(trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM
)";

constexpr std::string_view kLingeringFunction =
    R"(# Runs a command. What that leaves running, such as a server, lives until the end.
coord_groups=
lingering() {
  setsid "$@" &
  coord_groups="$coord_groups -$!"
  wait $!
}
)";
constexpr std::string_view kEndLingering = "  kill -s TERM -- $coord_groups 2>/dev/null\n";

constexpr std::string_view kReadExports =
    R"(while IFS= read -r coord_line || [ -n "$coord_line" ]; do
  case $coord_line in '#'*) ;; *=*) export "$coord_line" ;; esac
done <"$COORD_ENV"
)";

// Rank 0 has the terminal. The first rank that fails ends the others, and gives the exit code.
constexpr std::string_view kRankFunction = R"(rank() {
  export RANK=$1 LOCAL_RANK=$1 ROLE_RANK=$1
  shift
  if [ "$RANK" = 0 ]; then "$@" <&3 3<&- & else "$@" 3<&- & fi
  trap 'kill $!; exit' TERM
  wait $! && return
  echo $? >>"$COORD_SCRATCH/failed"
  kill -s USR1 $$
}
exec 3<&0
trap : USR1
coord_ranks=
)";
constexpr std::string_view kAwaitRanks = R"sh([ -e "$COORD_SCRATCH/failed" ] || wait
[ -e "$COORD_SCRATCH/failed" ] || exit 0
exit "$(head -n 1 "$COORD_SCRATCH/failed")"
)sh";

std::string first_numbers(int count, std::string_view separator) {
  Strings numbers;
  for (int number = 0; number < count; ++number) numbers.push_back(std::to_string(number));
  return join(numbers, separator);
}

int ranks_of(const Repro& repro) {
  return repro.spec.ranks_per_node > 0 ? repro.spec.ranks_per_node : std::max(1, repro.gpus);
}

Strings differences(const Repro& repro, const TestCommand& command) {
  const ShardSpec& spec = repro.spec;
  Strings notes = repro.notes;
  notes.insert(notes.end(), command.notes.begin(), command.notes.end());
  if (repro.simulated && repro.gpus > 0)
    notes.emplace_back("its GPUs are simulated, as in the run");
  if (spec.demand.nodes > 1)
    notes.push_back(fmt::format("it ran on {} nodes; this is one alone", spec.demand.nodes));
  if (!spec.expect.required.empty() || !spec.expect.forbidden.empty())
    notes.emplace_back("`expect` is not judged");
  if (!spec.metrics.empty()) notes.emplace_back("its metrics are not judged");
  if (!spec.needs.empty() || !spec.depends_on.empty())
    notes.emplace_back("the tests that it needs are not run first");
  return notes;
}

std::string gpu_lines(const Repro& repro) {
  const std::string ids = first_numbers(repro.gpus, ",");
  if (repro.simulated) {
    const std::string uuids = shell_word(join(repro.gpu_uuids, ","));
    return fmt::format("export COORD_SIMULATED=1 COORD_GPU_UUIDS={} CUDA_VISIBLE_DEVICES={}\n",
                       uuids, repro.spec.gpus_by_uuid && !repro.gpu_uuids.empty() ? uuids : ids);
  }
  if (repro.gpus == 0)
    return "unset COORD_SIMULATED\nexport COORD_GPU_UUIDS= CUDA_VISIBLE_DEVICES=\n";
  return fmt::format(
      "unset COORD_SIMULATED\n"
      "CUDA_VISIBLE_DEVICES=$(echo \"${{CUDA_VISIBLE_DEVICES:-{}}}\" | cut -d, -f1-{})\n"
      "export CUDA_VISIBLE_DEVICES\n",
      ids, repro.gpus);
}

std::string batch_job_lines(const NodeRules& rules) {
  constexpr std::size_t kGlobsOnALine = 5;
  std::string cases;
  for (const Strings* globs : {&rules.pass_env, &rules.secrets}) {
    for (const std::string& glob : *globs) {
      if (is_shell_name_glob(glob)) cases += fmt::format("  ({}) ;;\n", glob);
    }
  }
  const Strings& dropped = batch_variable_globs();
  for (std::size_t i = 0; i < dropped.size(); ++i)
    cases += (i == 0 ? "  (" : i % kGlobsOnALine == 0 ? "|\\\n   " : "|") + dropped[i];
  return fmt::format(R"sh(# In a batch job, launchers would take their nodes and ranks from these.
coord_job=${{SLURM_JOB_ID:-${{SLURM_JOBID:-${{PBS_JOBID:-${{LSB_JOBID:-${{SGE_ROOT+${{JOB_ID-}}}}}}}}}}}}
[ -z "$coord_job" ] || export COORD_JOB_ID="$coord_job"
for coord_name in $(env | sed -n 's/^\([A-Z][A-Z0-9_]*\)=.*/\1/p'); do
  case $coord_name in
{}) unset "$coord_name" ;;
  esac
done
)sh",
                     cases);
}

// What a node does around all of its shards.
std::string node_lines(const Repro& repro) {
  const NodeRules& rules = repro.rules;
  std::string text;
  for (const std::string& name : rules.secrets) {
    if (!is_shell_name(name)) continue;
    text += fmt::format("[ -n \"${{{}+set}}\" ] || {}", name,
                        script_note(fmt::format("the secret {} is not set", name)));
  }
  if (!rules.pass_env.empty())
    text += fmt::format("# The run also passed on: {}\n", one_line(join(rules.pass_env, " ")));
  text += batch_job_lines(rules);
  text += fmt::format(R"sh(COORD_ROOT=${{COORD_ROOT:-{}}}
COORD_SCRATCH=$(mktemp -d) || exit
export COORD_ROOT COORD_SCRATCH COORD_OUT="$COORD_SCRATCH/out" COORD_ENV="$COORD_SCRATCH/env"
export COORD_NODE="$(uname -n)" COORD_BIN={}
mkdir "$COORD_OUT" "$COORD_SCRATCH/tmp" && : >"$COORD_ENV" && cd "$COORD_ROOT" || exit
)sh",
                      shell_word(repro.root), shell_word(program_folder().native()));
  if (!rules.setup.empty()) text += kLingeringFunction;
  text += "finish() {\n";
  if (!rules.teardown.empty()) text += "  " + script_command(rules.teardown) + "\n";
  if (!rules.setup.empty()) text += kEndLingering;
  text += R"(  if rmdir "$COORD_OUT" 2>/dev/null; then rm -rf "$COORD_SCRATCH"
  else printf 'note: its files are in %s\n' "$COORD_OUT" >&2; fi
}
)";
  text += kTraps;
  if (!rules.setup.empty())
    text += fmt::format("lingering {} || exit\n{}", script_command(rules.setup), kReadExports);
  return text + gpu_lines(repro);
}

std::string variable_lines(const Repro& repro) {
  const ShardSpec& spec = repro.spec;
  std::string text;
  const auto set = [&](const std::string& name, const std::string& word) {
    text += is_shell_name(name) ? fmt::format("export {}={}\n", name, word)
                                : script_note(fmt::format("a shell can't set {}", quote(name)));
  };
  for (const auto& [name, value] : spec.env) set(name, script_word(value));
  for (std::size_t i = 0; i < spec.ports.size(); ++i)
    set(spec.ports[i], std::to_string(repro.ports.at(i)));
  set("COORD_SHARD", shell_word(spec.id));
  text += fmt::format(
      "export COORD_ATTEMPT={} CUDA_DEVICE_ORDER=PCI_BUS_ID TMPDIR=\"$COORD_SCRATCH/tmp\"\n",
      repro.attempt);
  if (spec.launcher != Launcher::None || repro.gpus > 0)
    text += "export NCCL_DEBUG=\"${NCCL_DEBUG-WARN}\"\n";
  if (spec.launcher == Launcher::None) return text;
  return text + fmt::format(
                    "export NNODES=1 NODE_RANK=0 MASTER_ADDR=127.0.0.1 MASTER_PORT={}\n"
                    "export GLOO_SOCKET_IFNAME=\"${{GLOO_SOCKET_IFNAME-lo}}\"\n",
                    repro.ports.back());
}

std::string launch_lines(const Repro& repro, const std::string& test) {
  const int ranks = ranks_of(repro);
  std::string text = fmt::format("export WORLD_SIZE={0} LOCAL_WORLD_SIZE={0}\n", ranks);
  switch (repro.spec.launcher) {
    case Launcher::None:
    case Launcher::PerNode: return test + "\n";
    case Launcher::PerRank:
      text += fmt::format(
          "export GROUP_RANK=0 GROUP_WORLD_SIZE=1 ROLE_NAME=default ROLE_WORLD_SIZE={} "
          "TORCHELASTIC_RUN_ID=\"coord-$MASTER_PORT\"\n",
          ranks);
      if (ranks > 1) text += "export OMP_NUM_THREADS=\"${OMP_NUM_THREADS-1}\"\n";
      return text + fmt::format(
                        "{}for coord_rank in {}; do\n  rank $coord_rank {} &\n"
                        "  coord_ranks=\"$coord_ranks $!\"\ndone\n{}",
                        kRankFunction, first_numbers(ranks, " "), test, kAwaitRanks);
    case Launcher::Mpi: break;
  }
  Strings words{fmt::format("mpirun --oversubscribe -np {}", ranks)};
  for (const NodeText& word : repro.spec.launcher_args) words.push_back(script_word(word));
  if (!contains(words, "--bind-to") && !contains(words, "-bind-to"))
    words.emplace_back("--bind-to none");
  return text + "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1\n" +
         join(words, " ") +
         " \\\n  sh -c 'export RANK=$OMPI_COMM_WORLD_RANK LOCAL_RANK=$OMPI_COMM_WORLD_RANK; "
         "exec \"$@\"' sh \\\n  " +
         test + "\n";
}

// A script of its own, so that it can run in a container.
std::string attempt_lines(const Repro& repro, const TestCommand& command) {
  const ShardSpec& spec = repro.spec;
  const std::string enter = "cd " + script_path(spec.cwd) + " || exit\n";
  std::string text = variable_lines(repro) + enter;
  std::string finish;
  if (spec.launcher == Launcher::PerRank) finish += "  kill $coord_ranks 2>/dev/null\n";
  if (!spec.before.empty()) finish += kEndLingering;
  if (!spec.after.empty())
    finish += fmt::format("  {}  {} || exit\n", enter, script_command(spec.after));
  if (!spec.before.empty()) text += kLingeringFunction;
  if (!finish.empty()) text += fmt::format("finish() {{\n{}}}\n{}", finish, kTraps);
  if (!spec.before.empty()) text += "lingering " + script_command(spec.before) + " || exit\n";
  return text + command.preamble +
         launch_lines(repro, command.words + (command.takes_arguments ? " \"$@\"" : ""));
}

}  // namespace

Result<std::string> repro_script(const Repro& repro, const Strings& arguments) {
  constexpr int kMostProcesses = 4096;
  if (repro.gpus < 0 || std::max(repro.gpus, ranks_of(repro)) > kMostProcesses)
    return fail("{} has more GPUs or ranks than one machine can give", quote(repro.spec.id));
  const auto command = test_command(repro);
  COORD_TRY(command);
  if (!arguments.empty() && !command->takes_arguments) {
    return fail(
        "{} is a script, so it takes no arguments\n  hint: edit what --print gives, or use a "
        "variable such as PYTEST_ADDOPTS=--pdb",
        quote(repro.spec.id));
  }
  std::string text = fmt::format(
      "#!/bin/sh\n# Repeats {}, with no time limit.\n"
      "# COORD_ROOT may name another checkout, and CUDA_VISIBLE_DEVICES the GPUs to take from.\n",
      one_line(repro.spec.id));
  for (const std::string& note : differences(repro, *command)) text += script_note(note);
  if (!arguments.empty()) {
    text += "set --";
    for (const std::string& argument : arguments) text += " " + shell_word(argument);
    text += " \"$@\"\n";
  }
  text += node_lines(repro) + "\n";
  const std::string attempt = attempt_lines(repro, *command);
  if (repro.spec.container) return text + container_line(repro, attempt);
  // Ranks signal their script, which a subshell's $$ would not name.
  if (repro.spec.launcher == Launcher::PerRank)
    return text + "sh -c " + shell_word("\n" + attempt) + " sh \"$@\"\n";
  return text + "(\n" + attempt + ")\n";
}

}  // namespace coord
