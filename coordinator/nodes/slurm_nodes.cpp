#include <algorithm>
#include <cctype>

#include "common/launch/gpu_vendors.h"
#include "common/model/batch_variables.h"
#include "coordinator/nodes/allocation.h"
#include "coordinator/nodes/fleet.h"
#include "coordinator/nodes/host_list.h"
#include "coordinator/nodes/node_source.h"

namespace coord {
namespace {

// A step without GPUs has no CUDA_VISIBLE_DEVICES, which would mean all of them.
constexpr std::string_view kOnlyGrantedGpus = R"sh(
if [ -z "$SLURM_STEP_GPUS$CUDA_VISIBLE_DEVICES$ROCR_VISIBLE_DEVICES" ]; then
  export CUDA_VISIBLE_DEVICES=
  say "Slurm granted no GPU here; ask for some, as with --gres=gpu:4"
fi
)sh";
constexpr std::string_view kOnlyGrantedCpus = R"sh(
[ -z "$SLURM_CPUS_ON_NODE" ] || set -- "$@" "--jobs=$SLURM_CPUS_ON_NODE"
)sh";

// srun takes most of these variables for options, and the job's shape is not that of a step on one
// node. Slurm sets them anew for each step.
Environment environment_for_srun(Environment env, bool counts_gpus) {
  const Strings kept{"SLURM_CLUSTER_NAME", "SLURM_CONF", "SLURM_CONF_SERVER",
                     "SLURM_JOB_ID",       "SLURM_JWT",  "SLURM_WORKING_CLUSTER"};
  std::erase_if(env, [&](const auto& variable) {
    const std::string& name = variable.first;
    return (name.starts_with("SLURM_") || name.starts_with("SRUN_")) && !contains(kept, name);
  });
  if (!counts_gpus) return env;
  for (const GpuVendor* vendor : kGpuVendors) {
    env.erase(vendor->visible_variable);
    for (const char* name : vendor->inner_variables) env.erase(name);
  }
  return env;
}

// Shell text that gives an agent what was only hidden from srun, such as a site's own variables.
std::string exports_of_hidden(const Environment& own, const Environment& of_srun) {
  const auto fits_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string text;
  for (const auto& [name, value] : own) {
    if (!name.starts_with("SLURM_") || of_srun.contains(name) || is_batch_variable(name) ||
        !std::all_of(name.begin(), name.end(), fits_name))
      continue;
    text += fmt::format("[ -n \"${{{0}+set}}\" ] || export {0}={1}\n", name, shell_word(value));
  }
  return text;
}

// A step for each node, so that each agent has its own input, and fails alone.
Strings srun_command(const std::string& node, const Strings& argv,
                     const std::map<std::string, int>& gpus, const Strings& more) {
  Strings command{"srun",       "--nodes=1", "--ntasks=1",      "--nodelist=" + node,
                  "--overlap",  "--whole",   "--export=ALL",    "--job-name=coord-agent",
                  "--mpi=none", "--chdir=/", "--cpu-bind=none", "--quiet"};
  // Otherwise the step repeats the job's request, such as --gpus=16 or --gpus-per-task=1.
  if (const auto granted = gpus.find(node); granted != gpus.end()) {
    command.push_back(fmt::format("--gpus-per-node={}", granted->second));
    // Slurm 22.05 refuses the step if a node that it doesn't even ask for has fewer.
    Strings smaller;
    for (const auto& [other, count] : gpus) {
      if (count < granted->second) smaller.push_back(other);
    }
    if (!smaller.empty()) command.push_back("--exclude=" + join(smaller, ","));
  }
  command.insert(command.end(), more.begin(), more.end());
  command.insert(command.end(), argv.begin(), argv.end());
  return command;
}

class SlurmNodes final : public NodeSource {
 public:
  explicit SlurmNodes(NodeOptions options) : options_(std::move(options)), fleet_(options_) {}

  Result<Socket> listen() override {
    const char* needed = Allocation::surrounds_us() ? "srun" : "salloc";
    if (auto found = find_program(needed, current_environment()); !found)
      return fail("{}\n  hint: --slurm needs Slurm's commands", found.error().message);
    return fleet_.listen();
  }

  Result<> start_agents() override {
    Strings args = options_.slurm_args;
    if (options_.simulate)
      args.insert(args.begin(), fmt::format("--nodes={}", options_.simulate->names.size()));
    return allocation_.obtain(args);
  }

  void watch(Poller& poller) override {
    allocation_.watch(poller);
    fleet_.watch(poller);
  }

  News news(bool child_ended) override {
    News news = fleet_.news(child_ended);
    allocation_.advance(news);
    if (allocation_.grant() && news.stop.empty() && !std::exchange(started_, true)) {
      if (auto done = start_steps(*allocation_.grant()); !done) news.stop = done.error().message;
    }
    return news;
  }

  std::string preemption() override { return allocation_.preemption(); }

  [[nodiscard]] std::string progress(const State& state) const override {
    return started_ ? fleet_.progress(state) : "0 nodes joined, as " + allocation_.status();
  }

  [[nodiscard]] Roster roster(const State& state) const override {
    return started_ ? fleet_.roster(state) : Roster::Gathering;
  }

  void shut_down(Duration limit) override {
    const Duration deadline = monotonic_now() + limit;
    fleet_.shut_down(limit);
    allocation_.give_back(deadline - monotonic_now());
  }

 private:
  Result<> start_steps(Allocation::Grant grant) {
    const auto nodes = parse_host_list(grant.env["SLURM_JOB_NODELIST"]);
    if (!nodes) return fail("$SLURM_JOB_NODELIST: {}", nodes.error().message);
    Environment env = environment_for_srun(grant.env, grant.counts_gpus);
    std::string prelude = exports_of_hidden(grant.env, env);
    if (grant.counts_gpus && !options_.simulate_gpus) prelude += kOnlyGrantedGpus;
    if (!options_.jobs) prelude += kOnlyGrantedCpus;
    const auto command = [gpus = grant.gpus, more = options_.srun_args](const std::string& node,
                                                                        const Strings& argv) {
      return srun_command(node, argv, gpus, more);
    };
    return fleet_.start(*nodes, {command, std::move(env), std::move(prelude)});
  }

  NodeOptions options_;
  Allocation allocation_;
  Fleet fleet_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<NodeSource> slurm_nodes(NodeOptions options) {
  return std::make_unique<SlurmNodes>(std::move(options));
}

}  // namespace coord
