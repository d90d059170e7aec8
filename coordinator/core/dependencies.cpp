#include "coordinator/core/dependencies.h"

#include <algorithm>

#include "coordinator/state/tally.h"

namespace coord {

void Dependencies::add(const State& state, ShardIndex shard) {
  const ShardSpec& spec = state.shards[shard].spec;
  Suite& suite = suites_[spec.suite];
  suite.shards.push_back(shard);
  ++suite.open;
  if (spec.role == Role::Test) tests_.emplace(spec.id, shard);
}

Dependencies::Status Dependencies::check(const State& state, ShardIndex shard) {
  const ShardSpec& spec = state.shards[shard].spec;
  for (const std::string& name : spec.needs) {
    if (suites_[name].open > 0) {
      suites_[name].held.push_back(shard);
      return Held{};
    }
    if (spec.role == Role::Test && !has_passed(state, name)) {
      return Barred{fmt::format("it needs suite {}, which did not pass", quote(name))};
    }
  }
  for (const Strings* ids : {&spec.waits_for, &spec.depends_on}) {
    for (const std::string& id : *ids) {
      const auto other = tests_.find(id);
      if (other == tests_.end()) continue;
      if (!state.shards[other->second].verdict) {
        held_by_shard_[other->second].push_back(shard);
        return Held{};
      }
      if (ids == &spec.depends_on && !is_green(outcome_of(state.shards[other->second]))) {
        return Barred{fmt::format("it needs {}, which did not pass", quote(id))};
      }
    }
  }
  return Clear{};
}

std::vector<ShardIndex> Dependencies::ended(const State& state, ShardIndex shard) {
  std::vector<ShardIndex> released;
  if (auto held = held_by_shard_.extract(shard)) released = std::move(held.mapped());
  Suite& suite = suites_[state.shards[shard].spec.suite];
  if (--suite.open == 0) {
    released.insert(released.end(), suite.held.begin(), suite.held.end());
    suite.held.clear();
  }
  return released;
}

std::vector<ShardIndex> Dependencies::release_all() {
  std::vector<ShardIndex> released;
  const auto take = [&](std::vector<ShardIndex>& held) {
    released.insert(released.end(), held.begin(), held.end());
    held.clear();
  };
  for (auto& [name, suite] : suites_) take(suite.held);
  for (auto& [shard, held] : held_by_shard_) take(held);
  return released;
}

std::map<std::string, std::vector<ShardIndex>> Dependencies::held(const State& state) const {
  std::map<std::string, std::vector<ShardIndex>> all;
  for (const auto& [name, suite] : suites_) {
    if (!suite.held.empty()) all["suite " + quote(name)] = suite.held;
  }
  for (const auto& [shard, waiting] : held_by_shard_) {
    if (!waiting.empty()) all[quote(state.shards[shard].spec.id)] = waiting;
  }
  return all;
}

bool Dependencies::is_awaited(const State& state, ShardIndex shard) const {
  return held_by_shard_.contains(shard) || !suites_.at(state.shards[shard].spec.suite).held.empty();
}

bool Dependencies::has_passed(const State& state, const std::string& name) {
  Suite& suite = suites_[name];
  if (suite.passed) return *suite.passed;
  const auto rules = state.run.rules.suites.find(name);
  const bool passed =
      std::all_of(suite.shards.begin(), suite.shards.end(),
                  [&](ShardIndex shard) {
                    const Judgement verdict = state.shards[shard].verdict.value_or(Judgement{});
                    return is_green(verdict.outcome) || verdict.is_known;
                  }) &&
      std::none_of(state.problems.begin(), state.problems.end(),
                   [&](const Problem& problem) {
                     return problem.suite == name && problem.kind != Problem::Kind::Warning;
                   }) &&
      (rules == state.run.rules.suites.end() ||
       !check_suite(state, name, rules->second, suite.shards));
  suite.passed = passed;
  return passed;
}

}  // namespace coord
