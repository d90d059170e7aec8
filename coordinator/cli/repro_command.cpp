#include <unistd.h>

#include "common/base/json_fields.h"
#include "common/launch/attempt_variables.h"
#include "common/model/service.h"
#include "coordinator/cli/commands.h"
#include "coordinator/cli/flags.h"
#include "coordinator/report/repeat_commands.h"
#include "coordinator/repro/local_gpus.h"
#include "coordinator/repro/repro.h"
#include "coordinator/repro/terminal.h"
#include "coordinator/state/rounds.h"
#include "coordinator/workspace/git.h"
#include "coordinator/workspace/secrets.h"

namespace coord {
namespace {

// Where the run lies, or where it ran, or else the checkout around the current folder.
fs::path guess_root(const PastRun& run) {
  const fs::path home = run.folder.parent_path().parent_path();
  if (home.filename() == ".coord") return home.parent_path();
  if (is_folder(run.state.run.rules.root)) return run.state.run.rules.root;
  std::error_code error;
  fs::path here = fs::current_path(error);
  for (fs::path folder = here; folder.has_relative_path(); folder = folder.parent_path()) {
    if (path_exists(folder / ".git")) return folder;
  }
  return here;
}

// What one process of a shard is to repeat.
struct ReproScope {
  const ShardSpec* spec = nullptr;
  const Attempt* attempt = nullptr;  // Null if it never ran.
  Strings cases;                     // Empty: all.
};

// `name` is what the user called the shard, which may be one of its cases.
ReproScope repro_scope_of(const Shard& shard, const std::string& name) {
  const auto is_named = [&](const Case& one) { return one.id == name; };
  if (!is_one_case(shard.spec) && name != shard.spec.item &&
      std::ranges::any_of(final_cases(shard), is_named)) {
    ReproScope one{.spec = &shard.spec, .cases = {name}};
    for (const ShardSpec& part : shard.spec.apart) {
      if (contains(part.cases, name)) one.spec = &part;
    }
    for (const Attempt& attempt : shard.attempts) {
      if (one.attempt == nullptr && &shard.spec_of(attempt.turn.part) == one.spec)
        one.attempt = &attempt;
    }
    return one;
  }
  const Attempt* attempt = choose_attempt(shard, std::nullopt).value_or(nullptr);
  const ShardSpec& spec = attempt != nullptr ? shard.spec_of(attempt->turn.part) : shard.spec;
  ReproScope whole{&spec, attempt, spec.cases};
  if (attempt == nullptr || (spec.apart.empty() && spec.runs_all_cases())) return whole;
  whole.cases.clear();
  // Neither framework can leave single cases out by their exact names.
  for (const Case& one : result_of(shard, attempt->turn.part).cases) whole.cases.push_back(one.id);
  return whole;
}

Result<Repro> plan_repro(const ReproCommand& command, const PastRun& run, const Shard& shard) {
  RunStarted started = run.state.run;
  const ReproScope scope = repro_scope_of(shard, command.address.shard);
  const ShardSpec& spec = *scope.spec;
  const std::string rerun = fmt::format("`{}`", rerun_command(started, spec));
  if (spec.role != Role::Test) {
    return fail(
        "{} is not a test: it records that a suite's tests could not be found\n  hint: `coord "
        "logs` shows why",
        quote(spec.id));
  }
  if (spec.demand.nodes > 1 && !command.one_node) {
    return fail(
        "{} needs {} nodes, and `repro` has only this machine\n  hint: {} repeats it on a cluster; "
        "--one-node runs one node's ranks here",
        quote(spec.id), spec.demand.nodes, rerun);
  }
  std::error_code error;
  const fs::path wanted = command.root.empty() ? guess_root(run) : fs::path(command.root);
  const fs::path root = fs::canonical(wanted, error);
  if (!is_folder(root)) return fail("the root {} is not a folder", quote(wanted.native()));

  // A printed script may be passed on, so it keeps the aliases.
  const Secrets secrets = command.print ? Secrets() : Secrets::at_hand(started.rules.nodes);
  secrets.restore_in(started);
  Repro repro{.spec = spec,
              .rules = started.rules.nodes,
              .root = root,
              .old_root = started.rules.root,
              .gpus = spec.demand.gpus,
              .simulated = run.state.simulates_gpus()};
  repro.spec.cases = scope.cases;
  repro.spec.apart.clear();
  repro.hash_seed = started.request.hash_seed();
  if (scope.cases == Strings{command.address.shard})
    repro.notes.emplace_back(
        "no other case runs, so this case may skip or fail if it depends on another");
  else if (!shard.spec.apart.empty())
    repro.notes.emplace_back(
        "other cases of this file ran in their own processes; name such a case to repeat it");
  secrets.restore_in(repro.spec);
  if (has_alias(to_json_text(repro.spec) + to_json_text(repro.rules)))
    repro.notes.emplace_back("each ***(NAME) in this script must be replaced with that secret");
  if (command.no_setup) repro.rules.setup = repro.rules.teardown = {};
  if (const Attempt* attempt = scope.attempt) {
    const Seat& seat = attempt->seats.front();
    const NodeInfo& node = run.state.nodes[seat.node].info;
    repro.attempt = attempt->number;
    repro.gpus = static_cast<int>(seat.gpus.size());
    repro.simulated = node.inventory.simulated;
    for (const int gpu : seat.gpus) repro.gpu_uuids.push_back(node.inventory.gpus[gpu].uuid);
    repro.vendor = &vendor_of(node.inventory.gpus);
    if (!seat.gpus.empty()) repro.gpu_model = node.inventory.gpus[seat.gpus.front()].model;
    const auto& exit = attempt->reports.front().exit;
    if (const auto& end = attempt->judgement;
        end && is_failure(end->outcome) && exit && exit->code == 0 && exit->signal == 0) {
      repro.notes.push_back(fmt::format(
          "the test failed though it exited with 0, and it will exit with 0 here too: {}",
          one_line(shorten(end->reason, 200))));
    }
    if (attempt->company) {
      repro.notes.push_back(
          fmt::format("in the run the test shared a process with {}, and here it runs alone",
                      count_of(run.state.shards[attempt->company->task].spec.company.size() - 1,
                               "other file")));
    }
    if (!attempt->neighbours.empty())
      repro.notes.emplace_back(
          "in the run the test shared its GPU with others, and here it runs alone");
    if (attempt->is_warm())
      repro.notes.emplace_back(
          "in the run the test was forked after `preload`'s imports, and here it starts afresh");
    if (!spec.demand.on_nodes.empty())
      repro.notes.push_back(fmt::format("the shard tested node {} itself", node.name));
  }
  if (const std::string& old = started.request.commit; !old.empty() && commit_of(root) != old)
    repro.notes.push_back(
        fmt::format("the run tested commit {}, but this checkout is at another commit", old));
  const std::size_t own_ports = spec.ports.size() + 2;
  repro.ports = free_ports(own_ports + (spec.service ? spec.service->ports.size() : 0));
  if (repro.ports.size() > own_ports) {
    repro.service_ports.assign(repro.ports.begin() + static_cast<int>(own_ports),
                               repro.ports.end());
    repro.ports.resize(own_ports);
  }
  add_service_ports(repro.spec, repro.service_ports);
  return repro;
}

Result<int> repeat_shard(const ReproCommand& command) {
  auto run = PastRun::open(command.address.run);
  COORD_TRY(run);
  run->lock.close();
  const auto shard = find_shard(run->state, command.address.shard);
  COORD_TRY(shard);
  auto repro = plan_repro(command, *run, **shard);
  COORD_TRY(repro);
  auto script = repro_script(*repro, command.arguments);
  COORD_TRY(script);
  if (command.print) return write_all(STDOUT_FILENO, *script).map([] { return 0; });

  Environment env = current_environment();
  env.erase("COORD_ROOT");
  Result<LocalGpus> held;
  if (!repro->simulated) {
    // Its server takes the GPUs that follow its own.
    const Demand server = repro->spec.service ? server_of(repro->spec).demand : Demand{};
    held = take_local_gpus(server.gpus > 0 ? server : repro->spec.demand, repro->gpus + server.gpus,
                           repro->gpu_model);
    COORD_TRY(held);
    for (const Gpu& gpu : held->gpus) {
      if (!repro->gpu_model.empty() && gpu.model != repro->gpu_model) {
        fmt::print(stderr, "note: the test ran on {}, but GPU {} here is {}\n",
                   one_line(repro->gpu_model), one_line(gpu.id), one_line(gpu.model));
      }
    }
    // This machine's GPUs may be of another vendor.
    if (!held->gpus.empty()) repro->vendor = &vendor_of(held->gpus);
    script = repro_script(*repro, command.arguments);
    COORD_TRY(script);
    gpu_variables(repro->spec, held->gpus, *repro->vendor, false).apply_to(env);
  }
  fmt::print(stderr, "Repeating {} in {}\n", one_line((*shard)->spec.id), one_line(repro->root));
  return run_on_terminal(*script, std::move(env));
}

}  // namespace

void add_repro_flags(CLI::App& app, ReproCommand& command) {
  add_shard_words(app, command.address);
  app.add_flag("--print", command.print,
               "Run nothing, and print a shell script that works without coord");
  add_text(app, "--root", "DIR", command.root, "The checkout to run the shard in");
  app.add_flag("--one-node", command.one_node,
               "For a shard with several nodes, run only the first node's ranks");
  app.add_flag("--no-setup", command.no_setup, "Leave out `setup` and `teardown`");
  app.footer(
      "What follows -- goes to the test.\n\n"
      "Examples:\n"
      "  coord repro test_io -- --pdb -x\n"
      "  coord repro ~/Downloads/run test_io --print > repro.sh");
}

int execute(const ReproCommand& command) {
  const Result<int> code = repeat_shard(command);
  return code ? *code : refuse(code.error());
}

}  // namespace coord
