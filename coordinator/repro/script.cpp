#include "coordinator/repro/repro.h"

#include <algorithm>

#include "common/launch/attempt_variables.h"
#include "common/launch/frameworks.h"
#include "common/launch/gpu_vendors.h"
#include "common/launch/mpirun_options.h"
#include "common/model/batch_variables.h"
#include "common/model/service.h"
#include "common/os/files.h"
#include "coordinator/repro/shell_text.h"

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
  if [ "$coord_rank" = 0 ]; then coord_test "$@" <&3 3<&- & else coord_test "$@" 3<&- & fi
  trap 'kill $!; exit' TERM
  wait $! && return
  echo $? >>"$COORD_SCRATCH/failed"
  kill -s USR1 $$
}
exec 3<&0
trap : USR1
coord_ranks=
)";
// A server lives while the file `serve` is there, which reaches it in a container too.
constexpr std::string_view kServe = R"sh(setsid {} &
coord_server=$!
while [ -e "$COORD_SCRATCH/serve" ] && kill -0 $coord_server 2>/dev/null; do
  if [ ! -e "$COORD_SCRATCH/ready" ] && {} >/dev/null 2>&1; then : >"$COORD_SCRATCH/ready"; fi
  sleep 0.1
done
kill -s TERM -- -$coord_server 2>/dev/null
wait
)sh";
constexpr std::string_view kAwaitServer = R"sh(coord_server=$!
until [ -e "$COORD_SCRATCH/ready" ]; do
  if ! kill -0 $coord_server 2>/dev/null; then
    echo 'the service never got ready:' >&2
    tail -n 30 "$COORD_OUT/service.log" >&2
    exit 1
  fi
  sleep 0.1
done
)sh";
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

// What an agent would be told, were this machine the attempt's only node.
Assignment assignment_of(const Repro& repro) {
  Assignment assignment{.number = repro.attempt,
                        .spec = repro.spec,
                        .only_cases = repro.spec.cases,
                        .peers = {Peer{}},
                        .hash_seed = repro.hash_seed};
  assignment.spec.ranks_per_node = ranks_of(repro);
  for (int gpu = 0; gpu < repro.gpus; ++gpu) {
    const std::string id = repro.simulated
                               ? std::to_string(gpu)
                               : stand_in(list_element(repro.vendor->visible_variable, gpu));
    assignment.gpus.push_back({id, gpu < std::ssize(repro.gpu_uuids) ? repro.gpu_uuids[gpu] : id});
    assignment.gpus.back().vendor = repro.vendor->name;
  }
  return assignment;
}

Strings differences(const Repro& repro, const TestLaunch& test) {
  const ShardSpec& spec = repro.spec;
  Strings notes = repro.notes;
  notes.insert(notes.end(), test.unjudged.begin(), test.unjudged.end());
  if (repro.simulated && repro.gpus > 0)
    notes.emplace_back("the GPUs are simulated, as in the run");
  if (spec.demand.nodes > 1)
    notes.push_back(
        fmt::format("the shard ran on {} nodes, and here it runs on one", spec.demand.nodes));
  if (!spec.expect.required.empty() || !spec.expect.forbidden.empty())
    notes.emplace_back("`expect` is not checked here");
  if (!spec.metrics.empty()) notes.emplace_back("metrics are not checked here");
  if (!spec.needs.empty() || !spec.depends_on.empty())
    notes.emplace_back("the tests that this shard needs are not run first");
  return notes;
}

std::string gpu_lines(const Repro& repro, const Assignment& assignment) {
  if (repro.simulated || repro.gpus == 0)
    return script_variables(
        gpu_variables(repro.spec, assignment.gpus, *repro.vendor, repro.simulated));
  std::string unset = "COORD_SIMULATED";
  for (const char* name : repro.vendor->inner_variables) unset += fmt::format(" {}", name);
  // Real ones are chosen by whoever runs the script.
  return fmt::format("unset {3}\n{0}=$(echo \"${{{0}:-{1}}}\" | cut -d, -f1-{2})\nexport {0}\n",
                     repro.vendor->visible_variable, first_numbers(repro.gpus, ","), repro.gpus,
                     unset);
}

