#include "agent/gpu/card_health.h"

#include <gtest/gtest.h>

namespace coord {
namespace {

TEST(CardHealth, OnlyTheDriversOwnWordEndsItsCallForAReset) {
  CardHealth card("");
  card.read({.fault = "a reset", .may_end = true, .has_recovery_action = true});
  card.read({});
  EXPECT_EQ(card.fault(), "a reset");
  card.read({.has_recovery_action = true});
  EXPECT_EQ(card.fault(), "");
}

TEST(CardHealth, AnXidThatComesJustAfterItsEccErrorStillContainsIt) {
  CardHealth card("");
  card.read({.ecc_errors = 0});
  card.read({.ecc_errors = 1});
  EXPECT_EQ(card.fault(), "1 uncorrected ECC error");
  card.hear(kContainedEccXid, {});
  EXPECT_EQ(card.fault(), "");
}

TEST(CardHealth, AnOldContainedErrorExcusesNoLaterOne) {
  CardHealth card("");
  card.hear(kContainedEccXid, {});
  for (int reading = 0; reading < 20; ++reading) card.read({.ecc_errors = 0});
  card.read({.ecc_errors = 5});
  EXPECT_EQ(card.fault(), "5 uncorrected ECC errors");
}

TEST(CardHealth, AContainedErrorEndsNoOtherFault) {
  CardHealth card("");
  card.read({.ecc_errors = 0});
  card.read({.ecc_errors = 1});
  card.hear(95, {});
  card.hear(kContainedEccXid, {});
  EXPECT_NE(card.fault(), "");
}

}  // namespace
}  // namespace coord
