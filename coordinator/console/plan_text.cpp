#include "coordinator/console/plan_text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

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
  std::string text = attempts.empty() ? "" : "The longest\n   start     time  GPUs  shard\n";
  for (std::size_t i = 0; i < std::min(attempts.size(), kListed); ++i) {
    const auto [shard, attempt] = attempts[i];
    const std::size_t portions = shard->portions.size();
    text += fmt::format(
        "{:>8} {:>8} {:>5}  {}{}\n", format_duration(attempt->start),
        format_duration(attempt->end - attempt->start),
        attempt->seats.size() * attempt->seats.front().gpus.size(), one_line(shard->spec.id),
        portions > 0 ? fmt::format(" (part {} of {})", attempt->turn.part % portions + 1, portions)
                     : "");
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
    text += fmt::format("Guessed   the time of {}, for want of history or an `estimate`\n",
                        count_of(guesses, "shard"));
  return text;
}

std::string plan_as_json(const State& state) {
  using Json = nlohmann::ordered_json;
  Json json{{"version", 1},
            {"seconds", to_seconds(state.now)},
            {"simulated_gpus", state.simulates_gpus()},
            {"guessed", count_guesses(state)}};
  json.update(Json::parse(efficiency_as_json(efficiency_of(state).value_or(Efficiency{}))));
  Json shards = Json::array();
  for (const Shard& shard : state.shards) {
    if (shard.spec.role != Role::Test) continue;
    Json entry{{"id", valid_utf8(shard.spec.id)}, {"attempts", Json::array()}};
    if (shard.attempts.empty())
      entry["reason"] = valid_utf8(shard.verdict.value_or(Judgement{}).reason);
    for (const Attempt& attempt : shard.attempts) {
      Json nodes = Json::array();
      for (const Seat& seat : attempt.seats)
        nodes.push_back(valid_utf8(state.nodes[seat.node].info.name));
      entry["attempts"].push_back({{"start", to_seconds(attempt.start)},
                                   {"end", to_seconds(attempt.end)},
                                   {"nodes", nodes}});
    }
    shards.push_back(std::move(entry));
  }
  json["shards"] = std::move(shards);
  return json.dump() + "\n";
}

}  // namespace coord
