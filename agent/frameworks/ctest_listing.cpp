#include "agent/frameworks/ctest_listing.h"

#include <algorithm>
#include <filesystem>

#include "agent/frameworks/ctest_names.h"
#include "common/base/json.h"

namespace coord {
namespace {

class Properties {
 public:
  explicit Properties(const Json& test) {
    if (!test.contains("properties")) return;
    for (const Json& property : test.at("properties"))
      values_[property.at("name")] = &property.at("value");
  }

  template <class T>
  [[nodiscard]] std::optional<T> find(const char* name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) return std::nullopt;
    return json_as<T>(*found->second);
  }
  [[nodiscard]] Strings list(const char* name) const {
    return find<Strings>(name).value_or(Strings{});
  }
  [[nodiscard]] bool flag(const char* name) const { return find<bool>(name).value_or(false); }

  [[nodiscard]] Strings patterns(const char* name) const {
    Strings all = list(name);
    for (std::string& pattern : all) pattern = cmake_regex_as_re2(pattern);
    return all;
  }

  // Other kinds of resource than GPUs become locks, so a test has all of that kind to itself.
  void read_resources(CtestTest& test, FoundItem& item) const {
    const auto groups = values_.find("RESOURCE_GROUPS");
    if (groups == values_.end()) return;
    int gpus = 0;
    for (const Json& group : *groups->second) {
      std::vector<int>& slots = test.gpu_groups.emplace_back();
      for (const Json& need : group.at("requirements")) {
        const auto& type = need.at(".type").get_ref<const std::string&>();
        if (type == "gpus" || type == "gpu") {
          slots.push_back(json_as<int>(need.at("slots")));
          test.gpu_type = type;
          ++gpus;
        } else {
          test.resources.push_back(
              {test.gpu_groups.size() - 1, type, json_as<int>(need.at("slots"))});
          if (!contains(item.locks, "resource:" + type)) item.locks.push_back("resource:" + type);
        }
      }
    }
    if (gpus > 0) item.gpus = gpus;
  }

 private:
  std::map<std::string, const Json*> values_;
};

bool starts_own_ranks(const Strings& command) {
  return std::any_of(command.begin(), command.end(), [](const std::string& word) {
    const std::string program = std::filesystem::path(word).filename();
    return program == "srun" || contains(program, "mpiexec") || contains(program, "mpirun");
  });
}

CtestOrigin origin_of(const Json& test, const Properties& properties) {
  const Strings command = test.value("command", Strings{});
  return {properties.find<std::string>("WORKING_DIRECTORY").value_or(""),
          std::filesystem::path(command.empty() ? "" : command.front()).parent_path()};
}

FoundItem read_test(const Json& json, const Properties& properties, const CtestSettings& settings) {
  CtestTest test{.command = json.value("command", Strings{}),
                 .folder = properties.find<std::string>("WORKING_DIRECTORY").value_or(""),
                 .environment = properties.list("ENVIRONMENT"),
                 .modifications = properties.list("ENVIRONMENT_MODIFICATION"),
                 .required_files = properties.list("REQUIRED_FILES"),
                 .pass_patterns = properties.patterns("PASS_REGULAR_EXPRESSION"),
                 .fail_patterns = properties.patterns("FAIL_REGULAR_EXPRESSION"),
                 .skip_patterns = properties.patterns("SKIP_REGULAR_EXPRESSION"),
                 .skip_code = properties.find<int>("SKIP_RETURN_CODE"),
                 .will_fail = properties.flag("WILL_FAIL")};
  FoundItem item{.name = json.at("name"),
                 .tags = properties.list("LABELS"),
                 .locks = properties.list("RESOURCE_LOCK"),
                 .cpus = properties.find<int>("PROCESSORS"),
                 .exclusive = properties.flag("RUN_SERIAL"),
                 .starts_own_ranks = starts_own_ranks(test.command),
                 .skip = properties.flag("DISABLED") ? "disabled" : "",
                 .waits_for = properties.list("DEPENDS")};
  if (item.cpus) item.cpus = std::max(*item.cpus, 1);
  item.timeout_is_default = !properties.find<double>("TIMEOUT");
  if (item.timeout_is_default) item.timeout = settings.timeout;
  if (const double seconds = properties.find<double>("TIMEOUT").value_or(0); seconds > 0)
    item.timeout = from_seconds(seconds);
  properties.read_resources(test, item);
  item.detail = test.to_detail();
  return item;
}

struct Fixture {
  std::vector<std::size_t> setups;
  std::vector<std::size_t> users;
  std::vector<std::size_t> cleanups;
};

void link_fixture(const Fixture& fixture, std::vector<FoundItem>& items) {
  const auto name_all = [&](const std::vector<std::size_t>& tests, std::size_t in,
                            Strings FoundItem::*list) {
    for (const std::size_t test : tests) {
      if (test != in) (items[in].*list).push_back(items[test].name);
    }
  };
  for (const std::size_t user : fixture.users) {
    name_all(fixture.setups, user, &FoundItem::depends_on);
    name_all(fixture.setups, user, &FoundItem::brings);
    name_all(fixture.cleanups, user, &FoundItem::brings);
  }
  for (const std::size_t cleanup : fixture.cleanups) {
    name_all(fixture.setups, cleanup, &FoundItem::waits_for);
    name_all(fixture.users, cleanup, &FoundItem::waits_for);
  }
}

// The commands of CTestCustom.cmake are a fixture that every test requires.
Fixture add_custom_commands(std::vector<FoundItem>& items, const CtestSettings& settings) {
  Fixture fixture;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].skip.empty()) fixture.users.push_back(i);
  }
  const auto add = [&](const char* name, const std::string& script, std::vector<std::size_t>& to) {
    if (script.empty() || fixture.users.empty()) return;
    to.push_back(items.size());
    const CtestTest test{.command = {"sh", "-ec", script}, .folder = settings.build_folder};
    items.push_back({.name = name, .starts_own_ranks = true, .detail = test.to_detail()});
  };
  add("CTEST_CUSTOM_PRE_TEST", settings.pre_test, fixture.setups);
  add("CTEST_CUSTOM_POST_TEST", settings.post_test, fixture.cleanups);
  return fixture;
}

