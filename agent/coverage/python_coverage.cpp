#include "agent/coverage/python_coverage.h"

#include "common/coverage/python_data.h"
#include "common/os/find.h"

namespace coord {
namespace {

constexpr std::size_t kMaxNoteBytes = 1 << 20;

std::string config_path(const AttemptContext& context, const CoverageSpec& coverage) {
  return coverage.config.empty() ? "" : context.in_root(coverage.config);
}

class PythonAnalysis final : public Runner {
 public:
  PythonAnalysis(const AttemptContext& context, std::string config)
      : context_(context), config_(std::move(config)) {}

  Result<Launch> prepare(Launch launch) override {
    const fs::path input = context_.scratch / "executed.json";
    COORD_TRY(write_file(input, context_.input.empty() ? "{}" : context_.input));
    launch.argv = {context_.python(),
                   script_folder("analyse") / "analyse.py",
                   input,
                   context_.folders.root,
                   config_,
                   fs::path(context_.folders.out) / kAnalysisFile};
    return launch;
  }

  Account conclude(const ProcessEnd& end) override { return account_of_exit(end); }

 private:
  const AttemptContext& context_;
  std::string config_;
};

}  // namespace

fs::path PythonCoverage::folder_of(int rank) const {
  return context_.scratch / "coverage" / std::to_string(rank);
}

Result<> PythonCoverage::prepare(Environment& env, int rank) {
  COORD_TRY(make_folders(folder_of(rank)));
  ranks_.push_back(rank);
  Strings sources;
  for (const std::string& source : coverage_.source)
    sources.push_back(is_folder(context_.in_root(source)) ? context_.in_root(source).native()
                                                          : source);
  env["COORD_COVERAGE_DATA"] = folder_of(rank);
  env["COORD_COVERAGE_ROOT"] = context_.folders.root;
  env["COORD_COVERAGE_CWD"] = context_.base.cwd;
  env["COORD_COVERAGE_CONFIG"] = config_path(context_, coverage_);
  env["COORD_COVERAGE_SOURCE"] = join(sources, "\n");
  env["COORD_COVERAGE_BRANCH"] = !coverage_.branch ? "" : *coverage_.branch ? "yes" : "no";
  // While pytest-cov measures, ours is paused. So its data must come to us too.
  env["COVERAGE_FILE"] = folder_of(rank) / "nested";
  // This would start a measurement before ours, without the manifest's settings.
  env.erase("COVERAGE_PROCESS_START");
  prepend_path(env, "PYTHONPATH", script_folder("startup"));
  return {};
}

Result<> PythonCoverage::gather(CoveragePart& part) const {
  for (const int rank : ranks_) COORD_TRY(gather_rank(rank, part));
  return {};
}

// coord_coverage.py describes the files.
Result<> PythonCoverage::gather_rank(int rank, CoveragePart& part) const {
  const fs::path folder = folder_of(rank);
  const auto note_in = [&](const std::string& name) {
    return read_file(folder / name, kMaxNoteBytes).value_or("");
  };
  bool any_measured = false;
  for (const std::string& name : files_under(folder)) {
    if (name == "failure" || name.ends_with("-journal")) continue;
    any_measured = true;
    if (name.starts_with("gap.")) {
      part.gaps.push_back(note_in(name));
    } else if (name.starts_with("unsaved.")) {
      if (coverage_.allow_killed) continue;
      part.gaps.push_back("a process ended without saving its data: " + quote(note_in(name)));
      part.was_killed = true;
    } else if (const auto stored =
                   read_file(folder / name, kMaxCoverageBytes).and_then(parse_python_data)) {
      add(*stored, part);
    } else if (!coverage_.allow_killed) {
      part.gaps.push_back("a data file of coverage.py can't be read: " + stored.error().message);
    }
  }
  if (any_measured) return {};
  if (const std::string failure = note_in("failure"); !failure.empty()) return fail("{}", failure);
  // A server has its clients' settings, and need not be written in Python.
  if (context_.spec().role == Role::Service) return {};
  part.gaps.push_back(context_.spec().launcher == Launcher::None
                          ? "no Python process saved data"
                          : fmt::format("no Python process of rank {} saved data", rank));
  return {};
}

// Leaves out coord's own scripts, and files that the test made and that won't be there to analyse.
void PythonCoverage::add(const Executed& stored, CoveragePart& part) const {
  // coverage.py resolves links, and a node's root may lie behind one.
  std::error_code error;
  const fs::path real_root = fs::weakly_canonical(context_.folders.root, error);
  for (const auto& [name, file] : stored.files) {
    const fs::path path =
        context_.in_root(relative_if_under(fs::path(context_.base.cwd) / name, real_root));
    const auto is_under = [&](const fs::path& folder) { return lies_under(path, folder); };
    const bool is_visible = is_under(context_.folders.root) || !context_.spec().container;
    if ((is_visible && !is_file(path)) || is_under(context_.scratch) ||
        is_under(context_.folders.out) || is_under(script_folder("").parent_path()))
      continue;
    part.relative_paths |= !name.starts_with('/');
    part.python.has_lines_only |= stored.has_lines_only;
    part.python.files[relative_if_under(path, context_.folders.root)].merge(file);
  }
}

std::unique_ptr<Runner> python_analysis(const AttemptContext& context,
                                        const CoverageSpec& coverage) {
  return std::make_unique<PythonAnalysis>(context, config_path(context, coverage));
}

}  // namespace coord
