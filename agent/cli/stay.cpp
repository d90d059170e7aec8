#include "agent/cli/stay.h"

#include "common/model/batch_variables.h"

namespace coord {
namespace {

// Null where the node has the coordinator's own root. Blocks.
Result<std::shared_ptr<Mirror>> look_for_workspace(const Welcome& run, const Station& station) {
  ScratchFolder& scratch = *station.scratch;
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
      Shelf::take(cache / "workspaces", short_hash(station.node.name + "\n" + run.origin, 12));
  COORD_TRY(shelf);
  return std::make_shared<Mirror>(std::move(*shelf), run.origin);
}

}  // namespace

Stay::Stay(JobHost& host, Station& station)
    : host_(host),
      station_(station),
      hooks_(host.keepers, host.send, [&host] { return host.warden.child(); }) {}

void Stay::begin() {
  phase_ = Phase::Fetching;
  is_working_ = true;
  host_.worker.post([this, run = host_.run, &station = station_] {
    return [this, mirror = look_for_workspace(run, station)] { on_looked(mirror); };
  });
}

void Stay::on_looked(Result<std::shared_ptr<Mirror>> mirror) {
  is_working_ = false;
  if (is_ending_) return;
  if (!mirror) return give_up(mirror.error().message);
  mirror_ = std::move(*mirror);
  if (!mirror_) return set_up();
  host_.run.root = mirror_->root();
  host_.send(Fetch{}, ranges_as_text({}));
}

void Stay::receive(const Delivery& delivery, std::string bytes) {
  if (phase_ != Phase::Fetching || !mirror_ || is_working_) return;
  if (!delivery.error.empty()) return fetch(fail(Error{delivery.error}));
  is_working_ = true;
  host_.worker.post([this, mirror = mirror_, bytes = std::move(bytes)] {
    return [this, ranges = mirror->take(bytes)] { fetch(ranges); };
  });
}

void Stay::fetch(const Result<Ranges>& ranges) {
  is_working_ = false;
  if (is_ending_) return;
  if (!ranges) return give_up("the workspace could not be shipped: " + ranges.error().message);
  if (ranges->empty()) return set_up();
  host_.send(Fetch{}, ranges_as_text(*ranges));
}

Environment Stay::hook_environment() const {
  Environment env = station_.given;
  env.insert(station_.env.begin(), station_.env.end());
  env["COORD_NODE"] = station_.node.name;
  return env;
}

void Stay::set_up() {
  const Welcome& run = host_.run;
  station_.given = run.env;
  station_.given.merge(kept_of_batch_job(current_environment(), run.pass_env));
  station_.given["COORD_BIN"] = program_folder();
  if (!run.setup.empty() || !run.teardown.empty()) {
    if (const auto prepared = hooks_.prepare(station_.scratch->path(), run); !prepared)
      return give_up(prepared.error().message);
  }
  phase_ = Phase::SettingUp;
  hooks_.start(Hook::Setup, run.setup, hook_environment());
  advance();
}

void Stay::on_set_up() {
  const Result<Environment> exports = hooks_.exports();
  // They win over `pass_env`, since `setup` knows the node.
  for (const auto& [name, value] : exports.value_or(Environment{})) station_.given[name] = value;
  fault_ = !hooks_.failure().empty() || exports ? hooks_.failure() : exports.error().message;
  is_ending_ |= !fault_.empty();
  phase_ = Phase::Ready;
}

void Stay::give_up(std::string fault) {
  fault_ = std::move(fault);
  phase_ = Phase::Over;
}

void Stay::end(std::optional<Duration> limit) {
  is_ending_ = true;
  if (limit && !deadline_) deadline_ = monotonic_now() + *limit;
  if (phase_ == Phase::SettingUp) hooks_.clear(kCancelGrace);
  advance();
}

void Stay::advance() {
  if (is_ending_ && phase_ <= Phase::Fetching && !is_working_) phase_ = Phase::Over;
  if (phase_ == Phase::SettingUp && !hooks_.is_busy()) on_set_up();
  if (phase_ == Phase::Ready && is_ending_) {
    phase_ = Phase::TearingDown;
    if (!host_.run.teardown.empty()) (void)station_.scratch->restore();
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

void Stay::watch(Poller& poller) {
  const Phase before = phase_;
  advance();
  if (phase_ != before) poller.wake_in({});
  if (deadline_ && phase_ == Phase::TearingDown) poller.wake_in(*deadline_ - monotonic_now());
  hooks_.watch(poller);
}

}  // namespace coord
