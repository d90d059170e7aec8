// Groups the ranks of a hung attempt by their stacks.
#pragma once

#include <map>
#include <set>

#include "common/base/text.h"
#include "common/model/rank_stacks.h"

namespace coord {

// "rank 7", "ranks 0-2,5".
std::string numbered(std::string_view noun, const std::set<int>& numbers);

struct RankGroups {
  // "ranks 0-6 wait in all_reduce at train.py:88; rank 7 is in load at data.py:12"
  std::string summary;
  std::string stacks;  // Each group's calls.
};

// `exit_codes` are those of the ranks that had ended. Empty unless there are several ranks.
RankGroups group_ranks(const std::vector<RankStacks>& nodes, const std::map<int, int>& exit_codes);

}  // namespace coord