// Unsets the variables that an agent also hides from tests.
std::string inherited_variable_lines(const NodeRules& rules) {
  constexpr std::size_t kGlobsOnALine = 5;
  std::string cases;
  for (const Strings* globs : {&rules.pass_env, &rules.secrets}) {
    for (const std::string& glob : *globs) {
      if (is_shell_name_glob(glob)) cases += fmt::format("  ({}) ;;\n", glob);
    }
  }
  Strings dropped = hidden_filter_variables();
  dropped.insert(dropped.end(), batch_variable_globs().begin(), batch_variable_globs().end());
  for (std::size_t i = 0; i < dropped.size(); ++i)
    cases += (i == 0 ? "  (" : i % kGlobsOnALine == 0 ? "|\\\n   " : "|") + dropped[i];
  return fmt::format(
      R"sh(# With these, frameworks would leave cases out, and launchers join a batch job.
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
  text += inherited_variable_lines(rules);
  text += fmt::format(R"sh(COORD_ROOT=${{COORD_ROOT:-{}}}
COORD_SCRATCH=$(mktemp -d) || exit
export COORD_ROOT COORD_SCRATCH COORD_OUT="$COORD_SCRATCH/out" COORD_ENV="$COORD_SCRATCH/env"
export COORD_NODE="$(uname -n)" COORD_BIN={}
mkdir "$COORD_OUT" "$COORD_SCRATCH/tmp" && : >"$COORD_ENV" && cd "$COORD_ROOT" || exit
)sh",
                      shell_word(repro.root), shell_word(program_folder().native()));
  if (!rules.setup.empty()) text += kLingeringFunction;
  text += "finish() {\n";
  if (repro.spec.service)
    text +=
        "  rm -f \"$COORD_SCRATCH/serve\"\n  [ -z \"${coord_server-}\" ] || wait $coord_server\n";
  if (!rules.teardown.empty()) text += "  " + script_command(rules.teardown) + "\n";
  if (!rules.setup.empty()) text += kEndLingering;
  text += R"(  if rmdir "$COORD_OUT" 2>/dev/null; then rm -rf "$COORD_SCRATCH"
  else printf 'note: the output files are in %s\n' "$COORD_OUT" >&2; fi
}
)";
  text += kTraps;
  if (!rules.setup.empty())
    text += fmt::format("lingering {} || exit\n{}", script_command(rules.setup), kReadExports);
  return text;
}

// Becomes the test, so it needs a shell of its own. `rank` is the expansion that gives its number.
std::string test_lines(const Assignment& assignment, const TestLaunch& test,
                       std::string_view rank) {
  const RankValues values{stand_in(rank), stand_in(rank), stand_in("$MASTER_PORT")};
  std::string text = script_variables(rank_variables(assignment, values));
  if (!test.cwd.empty()) text += "cd " + script_word(test.cwd) + " || exit\n";
  return text + script_variables(test.variables) + "exec " + script_words(test.argv) +
         (test.takes_arguments ? " \"$@\"\n" : "\n");
}

std::string mpirun_lines(const ShardSpec& spec, const std::string& test) {
  const Strings more = resolve_all(spec.launcher_args, script_folders());
  const auto line = [&](const mpi::Refusal& refusal, Strings words) {
    words.insert(words.begin(),
                 {"env", fmt::format("{}={}", refusal.first, refusal.second),
                  stand_in("$coord_mpirun"), "-np", std::to_string(spec.ranks_per_node)});
    return script_words(words) + " sh -c \"$coord_test\" sh \"$@\"\n";
  };
  return fmt::format(
      "coord_test={}\ncoord_mpirun=$(command -v mpirun || echo mpiexec)\n"
      "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1\n"
      "if \"$coord_mpirun\" --version | grep -q -e HYDRA -e 'Intel(R) MPI'; then\n  {}else\n  "
      "{}fi\n",
      shell_word("\n" + test), line(mpi::kRefusalOfOpenMpi, mpi::for_hydra(more)),
      line(mpi::kRefusalOfMpich, mpi::for_open_mpi(more, /*is_on_one_host=*/false)));
}

std::string launch_lines(const Assignment& assignment, const TestLaunch& test) {
  const ShardSpec& spec = assignment.spec;
  switch (spec.launcher) {
    case Launcher::None:
    case Launcher::PerNode: break;
    case Launcher::PerRank:
      return fmt::format(
          "coord_test() {{\n{}}}\n{}for coord_rank in {}; do\n  rank \"$@\" &\n"
          "  coord_ranks=\"$coord_ranks $!\"\ndone\n{}",
          test_lines(assignment, test, "$coord_rank"), kRankFunction,
          first_numbers(spec.ranks_per_node, " "), kAwaitRanks);
    case Launcher::Mpi:
      return mpirun_lines(spec, test_lines(assignment, test, "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"));
  }
  return "(\n" + test_lines(assignment, test, "0") + ")\n";
}

