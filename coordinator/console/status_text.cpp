#include "coordinator/console/progress_text.h"

#include "coordinator/report/evidence.h"
#include "coordinator/report/style.h"
#include "coordinator/schedule/misfit.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

std::string status_section(std::string_view title, const Strings& lines) {
  constexpr std::size_t kMaxLines = 200;
  std::string text = lines.empty() ? "" : fmt::format("{}\n", title);
  for (std::size_t i = 0; i < std::min(lines.size(), kMaxLines); ++i)
    text += fmt::format("  {}\n", one_line(shorten(lines[i], 500)));
  if (lines.size() > kMaxLines) text += fmt::format("  and {} more\n", lines.size() - kMaxLines);
  return disarm(text);
}

Strings node_lines(const State& state) {
  Strings lines;
  for (const auto& [name, index] : state.node_names) {
    const Node& node = state.nodes[index];
    lines.push_back(
        node.lost ? fmt::format("{}: lost: {}", name, *node.lost)
        : node.quarantined
            ? fmt::format("{}: {}", name, *node.quarantined)
            : fmt::format("{}: {}, {} of {} in use", name, count_of(node.attempts, "attempt"),
                          node.taken.size() - node.free_gpus,
                          count_of(node.taken.size(),
                                   node.info.inventory.simulated ? "simulated GPU" : "GPU")));
    for (int gpu = 0; node.is_usable() && gpu < static_cast<int>(node.taken.size()); ++gpu) {
      const GpuStatus& status = node.gpu_status(gpu);
      if (status.state != GpuState::Ok)
        lines.push_back(
            fmt::format("{} is {}: {}", gpu_name(node, gpu), name_of(status.state), status.reason));
    }
  }
  return lines;
}

std::string attempt_line(const State& state, const Attempt& attempt, Duration now) {
  return fmt::format("{}  for {} on {}", state.shards[attempt.turn.shard].spec.id,
                     format_duration(now - attempt.start), join(places_of(state, attempt), " "));
}

}  // namespace

std::string status_text(const State& state, Duration now,
                        const std::optional<std::vector<Wait>>& waits) {
  Strings running;
  Strings waiting;
  for (const auto& [id, shard] : state.running) {
    if (const auto queued = state.waiting.find(id); queued != state.waiting.end()) {
      waiting.push_back(fmt::format("{}  {}", state.shards[shard].spec.id, queued->second));
    } else {
      running.push_back(attempt_line(state, *state.running_attempt(id), now));
    }
  }
  for (const Wait& wait : waits.value_or(std::vector<Wait>{})) {
    waiting.push_back(fmt::format("{}{}  {}", state.shards[wait.first].spec.id,
                                  wait.count > 1 ? fmt::format(" and {} more", wait.count - 1) : "",
                                  wait.reason));
  }
  std::map<std::string_view, std::size_t> counts;
  Strings failed;
  for (const Shard& shard : state.shards) {
    if (shard.spec.role != Role::Test && !fails_run(shard)) continue;
    ++counts[shard.verdict ? name_of(shard.verdict->outcome) : "open"];
    if (fails_run(shard)) failed.push_back(shard.spec.id);
  }
  Strings parts;
  for (const auto& [name, count] : counts) parts.push_back(fmt::format("{} {}", count, name));
  const std::string how = state.ended ? fmt::format("{} after", name_of(state.ended->outcome))
                          : waits     ? "live for"
                                      : "unfinished, last heard of after";
  return fmt::format("Run       {} {}\nShards    {}\n", how, format_duration(now),
                     parts.empty() ? "none" : join(parts, ", ")) +
         status_section("Nodes", node_lines(state)) +
         status_section(waits ? "Running" : "Were running", running) +
         status_section("Waiting", waiting) + status_section("Failed", failed);
}

}  // namespace coord
