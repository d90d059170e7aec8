#include "coordinator/report/efficiency_text.h"

namespace coord {
namespace {

constexpr Duration kStartAndEnd = std::chrono::seconds(2);

std::string cause_of(const Efficiency& efficiency) {
  std::string name = one_line(shorten(efficiency.limited_by, 200));
  switch (efficiency.limit) {
    case Efficiency::Limit::Gpus: return "the number of GPUs";
    case Efficiency::Limit::Cpus: return "the number of CPU slots";
    case Efficiency::Limit::Chain: return "the `needs` that end in " + name;
    case Efficiency::Limit::Lock: return "the lock " + name;
    case Efficiency::Limit::Shard: break;
  }
  return name;
}

}  // namespace

std::string efficiency_lines(const Efficiency& efficiency) {
  std::string text = fmt::format(
      "Schedule  {}at best {}, set by {}\n",
      efficiency.gpu_use ? fmt::format("GPUs {:.0f}% busy; ", 100 * *efficiency.gpu_use) : "",
      format_duration(efficiency.lower_bound), cause_of(efficiency));
  // Shards that don't fit side by side can hold a run far above its bound.
  const bool is_at_bound = efficiency.time <= efficiency.lower_bound * 51 / 50 + kStartAndEnd;
  text += efficiency.bound_with_twice_the_nodes < efficiency.lower_bound || !is_at_bound
              ? fmt::format("          with twice the nodes, at best {}",
                            format_duration(efficiency.bound_with_twice_the_nodes))
              : "          more nodes would gain nothing";
  // Only one can help: a split where a shard sets the bound, and company where none does.
  for (const auto& [setting, bound] : {std::pair{"split", efficiency.bound_with_split},
                                       {"isolate: none", efficiency.bound_with_isolate_none}}) {
    if (!bound) continue;
    text += fmt::format("; with `{}`, at best {} ({} less)", setting, format_duration(*bound),
                        format_duration(efficiency.lower_bound - *bound));
  }
  if (const auto& start_up = efficiency.start_up) {
    text +=
        fmt::format("\nStart-up  {:.0f}% of the tests' {} time ({}) went by outside their cases",
                    100 * start_up->share, start_up->is_of_gpus ? "GPU" : "CPU",
                    format_duration(from_seconds(start_up->seconds)));
  }
  return text + "\n";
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
  if (efficiency.start_up) out.key("start_up_share").real(efficiency.start_up->share);
}

}  // namespace coord