std::string variable_lines(const Repro& repro, const Assignment& assignment) {
  const NodeValues node{.folders = script_folders(),
                        .name = stand_in("$COORD_NODE"),
                        .tmp = stand_in("$COORD_SCRATCH/tmp"),
                        .ports = repro.ports};
  return script_variables(attempt_variables(assignment, node));
}

// Starts the shard's server on the GPUs that follow the shard's own, and waits until it is ready.
std::string service_lines(const Repro& client) {
  Repro server{.spec = server_of(client.spec),
               .rules = client.rules,
               .simulated = client.simulated,
               .ports = client.service_ports};
  server.gpus = server.spec.demand.gpus;
  const Assignment assignment = assignment_of(server);
  const std::string script =
      variable_lines(server, assignment) + "cd \"$COORD_ROOT\" || exit\n" +
      fmt::format(kServe, script_command(server.spec.run),
                  server.spec.ready.empty() ? "true" : script_command(server.spec.ready));
  std::string text = "echo 'Starting the service' >&2\n: >\"$COORD_SCRATCH/serve\"\n(\n";
  if (!client.simulated && client.gpus > 0) {
    text += fmt::format(
        "{0}=$(echo \"${{{0}:-{1}}},\" | cut -d, -f{2}-)\n"
        "COORD_GPU_UUIDS=$(echo \"${{COORD_GPU_UUIDS-}},\" | cut -d, -f{2}-)\n",
        client.vendor->visible_variable, first_numbers(client.gpus + server.gpus, ","),
        client.gpus + 1);
  }
  text += gpu_lines(server, assignment);
  text += server.spec.container ? container_line(server, script) : script;
  return text + ") </dev/null >\"$COORD_OUT/service.log\" 2>&1 &\n" + std::string(kAwaitServer);
}

// A script of its own, so that it can run in a container.
std::string attempt_lines(const Repro& repro, const Assignment& assignment,
                          const TestLaunch& test) {
  const ShardSpec& spec = repro.spec;
  const std::string enter = "cd " + script_path(spec.cwd) + " || exit\n";
  std::string text = variable_lines(repro, assignment) + enter;
  std::string finish;
  if (spec.launcher == Launcher::PerRank) finish += "  kill $coord_ranks 2>/dev/null\n";
  if (!spec.before.empty()) finish += kEndLingering;
  if (!spec.after.empty())
    finish += fmt::format("  {}  {} || exit\n", enter, script_command(spec.after));
  if (!spec.before.empty()) text += kLingeringFunction;
  if (!finish.empty()) text += fmt::format("finish() {{\n{}}}\n{}", finish, kTraps);
  if (!spec.before.empty()) text += "lingering " + script_command(spec.before) + " || exit\n";
  return text + launch_lines(assignment, test);
}

}  // namespace

Result<std::string> repro_script(const Repro& repro, const Strings& arguments) {
  constexpr int kMostProcesses = 4096;
  if (repro.gpus < 0 || std::max(repro.gpus, ranks_of(repro)) > kMostProcesses)
    return fail("{} has more GPUs or ranks than one machine can give", quote(repro.spec.id));
  const Assignment assignment = assignment_of(repro);
  const auto test = test_launch({assignment, script_folders(), repro.old_root});
  if (!test) return fail("{} can't be repeated: {}", quote(repro.spec.id), test.error().message);
  if (test->argv.empty()) return fail("{} has no command", quote(repro.spec.id));
  if (!arguments.empty() && !test->takes_arguments) {
    return fail(
        "{} is a script, so it takes no arguments\n  hint: edit what --print gives, or use a "
        "variable such as PYTEST_ADDOPTS=--pdb",
        quote(repro.spec.id));
  }
  std::string text = fmt::format(
      "#!/bin/sh\n# Repeats {}, with no time limit.\n"
      "# COORD_ROOT may name another checkout, and {} the GPUs to take from.\n",
      one_line(repro.spec.id), repro.vendor->visible_variable);
  for (const std::string& note : differences(repro, *test)) text += script_note(note);
  if (!arguments.empty()) {
    text += "set --";
    for (const std::string& argument : arguments) text += " " + shell_word(argument);
    text += " \"$@\"\n";
  }
  text += node_lines(repro);
  if (repro.spec.service) text += service_lines(repro);
  text += gpu_lines(repro, assignment) + "\n";
  const std::string attempt = attempt_lines(repro, assignment, *test);
  if (repro.spec.container) return text + container_line(repro, attempt);
  // Ranks signal their script, which a subshell's $$ would not name.
  if (repro.spec.launcher == Launcher::PerRank)
    return text + "sh -c " + shell_word("\n" + attempt) + " sh \"$@\"\n";
  return text + "(\n" + attempt + ")\n";
}

}  // namespace coord
