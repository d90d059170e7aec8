#pragma once

#include <gmock/gmock.h>

#include "coordinator/plan/planner.h"
#include "tests/unit/manifest/memory_disk.h"

namespace coord::manifest {

// A project in memory, with the manifest m.yaml. It plans as a run would.
class Project : public testing::Test {
 protected:
  void add_files(const Strings& paths) {
    for (const std::string& path : paths) disk.add(path, "");
  }

  // What `load` says of the manifest, or "accepted".
  std::string mistakes(const std::string& text) {
    disk.add("m.yaml", text);
    const auto loaded = Planner::load("m.yaml", options, disk);
    return loaded ? "accepted" : loaded.error().message;
  }

  void start(const std::string& text) {
    disk.add("m.yaml", text);
    auto loaded = Planner::load("m.yaml", options, disk);
    if (!loaded) throw std::runtime_error(loaded.error().message);
    planner = std::move(*loaded);
    shards.clear();
    tasks.clear();
    problems.clear();
    keep(planner->start());
  }

  void expand(const std::string& id, const Findings& findings, bool complete = true) {
    keep(planner->expand(tasks.at(id), findings, complete));
  }

  void finish() { keep({{}, planner->finish()}); }

  [[nodiscard]] Strings ids() const {
    Strings all;
    for (const ShardSpec& each : shards) all.push_back(each.id);
    return all;
  }

  [[nodiscard]] const ShardSpec& shard(const std::string& id) const {
    for (const ShardSpec& each : shards) {
      if (each.id == id) return each;
    }
    throw std::runtime_error(fmt::format("no shard {} among {}", id, join(ids(), " ")));
  }

  static Findings found(const Strings& names) {
    Findings findings;
    for (const std::string& name : names) findings.items.push_back({name});
    return findings;
  }

  static std::string on_node(const NodeText& text) { return text.resolve({"/ROOT", "/OUT"}); }

  static Strings on_node(const std::vector<NodeText>& texts) {
    Strings all;
    for (const NodeText& text : texts) all.push_back(on_node(text));
    return all;
  }

  MemoryDisk disk;
  PlanOptions options;
  std::optional<Planner> planner;
  std::vector<ShardSpec> shards;
  std::map<std::string, ShardSpec> tasks;
  Strings problems;  // Each as "kind: text".

 private:
  void keep(const Batch& batch) {
    for (const ShardSpec& spec : batch.shards) {
      (spec.role == Role::Test ? shards.emplace_back() : tasks[spec.id]) = spec;
    }
    for (const Problem& problem : batch.problems) {
      problems.push_back(fmt::format("{}: {}", name_of(problem.kind), problem.text));
    }
  }
};

}  // namespace coord::manifest
