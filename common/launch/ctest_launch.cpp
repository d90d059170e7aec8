#include "common/launch/ctest_launch.h"

#include <algorithm>
#include <cctype>

#include "common/base/json_fields.h"
#include "common/launch/gpu_vendors.h"

namespace coord {
namespace {

std::pair<std::string, std::string> cut_at(std::string_view text, char separator) {
  const std::size_t at = std::min(text.find(separator), text.size());
  return {std::string(text.substr(0, at)), std::string(text.substr(std::min(at + 1, text.size())))};
}

// "NAME=operation:value"
Result<> add_modification(VariableChanges& changes, const std::string& modification) {
  using Action = VariableChange::Action;
  const auto [name, rest] = cut_at(modification, '=');
  const auto [operation, value] = cut_at(rest, ':');
  const std::string_view kind = std::string_view(operation).substr(0, operation.rfind('_'));
  const bool appends = operation.ends_with("_append");
  if (operation == "set") {
    changes.set(name, value);
  } else if (operation == "reset") {
    changes.forget(name);
  } else if (operation == "unset") {
    changes.unset(name);
  } else if ((appends || operation.ends_with("_prepend")) &&
             (kind == "string" || kind == "path_list" || kind == "cmake_list")) {
    const char* separator = kind == "string" ? "" : kind == "path_list" ? ":" : ";";
    changes.add({appends ? Action::Append : Action::Prepend, name, value, separator});
  } else {
    return fail("its ENVIRONMENT_MODIFICATION {} has an unknown operation", quote(modification));
  }
  return {};
}

// A test that names its visible GPUs chooses among those that it was given.
void keep_within_own_gpus(VariableChanges& changes, const std::vector<Gpu>& given) {
  const std::string name = vendor_of(given).visible_variable;
  std::map<std::string, std::string> own;
  changes.apply_to(own);
  changes.forget(name);
  if (!own.contains(name)) return;
  Strings ids;
  for (const std::string_view entry : split(own[name], ',')) {
    const auto index = parse_number<std::size_t>(entry);
    if (!index || *index >= given.size()) break;
    ids.push_back(given[*index].id);
  }
  changes.set(name, join(ids, ","));
}

// The ids of GPUs count the visible ones from 0.
void describe_groups(VariableChanges& changes, const CtestTest& test, std::size_t gpus) {
  const auto has_id = [](const CtestResource& resource) { return !resource.id.empty(); };
  if (test.gpu_groups.empty() || (gpus == 0 && std::ranges::none_of(test.resources, has_id)))
    return;
  changes.set("CTEST_RESOURCE_GROUP_COUNT", std::to_string(test.gpu_groups.size()));
  std::size_t next = 0;
  for (std::size_t group = 0; group < test.gpu_groups.size(); ++group) {
    std::map<std::string, Strings> shares;
    for (const int slots : test.gpu_groups[group]) {
      if (gpus > 0)
        shares[test.gpu_type].push_back(fmt::format("id:{},slots:{}", next++ % gpus, slots));
    }
    for (const CtestResource& other : test.resources) {
      if (other.group == group && has_id(other))
        shares[other.type].push_back(fmt::format("id:{},slots:{}", other.id, other.slots));
    }
    const std::string name = fmt::format("CTEST_RESOURCE_GROUP_{}", group);
    Strings types;
    for (const auto& [type, given] : shares) {
      std::string variable = fmt::format("{}_{}", name, types.emplace_back(type));
      for (char& c : variable) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
      changes.set(variable, join(given, ";"));
    }
    changes.set(name, join(types, ","));
  }
}

Result<VariableChanges> ctest_variables(const CtestTest& test, const std::vector<Gpu>& gpus) {
  VariableChanges changes;
  for (const std::string& setting : test.environment) {
    auto [name, value] = cut_at(setting, '=');
    changes.set(std::move(name), std::move(value));
  }
  // Apart, since `reset` goes back only to what ENVIRONMENT has set.
  VariableChanges modifications;
  for (const std::string& modification : test.modifications)
    COORD_TRY(add_modification(modifications, modification));
  for (const VariableChange& change : modifications.list()) changes.add(change);
  keep_within_own_gpus(changes, gpus);
  describe_groups(changes, test, gpus.size());
  return changes;
}

}  // namespace

std::string CtestTest::to_detail() const { return to_json_text(*this); }

Result<CtestTest> CtestTest::from_detail(std::string_view detail) {
  return from_json_text<CtestTest>(detail);
}

void CtestTest::move_root(std::string_view from, std::string_view to) {
  folder = with_root_moved(folder, from, to);
  for (Strings* texts : {&command, &environment, &modifications, &required_files}) {
    for (std::string& text : *texts) text = with_root_moved(text, from, to);
  }
}

Result<TestLaunch> ctest_launch(const LaunchRequest& request) {
  auto test = CtestTest::from_detail(request.assignment.spec.detail);
  COORD_TRY(test);
  if (test->command.empty()) return fail("CTest can't find its program; has it been built?");
  if (!test->lacking.empty())
    return fail("CTest's resource spec file has too little of {} for it", quote(test->lacking));
  test->move_root(request.origin_root, request.folders.root);
  auto variables = ctest_variables(*test, request.assignment.gpus);
  COORD_TRY(variables);
  TestLaunch launch{.argv = test->command, .cwd = test->folder, .variables = std::move(*variables)};
  if (test->will_fail || !test->pass_patterns.empty() || !test->fail_patterns.empty())
    launch.unjudged.emplace_back("CTest's WILL_FAIL and regular expressions are not judged");
  return launch;
}

}  // namespace coord
