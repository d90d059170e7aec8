#include "common/model/rank_stacks.h"

#include "common/base/json_fields.h"

namespace coord {

std::string rank_stacks_text(const RankStacks& stacks) { return to_json_text(stacks); }

Result<RankStacks> read_rank_stacks(std::string_view text) {
  Result<RankStacks> stacks = from_json_text<RankStacks>(text);
  if (stacks && stacks->version != RankStacks::kVersion)
    return fail("the stacks are of version {}, not {}", stacks->version, RankStacks::kVersion);
  return stacks;
}

}  // namespace coord
