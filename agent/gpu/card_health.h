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

  // Of one look, the Xids come first.
  void hear(unsigned xid, const XidRules& rules);
  void read(const Health& health);
  // A call on it has hung or crashed twice, so it is never asked again.
  void give_up(const std::string& why);

  // It stays until the driver shows that the GPU was reset.
  [[nodiscard]] const std::string& fault() const { return fault_; }
  [[nodiscard]] bool is_given_up() const { return is_given_up_; }

 private:
  void suffer(const std::string& fault);

  std::string fault_;
  bool ends_when_healthy_;
  bool is_given_up_ = false;
  std::optional<std::int64_t> ecc_errors_;
  bool has_contained_error_ = false;  // And its count has yet to show it.
};

}  // namespace coord
