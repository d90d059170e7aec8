// Changes to an environment, as data: an agent applies them, and `coord repro` prints them.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace coord {

struct VariableChange {
  enum class Action { Set, SetIfUnset, Unset, Append, Prepend };

  Action action = Action::Set;
  std::string name;
  std::string value;
  std::string separator;  // Between the value and an old one that isn't empty.
};

// In the order in which they are made.
class VariableChanges {
 public:
  void add(VariableChange change) { list_.push_back(std::move(change)); }
  void set(std::string name, std::string value);
  void set_if_unset(std::string name, std::string value);
  void unset(std::string name);
  // Takes back all changes to one variable.
  void forget(const std::string& name);

  void apply_to(std::map<std::string, std::string>& env) const;
  [[nodiscard]] const std::vector<VariableChange>& list() const { return list_; }

 private:
  std::vector<VariableChange> list_;
};

}  // namespace coord
