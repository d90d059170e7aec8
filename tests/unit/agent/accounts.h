// What the tests of frameworks' accounts share.
#pragma once

#include <gmock/gmock.h>

#include <csignal>

#include "agent/frameworks/runner.h"

namespace coord {

inline ProcessEnd exit_with(int code) { return {{code}}; }
inline const ProcessEnd kSegfault{{128 + SIGSEGV, SIGSEGV}};
// With code 0, as from a test that catches SIGTERM.
inline const ProcessEnd kCutByTimeout{{}, ProcessEnd::Cut::Timeout};
inline const ProcessEnd kCutByStop{{}, ProcessEnd::Cut::Stop};

// Such as "failed: a passed, b not_run".
inline std::string outcomes_of(const Account& account) {
  Strings cases;
  for (const Case& one : account.cases)
    cases.push_back(fmt::format("{} {}", one.id, name_of(one.outcome)));
  return fmt::format("{}: {}", name_of(account.outcome), join(cases, ", "));
}

}  // namespace coord
