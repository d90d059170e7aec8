// Where each rank of a hung attempt is. Each node writes one such file, as JSON.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "common/base/fields.h"
#include "common/base/result.h"

namespace coord {

struct CallSite {
  std::string function;
  std::string file;  // Relative to the root if it is under it, and so the same on every node.
  int line = 0;      // 0: unknown.
  std::string source;

  bool operator==(const CallSite&) const = default;

  COORD_FIELDS(function, file, line, source)
};

// The last collective that a rank has entered in one process group, as PyTorch recorded it.
struct LastCollective {
  std::string group;
  std::int64_t number = 0;  // From 1. 0: it has entered none.
  std::string name;

  COORD_FIELDS(group, number, name)
};

struct RankStack {
  int rank = 0;
  std::string collective;       // The call in which it waits for other ranks, if it does.
  std::vector<CallSite> calls;  // Innermost first. Without libraries' calls, if there are others.
  std::string missing;          // Why there is no stack.

  std::vector<LastCollective> entered;

  COORD_FIELDS(rank, collective, calls, missing, entered)
};

struct RankStacks {
  static constexpr int kVersion = 1;

  int version = kVersion;
  int world_size = 0;  // As the ranks' variables have it. 0: unknown.
  std::vector<RankStack> ranks;

  COORD_FIELDS(version, world_size, ranks)
};

std::string rank_stacks_text(const RankStacks& stacks);
Result<RankStacks> read_rank_stacks(std::string_view text);

inline std::string rank_stacks_name(int seat) { return fmt::format("stacks-{}.json", seat); }

}  // namespace coord
