#include "agent/preload/preloader.h"

#include <algorithm>

#include "common/launch/gpu_vendors.h"

namespace coord {
namespace {

// Each server holds its modules in memory.
constexpr std::size_t kMostServers = 8;

bool is_attempts_own(const AttemptContext& context, const std::string& name,
                     const std::string& value) {
  // Python and the loader read these only as a process starts.
  if (name.starts_with("PYTHON") || name.starts_with("LD_")) return false;
  if (const auto& service = context.spec().service; service && contains(service->ports, name))
    return true;
  return contains(Strings{vendor_of(context.assignment.gpus).visible_variable, "NCCL_RAS_ADDR",
                          "COORD_GPU_UUIDS", "COORD_SHARD", "COORD_ATTEMPT"},
                  name) ||
         contains(context.spec().ports, name) || contains(value, context.scratch.native()) ||
         contains(value, context.folders.out);
}

// Tests with the same key may share a server.
Strings key_of(const AttemptContext& context, const Launch& test) {
  Strings models;
  for (const Gpu& gpu : context.assignment.gpus) models.push_back(gpu.model);
  // `needs` counts, since one of those suites may build the modules.
  Strings key{test.argv.front(), test.cwd, join(context.spec().preload, " "), join(models, "\n"),
              join(context.spec().needs, "\n")};
  for (const auto& [name, value] : test.env)
    key.push_back(is_attempts_own(context, name, value) ? name : fmt::format("{}={}", name, value));
  return key;
}

}  // namespace

Fork::Fork(Keepers& keepers, std::shared_ptr<ForkServer> server, Duration limit)
    : keepers_(&keepers),
      server_(std::move(server)),
      limit_(limit),
      deadline_(monotonic_now() + limit) {}

std::optional<std::unique_ptr<Keeper>> Fork::follow(Poller& poller) {
  using State = ForkServer::State;
  const State before = server_->state();
  server_->follow();
  if (!call_ && server_->state() == State::Ready) call_ = server_->call();
  std::optional<std::unique_ptr<Keeper>> answer;
  if (call_ && is_readable(call_->fd())) {
    answer = meet_keeper();
  } else if (monotonic_now() >= deadline_) {
    server_->give_up("the fork server wasn't ready within " + format_duration(limit_));
    answer = nullptr;
  } else if (server_->state() == State::Ended) {
    answer = nullptr;
  } else {
    server_->watch(poller);
    if (call_) poller.watch(call_->fd());
    poller.wake_in(deadline_ - monotonic_now());
  }
  // Other attempts may have looked just before.
  if (server_->state() != before) poller.wake_in({});
  return answer;
}

std::unique_ptr<Keeper> Fork::meet_keeper() {
  const auto notes = call_->receive();
  const auto* hello =
      notes && !notes->empty() ? std::get_if<keeping::InPlace>(&notes->front()) : nullptr;
  if (hello == nullptr) {
    server_->follow();
    server_->give_up("the fork server has gone");
    return nullptr;
  }
  keepers_->adopt(hello->pid);
  return std::make_unique<Keeper>(Keeper{hello->pid, std::move(*call_), true});
}

bool Preloader::suits(const AttemptContext& context) {
  const ShardSpec& spec = context.spec();
  return wants_preloading(spec) && spec.framework == Framework::Pytest &&
         spec.launcher == Launcher::None && !spec.container && context.assignment.peers.size() == 1;
}

std::optional<Fork> Preloader::ask(const AttemptContext& context, const Launch& test) {
  // An instrumented library settles where its counters go when it is loaded.
  if (test.env.contains("LLVM_PROFILE_FILE")) return std::nullopt;
  // A discovery that has nothing to search runs no pytest.
  if (test.argv.size() < 3) return std::nullopt;
  const Strings key = key_of(context, test);
  if (refused_.contains(key) || (!servers_.contains(key) && !make_room())) return std::nullopt;
  Entry& entry = servers_[key];
  if (!entry.server) {
    Preloading what{context.spec().preload, context.folders.root};
    for (const auto& [name, value] : test.env) {
      if (is_attempts_own(context, name, value)) what.own_variables.push_back(name);
    }
    entry.is_asked_for = !what.modules.empty();
    entry.server = std::make_shared<ForkServer>(keepers_, scratch_, std::move(what), test);
  }
  entry.last_use = context.assignment.attempt;
  return Fork(keepers_, entry.server, context.spec().timeout);
}

bool Preloader::make_room() {
  if (servers_.size() < kMostServers) return true;
  const auto oldest = std::min_element(
      servers_.begin(), servers_.end(),
      [](const auto& a, const auto& b) { return a.second.last_use < b.second.last_use; });
  // An attempt that was forked from the server holds it too, as it may yet read the server's
  // folder.
  if (oldest->second.server.use_count() > 1 || !oldest->second.server->failure().empty())
    return false;
  servers_.erase(oldest);
  return true;
}

Strings Preloader::take_warnings() {
  Strings warnings;
  for (const auto& [key, entry] : servers_) {
    entry.server->follow();
    const std::string& why = entry.server->failure();
    if (why.empty()) continue;
    refused_.insert(key);
    if (entry.is_asked_for && told_.insert(why).second)
      warnings.push_back(fmt::format("`preload` is off, and shards start afresh: {}", why));
  }
  std::erase_if(servers_, [&](const auto& one) { return refused_.contains(one.first); });
  return warnings;
}

}  // namespace coord
