#include "coordinator/cli/listing.h"

#include "common/base/json_layout.h"
#include "common/base/size.h"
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
  if (const auto& size = demand.footprint; size && !size->is_learnt)
    text += fmt::format(", {} of memory", format_size(size->mib << 20));
  if (const auto& size = demand.footprint; size && size->is_learnt) text += ", shared by memory";
  if (spec.service) text += ", a service with " + count_of(spec.service->gpus, "GPU");
  if (demand.exclusive) text += ", exclusive";
  if (!spec.skip.empty()) text += ", skipped: " + one_line(spec.skip);
  if (!spec.cases.empty()) text += " for " + count_of(spec.cases.size(), "case");
  for (const ShardSpec& part : spec.apart) text += "; " + describe_needs(part);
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

void write_listed_shard(JsonWriter& out, const ShardSpec& spec,
                        const std::vector<Setting>& settings) {
  const Demand& demand = spec.demand;
  out.open('{');
  if (!spec.apart.empty()) {
    out.key("apart").open('[');
    for (const ShardSpec& part : spec.apart) write_listed_shard(out, part, {});
    out.close(']');
  }
  if (!spec.cases.empty()) write_texts(out.key("cases"), spec.cases);
  out.key("cpus").integer(demand.cpus);
  out.key("exclusive").boolean(demand.exclusive);
  if (demand.share < kWholeGpu) {
    out.key("gpus").real(static_cast<double>(demand.share) / kWholeGpu);
  } else if (demand.all_gpus) {
    out.key("gpus").text("all");
  } else {
    out.key("gpus").integer(demand.gpus);
  }
  out.key("id").text(spec.id);
  out.key("nodes").integer(demand.nodes);
  if (!settings.empty()) {
    out.key("settings").open('[');
    for (const Setting& setting : settings) {
      out.open('{');
      out.key("key").text(setting.key);
      out.key("source").text(setting.source);
      out.key("value").text(setting.value);
      out.close('}');
    }
    out.close(']');
  }
  if (!spec.skip.empty()) out.key("skip").text(spec.skip);
  out.key("suite").text(spec.suite);
  write_texts(out.key("tags"), spec.tags);
  out.close('}');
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
  std::string json;
  JsonWriter out(json);
  out.open('{');
  out.key("shards").open('[');
  for (const ShardSpec& spec : shards) {
    write_listed_shard(
        out, spec,
        explainer != nullptr ? settings_of(*explainer, secrets, spec) : std::vector<Setting>{});
  }
  out.close(']');
  if (explainer != nullptr) write_texts(out.key("unclaimed"), unclaimed_files(*explainer, secrets));
  out.key("version").integer(1);
  out.close('}');
  return indent_json(json, 1);
}

}  // namespace coord
