// The top-level keys that say what each node gets.
#include <algorithm>

#include "coordinator/manifest/keys.h"
#include "coordinator/manifest/top_keys.h"

namespace coord::manifest {
namespace {

void read_hook(Reader& in, const Value& value, Command& hook) {
  hook = in.command(value).value_or(Command());
}

void read_variable_names(Reader& in, const Value& value, Strings& names) {
  for (const Value* element : elements_of(value)) {
    const auto name = in.word(*element);
    if (!name) continue;
    std::string plain = *name;
    if (in.key() == "pass_env")
      std::replace_if(
          plain.begin(), plain.end(), [](char c) { return c == '*' || c == '?'; }, '_');
    if (check_variable_name(in, *element, plain) && !contains(names, *name)) names.push_back(*name);
  }
}

void read_ship(Reader& in, const Value& value, Strings& globs) {
  for (const Value* element : elements_of(value)) {
    auto glob = in.glob(*element);
    if (!glob) continue;
    if (glob->starts_with('/') || *fs::path(*glob).lexically_normal().begin() == "..") {
      in.refuse(*element, fmt::format("{} is not under the root", quote(*glob)),
                "only the root is shipped; set \"root\" to a folder that holds it");
    }
    globs.push_back(std::move(*glob));
  }
}

}  // namespace

NodeRules read_node_rules(const Documents& documents, Context& context) {
  NodeRules rules;
  for (const Document& document : documents.list) {
    const auto read = [&](std::string_view key, auto read_value, auto& target) {
      const Value* value = document.top->find(key);
      Reader in(context, {Level::Suite}, key);
      if (value != nullptr) read_value(in, *value, target);
    };
    read("setup", read_hook, rules.setup);
    read("teardown", read_hook, rules.teardown);
    read("pass_env", read_variable_names, rules.pass_env);
    read("secrets", read_variable_names, rules.secrets);
    read("ship", read_ship, rules.ship);
  }
  return rules;
}

}  // namespace coord::manifest
