// What the driver's readings and Xids, over time, say of one physical GPU.
#pragma once

#include "agent/gpu/questions.h"
#include "common/model/xid.h"

namespace coord {

class CardHealth {
 public:
  // For a GPU that was listed with this fault, which may be empty.
  explicit CardHealth(std::string fault)
      : fault_(std::move(fault)), ends_when_healthy_(!fault_.empty()) {}

  // For each look at the GPU, call `hear` with its Xids before `read`.
  void hear(unsigned xid, const XidRules& rules);
  void read(const Health& health);
  // A call on this GPU has hung or crashed twice, so the driver is never asked about it again.
  void give_up(const std::string& why);

  // A fault stays until the driver shows that the GPU was reset.
  [[nodiscard]] const std::string& fault() const { return fault_; }
  [[nodiscard]] bool is_given_up() const { return is_given_up_; }

 private:
  // An Xid and what it brings about may be seen so many readings apart.
  static constexpr int kReadingsApart = 6;

  void suffer(const std::string& fault);

  std::string fault_;
  bool ends_when_healthy_;
  bool is_given_up_ = false;
  std::optional<std::int64_t> ecc_errors_;
  bool has_recovery_action_ = false;
  unsigned tests_xid_ = 0;  // One that counts as a test's, though it may need a reset.

  // For how many more readings each counts.
  int tests_xid_for_ = 0;
  int contained_error_for_ = 0;  // An Xid 94 that the count of errors has yet to show.
  int counted_error_for_ = 0;    // The fault is a rise in that count, which an Xid 94 may explain.
};

}  // namespace coord
