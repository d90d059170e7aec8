#include "agent/coverage/native_coverage.h"

#include "agent/coverage/source_filter.h"
#include "common/os/find.h"

namespace coord {
namespace {

class NativeAnalysis final : public Runner {
 public:
  NativeAnalysis(const AttemptContext& context, const CoverageSpec& coverage)
      : context_(context), native_(context, coverage) {}

  Result<Launch> prepare(Launch /*launch*/) override { return native_.list_lines(); }

  Account conclude(const ProcessEnd& end) override {
    if (end.cut != ProcessEnd::Cut::No) return account_of_exit(end);
    CoveragePart part;
    if (const Result<> gathered = native_.gather(part); !gathered) {
      part.gaps = {gathered.error().message +
                   ". If that file belongs to another build, name the tests' build folder in "
                   "`coverage.build`"};
    }
    const auto written = write_file(fs::path(context_.folders.out) / kAnalysisFile, part.to_text());
    return written ? Account{Outcome::Passed} : Account{Outcome::Failed, written.error().message};
  }

 private:
  const AttemptContext& context_;
  NativeCoverage native_;
};

}  // namespace

void direct_counters(Environment& env, const fs::path& folder) {
  env["GCOV_PREFIX"] = folder / "gcov";
  env["GCOV_PREFIX_STRIP"] = "0";
  env["LLVM_PROFILE_FILE"] = folder / "llvm" / "%p-%m.profraw";
}

NativeCoverage::NativeCoverage(const AttemptContext& context, CoverageSpec coverage)
    : context_(context),
      coverage_(std::move(coverage)),
      tool_(coverage_.tool == CoverageTool::Gcov ? gcov_tool() : llvm_tool()) {}

fs::path NativeCoverage::file(const std::string& name) const {
  return context_.scratch / "counters" / name;
}

void NativeCoverage::prepare(Environment& env, int rank) {
  ranks_.push_back(rank);
  direct_counters(env, file(std::to_string(rank)));
}

std::optional<Launch> NativeCoverage::harvest() {
  Counters counters;
  for (const int rank : ranks_) {
    const std::string who =
        context_.spec().launcher == Launcher::None ? "it" : fmt::format("rank {}", rank);
    const fs::path folder = file(std::to_string(rank)) / name_of(coverage_.tool);
    const Strings names = files_under(folder);
    // Beside Python, many a test never loads the compiled code.
    if (names.empty() && !coverage_.python_too) {
      gaps_.push_back(fmt::format("{} wrote no counters: it was killed, or not built with {}", who,
                                  tool_.compiler_flags));
    }
    for (const std::string& name : names) {
      std::error_code error;
      if (fs::file_size(folder / name, error) > 0) {
        counters.files.emplace_back(folder, name);
      } else if (!coverage_.allow_killed) {
        gaps_.emplace_back("a process ended without saving its counters");
        was_killed_ = true;
      }
    }
  }
  if (counters.files.empty()) return std::nullopt;
  launched_ = launch_for(std::move(counters));
  return *launched_ ? std::optional(**launched_) : std::nullopt;
}

Result<Launch> NativeCoverage::list_lines() { return *(launched_ = launch_for({})); }

// A shell script, as that is all that a container is sure to run.
Result<Launch> NativeCoverage::launch_for(Counters counters) const {
  for (const std::string& folder : coverage_.build) {
    counters.build.push_back(context_.in_root(folder));
    if (!is_folder(counters.build.back()))
      return fail("the folder {} of `coverage.build` doesn't exist", quote(folder));
  }
  if (counters.build.empty()) counters.build.emplace_back(context_.folders.root);
  counters.work = file("work");
  counters.program = coverage_.program.empty() ? tool_.program : coverage_.program;
  if (contains(counters.program, "/")) counters.program = context_.in_root(counters.program);
  COORD_TRY(make_folders(counters.work));
  const auto commands = tool_.plan(context_, counters);
  COORD_TRY(commands);

  std::string script = fmt::format("set -e\nexport LC_ALL=C\ncd {}\nexec >report 2>errors\n",
                                   shell_word(file("").native()));
  for (const Strings& command : *commands) {
    for (const std::string& word : command) script += shell_word(word) + " ";
    script += "\n";
  }
  COORD_TRY(write_file(file("read.sh"), script + ": >succeeded\n"));
  Launch launch = context_.base;
  launch.argv = {"sh", file("read.sh")};
  return launch;
}

Result<> NativeCoverage::gather(CoveragePart& part) const {
  part.gaps.insert(part.gaps.end(), gaps_.begin(), gaps_.end());
  part.was_killed |= was_killed_;
  if (launched_) COORD_TRY(*launched_);
  // An attempt that is stopped may skip or cut the harvest, through no fault of the tool's.
  const auto errors = read_file(file("errors"), 64 << 20);
  const bool succeeded = path_exists(file("succeeded"));
  if (!succeeded && errors.value_or("").empty()) {
    if (gaps_.empty() && (launched_ || !coverage_.python_too))
      part.gaps.push_back(
          fmt::format("the attempt ended before {} had read its counters", tool_.program));
    return {};
  }
  COORD_TRY(tool_.check(errors.value_or(""), succeeded));
  SourceFilter filter(context_, coverage_);
  COORD_TRY(tool_.read(file("report"), [&](const fs::path& path, FileCoverage coverage) {
    filter.add(path, std::move(coverage));
  }));
  part.sources = std::move(filter).take();
  return {};
}

std::unique_ptr<Runner> native_analysis(const AttemptContext& context,
                                        const CoverageSpec& coverage) {
  return std::make_unique<NativeAnalysis>(context, coverage);
}

}  // namespace coord
