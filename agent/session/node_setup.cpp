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
      hooks_(host.keepers, host.send, [&host] { return host.gpu_leases.child(); }) {}

void NodeSetup::begin() {
  phase_ = Phase::Fetching;
  is_working_ = true;
  host_.worker.post([this, run = host_.run, &agent_node = agent_node_] {
    return [this, mirror = look_for_workspace(run, agent_node)] { on_looked(mirror); };
  });
}

void NodeSetup::on_looked(Result<std::shared_ptr<Mirror>> mirror) {
  is_working_ = false;
  if (is_ending_) return;
  if (!mirror) return give_up(mirror.error().message);
  mirror_ = std::move(*mirror);
  if (!mirror_) return set_up();
  host_.run.root = mirror_->root();
  host_.send(Fetch{}, ranges_as_text({}));
}

void NodeSetup::receive(const Delivery& delivery, std::string bytes) {
  if (phase_ != Phase::Fetching || !mirror_ || is_working_) return;
  if (!delivery.error.empty()) return fetch(fail(Error{delivery.error}));
  is_working_ = true;
  host_.worker.post([this, mirror = mirror_, bytes = std::move(bytes)] {
    return [this, ranges = mirror->take(bytes)] { fetch(ranges); };
  });
}

void NodeSetup::fetch(const Result<Ranges>& ranges) {
  is_working_ = false;
  if (is_ending_) return;
  if (!ranges) return give_up("the workspace could not be shipped: " + ranges.error().message);
  if (ranges->empty()) return set_up();
  host_.send(Fetch{}, ranges_as_text(*ranges));
}

Environment NodeSetup::hook_environment() const {
  Environment env = agent_node_.given;
  env.insert(agent_node_.env.begin(), agent_node_.env.end());
  env["COORD_NODE"] = agent_node_.node.name;
  return env;
}

void NodeSetup::set_up() {
  const Welcome& run = host_.run;
  agent_node_.given = run.env;
  agent_node_.given.merge(kept_of_batch_job(current_environment(), run.pass_env));
  agent_node_.given["COORD_BIN"] = program_folder();
  if (!run.setup.empty() || !run.teardown.empty()) {
    if (const auto prepared = hooks_.prepare(agent_node_.scratch->path(), run); !prepared)
      return give_up(prepared.error().message);
  }
  phase_ = Phase::SettingUp;
  hooks_.start(Hook::Setup, run.setup, hook_environment());
  advance();
}

void NodeSetup::on_set_up() {
  const Result<Environment> exports = hooks_.exports();
  // They win over `pass_env`, since `setup` knows the node.
  for (const auto& [name, value] : exports.value_or(Environment{})) agent_node_.given[name] = value;
  fault_ = !hooks_.failure().empty() || exports ? hooks_.failure() : exports.error().message;
  is_ending_ |= !fault_.empty();
  phase_ = Phase::Ready;
}

void NodeSetup::give_up(std::string fault) {
  fault_ = std::move(fault);
  phase_ = Phase::Over;
}

void NodeSetup::end(std::optional<Duration> limit) {
  is_ending_ = true;
  if (limit && !deadline_) deadline_ = monotonic_now() + *limit;
  if (phase_ == Phase::SettingUp) hooks_.clear(kCancelGrace);
  advance();
}

void NodeSetup::advance() {
  if (is_ending_ && phase_ <= Phase::Fetching && !is_working_) phase_ = Phase::Over;
  if (phase_ == Phase::SettingUp && !hooks_.is_busy()) on_set_up();
  if (phase_ == Phase::Ready && is_ending_) {
    phase_ = Phase::TearingDown;
    if (!host_.run.teardown.empty()) (void)agent_node_.scratch->restore();
    hooks_.start(Hook::Teardown, host_.run.teardown, hook_environment());
  }
  if (phase_ == Phase::TearingDown &&
      (!hooks_.is_busy() || (deadline_ && monotonic_now() >= *deadline_))) {
    phase_ = Phase::Clearing;
    late_fault_ = hooks_.failure();
    hooks_.clear(kCancelGrace);
  }
  if (phase_ == Phase::Clearing && !hooks_.is_busy()) phase_ = Phase::Over;
}

void NodeSetup::watch(Poller& poller) {
  const Phase before = phase_;
  advance();
  if (phase_ != before) poller.wake_in({});
  if (deadline_ && phase_ == Phase::TearingDown) poller.wake_in(*deadline_ - monotonic_now());
  hooks_.watch(poller);
}

}  // namespace coord
