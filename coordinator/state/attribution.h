// Whose failure a case's is, as far as history and CODEOWNERS can tell. It changes no verdict.
#pragma once

#include "common/model/shard.h"

namespace coord {

// In the order in which reports list them.
enum class Label { New, Unknown, Flaky, Known };
COORD_ENUM_NAMES(Label, "new", "unknown", "flaky", "known")

struct Attribution {
  std::uint32_t cause = 0;  // A digest that is equal for equal errors, and never 0.
  Label label = Label::Unknown;
  // Commits. Empty where none is known.
  std::string last_pass;
  std::string first_fail;
  std::string last_unlike;  // Since its last pass: the last at which it failed for another cause.
  int streak = 0;           // So many of the base's last runs failed alike.
  Strings owners;

  COORD_FIELDS(cause, label, last_pass, first_fail, last_unlike, streak, owners)
};

// By the case's id: those that failed, also if they then passed on a retry.
using Attributions = std::map<std::string, Attribution>;

}  // namespace coord
