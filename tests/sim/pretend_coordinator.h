#pragma once

#include "coordinator/core/coordinator.h"
#include "coordinator/nodes/hub.h"
#include "tests/sim/disk.h"

namespace coord::sim {

std::string turn_name(const std::string& shard, int part, int round);

// The shards of a run. Those in `found` join when a discovery names them.
struct Workload {
  std::vector<ShardSpec> first;
  std::vector<ShardSpec> found;
};

// A coordinator process, which does with the real Hub and core what coordinator/run does.
class PretendCoordinator final : private Hub::Listener {
 public:
  PretendCoordinator(World& world, Disk& disk, Coordinator core, const Workload& workload);

  void advance();
  [[nodiscard]] Duration next_wake() const;
  [[nodiscard]] const Coordinator& core() const { return core_; }

  // As after Ctrl-C, when no node answers in time. It must be killed next.
  void interrupt();
  // It will be killed with only a part of its next step in the journal.
  void die_while_writing() { is_doomed_ = true; }
  // Its next write fails part of the way. It then stops the run, and exits when that is done.
  void fill_disk() { is_disk_full_ = true; }
  // As when --wait has passed: a shard that fits no node is given up.
  void stop_waiting() { core_.set_roster(Roster::Final); }
  // Its state is ahead of the journal.
  [[nodiscard]] bool has_lost_entries() const { return has_died_ || write_failed_; }
  [[nodiscard]] bool has_died() const { return has_died_; }

 private:
  Hub::NodeNumber on_join(Join join, const Hello& hello) override;
  void on_loss(Hub::NodeNumber node, const std::string& reason, Duration hold) override;
  void on_message(Hub::NodeNumber node, Message message, std::string_view bytes) override;
  void on_fetch(const Hub::Guest& /*guest*/, std::string /*request*/) override {}
  void on_hook_output(const Hub::Guest& /*guest*/, HookOutput /*output*/,
                      std::string_view /*bytes*/) override {}
  void on_notice(const std::string& /*text*/) override {}

  [[nodiscard]] Batch shards_found(const Expand& task) const;
  void write(std::vector<Entry> entries);
  void carry_out(Step step);
  void store_and_acknowledge();

  struct Sync {
    Duration done_at{};
    std::size_t length = 0;
    Hub::Marks marks;
    Strings failure_logs;
  };

  World& world_;
  Disk& disk_;
  const Workload& workload_;
  Coordinator core_;
  std::string name_;
  Hub hub_;
  Duration began_;
  Duration wake_{};
  std::optional<Sync> sync_;
  Strings failure_logs_;  // The shards whose logs show a failure, since the last sync began.
  bool is_disk_full_ = false;
  bool write_failed_ = false;
  bool is_doomed_ = false;
  bool has_died_ = false;
};

}  // namespace coord::sim
