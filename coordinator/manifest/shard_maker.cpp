#include "coordinator/manifest/shard_maker.h"

#include <algorithm>

#include "coordinator/manifest/gpu_keys.h"
#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/service_keys.h"

namespace coord::manifest {
namespace {

constexpr Duration kShortestDiscovery = std::chrono::minutes(10);

void sort_unique(Strings& list) {
  std::sort(list.begin(), list.end());
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

// Applies what the framework said of an item, unless an override says otherwise.
std::vector<Setting> apply_found(const FoundItem& item, const Winners& winners, Draft& draft) {
  std::vector<Setting> applied;
  const auto holds = [&](const char* key, std::string value) {
    const Winner* winner = winners.find(key);
    if (winner != nullptr && winner->from.layer->origin == Precedence::Override) return false;
    applied.push_back({key, std::move(value), "the test's own properties"});
    return true;
  };
  const auto append = [&](const char* key, Strings& list, const Strings& more) {
    if (more.empty() || !holds(key, {})) return;
    list.insert(list.end(), more.begin(), more.end());
    applied.back().value = "[" + one_line(join(list, ", ")) + "]";
  };
  ShardSpec& spec = draft.spec;
  append("tags", spec.tags, item.tags);
  append("locks", spec.demand.locks, item.locks);
  if (item.gpus && holds("gpus", {})) {
    const bool is_share = item.gpus == 1 && item.share > 0 && item.share < kWholeGpu;
    spec.demand.gpus = std::max(*item.gpus, 0);
    spec.demand.share = is_share ? item.share : kWholeGpu;
    spec.demand.all_gpus = false;
    applied.back().value = gpus_as_written(spec.demand);
  }
  if (item.cpus && holds("cpus", std::to_string(*item.cpus))) {
    draft.cpus = std::max(*item.cpus, 0);
    spec.demand.cpus_shrink = true;
  }
  const bool yields = item.timeout_is_default && winners.find("timeout") != nullptr;
  if (item.timeout && !yields && holds("timeout", format_duration(*item.timeout)))
    spec.timeout = *item.timeout;
  if (item.exclusive && holds("exclusive", "true")) spec.demand.exclusive = true;
  if (item.starts_own_ranks) {
    spec.launcher = Launcher::None;
    draft.nodes = 1;
    applied.push_back({"launcher", "none", "the test starts its own ranks"});
    applied.push_back({"nodes", "1", "the test starts its own ranks"});
  }
  if (!item.skip.empty() && spec.skip.empty()) {
    spec.skip = item.skip;
    spec.skips_itself = true;
    applied.push_back({"skip", one_line(item.skip), "the test's own properties"});
  }
  spec.detail = item.detail;
  return applied;
}

std::string source_of(const Winner& winner) {
  const Layer& layer = *winner.from.layer;
  switch (layer.origin) {
    case Precedence::Defaults: return "defaults at " + file_and_line(winner.assignment->name->at);
    case Precedence::Suite: return "suite at " + file_and_line(winner.assignment->name->at);
    case Precedence::Override: return "override at " + file_and_line(layer.at);
    case Precedence::Line: break;
  }
  return fmt::format("line {} of the list", layer.at.source->line_at(layer.at.offset));
}

// Adds the settings of `winners` to those that beat them.
std::vector<Setting> explain(std::vector<Setting> settings, const Winners& winners,
                             const Scope& scope, const ShardSpec& spec, Context& context) {
  std::set<std::string> keys;
  for (const Setting& setting : settings) keys.insert(setting.key);
  for (const Winner& winner : winners.all()) {
    const Key& key = *winner.assignment->key;
    // The others may be long, and are the same for all shards.
    if (key.level != Level::Shard && key.name != "needs" && key.name != "each") continue;
    std::string name(key.name);
    if (key.shape == Shape::Variables) name += "." + winner.assignment->name->text;
    if (!winner.assignment->path.empty()) name = winner.assignment->path;
    if (!keys.insert(name).second) continue;
    std::string value = winners.reader(winner, scope, context).show(*winner.assignment->value);
    settings.push_back({std::move(name), std::move(value), source_of(winner)});
  }
  const auto add_default = [&](const char* key, std::string value) {
    if (!keys.contains(key)) settings.push_back({key, std::move(value), "default"});
  };
  add_default("gpus", std::to_string(spec.demand.gpus));
  add_default("timeout", format_duration(spec.timeout));
  std::sort(settings.begin(), settings.end(),
            [](const Setting& a, const Setting& b) { return a.key < b.key; });
  return settings;
}

// A key that the launcher would ignore. One from the defaults, or from below the layer that chose
// the launcher, is meant for other shards.
void check_launcher_keys(const Winners& winners, const std::string& id, Context& context,
                         Launcher launcher) {
  const Winner* chosen = winners.find("launcher");
  if (chosen == nullptr || launcher == Launcher::None) return;
  const auto refuse = [&](const char* key, const char* hint) {
    const Winner* winner = winners.find(key);
    if (winner == nullptr || winner->from.layer->origin < chosen->from.layer->origin ||
        winner->from.layer->origin == Precedence::Defaults ||
        contains(chosen->assignment->value->text, "${{")) {
      return;
    }
    context.errors.add(winner->assignment->name->at,
                       fmt::format("{} has launcher: {}, which takes no {}", quote(id),
                                   name_of(launcher), quote(key)),
                       hint);
  };
  if (launcher != Launcher::Mpi) refuse("launcher_args", "remove it, or use launcher: mpi");
  if (launcher != Launcher::PerNode) refuse("workers", "remove it, or use launcher: per_node");
  if (launcher == Launcher::PerNode)
    refuse("ranks_per_node", "per_node starts one command on each node; per_rank starts several");
}

}  // namespace

void refuse_nodes_without_launcher(const KeyValue& nodes, std::string_view id, Context& context) {
  context.errors.add(nodes.value->at,
                     fmt::format("{} has several \"nodes\" but no \"launcher\"", quote(id)),
                     "add launcher: mpi, per_rank or per_node, to start it on each of them");
}

ShardMaker::ShardMaker(const Suite& suite, const MatrixEntry& entry, Context& context)
    : suite_(suite), entry_(entry), context_(context), entry_id_(suite.id_of(entry)) {
  const auto sets_each = [](const BoundLayer& from) { return from.layer->find("each") != nullptr; };
  if (std::none_of(suite.layers.begin(), suite.layers.end(), sets_each)) return;
  Draft draft;
  Winners(suite.layers, suite.kind).apply(Level::Entry, scope(entry_id_), context, draft);
  each_ = draft.each;
}

std::string ShardMaker::pinned_prefix() const {
  if (each_ == Each::None) return {};
  std::string prefix = entry_id_;
  if (entry_.label.empty()) {
    prefix += '[';
  } else {
    prefix.back() = ',';
  }
  return fmt::format("{}{}=", prefix, name_of(each_));
}

std::string ShardMaker::id_of(const std::string& item, const SweepTarget* target) const {
  const std::string head = target == nullptr ? entry_id_ : pinned_prefix() + target->name + "]";
  return item.empty() ? head : head + "/" + item;
}

Scope ShardMaker::scope(const std::string& id) const {
  return {.kind = suite_.kind, .matrix = &suite_.matrix, .entry = &entry_, .id = id};
}

void ShardMaker::fill_in(Draft& draft, const std::string& id) const {
  ShardSpec& spec = draft.spec;
  spec.id = id;
  spec.suite = suite_.name;
  spec.framework = row_of(suite_.kind).framework;
  spec.preloads_libraries &= suite_.kind == Kind::Pytest;
  spec.needs = suite_.needs;
  spec.demand.cpus = draft.cpus.value_or(spec.demand.gpus == 0 ? 1 : 0);
  spec.demand.nodes = draft.nodes.value_or(each_ == Each::Pair ? 2 : 1);
  spec.ranks_per_node =
      draft.ranks_per_node.value_or(spec.demand.all_gpus ? 0 : std::max(spec.demand.gpus, 1));
  if (spec.launcher == Launcher::PerNode) {
    spec.ranks_per_node = 1;
  } else {
    spec.workers = {};
  }
  if (!spec.metrics.empty()) {
    for (const auto& [key, value] : entry_.values) spec.matrix[key->text] = name_of_value(*value);
  }
  settle_footprint(spec);
  // It is a test of the hardware.
  if (each_ != Each::None) spec.demand.footprint.reset();
  sort_unique(spec.demand.needs.labels);
  sort_unique(spec.tags);
  sort_unique(spec.demand.locks);
  sort_unique(spec.demand.node_locks);
  std::size_t bytes = id.size();
  for (const std::string& need : spec.needs) bytes += kValueBytes + need.size();
  context_.spend(bytes, suite_.at);
}

void ShardMaker::fit_to_each(const Winners& winners, const FoundItem& item, const std::string& id,
                             Draft& draft) {
  if (each_ == Each::None) return;
  const Winner& each = *winners.find("each");
  // A default that doesn't go with the suite's own `each` is passed over.
  const auto refuse_unless_default = [&](const char* key, bool is_found, const std::string& value,
                                         std::string_view fix) {
    const Winner* winner = winners.find(key);
    const bool by_test = winner == nullptr || is_found;
    if (!by_test && winner->from.layer->origin == Precedence::Defaults &&
        each.from.layer->origin != Precedence::Defaults) {
      return;
    }
    context_.errors.add(
        (by_test ? each : *winner).assignment->value->at,
        fmt::format("{} has {}: {}, which contradicts each: {}", quote(id), key, value,
                    name_of(each_)),
        std::string(by_test ? "the test's own properties say so; leave it out with \"exclude\""
                            : fix));
  };
  if (draft.nodes && draft.nodes != (each_ == Each::Pair ? 2 : 1)) {
    refuse_unless_default("nodes", item.starts_own_ranks, std::to_string(*draft.nodes),
                          "remove \"nodes\": a pair is two nodes, and a node or a GPU is on one");
    draft.nodes.reset();
  }
  Demand& demand = draft.spec.demand;
  if (each_ == Each::Gpu && (demand.gpus != 1 || demand.all_gpus)) {
    refuse_unless_default("gpus", item.gpus == demand.gpus && !demand.all_gpus,
                          gpus_as_written(demand), "give it one GPU or a share, or use each: node");
    demand.gpus = 1;
    demand.all_gpus = false;
  }
}

void ShardMaker::refuse_missing_launcher(const Winners& winners, const std::string& id) {
  if (each_ != Each::Pair) {
    refuse_nodes_without_launcher(*winners.find("nodes")->assignment, id, context_);
    return;
  }
  context_.errors.add(winners.find("each")->assignment->value->at,
                      fmt::format("{} has each: pair but no \"launcher\"", quote(id)),
                      "add launcher: mpi, per_rank or per_node, to start it on both nodes");
}

Draft ShardMaker::settle_entry(std::vector<Setting>* settings) {
  const Winners winners(suite_.layers, suite_.kind);
  Draft draft;
  winners.apply(Level::Entry, scope(entry_id_), context_, draft);
  winners.apply(Level::Shard, scope(entry_id_), context_, draft);
  settle_service(winners, draft.spec);
  fit_to_each(winners, {}, entry_id_, draft);
  fill_in(draft, entry_id_);
  const Winner* launcher = winners.find("launcher");
  const bool may_get_launcher =
      suite_.kind == Kind::List || suite_.is_overridden("launcher") ||
      (launcher != nullptr && launcher->assignment->value->text != "none");
  if (draft.spec.demand.nodes > 1 && !may_get_launcher && !suite_.is_overridden("nodes")) {
    refuse_missing_launcher(winners, entry_id_);
  }
  if (settings != nullptr) *settings = explain({}, winners, scope(entry_id_), draft.spec, context_);
  return draft;
}

ShardMaker::Shard ShardMaker::settle_item(const FoundItem& item, const Layer* line,
                                          const SweepTarget* target, std::vector<Setting>* settings,
                                          const CaseChoice* choice) {
  const std::size_t reports = context_.errors.reports();
  const std::string id = id_of(item.name, target);
  std::vector<Match> matches;
  if (suite_.overrides != nullptr) {
    matches = suite_.overrides->match({suite_.kind, id, item.name, item.markers}, context_);
  }
  const std::vector<CaseGroup> groups =
      group_cases(row_of(suite_.kind).framework, item, matches, choice);
  Shard shard;
  std::vector<Draft> parts;
  for (const CaseGroup& group : groups) {
    for (const Match& match : group.matches) shard.matched.push_back(match.rule);
    const std::string& name = group.cases.empty() ? id : group.cases.front();
    parts.push_back(settle({item, line, target, id, name}, group.matches, settings));
    give_cases(item, group, parts.back().spec);
  }
  // The last part that runs stands for the shard. Unless cases were chosen, it takes all that the
  // others leave.
  const auto runs = std::find_if(parts.rbegin(), parts.rend(),
                                 [](const Draft& part) { return part.spec.skip.empty(); });
  const auto last = runs != parts.rend() ? std::prev(runs.base()) : std::prev(parts.end());
  const bool has_rest = groups.back().cases.empty();
  const auto own = has_rest ? std::prev(parts.end()) : last;
  shard.draft = std::move(*own);
  parts.erase(own);
  ShardSpec& spec = shard.draft.spec;
  if (choice == nullptr) spec.cases = spec.case_globs = spec.other_cases = {};
  for (Draft& part : parts) {
    // These speak of the file, and the rest keeps them.
    part.spec.expect.required.clear();
    part.spec.metrics.clear();
    spec.apart.push_back(std::move(part.spec));
  }
  shard.is_valid = context_.errors.reports() == reports && !context_.exhausted();
  return shard;
}

Draft ShardMaker::settle(const Subject& subject, const std::vector<Match>& matches,
                         std::vector<Setting>* settings) {
  const auto& [item, line, target, id, name] = subject;
  const std::size_t reports = context_.errors.reports();
  std::vector<BoundLayer> layers;
  for (const Match& match : matches) {
    layers.push_back(match.rule->bound());
    layers.back().captures = &match.captures;
    layers.back().arguments = &match.arguments;
  }
  if (line != nullptr) layers.push_back({line});
  layers.insert(layers.end(), suite_.layers.begin(), suite_.layers.end());
  const Winners winners(layers, suite_.kind);

  Scope item_scope = scope(name);
  item_scope.item = &item.name;
  Draft draft;
  winners.apply(Level::Shard, item_scope, context_, draft);
  settle_service(winners, draft.spec);
  std::vector<Setting> found = apply_found(item, winners, draft);
  fit_to_each(winners, item, id, draft);
  fill_in(draft, id);
  ShardSpec& spec = draft.spec;
  spec.item = item.name;
  spec.item_is_file = kWithFiles.has(suite_.kind);
  if (!item.affinity.empty()) spec.demand.affinity = id_of(item.affinity, target);
  if (target != nullptr) target->pin(spec.demand);

  if (context_.errors.reports() == reports && !context_.exhausted())
    check_item(winners, line, spec);
  if (settings != nullptr)
    *settings = explain(std::move(found), winners, item_scope, spec, context_);
  return draft;
}

void ShardMaker::check_item(const Winners& winners, const Layer* line, ShardSpec& spec) {
  if (spec.demand.nodes > 1 && spec.launcher == Launcher::None) {
    refuse_missing_launcher(winners, spec.id);
  }
  check_launcher_keys(winners, spec.id, context_, spec.launcher);
  if (spec.service && (spec.demand.nodes > 1 || spec.demand.all_gpus || each_ != Each::None)) {
    context_.errors.add(
        winners.find("service")->assignment->name->at,
        fmt::format("{} has a \"service\", so it can use only a part of the server's node",
                    quote(spec.id)),
        "remove \"nodes\", \"each\" and gpus: all; or start the server in \"before\"");
  }
  // A test's own properties may ask for it, but its server is on the node too.
  if (spec.service) spec.demand.exclusive = false;
  if (kWithCommand.has(suite_.kind) && spec.run.empty() && spec.skip.empty()) {
    context_.errors.add(line != nullptr ? line->at : suite_.at,
                        fmt::format("{} has no \"run\"", quote(spec.id)),
                        "give the suite a \"run\" command");
  }
  for (const std::string& port : spec.ports) spec.env.erase(port);
}

ShardSpec ShardMaker::task(Draft entry, CaseQuery cases) const {
  ShardSpec& test = entry.spec;
  ShardSpec task;
  task.id = std::move(test.id);
  task.suite = std::move(test.suite);
  task.framework = test.framework;
  task.needs = std::move(test.needs);
  task.soft_fail = test.soft_fail;
  task.estimate = test.estimate;
  task.awaits_nodes = each_ != Each::None;
  if (!kFoundByAgent.has(suite_.kind) && cases.empty()) {
    task.role = Role::Expansion;
    return task;
  }
  task.role = Role::Discovery;
  task.find_cases = std::move(cases);
  for (Placed& target : entry.targets) task.targets.push_back(std::move(target.text));
  task.run = std::move(entry.list);
  task.args = std::move(test.args);
  task.part<ShardContext>() = std::move(test.part<ShardContext>());
  // An image that depends on the item can't be the one that finds the items.
  if (task.container && task.container->image.empty()) task.container.reset();
  task.service = std::move(test.service);
  forgo_service(task, task.service);
  for (const std::string& port : task.ports) task.env.erase(port);
  task.timeout = std::max(test.timeout, kShortestDiscovery);
  task.demand.cpus = 1;
  task.demand.needs = std::move(test.demand.needs);
  task.demand.needs.real_gpu = false;  // Its shards are listed even where they are skipped.
  if (suite_.kind == Kind::Pytest) {
    task.find_markers = suite_.overrides != nullptr && suite_.overrides->uses_markers();
    if (shares_server_with_tasks(test)) {
      task.preload = std::move(test.preload);
      task.preloads_libraries = test.preloads_libraries;
      task.split = test.split;  // For the hash seed.
      task.find_empty = test.demand.gpus > 0;
    }
  }
  if (kWithCases.has(suite_.kind)) {
    // A conftest may hide files when it sees no GPU, and a program its cases.
    task.demand.gpus = test.demand.all_gpus ? kMaxGpus : test.demand.gpus;
    task.demand.share = test.demand.share;
    task.demand.gpus_shrink = true;
  }
  return task;
}

ShardSpec ShardMaker::stand_in(Draft entry, std::string reason) const {
  ShardSpec shard;
  shard.id = entry_id_;
  shard.suite = suite_.name;
  shard.framework = entry.spec.framework;
  shard.demand = std::move(entry.spec.demand);
  shard.tags = std::move(entry.spec.tags);
  shard.skip = std::move(reason);
  return shard;
}

}  // namespace coord::manifest
