// Runs the real scheduler on a trace from standard input (seconds and GPUs, a shard a line), and
// prints the mean of its time over the lower bound.
//
//   dry-runs NODES noise SEEDS    real durations are the estimates times a log-normal 20%
//   dry-runs NODES split SECONDS  `split: auto`, with cases that long; the bound is the even spread
#include <iostream>
#include <random>

#include "coordinator/core/dry_run.h"

namespace coord {
namespace {

constexpr int kGpusOnANode = 8;

std::vector<NodeInfo> pretend_nodes(int count) {
  std::vector<NodeInfo> nodes(count);
  for (int node = 0; node < count; ++node) {
    nodes[node].name = std::to_string(node);
    for (int gpu = 0; gpu < kGpusOnANode; ++gpu)
      nodes[node].inventory.gpus.push_back({std::to_string(gpu)});
  }
  return nodes;
}

double with_noise(const std::vector<ShardSpec>& shards, int nodes, unsigned seed) {
  std::mt19937 random(seed);
  std::lognormal_distribution<double> factor(0, 0.2);
  std::vector<double> real;
  double area = 0;
  double longest = 0;
  for (const ShardSpec& spec : shards) {
    real.push_back(to_seconds(spec.estimate.value_or(Duration{})) * factor(random));
    area += real.back() * spec.demand.gpus;
    longest = std::max(longest, real.back());
  }
  const State state =
      dry_run({}, pretend_nodes(nodes), shards,
              [&](const WorkItem& turn, Duration) { return from_seconds(real[turn.shard]); });
  return to_seconds(state.now) / std::max(longest, area / nodes / kGpusOnANode);
}

double with_splits(std::vector<ShardSpec> shards, int nodes, Duration case_time) {
  double area = 0;
  for (ShardSpec& spec : shards) {
    area += to_seconds(spec.estimate.value_or(Duration{})) * spec.demand.gpus;
    spec.split = kSplitAuto;
    for (Duration left = spec.estimate.value_or(Duration{}); left > Duration{}; left -= case_time)
      spec.forecast.units.emplace_back(std::to_string(left.count()), std::min(left, case_time));
  }
  return to_seconds(dry_run({}, pretend_nodes(nodes), std::move(shards)).now) /
         (area / nodes / kGpusOnANode);
}

}  // namespace
}  // namespace coord

int main(int argc, char** argv) {
  using namespace coord;
  const int nodes = argc == 4 ? parse_number<int>(argv[1]).value_or(0) : 0;
  const int number = argc == 4 ? parse_number<int>(argv[3]).value_or(0) : 0;
  if (nodes < 1 || number < 1) {
    fmt::print(stderr, "usage: dry-runs NODES noise SEEDS, or dry-runs NODES split SECONDS\n");
    return 2;
  }
  std::vector<ShardSpec> shards;
  double seconds = 0;
  for (int gpus = 0; std::cin >> seconds >> gpus;) {
    shards.push_back({.id = std::to_string(shards.size())});
    shards.back().framework = Framework::Pytest;
    shards.back().demand.gpus = gpus;
    shards.back().estimate = from_seconds(seconds);
  }
  double ratio = 0;
  if (argv[2] == std::string_view("split")) {
    ratio = with_splits(shards, nodes, std::chrono::seconds(number));
  } else {
    for (int seed = 1; seed <= number; ++seed) ratio += with_noise(shards, nodes, seed) / number;
  }
  fmt::print("{}\n", ratio);
}
