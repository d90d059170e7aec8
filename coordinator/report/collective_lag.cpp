#include "coordinator/report/collective_lag.h"

#include <algorithm>
#include <map>

#include "coordinator/report/rank_groups.h"

namespace coord {
namespace {

// The ranks of one process group, by the number and the name of their last collective.
using Positions = std::map<std::pair<std::int64_t, std::string>, std::set<int>>;

std::string describe_positions(const Positions& positions) {
  constexpr std::size_t kMostTold = 4;
  // The largest group among the ranks that have come the furthest.
  const auto front = std::ranges::max_element(
      positions, {}, [](const auto& one) { return std::pair(one.first.first, one.second.size()); });
  Strings parts;
  for (const auto& [last, ranks] : positions) {
    if (last == front->first || parts.size() == kMostTold) continue;
    const auto& [number, name] = last;
    const bool is_one = ranks.size() == 1;
    const std::string who = numbered("rank", ranks);
    if (number == front->first.first) {
      parts.push_back(fmt::format("{} {} out of step, in {} as collective {}", who,
                                  is_one ? "is" : "are", one_line(name), number));
    } else {
      parts.push_back(fmt::format(
          "{} lag{}, {}", who, is_one ? "s" : "",
          number == 0 ? "before any collective"
                      : fmt::format("after collective {} ({})", number, one_line(name))));
    }
  }
  parts.push_back(fmt::format("{} last entered {} as collective {}",
                              numbered("rank", front->second), one_line(front->first.second),
                              front->first.first));
  return join(parts, "; ");
}

}  // namespace

Strings lag_lines(const std::vector<RankStacks>& nodes) {
  constexpr std::size_t kMostGroups = 3;
  constexpr const char* kDefaultGroup = "0";
  std::map<std::string, Positions> groups;
  for (const RankStacks& node : nodes) {
    for (const RankStack& rank : node.ranks) {
      for (const LastCollective& last : rank.entered)
        groups[last.group][{last.number, last.name}].insert(rank.rank);
    }
  }
  Strings lines;
  for (const auto& [group, positions] : groups) {
    if (positions.size() < 2 || lines.size() == kMostGroups) continue;
    lines.push_back(
        (group == kDefaultGroup ? "" : fmt::format("in process group {}, ", one_line(group))) +
        describe_positions(positions));
  }
  if (const auto all = groups.find(kDefaultGroup);
      lines.empty() && all != groups.end() && all->second.begin()->first.first > 0)
    lines.push_back(describe_positions(all->second));
  return lines;
}

}  // namespace coord
