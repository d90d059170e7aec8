#include "agent/gpu/card_health.h"
#include "agent/core/conclusion.h"

namespace coord {

void CardHealth::suffer(const std::string& fault) {
  if (fault_.empty()) fault_ = fault;
}

void CardHealth::hear(unsigned xid, const XidRules& rules) {
  constexpr unsigned kTimeoutXid = 109;
  if (is_hardware_xid(xid, rules)) {
    counted_error_for_ = 0;
    suffer(describe_xid(xid));
  } else if (xid == kTimeoutXid || is_hardware_xid(xid, {})) {
    tests_xid_ = xid;
    tests_xid_for_ = kReadingsApart;
  } else if (xid == kContainedEccXid && std::exchange(counted_error_for_, 0) > 0) {
    fault_.clear();
  } else if (xid == kContainedEccXid) {
    contained_error_for_ = kReadingsApart;
  }
}

void CardHealth::read(const Health& health) {
  const std::int64_t before = ecc_errors_.value_or(health.ecc_errors.value_or(0));
  const std::int64_t now = health.ecc_errors.value_or(before);
  if (health.ecc_errors) ecc_errors_ = now;
  const bool is_contained = now > before && std::exchange(contained_error_for_, 0) > 0;
  // A question that failed doesn't show that the GPU has recovered.
  const bool is_complete = health.has_recovery_action || !has_recovery_action_;
  has_recovery_action_ |= health.has_recovery_action;

  if (!health.fault.empty()) {
    const bool is_tests = health.may_end && tests_xid_for_ > 0;
    suffer(is_tests ? fmt::format("{}{}{}", health.fault, kAfterTestsXid, describe_xid(tests_xid_))
                    : health.fault);
    ends_when_healthy_ = health.may_end;
    counted_error_for_ = 0;
  } else if (now > before && !is_contained && !health.has_recovery_action) {
    counted_error_for_ = fault_.empty() ? kReadingsApart : 0;
    suffer(count_of(now - before, "uncorrected ECC error"));
  } else if (is_complete && (std::exchange(ends_when_healthy_, false) || now < before)) {
    // Only a reset sets that count back.
    fault_.clear();
  }
  for (int* left : {&tests_xid_for_, &contained_error_for_, &counted_error_for_})
    *left = std::max(*left - 1, 0);
}

void CardHealth::give_up(const std::string& why) {
  suffer(why);
  counted_error_for_ = 0;
  is_given_up_ = true;
}

}  // namespace coord
