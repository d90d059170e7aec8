#include "agent/gpu/card_health.h"

namespace coord {

void CardHealth::suffer(const std::string& fault) {
  if (fault_.empty()) fault_ = fault;
}

void CardHealth::hear(unsigned xid, const XidRules& rules) {
  has_contained_error_ |= xid == kContainedEccXid;
  if (is_hardware_xid(xid, rules)) suffer(describe_xid(xid));
}

void CardHealth::read(const Health& health) {
  const std::int64_t before = ecc_errors_.value_or(health.ecc_errors.value_or(0));
  const std::int64_t now = health.ecc_errors.value_or(before);
  if (health.ecc_errors) ecc_errors_ = now;
  const bool is_contained = now > before && std::exchange(has_contained_error_, false);

  if (!health.fault.empty()) {
    suffer(health.fault);
    ends_when_healthy_ = health.may_end;
  } else if (now > before && !is_contained && !health.has_recovery_action) {
    suffer(count_of(now - before, "uncorrected ECC error"));
  } else if (std::exchange(ends_when_healthy_, false) || now < before) {
    // Only a reset sets that count back.
    fault_.clear();
  }
}

void CardHealth::give_up(const std::string& why) {
  suffer(why);
  is_given_up_ = true;
}

}  // namespace coord
