// The variables that nodes get from the coordinator's environment. All that nodes send passes
// through the coordinator, so that is where secrets are masked.
#pragma once

#include "common/base/masking.h"
#include "common/model/messages.h"
#include "common/model/run_rules.h"
#include "common/os/process.h"

namespace coord {

// `pass_env` and `secrets`. Fails if a secret is missing.
Result<Environment> passed_variables(const NodeRules& rules, const Environment& own);

class Secrets {
 public:
  Secrets() = default;
  Secrets(const NodeRules& rules, const Environment& passed);

  [[nodiscard]] bool empty() const { return forms_.empty(); }
  [[nodiscard]] const Strings& forms() const { return forms_; }
  [[nodiscard]] std::string masked(std::string_view text) const;
  // Every text in it that could reach a report.
  void mask(Message& message) const;

 private:
  Strings forms_;
};

}  // namespace coord
