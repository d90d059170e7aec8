#include "coordinator/report/rank_groups.h"

#include <algorithm>
#include <optional>

namespace coord {
namespace {

constexpr std::size_t kGroupsInSummary = 6;
constexpr int kLargestWorld = 1 << 17;

struct RankGroup {
  RankStack stack;
  std::optional<int> exit_code;
  std::set<int> ranks;
};

// The summary drops the folders of a file outside the root.
std::string site_text(const CallSite& call, bool brief) {
  const bool is_outside = call.file.starts_with('/') || contains(call.file, "../");
  const std::string file =
      brief && is_outside ? call.file.substr(call.file.rfind('/') + 1) : call.file;
  return one_line(call.line > 0 ? fmt::format("{}:{}", file, call.line) : file);
}

// "load at data.py:12"
std::string call_text(const CallSite& call) {
  if (call.line <= 0) return one_line(call.function);
  return fmt::format("{} at {}", one_line(call.function), site_text(call, true));
}

std::string doing_text(const RankGroup& group, bool is_one) {
  const RankStack& stack = group.stack;
  if (group.exit_code) return fmt::format("had ended with exit code {}", *group.exit_code);
  if (!stack.collective.empty()) {
    std::string text = fmt::format("wait{} in {}", is_one ? "s" : "", one_line(stack.collective));
    if (stack.calls.empty()) return text;
    const CallSite& caller = stack.calls.front();
    return text +
           (caller.line > 0 ? " at " + site_text(caller, true) : " under " + call_text(caller));
  }
  if (!stack.calls.empty())
    return fmt::format("{} in {}", is_one ? "is" : "are", call_text(stack.calls.front()));
  return fmt::format("gave no stack ({})", one_line(stack.missing));
}

// Ranks that came to one line by different ways are in different collectives, which is the bug.
std::string distinction(const RankGroup& group, const std::vector<RankGroup>& groups) {
  const std::vector<CallSite>& own = group.stack.calls;
  std::set<std::size_t> depths;
  for (const RankGroup& other : groups) {
    if (&other == &group || doing_text(other, true) != doing_text(group, true)) continue;
    const std::vector<CallSite>& theirs = other.stack.calls;
    depths.insert(std::mismatch(own.begin(), own.end(), theirs.begin(), theirs.end()).first -
                  own.begin());
  }
  Strings callers;
  for (const std::size_t depth : depths) {
    if (depth > 0 && depth < own.size()) callers.push_back(call_text(own[depth]));
  }
  return callers.empty() ? "" : ", called from " + join(callers, " from ");
}

std::string calls_text(const RankGroup& group) {
  std::string text = numbered("rank", group.ranks) + "\n";
  if (!group.stack.collective.empty())
    text += fmt::format("  {}\n", one_line(group.stack.collective));
  for (const CallSite& call : group.stack.calls) {
    const std::string site = site_text(call, false);
    text += fmt::format("  {}{}{}\n", site, site.empty() ? "" : " in ", one_line(call.function));
    if (!call.source.empty()) text += fmt::format("    > {}\n", one_line(call.source));
  }
  return text;
}

// In the order of their lowest ranks.
std::vector<RankGroup> make_groups(const std::vector<RankStacks>& nodes,
                                   const std::map<int, int>& exit_codes) {
  std::map<int, const RankStack*> stacks;
  int world_size = 0;
  for (const RankStacks& node : nodes) {
    world_size = std::max(world_size, std::min(node.world_size, kLargestWorld));
    for (const RankStack& stack : node.ranks) stacks.emplace(stack.rank, &stack);
  }
  for (int rank = 0; rank < world_size; ++rank) stacks.emplace(rank, nullptr);
  if (stacks.size() < 2) return {};

  std::vector<RankGroup> groups;
  for (const auto& [rank, stack] : stacks) {
    RankGroup own{.stack = stack != nullptr ? *stack : RankStack{.missing = "no process found"}};
    // What an ended rank has left behind doesn't speak for it.
    if (const auto ended = exit_codes.find(rank); ended != exit_codes.end())
      own = {.exit_code = ended->second};
    auto group = std::find_if(groups.begin(), groups.end(), [&](const RankGroup& other) {
      return other.exit_code == own.exit_code && other.stack.collective == own.stack.collective &&
             other.stack.calls == own.stack.calls && other.stack.missing == own.stack.missing;
    });
    if (group == groups.end()) group = groups.insert(group, std::move(own));
    group->ranks.insert(rank);
  }
  return groups;
}

}  // namespace

std::string numbered(std::string_view noun, const std::set<int>& numbers) {
  Strings runs;
  for (auto next = numbers.begin(); next != numbers.end();) {
    const int first = *next;
    int last = first;
    while (++next != numbers.end() && *next - 1 == last) last = *next;
    runs.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  return fmt::format("{}{} {}", noun, numbers.size() == 1 ? "" : "s", join(runs, ","));
}

RankGroups group_ranks(const std::vector<RankStacks>& nodes, const std::map<int, int>& exit_codes) {
  std::vector<RankGroup> groups = make_groups(nodes, exit_codes);
  // The crowd first, then the odd ones out.
  std::stable_sort(groups.begin(), groups.end(), [](const RankGroup& a, const RankGroup& b) {
    return a.ranks.size() > b.ranks.size();
  });
  RankGroups result;
  Strings parts;
  for (const RankGroup& group : groups) {
    const bool has_stack = !group.stack.calls.empty() || !group.stack.collective.empty();
    if (has_stack) result.stacks += calls_text(group);
    if (parts.size() == kGroupsInSummary) continue;
    parts.push_back(fmt::format("{} {}{}", numbered("rank", group.ranks),
                                doing_text(group, group.ranks.size() == 1),
                                distinction(group, groups)));
  }
  if (groups.size() > parts.size())
    parts.push_back("and " + count_of(groups.size() - parts.size(), "more group"));
  result.summary = join(parts, "; ");
  return result;
}

}  // namespace coord
