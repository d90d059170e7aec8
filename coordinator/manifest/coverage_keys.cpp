// The keys of coverage.
#include "coordinator/manifest/key_rows.h"

namespace coord::manifest {
namespace {

void read_coverage_tools(Reader& in, const Value& value, Draft& draft) {
  CoverageSpec& coverage = *draft.spec.coverage;
  bool has_python = false;
  for (const Value* element : elements_of(value)) {
    CoverageTool tool = coverage.tool;
    read_enum(in, *element, tool);
    has_python |= tool == CoverageTool::Python;
    if (tool == CoverageTool::Python) continue;
    if (coverage.measures_native() && tool != coverage.tool)
      in.refuse(*element, "one suite can't have both gcov and llvm",
                "use gcov for code that GCC built, and llvm for Clang");
    coverage.tool = tool;
  }
  coverage.python_too = has_python && coverage.measures_native();
}

void read_coverage(Reader& in, const Value& value, Draft& draft) {
  draft.spec.coverage = CoverageSpec();
  if (value.is(Value::Type::Text)) {
    const auto choice = in.choice(value, {"none", "python", "gcov", "llvm"});
    if (choice.value_or(0) == 0) return draft.spec.coverage.reset();
  }
  read_record(in, value, draft);
  if (!value.is(Value::Type::Map) || in.met_pending()) return;
  const auto refuse = [&](std::string_view key, std::string_view tools, std::string hint) {
    if (const Value* given = value.find(key))
      in.refuse(*given, fmt::format("\"coverage.{}\" is only for {}", key, tools), std::move(hint));
  };
  if (!draft.spec.coverage->measures_python())
    refuse("config", "python", "tool takes a list, like [python, gcov]");
  if (draft.spec.coverage->measures_native()) return;
  for (const char* key : {"program", "build", "exclude"})
    refuse(key, "gcov and llvm", "Python's settings go in the file that \"config\" names");
}

// clang-format off
constexpr auto kCoverageKeys = std::to_array<Key>({
  {"coverage", Shape::Record, Level::Shard, kAllKinds, "Measures coverage.", read_coverage},
  {"coverage.tool", Shape::Texts, Level::Shard, kAllKinds,
   "The tool that measures coverage: python, gcov or llvm, or python and one of the others.", read_coverage_tools},
  {"coverage.config", Shape::Text, Level::Shard, kAllKinds, "The settings file of coverage.py.",
   APPLY { set(draft.spec.coverage->config, in.word(value)); }},
  {"coverage.source", Shape::Texts, Level::Shard, kAllKinds, "Folders or packages to measure.",
   APPLY { draft.spec.coverage->source = in.list(value, &Reader::word); }},
  {"coverage.branch", Shape::Flag, Level::Shard, kAllKinds, "Measures branches too.",
   APPLY { draft.spec.coverage->branch = in.flag(value); }},
  {"coverage.allow_killed", Shape::Flag, Level::Shard, kAllKinds,
   "Counts the coverage as complete even if a test kills one of its processes.",
   APPLY { set(draft.spec.coverage->allow_killed, in.flag(value)); }},
  {"coverage.program", Shape::Text, Level::Shard, kAllKinds,
   "The gcov or llvm-cov program that matches the compiler.",
   APPLY { set(draft.spec.coverage->program, in.word(value)); }},
  {"coverage.build", Shape::Texts, Level::Shard, kAllKinds, "The folders with the compiled code.",
   APPLY { draft.spec.coverage->build = in.list(value, &Reader::word); }},
  {"coverage.exclude", Shape::Texts, Level::Shard, kAllKinds, "Globs of C++ files to leave out.",
   APPLY { draft.spec.coverage->exclude = in.list(value, &Reader::glob); }},
});
// clang-format on

}  // namespace

std::span<const Key> coverage_keys() { return kCoverageKeys; }

}  // namespace coord::manifest
