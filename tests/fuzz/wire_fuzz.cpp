// What an agent may send, from the frames to the core. Each line is a header and a message, with a
// tab between them.
#include <cstdint>

#include "common/base/check.h"
#include "common/wire/codec.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/core/verdict.h"

namespace coord {
namespace {

Coordinator busy_coordinator() {
  Coordinator core({});
  for (int node = 0; node < 2; ++node)
    core.node_joined({.cpus = 4, .inventory = {.gpus = std::vector<Gpu>(2)}});
  core.set_roster(Roster::Final);
  Batch batch;
  batch.shards.push_back(
      {.id = "mpi", .launcher = Launcher::Mpi, .demand = {.gpus = 1, .nodes = 2}});
  batch.shards.push_back(
      {.id = "unit", .framework = Framework::Pytest, .demand = {.gpus = 1}, .retry = {.count = 1}});
  batch.shards.push_back({.id = "find", .role = Role::Discovery, .demand = {.cpus = 1}});
  core.add(std::move(batch));
  (void)core.step();
  return core;
}

void hear(std::string_view input) {
  Coordinator core = busy_coordinator();
  Link link("coordinator", {});
  link.send({"welcome"});
  Duration now{};
  for (const std::string_view line : split(input, '\n')) {
    const auto frames = split(line, '\t');
    now += std::chrono::seconds(1);
    if (auto envelope =
            decode_envelope({std::string(frames.front()), std::string(frames.back()), ""})) {
      link.receive(std::move(*envelope), now);
      link.flush(now);
    }
    const auto message = decode_message(frames.back());
    if (!message) continue;
    const std::string encoded = encode_message(*message);
    COORD_CHECK(encode_message(decode_message(encoded).value()) == encoded,
                "a message changed on the way");
    core.set_time(now);
    for (const NodeIndex node : {0, 1}) core.receive(node, *message);
    (void)core.step();
  }
  for (const Shard& shard : core.state().shards) (void)final_cases(shard);
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  coord::hear({reinterpret_cast<const char*>(data), size});
  return 0;
}
