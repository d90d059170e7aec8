#include "agent/hangs/rank_census.h"

#include <algorithm>
#include <map>

namespace coord {
namespace {

// The first of these variables that holds a number.
std::optional<int> number_in(std::string_view environment, const Strings& names) {
  const auto variables = split(environment, '\0');
  for (const std::string& name : names) {
    for (const std::string_view variable : variables) {
      if (!variable.starts_with(name + "=")) continue;
      const auto number = parse_number<int>(variable.substr(name.size() + 1));
      if (number && *number >= 0) return number;
    }
  }
  return std::nullopt;
}

}  // namespace

RankCensus::RankCensus(const std::vector<Suspect>& suspects, fs::path root)
    : root_(std::move(root)) {
  for (const Suspect& process : suspects) {
    const std::string environment = read_file(process.proc() / "environ", 4 << 20).value_or("");
    const auto rank =
        number_in(environment, {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PADDLE_TRAINER_ID"});
    const auto size = number_in(
        environment, {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PADDLE_TRAINERS_NUM"});
    if (rank) world_size_ = std::max(world_size_, size.value_or(0));
    members_.push_back({.pid = process.pid, .rank = rank, .is_wrapper = process.has_children});
  }
}

void RankCensus::add(const Suspect& process, const Result<std::vector<ThreadStack>>& stacks,
                     bool is_python) {
  const auto member = std::find_if(members_.begin(), members_.end(),
                                   [&](const Member& one) { return one.pid == process.pid; });
  if (member == members_.end() || member->is_python) return;
  if (!stacks) {
    member->missing = stacks.error().message;
    return;
  }
  member->is_python = is_python;
  member->whereabouts = find_whereabouts(*stacks, is_python, process, root_);
  // An interpreter's functions aren't the user's.
  if (!is_python && (process.is_python() || process.is_shell()))
    member->whereabouts.in_users_code = false;
  const bool is_nameless =
      member->whereabouts.calls.empty() && member->whereabouts.collective.empty();
  member->missing = is_nameless ? "its functions have no names; build it with -g" : "";
}

void RankCensus::add(const Suspect& process, FlightRecord record) {
  const auto member = std::ranges::find(members_, process.pid, &Member::pid);
  if (member == members_.end()) return;
  member->rank = record.rank;
  member->entered = std::move(record.entered);
  world_size_ = std::max(world_size_, record.world_size);
}

// A rank is often several processes: shells and launchers above it, and data loaders below.
int RankCensus::Member::weight() const {
  if (!entered.empty()) return 5;
  if (!whereabouts.collective.empty()) return 4;
  if (whereabouts.in_users_code && whereabouts.calls.front().line > 0) return 3;
  if (is_wrapper) return is_python ? 1 : 0;
  return 2;
}

RankStacks RankCensus::result() const {
  std::map<int, const Member*> speakers;
  for (const Member& member : members_) {
    if (!member.rank) continue;
    const Member*& speaker = speakers[*member.rank];
    if (speaker == nullptr || member.weight() > speaker->weight()) speaker = &member;
  }
  RankStacks stacks{.world_size = world_size_};
  for (const auto& [rank, member] : speakers) {
    stacks.ranks.push_back({rank, member->whereabouts.collective, member->whereabouts.calls,
                            member->missing, member->entered});
  }
  return stacks;
}

}  // namespace coord
