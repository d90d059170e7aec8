#include "coordinator/cli/listing.h"

#include "common/base/json.h"

namespace coord {
namespace {

std::string describe_needs(const ShardSpec& spec) {
  const Demand& demand = spec.demand;
  std::string text = demand.gpus > 0 ? count_of(demand.gpus, "GPU") : "no GPU";
  if (demand.all_gpus) text = "all GPUs";
  if (demand.share < kWholeGpu)
    text = fmt::format("{} of a GPU", static_cast<double>(demand.share) / kWholeGpu);
  if (demand.nodes > 1) text += fmt::format(" on each of {} nodes", demand.nodes);
  if (demand.exclusive) text += ", exclusive";
  if (!spec.skip.empty()) text += ", skipped: " + one_line(spec.skip);
  return text;
}

}  // namespace

std::string listing_as_text(const std::vector<ShardSpec>& shards, const Planner* explainer) {
  std::string text;
  for (const ShardSpec& spec : shards) {
    text += fmt::format("{}  ({})\n", one_line(spec.id), describe_needs(spec));
    if (explainer == nullptr) continue;
    for (const Setting& setting : explainer->explain(spec.id)) {
      text += fmt::format("    {}: {}  [{}]\n", one_line(setting.key),
                          one_line(shorten(setting.value, 100)), one_line(setting.source));
    }
  }
  text += count_of(shards.size(), "shard") + "\n";
  if (const Strings files = explainer != nullptr ? explainer->unclaimed_files() : Strings{};
      !files.empty()) {
    text += "\nTest files that no suite claims:\n";
    for (const std::string& file : files) text += fmt::format("    {}\n", one_line(file));
  }
  return text;
}

std::string listing_as_json(const std::vector<ShardSpec>& shards, const Planner* explainer) {
  Json listing{{"version", 1}, {"shards", Json::array()}};
  for (const ShardSpec& spec : shards) {
    Json shard{{"id", valid_utf8(spec.id)}, {"suite", spec.suite},
               {"gpus", spec.demand.gpus},  {"nodes", spec.demand.nodes},
               {"cpus", spec.demand.cpus},  {"exclusive", spec.demand.exclusive},
               {"tags", spec.tags}};
    if (spec.demand.all_gpus) shard["gpus"] = "all";
    if (spec.demand.share < kWholeGpu)
      shard["gpus"] = static_cast<double>(spec.demand.share) / kWholeGpu;
    if (!spec.skip.empty()) shard["skip"] = spec.skip;
    for (const Setting& setting :
         explainer != nullptr ? explainer->explain(spec.id) : std::vector<Setting>{}) {
      shard["settings"].push_back(
          {{"key", setting.key}, {"value", setting.value}, {"source", setting.source}});
    }
    listing["shards"].push_back(std::move(shard));
  }
  if (explainer != nullptr) listing["unclaimed"] = explainer->unclaimed_files();
  return dump_json(listing, 1) + "\n";
}

}  // namespace coord
