// The variables that nodes get from the coordinator's environment. All that nodes send passes
// through the coordinator, so that is where secrets are masked.
#pragma once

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
  [[nodiscard]] std::string masked(std::string_view text) const;
  // Every text in it that could reach a report.
  void mask(Message& message) const;

 private:
  friend class MaskedStream;
  Strings forms_;
};

// Masks a file that comes in pieces, by holding back an end that a secret may start with.
class MaskedStream {
 public:
  std::string feed(const Secrets& secrets, std::string_view bytes, bool is_last);

 private:
  std::string held_;
  std::size_t hidden_ = 0;  // So much of `held_` belongs to a mask that is written already.
};

}  // namespace coord
