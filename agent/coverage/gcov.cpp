// GCC's counters: a .gcda file for each object, which gcov reads beside the compiler's .gcno file.
#include <algorithm>

#include "agent/coverage/counter_tool.h"
#include "common/base/json_fields.h"
#include "common/base/lines.h"

namespace coord {
namespace {

struct GcovBranch {
  double count = 0;

  COORD_FIELDS(count)
};

struct GcovLine {
  std::uint32_t line_number = 0;
  double count = 0;
  std::string function_name;
  std::vector<GcovBranch> branches;

  COORD_FIELDS(line_number, count, function_name, branches)
};

struct GcovFunction {
  std::string name;
  std::uint32_t start_line = 0;
  double execution_count = 0;

  COORD_FIELDS(name, start_line, execution_count)
};

struct GcovFile {
  std::string file;
  std::vector<GcovLine> lines;
  std::vector<GcovFunction> functions;

  COORD_FIELDS(file, lines, functions)
};

struct GcovReport {
  std::string current_working_directory;
  std::vector<GcovFile> files;

  COORD_FIELDS(current_working_directory, files)
};

// Threads that race on a counter can make it negative.
std::uint64_t whole_count(double count) {
  return static_cast<std::uint64_t>(std::clamp(count, 0.0, 0x1p63));
}

// Functions that the compiler adds, which start a file's static objects and claim its last line.
bool is_generated(std::string_view function) {
  return function.starts_with("_GLOBAL__") ||
         contains(function, "__static_initialization_and_destruction");
}

FileCoverage coverage_of(const GcovFile& file) {
  FileCoverage coverage;
  for (const GcovLine& line : file.lines) {
    if (is_generated(line.function_name)) continue;
    coverage.lines.push_back({line.line_number, whole_count(line.count)});
    std::size_t index = 0;
    for (const GcovBranch& branch : line.branches) {
      coverage.branches.push_back({line.line_number, 0, std::to_string(index++),
                                   whole_count(branch.count), line.count > 0});
    }
  }
  for (const GcovFunction& function : file.functions) {
    if (is_generated(function.name) || function.name.empty()) continue;
    coverage.functions.push_back(
        {one_line(function.name), function.start_line, whole_count(function.execution_count)});
  }
  return coverage;
}

// An object names its counters by the path that it was built at, which may be the coordinator's.
Result<fs::path> notes_for(const AttemptContext& context, const fs::path& counters) {
  const fs::path built = fs::path(counters).replace_extension(".gcno");
  std::error_code error;
  for (const fs::path& path : {built, fs::weakly_canonical(built, error)}) {
    for (const std::string& root : {context.folders.root, context.origin_root}) {
      const fs::path here = context.in_root(relative_if_under(path, root));
      if (lies_under(path, root) && is_file(here)) return here;
    }
  }
  // Such a path may be in the container alone, so only gcov can tell whether it is there.
  if (is_file(built) || context.spec().container) return built;
  return fail("gcov needs {}, which the compiler wrote; keep it, and build under the root",
              one_line(built.native()));
}

Result<std::vector<Strings>> plan_gcov(const AttemptContext& context, const Counters& counters) {
  Strings inputs;
  const auto link = [&](const fs::path& notes, const fs::path& name) -> Result<> {
    std::error_code error;
    fs::create_symlink(notes, name, error);
    if (error) return fail("can't make {}: {}", one_line(name.native()), error.message());
    inputs.push_back(name);
    return {};
  };
  for (const auto& [folder, name] : counters.files) {
    const auto notes = notes_for(context, fs::path("/") / name);
    COORD_TRY(notes);
    COORD_TRY(link(*notes, (folder / name).replace_extension(".gcno")));
  }
  if (counters.files.empty()) {
    // Through links, away from any counters that the build tree holds.
    for (const fs::path& notes : built_files(counters.build)) {
      const fs::path name = counters.work / notes.relative_path();
      if (notes.extension() != ".gcno") continue;
      COORD_TRY(make_folders(name.parent_path()));
      COORD_TRY(link(notes, name));
    }
  }
  constexpr std::size_t kInputsInCommand = 100;
  std::vector<Strings> commands;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i % kInputsInCommand == 0)
      commands.push_back({counters.program, "--json-format", "--stdout", "--branch-probabilities"});
    commands.back().push_back(inputs[i]);
  }
  return commands;
}

// After each of these gcov prints a well-formed report, and before GCC 12 it even exits with 0.
Result<> check_gcov(std::string_view errors, bool succeeded) {
  constexpr std::string_view kRebuilt =
      "the program is older or newer than its .gcno file; rebuild";
  constexpr std::string_view kOther =
      "this gcov is not the compiler's; name the right one in `coverage.program`";
  constexpr auto kSigns = std::to_array<std::pair<std::string_view, std::string_view>>({
      {", prefer", kOther},
      {"stamp mismatch", kRebuilt},
      {"profile mismatch", kRebuilt},
      {"cannot open notes file", "keep the .gcno files, and build under the root"},
      {"not a gcov", "a file is damaged"},
      {":corrupted", "a file is damaged"},
  });
  std::string_view last;
  for (const std::string_view line : split(errors, '\n')) {
    for (const auto& [sign, meaning] : kSigns) {
      // The folder is a temporary one of ours.
      const std::size_t slash = line.rfind('/', line.find(sign));
      if (contains(line, sign))
        return fail("gcov says {}: {}", quote(line.substr(slash + 1)), meaning);
    }
    if (!line.empty() && !contains(line, "assuming not executed")) last = line;
  }
  if (succeeded) return {};
  return fail("gcov failed: {}; `coverage.program` must name the compiler's gcov, 9 or later",
              quote(last));
}

Result<> read_gcov(const fs::path& report, const OnSourceFile& on_file) {
  Result<> all;
  const LineSplitter::OnLine on_line = [&](std::string_view line) {
    if (all && line.starts_with('{')) all = read_gcov_json(line, on_file);
  };
  LineSplitter splitter(1 << 30);
  COORD_TRY(read_chunks(report, [&](std::string_view chunk) { splitter.feed(chunk, on_line); }));
  splitter.finish(on_line);
  return all;
}

}  // namespace

Result<> read_gcov_json(std::string_view json, const OnSourceFile& on_file) {
  const auto report = from_json_text<GcovReport>(json);
  if (!report) return fail("gcov's report can't be read: {}", report.error().message);
  for (const GcovFile& file : report->files)
    on_file(fs::path(report->current_working_directory) / file.file, coverage_of(file));
  return {};
}

const CounterTool& gcov_tool() {
  static constexpr CounterTool kTool{"gcov", "--coverage", plan_gcov, check_gcov, read_gcov};
  return kTool;
}

}  // namespace coord
