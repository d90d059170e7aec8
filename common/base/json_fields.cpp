#include "common/base/json_fields.h"

namespace coord::json_detail {

void read_members(JsonReader& in, std::span<const std::string_view> names,
                  std::span<const Slot> slots) {
  // Members mostly come in their order, so each search starts where the last one ended.
  auto next = names.begin();
  for (in.open('{'); in.has_more('}');) {
    const std::string_view key = in.key();
    auto found = std::find(next, names.end(), key);
    if (found == names.end()) found = std::find(names.begin(), names.end(), key);
    if (found == names.end()) {
      in.skip();
      continue;
    }
    const Slot& slot = slots[found - names.begin()];
    slot.fill(in, slot.member);
    next = found + 1;
  }
}

std::string peek_type(JsonReader in) {
  for (in.open('{'); in.has_more('}'); in.skip()) {
    if (in.key() == "type") return std::string(in.string());
  }
  in.mismatch("a type");
}

}  // namespace coord::json_detail
