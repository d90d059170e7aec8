#pragma once

#include "coordinator/core/coordinator.h"
#include "coordinator/nodes/hub.h"
#include "tests/sim/disk.h"

namespace coord::sim {

std::string turn_name(const std::string& shard, int part, int round);

// A coordinator process, which does with the real Hub and core what coordinator/cli does.
class PretendCoordinator final : private Hub::Listener {
 public:
  PretendCoordinator(World& world, Disk& disk, Coordinator core, std::vector<ShardSpec> shards);

  void advance();
  [[nodiscard]] Duration next_wake() const;
  [[nodiscard]] const Coordinator& core() const { return core_; }

  // As after Ctrl-C, when no node answers in time. It must be killed next.
  void interrupt();
  // It will be killed with only a part of its next step in the journal.
  void die_while_writing() { is_doomed_ = true; }
  [[nodiscard]] bool has_died() const { return has_died_; }

 private:
  Hub::NodeNumber on_join(Join join, const Hello& hello) override;
  void on_loss(Hub::NodeNumber node, const std::string& reason, Duration hold) override;
  void on_message(Hub::NodeNumber node, Message message, std::string_view bytes) override;
  void on_fetch(const Hub::Guest& /*guest*/, std::string /*request*/) override {}
  void on_hook_output(const Hub::Guest& /*guest*/, HookOutput /*output*/,
                      std::string_view /*bytes*/) override {}
  void on_notice(const std::string& /*text*/) override {}

  void carry_out(Step step);
  void store_and_acknowledge();

  struct Sync {
    Duration done_at{};
    std::size_t length = 0;
    Hub::Marks marks;
  };

  World& world_;
  Disk& disk_;
  Coordinator core_;
  std::string name_;
  Hub hub_;
  Duration began_;
  Duration wake_{};
  std::optional<Sync> sync_;
  bool is_doomed_ = false;
  bool has_died_ = false;
};

}  // namespace coord::sim
