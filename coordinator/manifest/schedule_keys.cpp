// The keys that only make a run faster.
#include <algorithm>
#include <cctype>

#include "coordinator/manifest/key_rows.h"

namespace coord::manifest {
namespace {

constexpr int kMaxParts = 4096;

void read_split(Reader& in, const Value& value, Draft& draft) {
  const auto text = in.text(value);
  if (!text) return;
  const auto count = parse_number<int>(*text);
  if (*text != "auto" && (!count || *count < 1 || *count > kMaxParts)) {
    in.refuse(value, fmt::format("\"split\" can't be {}", quote(*text)),
              fmt::format("write auto, or a number of parts from 1 to {}", kMaxParts));
  }
  draft.spec.split = count.value_or(kSplitAuto);
}

void read_preload(Reader& in, const Value& value, Draft& draft) {
  const auto is_in_name = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c > 0x7F;
  };
  draft.spec.preloads_libraries = false;
  for (const Value* element : elements_of(value)) {
    auto name = in.word(*element);
    if (!name) continue;
    if (value.is(Value::Type::Text) && (*name == "auto" || *name == "none")) {
      draft.spec.preloads_libraries = *name == "auto";
      return;
    }
    if (!std::all_of(name->begin(), name->end(), is_in_name) || name->starts_with('.'))
      in.refuse(*element, fmt::format("{} can't name a module", quote(*name)),
                "write it as in an import, like torch.nn");
    draft.spec.preload.push_back(std::move(*name));
  }
}

// clang-format off
constexpr auto kScheduleKeys = std::to_array<Key>({
  {"estimate", Shape::Duration, Level::Shard, kAllKinds,
   "A shard's expected duration, used until the history has one.",
   APPLY { draft.spec.estimate = in.duration(value); }},
  {"split", Shape::Text, Level::Shard, Kinds(Kind::Pytest, Kind::Gtest),
   "Splits a shard's cases into parts that run side by side: auto, or a number of parts.", read_split},
  {"preload", Shape::Texts, Level::Shard, Kinds(Kind::Pytest),
   "What is imported once on each node: auto, none, or a list of modules.", read_preload},
  {"isolate", Shape::Text, Level::Shard, Kinds(Kind::Pytest),
   "With file, each pytest file gets a process. With none, files may share one.",
   APPLY { read_enum(in, value, draft.spec.isolation); }},
});
// clang-format on

}  // namespace

std::span<const Key> schedule_keys() { return kScheduleKeys; }

}  // namespace coord::manifest
