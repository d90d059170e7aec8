#include "coordinator/workspace/provisions.h"

#include "common/base/hash.h"
#include "coordinator/store/run_directory.h"

namespace coord {

Result<Provisions> Provisions::gather(const RunRules& rules, const Strings& var_values) {
  auto passed = passed_variables(rules.nodes, current_environment());
  COORD_TRY(passed);
  for (const std::string& name : rules.nodes.secrets) {
    for (const std::string& value : var_values) {
      if (!contains(value, passed->at(name))) continue;
      return fail(
          "a --var holds the value of the secret {0}, and would show in the results\n  hint: let "
          "the command read ${0}",
          name);
    }
  }
  Provisions provisions;
  provisions.secrets_ = Secrets(rules.nodes, *passed);
  provisions.passed_ = std::move(*passed);
  return provisions;
}

Welcome Provisions::complete(Welcome welcome, const RunRules& rules, const fs::path& run_folder) {
  welcome.root = welcome.origin = rules.root;
  welcome.run = random_token();
  welcome.setup = rules.nodes.setup;
  welcome.teardown = rules.nodes.teardown;
  welcome.env = passed_;
  welcome.pass_env = rules.nodes.pass_env;
  welcome.masked = secrets_.forms();
  if (welcome.workspace != WorkspaceMode::Auto) return welcome;
  // The same path on a node may hold another checkout. Without a token, every node gets a copy.
  const auto folder = state_folder(rules.root);
  if (!folder) return welcome;
  token_ = {new fs::path(*folder / ("token-" + short_hash(run_folder.native(), 16))),
            [](const fs::path* file) {
              remove_tree(*file);
              delete file;
            }};
  if (replace_file(*token_, welcome.run)) welcome.token_file = *token_;
  return welcome;
}

}  // namespace coord
