#include "coordinator/console/plan_text.h"

#include <algorithm>

#include "coordinator/report/efficiency_text.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

std::size_t count_guesses(const State& state) {
  return std::count_if(state.shards.begin(), state.shards.end(), [](const Shard& shard) {
    return shard.spec.role == Role::Test && !shard.attempts.empty() && !shard.spec.estimate &&
           shard.spec.forecast.times.empty();
  });
}

void write_planned_shard(JsonWriter& out, const State& state, const Shard& shard) {
  out.open('{');
  out.key("id").text(shard.spec.id);
  out.key("attempts").open('[');
  for (const Attempt& attempt : shard.attempts) {
    out.open('{');
    out.key("start").real(to_seconds(attempt.start));
    out.key("end").real(to_seconds(attempt.end));
    out.key("nodes").open('[');
    for (const Seat& seat : attempt.seats) out.text(state.nodes[seat.node].info.name);
    out.close(']');
    out.close('}');
  }
  out.close(']');
  if (shard.attempts.empty()) out.key("reason").text(shard.verdict.value_or(Judgement{}).reason);
  out.close('}');
}

}  // namespace

std::string plan_as_text(const State& state) {
  constexpr std::size_t kListed = 10;
  std::vector<std::pair<const Shard*, const Attempt*>> attempts;
  std::size_t shards = 0;
  Strings unfit;
  for (const Shard& shard : state.shards) {
    if (shard.spec.role != Role::Test) continue;
    shards += shard.attempts.empty() ? 0 : 1;
    for (const Attempt& attempt : shard.attempts) attempts.emplace_back(&shard, &attempt);
    if (outcome_of(shard) == Outcome::NotRun)
      unfit.push_back(one_line(
          fmt::format("{}: {}", shard.spec.id, shard.verdict.value_or(Judgement{}).reason)));
  }
  std::stable_sort(attempts.begin(), attempts.end(), [](const auto& a, const auto& b) {
    return a.second->end - a.second->start > b.second->end - b.second->start;
  });
  std::string text = attempts.empty() ? "" : "The longest shards\n   start     time  GPUs  shard\n";
  for (std::size_t i = 0; i < std::min(attempts.size(), kListed); ++i) {
    const auto [shard, attempt] = attempts[i];
    const int parts = shard->parts_in_repeat();
    text += fmt::format(
        "{:>8} {:>8} {:>5}  {}{}\n", format_duration(attempt->start),
        format_duration(attempt->end - attempt->start),
        attempt->seats.size() * attempt->seats.front().gpus.size(), one_line(shard->spec.id),
        parts > 1 ? fmt::format(" (part {} of {})", attempt->turn.part % parts + 1, parts) : "");
  }
  if (!unfit.empty()) text += fmt::format("{} would not run\n", count_of(unfit.size(), "shard"));
  for (std::size_t i = 0; i < std::min(unfit.size(), kListed); ++i)
    text += fmt::format("  {}\n", unfit[i]);
  std::size_t gpus = 0;
  for (const Node& node : state.nodes) gpus += node.taken.size();
  text += fmt::format("\nPlan      {} in {} on {} with {}\n", count_of(shards, "shard"),
                      format_duration(state.now), count_of(state.nodes.size(), "node"),
                      count_of(gpus, state.simulates_gpus() ? "simulated GPU" : "GPU"));
  if (const auto efficiency = efficiency_of(state)) text += efficiency_lines(*efficiency);
  if (const std::size_t guesses = count_guesses(state); guesses > 0)
    text += fmt::format("Guessed   the time of {} with no history and no `estimate`\n",
                        count_of(guesses, "shard"));
  return text;
}

std::string plan_as_json(const State& state) {
  std::string json;
  JsonWriter out(json);
  out.open('{');
  out.key("version").integer(1);
  out.key("seconds").real(to_seconds(state.now));
  out.key("simulated_gpus").boolean(state.simulates_gpus());
  out.key("guessed").natural(count_guesses(state));
  write_efficiency_members(out, efficiency_of(state).value_or(Efficiency{}));
  out.key("shards").open('[');
  for (const Shard& shard : state.shards) {
    if (shard.spec.role == Role::Test) write_planned_shard(out, state, shard);
  }
  out.close(']');
  out.close('}');
  return json + "\n";
}

}  // namespace coord
