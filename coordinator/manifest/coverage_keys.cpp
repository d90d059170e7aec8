// The keys of coverage.
#include "coordinator/manifest/key_rows.h"
#include "coordinator/manifest/top_keys.h"

namespace coord::manifest {
namespace {

void read_coverage(Reader& in, const Value& value, Draft& draft) {
  draft.spec.coverage = CoverageSpec();
  if (!value.is(Value::Type::Text)) {
    read_record(in, value, draft);
  } else if (in.choice(value, {"python", "none"}) != 0) {
    draft.spec.coverage.reset();
  }
}

// clang-format off
constexpr auto kCoverageKeys = std::to_array<Key>({
  {"coverage", Shape::Record, Level::Shard, kMayRunPython, "Measures coverage.", read_coverage},
  {"coverage.tool", Shape::Text, Level::Shard, kMayRunPython, "What measures it: python.",
   APPLY { in.choice(value, {"python"}); }},
  {"coverage.config", Shape::Text, Level::Shard, kMayRunPython, "The tool's settings file.",
   APPLY { set(draft.spec.coverage->config, in.word(value)); }},
  {"coverage.source", Shape::Texts, Level::Shard, kMayRunPython, "Folders or packages to measure.",
   APPLY { draft.spec.coverage->source = in.list(value, &Reader::word); }},
  {"coverage.branch", Shape::Flag, Level::Shard, kMayRunPython, "Measures branches too.",
   APPLY { draft.spec.coverage->branch = in.flag(value); }},
});
// clang-format on

}  // namespace

std::span<const Key> coverage_keys() { return kCoverageKeys; }

CoverageGate read_coverage_gate(const Documents& /*documents*/, Context& /*context*/) { return {}; }

}  // namespace coord::manifest
