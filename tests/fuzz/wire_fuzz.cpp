// What an agent may send, from the frames through the hub to the core. Each line is a header and a
// message, with a tab between them.
#include <cstdint>

#include "common/base/check.h"
#include "common/wire/codec.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/nodes/hub.h"
#include "coordinator/state/verdict.h"
#include "coordinator/store/layout.h"
#include "coordinator/workspace/secrets.h"

namespace coord {
namespace {

Coordinator busy_coordinator() {
  Coordinator core(RunStarted{});
  for (int node = 0; node < 2; ++node)
    core.node_joined({.cpus = 4, .inventory = {.gpus = std::vector<Gpu>(2)}});
  core.set_roster(Roster::Final);
  Batch batch;
  batch.shards.push_back({.id = "mpi", .demand = {.gpus = 1, .nodes = 2}});
  batch.shards.back().launcher = Launcher::Mpi;
  batch.shards.push_back({.id = "unit", .demand = {.gpus = 1}});
  batch.shards.back().framework = Framework::Pytest;
  batch.shards.back().retry = {.count = 1, .scope = RetryScope::Case};
  batch.shards.push_back({.id = "find", .role = Role::Discovery, .demand = {.cpus = 1}});
  batch.shards.push_back({.id = "waits", .demand = {.gpus = 2}});
  core.add(std::move(batch));
  (void)core.step();
  return core;
}

class Desk final : public Hub::Listener {
 public:
  Hub::NodeNumber on_join(Join join, const Hello& /*hello*/) override {
    const NodeIndex node = core.node_joined(std::move(join.node), join.has_copy);
    if (!join.fault.empty()) core.node_lost(node, join.fault, {});
    return node;
  }
  void on_loss(Hub::NodeNumber node, const std::string& reason, Duration hold) override {
    core.node_lost(node, reason, hold);
  }
  void on_message(Hub::NodeNumber node, Message message, std::string_view /*bytes*/) override {
    secrets_.hide_in(message, core.state());
    core.receive(node, std::move(message));
  }
  void on_fetch(const Hub::Guest& guest, std::string /*request*/) override {
    fetching.push_back(guest);
  }
  void on_hook_output(const Hub::Guest& guest, HookOutput output,
                      std::string_view /*bytes*/) override {
    COORD_CHECK(is_contained(hook_log(output.hook, guest.name).native()),
                "a node's name leads out of the run directory");
  }
  void on_notice(const std::string& text) override { core.add_problem({.text = text}); }

  Coordinator core = busy_coordinator();
  std::vector<Hub::Guest> fetching;

 private:
  Secrets secrets_{{.secrets = {"TOKEN"}}, {{"TOKEN", "secret"}}};
};

void hear(std::string_view input) {
  Desk desk;
  Coordinator& core = desk.core;
  Hub hub([](const std::string& /*route*/, const Envelope& /*envelope*/) {},
          {.node_timeout = std::chrono::seconds(5), .run = "coordinator"}, desk);
  Duration now{};
  for (const std::string_view line : split(input, '\n')) {
    const auto frames = split(line, '\t');
    core.set_time(now += std::chrono::seconds(1));
    if (auto envelope =
            decode_envelope({std::string(frames.front()), std::string(frames.back()), ""})) {
      hub.receive("route", std::move(*envelope), now);
    }
    hub.drop_silent(now);
    for (const Hub::Guest& guest : std::exchange(desk.fetching, {})) hub.deliver(guest, {}, "");
    if (const auto message = decode_message(frames.back())) {
      const std::string encoded = encode_message(*message);
      COORD_CHECK(encode_message(decode_message(encoded).value()) == encoded,
                  "a message changed on the way");
      for (const NodeIndex node : {0, 1}) desk.on_message(node, *message, {});
    }
    for (const Send& send : core.step().sends) hub.send(send.node, send.message);
    hub.acknowledge(hub.take_marks());
    hub.flush(now);
  }
  for (const Shard& shard : core.state().shards) (void)final_cases(shard);
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  coord::hear({reinterpret_cast<const char*>(data), size});
  return 0;
}
