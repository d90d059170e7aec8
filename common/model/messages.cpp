#include "common/model/messages.h"

namespace coord {

AttemptId attempt_of(const Message& message) {
  return std::visit(
      [](const auto& held) -> AttemptId {
        if constexpr (requires { held.attempt; }) return held.attempt;
        if constexpr (requires { held.assignment; }) return held.assignment.attempt;
        return 0;
      },
      message);
}

}  // namespace coord
