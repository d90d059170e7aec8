#include "agent/frameworks/ctest_names.h"

#include <algorithm>
#include <set>

#include "common/base/result.h"

namespace coord {
namespace {

// Each folder without the start that all share, as "cpu/". Empty if they don't tell all apart.
Strings distinct_ends(Strings folders) {
  if (contains(folders, "")) return {};
  for (std::string& folder : folders) folder += '/';
  const std::set<std::string> sorted(folders.begin(), folders.end());
  if (sorted.size() < folders.size()) return {};
  const std::string& first = *sorted.begin();
  const auto same = std::ranges::mismatch(first, *sorted.rbegin()).in1 - first.begin();
  const std::size_t shared = first.substr(0, same).rfind('/') + 1;
  for (std::string& folder : folders) folder.erase(0, shared);
  return folders;
}

Strings prefixes_for(const std::vector<std::size_t>& tests,
                     const std::vector<CtestOrigin>& origins) {
  for (const auto member : {&CtestOrigin::working_folder, &CtestOrigin::program_folder}) {
    Strings folders;
    for (const std::size_t test : tests) folders.push_back(origins[test].*member);
    if (Strings ends = distinct_ends(std::move(folders)); !ends.empty()) return ends;
  }
  return Strings(tests.size());
}

}  // namespace

void rename_namesakes(std::vector<FoundItem>& items, const std::vector<CtestOrigin>& origins) {
  std::map<std::string, std::vector<std::size_t>> namesakes;
  for (std::size_t i = 0; i < items.size(); ++i) namesakes[items[i].name].push_back(i);
  std::set<std::string> taken;
  std::erase_if(namesakes, [&](const auto& group) {
    return group.second.size() == 1 && taken.insert(group.first).second;
  });
  for (const auto& [name, tests] : namesakes) {
    const Strings prefixes = prefixes_for(tests, origins);
    for (std::size_t i = 0, number = 1; i < tests.size(); ++i) {
      std::string& own = items[tests[i]].name = prefixes[i] + name;
      while (!taken.insert(own).second) own = fmt::format("{}{}#{}", prefixes[i], name, ++number);
    }
  }
  for (std::size_t i = 0; i < items.size(); ++i) {
    for (std::string& name : items[i].waits_for) {
      const auto group = namesakes.find(name);
      if (group == namesakes.end()) continue;
      const auto near = std::ranges::find_if(group->second, [&](std::size_t test) {
        return test != i && origins[test].working_folder == origins[i].working_folder;
      });
      name = items[near == group->second.end() ? group->second.front() : *near].name;
    }
  }
}

}  // namespace coord
