#pragma once

#include <memory>

#include "coordinator/workspace/secrets.h"

namespace coord {

// What each node gets when it joins: the workspace's place, the hooks, and the variables.
class Provisions {
 public:
  // Fails if a secret is missing, or stands in one of the values of --var.
  static Result<Provisions> gather(const RunRules& rules, const Strings& var_values);

  // Adds the workspace, the hooks and the variables. For Auto, the token file lasts as long as
  // this.
  Welcome complete(Welcome welcome, const RunRules& rules, const fs::path& run_folder);
  [[nodiscard]] const Secrets& secrets() const { return secrets_; }

 private:
  Environment passed_;
  Secrets secrets_;
  std::shared_ptr<const fs::path> token_;
};

}  // namespace coord
