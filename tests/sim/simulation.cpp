#include "tests/sim/simulation.h"

#include <algorithm>

#include "coordinator/store/journal.h"
#include "tests/sim/audit.h"

namespace coord::sim {
namespace {

constexpr Duration kHold = kNodeTimeout + kCancelGrace;
constexpr Duration kWaitForNodes = 10min;
constexpr Duration kTimeToFinish = 30min;
constexpr std::uint64_t kSeedsPerTextJournal = 32;

}  // namespace

Simulation::Simulation(std::uint64_t seed, Sabotage sabotage)
    : world_(seed, sabotage), disk_(world_, seed % kSeedsPerTextJournal == 0) {
  plan_nodes();
  plan_shards();
  RunStarted run{.version = kJournalVersion};
  run.options.repeat = world_.dice.percent(10) ? 2 : 1;
  coordinator_.process.emplace(world_, disk_, Coordinator(std::move(run)), workload_);
  coordinator_.process->advance();
  disk_.sync(1);
}

void Simulation::plan_nodes() {
  Dice& dice = world_.dice;
  world_.mishap_percent = dice.percent(25) ? 0 : dice.below(15);
  strikes_left_ = 1 + dice.below(6);
  next_strike_ = dice.up_to(2s);
  const int count = 2 + dice.below(2);
  const int bad_node = dice.percent(30) ? dice.below(count) : -1;
  for (int node = 0; node < count; ++node) {
    NodeInfo& info = nodes_.emplace_back(NodeInfo{.name = fmt::format("n{}", node), .cpus = 2});
    // One to spare where one breaks, so that every shard still fits.
    const int gpus = (node == 0 ? 2 : 1 + dice.below(2)) + (node == bad_node ? 1 : 0);
    for (int gpu = 0; gpu < gpus; ++gpu) {
      info.inventory.gpus.push_back({.id = std::to_string(gpu),
                                     .uuid = fmt::format("n{}:{}", node, gpu),
                                     .memory_mib = 1024});
    }
    if (node == bad_node)
      world_.bad_gpu = {info.inventory.gpus[dice.below(gpus)].uuid, dice.up_to(2s),
                        dice.percent(50)};
    world_.cables.emplace_back();
    agents_.emplace_back();
  }
}

void Simulation::plan_shards() {
  Dice& dice = world_.dice;
  ShardSpec discovery{
      .id = "found", .suite = "found", .role = Role::Discovery, .demand = {.cpus = 1}};
  const bool discovers = dice.percent(40);
  // A control needs several failures in a row, and a pass elsewhere.
  const int count = 3 + dice.below(6) + (world_.bad_gpu.uuid.empty() ? 0 : 6);
  for (int number = 0; number < count; ++number) {
    ShardSpec spec = make_shard(number);
    const bool is_found = discovers && number > 0 && dice.percent(50);
    if (is_found) {
      spec.suite = discovery.suite;
      discovery.targets.push_back(spec.id);
    }
    (is_found ? workload_.found : workload_.first).push_back(std::move(spec));
  }
  if (discovers) workload_.first.push_back(std::move(discovery));
}

ShardSpec Simulation::make_shard(int number) {
  Dice& dice = world_.dice;
  const bool is_late = number > 0 && dice.percent(15);
  ShardSpec spec{.id = fmt::format("s{}", number), .suite = number == 0 ? "first" : "rest"};
  if (is_late) spec.needs = {"first"};
  spec.demand.gpus = 1;
  switch (dice.below(9)) {
    case 0: spec.demand.gpus = 2; break;
    case 1:
    case 6: spec.demand = {.cpus = 1, .exclusive = dice.percent(50)}; break;
    case 2:
    case 3: spec.demand.share = kWholeGpu / 2; break;
    case 4:
    case 5:
      spec.demand.nodes = 2 + dice.below(nodes_.size() - 1);
      spec.launcher = Launcher::PerRank;
      break;
    default: break;
  }
  if (dice.percent(30)) spec.item = kUnsteady;
  if (dice.percent(4)) {
    spec.item = kHangs;
    spec.timeout = 3s;
  }
  if (dice.percent(30)) spec.retry = {.count = 1 + dice.below(2), .delay = dice.below(2) * 1s};
  if (spec.demand.nodes == 1 && spec.item != kHangs && dice.percent(15)) {
    spec.framework = Framework::Pytest;
    spec.split = 2 + dice.below(2);
  }
  if (spec.demand.gpus == 0 && dice.percent(70)) {
    const int kind = dice.below(2);
    spec.service = {.clients = 1 + kind,
                    .exclusive = std::exchange(spec.demand.exclusive, false),
                    .key = spec.demand.service = std::to_string(kind)};
    spec.service->ready.argv.emplace_back();
  }
  if (dice.percent(25)) spec.demand.locks = {"lock"};
  if (dice.percent(15)) spec.before.argv.emplace_back();
  if (dice.percent(15)) spec.after.argv.emplace_back();
  return spec;
}

void Simulation::strike() {
  Dice& dice = world_.dice;
  next_strike_ = world_.now + dice.up_to(dice.percent(50) ? 1s : kNodeTimeout);
  if (strikes_left_-- == 0) {
    world_.has_faults = false;
    next_strike_ = kNever;
    return;
  }
  const int node = dice.below(nodes_.size());
  const Duration length = dice.up_to(dice.percent(50) ? kNodeTimeout : 3 * kNodeTimeout);
  const Duration until = world_.now + length;
  switch (dice.below(14)) {
    case 0: agents_[node].process.reset(); [[fallthrough]];
    case 1: agents_[node].back_at = until; break;
    case 2:
    case 3:
    case 4:
      for (Cable::Direction* direction : {&world_.cables[node].up, &world_.cables[node].down}) {
        if (dice.percent(25)) continue;
        direction->cut_until = until;
        direction->keeps = dice.percent(50);
      }
      break;
    case 8:
      if (coordinator_.process) coordinator_.process->interrupt();
      [[fallthrough]];
    case 5: kill_coordinator(dice.up_to(1s)); break;
    case 6:
      if (coordinator_.process) coordinator_.process->die_while_writing();
      break;
    case 7:
      // The journal may now lack attempts that run. They end while the machine starts again.
      kill_coordinator(kHold + dice.up_to(1s));
      disk_.lose_power();
      break;
    case 9: coordinator_.back_at = std::max(coordinator_.back_at, until); break;
    case 10:
      if (coordinator_.process) coordinator_.process->fill_disk();
      break;
    default: strike_node(node, length);
  }
}

// What others on a node do to it.
void Simulation::strike_node(int node, Duration length) {
  const std::vector<Gpu>& gpus = nodes_[node].inventory.gpus;
  const std::string& gpu = gpus[world_.dice.below(gpus.size())].uuid;
  switch (world_.dice.below(3)) {
    case 0: world_.start_rival(node, gpu, length); break;
    case 1: world_.hold_memory(gpu, length); break;
    default:
      world_.disk_full_until[node] = std::max(world_.disk_full_until[node], world_.now + length);
  }
}

void Simulation::kill_coordinator(Duration downtime) {
  if (coordinator_.process && !coordinator_.process->has_lost_entries())
    check_replay(world_, disk_, coordinator_.process->core().state());
  coordinator_.back_at =
      std::max(world_.now + downtime, coordinator_.process ? Duration{} : coordinator_.back_at);
  coordinator_.process.reset();
}

void Simulation::advance_coordinator() {
  if (!coordinator_.process) {
    for (Cable& cable : world_.cables) {
      while (cable.up.take(world_.now)) continue;
    }
    coordinator_.process.emplace(world_, disk_, Coordinator(disk_.replay(), kNodeTimeout, kHold),
                                 workload_);
  }
  if (world_.now >= kWaitForNodes) coordinator_.process->stop_waiting();
  coordinator_.process->advance();
  if (coordinator_.process->has_died()) kill_coordinator(world_.dice.up_to(1s));
}

void Simulation::advance_agent(int node) {
  Slot<PretendAgent>& agent = agents_[node];
  if (!agent.process) agent.process.emplace(world_, node, nodes_[node]);
  agent.process->advance();
  if (!agent.process->has_quit()) return;
  agent.process.reset();
  agent.back_at = world_.now + 3s;
}

std::string Simulation::run() {
  while (world_.complaint.empty()) {
    if (coordinator_.process && coordinator_.process->core().settled()) {
      const State& state = coordinator_.process->core().state();
      disk_.sync(disk_.entries().size());
      check_replay(world_, disk_, state);
      check_verdicts(world_, disk_, state, workload_);
      check_quarantines(world_, disk_);
      break;
    }
    Duration next = std::min({next_strike_, world_.ambush.at, coordinator_.next_wake()});
    for (const auto& agent : agents_) next = std::min(next, agent.next_wake());
    world_.now = std::max(next, world_.now + 1us);
    if (world_.now >= next_strike_) strike();
    if (world_.now >= world_.ambush.at)
      agents_[std::exchange(world_.ambush, {}).node].process.reset();
    if (world_.now >= coordinator_.next_wake()) advance_coordinator();
    for (int node = 0; node < static_cast<int>(agents_.size()); ++node) {
      if (world_.now >= agents_[node].next_wake()) advance_agent(node);
    }
    if (world_.now > kTimeToFinish) world_.complain("the run doesn't finish");
  }
  return world_.complaint;
}

}  // namespace coord::sim
