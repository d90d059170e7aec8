#include "coordinator/report/efficiency_text.h"

namespace coord {
namespace {

constexpr Duration kStartAndEnd = std::chrono::seconds(2);

std::string cause_of(const Efficiency& efficiency) {
  std::string name = one_line(shorten(efficiency.limited_by, 200));
  switch (efficiency.limit) {
    case Efficiency::Limit::Gpus: return "the number of GPUs";
    case Efficiency::Limit::Cpus: return "the number of CPU slots";
    case Efficiency::Limit::Chain: return "the chain of `needs` that ends in " + name;
    case Efficiency::Limit::Lock: return "the lock " + name;
    case Efficiency::Limit::Shard: break;
  }
  return name;
}

}  // namespace

std::string efficiency_lines(const Efficiency& efficiency) {
  std::string text = fmt::format(
      "Schedule  {}at best the run takes {}, limited by {}\n",
      efficiency.gpu_use ? fmt::format("GPUs {:.0f}% busy; ", 100 * *efficiency.gpu_use) : "",
      format_duration(efficiency.lower_bound), cause_of(efficiency));
  // Shards that don't fit side by side can hold a run far above its bound.
  const bool is_at_bound = efficiency.time <= efficiency.lower_bound * 51 / 50 + kStartAndEnd;
  text += efficiency.bound_with_twice_the_nodes < efficiency.lower_bound || !is_at_bound
              ? fmt::format("          with twice the nodes, at best {}",
                            format_duration(efficiency.bound_with_twice_the_nodes))
              : "          more nodes would gain nothing";
  // Only one of the two can help: `split` if a single shard sets the bound, `isolate` otherwise.
  for (const auto& [setting, bound] : {std::pair{"split", efficiency.bound_with_split},
                                       {"isolate: none", efficiency.bound_with_isolate_none}}) {
    if (!bound) continue;
    text += fmt::format("; with `{}`, at best {} ({} less)", setting, format_duration(*bound),
                        format_duration(efficiency.lower_bound - *bound));
  }
  if (const auto& bound = efficiency.bound_with_gpu_memory) {
    text += fmt::format(
        "\nMemory    tests leave much of their GPUs free; with `gpu_memory: auto`, at best {} ({} "
        "less)",
        format_duration(*bound), format_duration(efficiency.lower_bound - *bound));
  }
  if (const auto& start_up = efficiency.start_up) {
    text +=
        fmt::format("\nStart-up  {:.0f}% of the tests' {} time ({}) was spent outside their cases",
                    100 * start_up->share, start_up->is_of_gpus ? "GPU" : "CPU",
                    format_duration(from_seconds(start_up->seconds)));
  }
  return text + "\n";
}

Strings grabbed_card_lines(const State& state) {
  constexpr std::size_t kNamed = 5;
  Strings lines;
  std::size_t count = 0;
  for (const Shard& shard : state.shards) {
    if (shard.spec.role != Role::Test || shard.attempts.empty()) continue;
    const Attempt& attempt = shard.attempts.back();
    const ShardSpec& spec = shard.spec_of(attempt.turn.part);
    const Seat& seat = attempt.seats.front();
    // The others have their cards to themselves in any case.
    if (seat.gpus.empty() || spec.demand.exclusive || !spec.metrics.empty()) continue;
    const std::int64_t card = state.nodes[seat.node].info.inventory.gpus[seat.gpus[0]].memory_mib;
    const std::int64_t peak = attempt.usage().peak_gpu_mib.value_or(0);
    if (grabs_card(peak, card) && ++count <= kNamed)
      lines.push_back(fmt::format("{} took {}%", shard.spec.id, (100 * peak + card / 2) / card));
  }
  if (count == 0) return lines;
  if (count > kNamed) lines.push_back(fmt::format("and {} more", count - kNamed));
  lines.emplace_back("To take only what a test needs, so that it can share its GPU, set");
  lines.emplace_back("  for JAX (75%): XLA_PYTHON_CLIENT_PREALLOCATE=false");
  lines.emplace_back("  for vLLM (90%): a lower gpu_memory_utilization");
  lines.emplace_back("  for TensorFlow (nearly all): TF_FORCE_GPU_ALLOW_GROWTH=true");
  return lines;
}

void write_efficiency_members(JsonWriter& out, const Efficiency& efficiency) {
  out.key("lower_bound_seconds").real(to_seconds(efficiency.lower_bound));
  out.key("limit").text(name_of(efficiency.limit));
  out.key("bound_with_twice_the_nodes_seconds")
      .real(to_seconds(efficiency.bound_with_twice_the_nodes));
  if (!efficiency.limited_by.empty()) out.key("limited_by").text(efficiency.limited_by);
  if (efficiency.gpu_use) out.key("gpu_use").real(*efficiency.gpu_use);
  if (efficiency.bound_with_split)
    out.key("bound_with_split_seconds").real(to_seconds(*efficiency.bound_with_split));
  if (efficiency.bound_with_isolate_none) {
    out.key("bound_with_isolate_none_seconds")
        .real(to_seconds(*efficiency.bound_with_isolate_none));
  }
  if (efficiency.bound_with_gpu_memory)
    out.key("bound_with_gpu_memory_seconds").real(to_seconds(*efficiency.bound_with_gpu_memory));
  if (efficiency.start_up) out.key("start_up_share").real(efficiency.start_up->share);
}

}  // namespace coord
