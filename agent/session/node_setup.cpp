#include "agent/session/node_setup.h"

#include "common/model/batch_variables.h"

namespace coord {
namespace {

// Null where the node has the coordinator's own root. Blocks.
Result<std::shared_ptr<Mirror>> look_for_workspace(const Welcome& run,
                                                   const AgentNode& agent_node) {
  ScratchFolder& scratch = *agent_node.scratch;
  COORD_TRY(scratch.restore());
  if (run.workspace == WorkspaceMode::Shared) {
    if (is_folder(run.origin)) return nullptr;
    return fail("the workspace {} is not on this node; mount it there, or use --workspace ship",
                quote(run.origin));
  }
  if (run.workspace == WorkspaceMode::Auto && read_file(run.token_file, 64).value_or("") == run.run)
    return nullptr;
  fs::path cache = scratch.work() != scratch.path() ? scratch.work() : default_workspace_cache();
  std::error_code error;
  cache = cache.empty() ? scratch.path() : fs::canonical(cache, error);
  auto shelf =
      Shelf::take(cache / "workspaces", short_hash(agent_node.node.name + "\n" + run.origin, 12));
  COORD_TRY(shelf);
  return std::make_shared<Mirror>(std::move(*shelf), run.origin);
}

}  // namespace

NodeSetup::NodeSetup(SessionHost& host, AgentNode& agent_node)
    : host_(host),
      agent_node_(agent_node),
      hooks_(
          host.keepers,
          [&host](const Message& message, std::string_view bytes) {
            host.session.send(message, bytes);
          },
          [&host] { return host.gpu_leases.child(); }) {}

void NodeSetup::find_workspace() {
  host_.worker.post([this, run = host_.run, &agent_node = agent_node_] {
    return [this, mirror = look_for_workspace(run, agent_node)] { on_looked(mirror); };
  });
}

void NodeSetup::on_looked(const Result<std::shared_ptr<Mirror>>& mirror) {
  if (!mirror) return machine_.workspace_found(fail(mirror.error()), monotonic_now());
  mirror_ = *mirror;
  if (mirror_) host_.run.root = mirror_->root();
  machine_.workspace_found(mirror_ != nullptr, monotonic_now());
}

void NodeSetup::store_delivery(std::string bytes) {
  host_.worker.post([this, mirror = mirror_, bytes = std::move(bytes)] {
    return [this, lacking = mirror->take(bytes)] { on_stored(lacking); };
  });
}

void NodeSetup::on_stored(const Result<Ranges>& lacking) {
  if (!lacking) return machine_.delivery_stored(fail(lacking.error()), monotonic_now());
  lacking_ = *lacking;
  machine_.delivery_stored(lacking_.empty(), monotonic_now());
}

Result<> NodeSetup::prepare_hooks() {
  const Welcome& run = host_.run;
  agent_node_.given = run.env;
  agent_node_.given.merge(kept_of_batch_job(current_environment(), run.pass_env));
  agent_node_.given["COORD_BIN"] = program_folder();
  if (run.setup.empty() && run.teardown.empty()) return {};
  return hooks_.prepare(agent_node_.scratch->path(), run);
}

void NodeSetup::start_hook(Hook hook) {
  const Command& command = hook == Hook::Setup ? host_.run.setup : host_.run.teardown;
  // A cleaner of temporary files may have been at work since `setup`.
  if (hook == Hook::Teardown && !command.empty()) (void)agent_node_.scratch->restore();
  Environment env = agent_node_.given;
  env.insert(agent_node_.env.begin(), agent_node_.env.end());
  env["COORD_NODE"] = agent_node_.node.name;
  hooks_.start(hook, command, std::move(env));
}

Result<> NodeSetup::adopt_exports() {
  const Result<Environment> exports = hooks_.exports();
  COORD_TRY(exports);
  // They win over `pass_env`, since `setup` knows the node.
  for (const auto& [name, value] : *exports) agent_node_.given[name] = value;
  return {};
}

void NodeSetup::watch(Poller& poller) {
  const Duration now = monotonic_now();
  if (const auto due = machine_.advance(now)) poller.wake_in(*due - now);
  hooks_.watch(poller);
}

}  // namespace coord
