// A lease folder in memory, in which a test plays the other runs.
#pragma once

#include <map>
#include <set>

#include "agent/core/lease_store.h"

namespace coord {

struct FakeLeaseStore : LeaseStore {
  Ticket draft_ticket(const std::string& shard) override { return {.name = "5", .holder = shard}; }
  Result<> post_ticket(AttemptId attempt, const Ticket& /*ticket*/) override {
    posted.insert(attempt);
    return {};
  }
  void drop_ticket(AttemptId attempt) override { posted.erase(attempt); }
  std::vector<Ticket> other_tickets() override { return others; }
  Result<bool> lease_node(AttemptId attempt, bool /*shared*/) override {
    return lease_gpu(attempt, "node");
  }
  Result<bool> lease_gpu(AttemptId attempt, const std::string& uuid) override {
    if (taken.contains(uuid)) return false;
    leased[attempt].push_back(uuid);
    return true;
  }
  void drop_leases(AttemptId attempt) override { leased.erase(attempt); }
  Losses restore(AttemptId /*attempt*/) override { return {}; }

  std::vector<Ticket> others;
  std::set<std::string> taken;  // By other runs.
  std::set<AttemptId> posted;
  std::map<AttemptId, Strings> leased;
};

}  // namespace coord