// A fixture may live on its node's own disk, so all tests that fixtures join stay on one node.
void set_affinities(const std::map<std::string, Fixture>& fixtures, std::vector<FoundItem>& items) {
  std::map<std::size_t, std::size_t> parents;
  const auto root_of = [&](std::size_t test) {
    while (parents.emplace(test, test).first->second != test)
      test = parents[test] = parents[parents[test]];
    return test;
  };
  for (const auto& [name, fixture] : fixtures) {
    std::optional<std::size_t> first;
    for (const auto* tests : {&fixture.setups, &fixture.users, &fixture.cleanups}) {
      for (const std::size_t test : *tests) {
        first = root_of(first.value_or(test));
        parents[root_of(test)] = *first;
      }
    }
  }
  for (const auto& [test, parent] : std::map(parents))
    items[test].affinity = items[root_of(test)].name;
}

}  // namespace

Result<std::vector<FoundItem>> read_ctest_listing(std::string_view json,
                                                  const CtestSettings& settings) try {
  const auto listing = parse_json(json);
  if (!listing) return fail("CTest's list of tests is not JSON: {}", listing.error().message);
  std::vector<FoundItem> items;
  std::vector<CtestOrigin> origins;
  std::map<std::string, Fixture> fixtures;
  for (const Json& test : listing->at("tests")) {
    const Properties properties(test);
    for (const std::string& name : properties.list("FIXTURES_SETUP"))
      fixtures[name].setups.push_back(items.size());
    for (const std::string& name : properties.list("FIXTURES_REQUIRED"))
      fixtures[name].users.push_back(items.size());
    for (const std::string& name : properties.list("FIXTURES_CLEANUP"))
      fixtures[name].cleanups.push_back(items.size());
    items.push_back(read_test(test, properties, settings));
    origins.push_back(origin_of(test, properties));
  }
  rename_namesakes(items, origins);
  for (const auto& [name, fixture] : fixtures) link_fixture(fixture, items);
  const Fixture custom = add_custom_commands(items, settings);
  link_fixture(custom, items);
  // Without a set-up there is nothing that would tie all tests to one node.
  if (!custom.setups.empty()) fixtures[""] = custom;
  set_affinities(fixtures, items);
  return items;
} catch (const std::exception& error) {
  return fail("CTest's list of tests has an unknown form: {}", error.what());
}

std::string ctest_flag_value(const Strings& args, const std::string& flag) {
  std::string value;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (args[i] == flag && i + 1 < args.size()) value = args[i + 1];
    if (args[i].starts_with(flag + "=")) value = args[i].substr(flag.size() + 1);
  }
  return value;
}

std::string cmake_regex_as_re2(std::string_view regex) {
  std::string out = "(?s-m)";
  const auto add_literal = [&](char c) {
    if (std::ispunct(static_cast<unsigned char>(c)) != 0) out += '\\';
    out += c;
  };
  std::size_t set_start = 0;  // Inside […]: where its first member is.
  for (std::size_t i = 0; i < regex.size(); ++i) {
    const char c = regex[i];
    if (set_start != 0) {
      const bool closes = c == ']' && i > set_start;
      if (closes || c == '-' || (c == '^' && i < set_start)) {
        out += c;
      } else {
        add_literal(c);
      }
      if (closes) set_start = 0;
    } else if (c == '\\' && i + 1 < regex.size()) {
      add_literal(regex[++i]);
    } else if (c == '{' || c == '}') {
      add_literal(c);
    } else {
      out += c;
      if (c == '[') set_start = i + (regex.substr(i).starts_with("[^") ? 2 : 1);
    }
  }
  return out;
}

}  // namespace coord
