#include "coordinator/cli/listing.h"

#include "common/base/json.h"
#include "coordinator/workspace/secrets.h"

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

Secrets secrets_of(const Planner* planner) {
  return planner != nullptr ? Secrets::at_hand(planner->rules().nodes) : Secrets();
}

std::vector<Setting> settings_of(const Planner& planner, const Secrets& secrets,
                                 const ShardSpec& spec) {
  std::vector<Setting> settings = planner.explain(secrets.restored(spec.id));
  for (Setting& setting : settings) setting.value = secrets.masked(setting.value);
  return settings;
}

Strings unclaimed_files(const Planner& planner, const Secrets& secrets) {
  Strings files = planner.unclaimed_files();
  for (std::string& file : files) file = secrets.aliased(file);
  return files;
}

}  // namespace

std::string listing_as_text(const std::vector<ShardSpec>& shards, const Planner* explainer) {
  const Secrets secrets = secrets_of(explainer);
  std::string text;
  for (const ShardSpec& spec : shards) {
    text += fmt::format("{}  ({})\n", one_line(spec.id), describe_needs(spec));
    if (explainer == nullptr) continue;
    for (const Setting& setting : settings_of(*explainer, secrets, spec)) {
      text += fmt::format("    {}: {}  [{}]\n", one_line(setting.key),
                          one_line(shorten(setting.value, 100)), one_line(setting.source));
    }
  }
  text += count_of(shards.size(), "shard") + "\n";
  if (const Strings files = explainer != nullptr ? unclaimed_files(*explainer, secrets) : Strings{};
      !files.empty()) {
    text += "\nTest files that no suite claims:\n";
    for (const std::string& file : files) text += fmt::format("    {}\n", one_line(file));
  }
  return text;
}

std::string listing_as_json(const std::vector<ShardSpec>& shards, const Planner* explainer) {
  const Secrets secrets = secrets_of(explainer);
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
         explainer != nullptr ? settings_of(*explainer, secrets, spec) : std::vector<Setting>{}) {
      shard["settings"].push_back(
          {{"key", setting.key}, {"value", setting.value}, {"source", setting.source}});
    }
    listing["shards"].push_back(std::move(shard));
  }
  if (explainer != nullptr) listing["unclaimed"] = unclaimed_files(*explainer, secrets);
  return dump_json(listing, 1) + "\n";
}

}  // namespace coord
