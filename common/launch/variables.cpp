#include "common/launch/variables.h"

namespace coord {

void VariableChanges::set(std::string name, std::string value) {
  add({VariableChange::Action::Set, std::move(name), std::move(value)});
}

void VariableChanges::set_if_unset(std::string name, std::string value) {
  add({VariableChange::Action::SetIfUnset, std::move(name), std::move(value)});
}

void VariableChanges::unset(std::string name) {
  add({VariableChange::Action::Unset, std::move(name)});
}

void VariableChanges::forget(const std::string& name) {
  std::erase_if(list_, [&](const VariableChange& change) { return change.name == name; });
}

void VariableChanges::apply_to(std::map<std::string, std::string>& env) const {
  using Action = VariableChange::Action;
  for (const auto& [action, name, value, separator] : list_) {
    switch (action) {
      case Action::Set: env[name] = value; break;
      case Action::SetIfUnset: env.emplace(name, value); break;
      case Action::Unset: env.erase(name); break;
      case Action::Append: env[name] += env[name].empty() ? value : separator + value; break;
      case Action::Prepend:
        env[name].insert(0, env[name].empty() ? value : value + separator);
        break;
    }
  }
}

}  // namespace coord
