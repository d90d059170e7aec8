#include "agent/coverage/python_coverage.h"

#include "common/model/coverage_executed.h"
#include "common/os/find.h"
#include "common/os/sqlite.h"

namespace coord {
namespace {

fs::path data_folder(const Site& site) { return site.scratch / "coverage"; }

std::string config_path(const Site& site, const CoverageSpec& coverage) {
  return coverage.config.empty() ? "" : site.in_root(coverage.config);
}

// A data file of coverage.py, with its paths as they are stored.
Result<Executed> read_data(const fs::path& file) {
  auto database = Database::open(file, false);
  COORD_TRY(database);
  Executed executed;
  const auto file_of = [&](Database::Row row) -> ExecutedFile& {
    return executed.files[std::string(row[0])];
  };
  COORD_TRY(database->select("select path from file", file_of));
  COORD_TRY(database->select("select value from meta where key = 'has_arcs'",
                             [&](Database::Row row) { executed.has_lines_only = row[0] == "0"; }));
  COORD_TRY(database->select("select path, numbits from line_bits join file on file.id = file_id",
                             [&](Database::Row row) {
                               std::vector<int>& lines = file_of(row).lines;
                               for (std::size_t bit = 0; bit < 8 * row[1].size(); ++bit) {
                                 if ((row[1][bit / 8] >> (bit % 8) & 1) != 0)
                                   lines.push_back(static_cast<int>(bit));
                               }
                             }));
  COORD_TRY(database->select(
      "select path, fromno, tono from arc join file on file.id = file_id", [&](Database::Row row) {
        ExecutedFile& executed_file = file_of(row);
        const Arc arc{parse_number<int>(row[1]).value_or(0), parse_number<int>(row[2]).value_or(0)};
        executed_file.arcs.push_back(arc);
        for (const int line : {arc.first, arc.second}) {
          if (line > 0) executed_file.lines.push_back(line);
        }
      }));
  return executed;
}

// Leaves out coord's own scripts, and files that the test made and that won't be there to analyse.
Executed with_portable_paths(Executed stored, const Site& site) {
  Executed executed{.has_lines_only = stored.has_lines_only};
  for (auto& [name, file] : stored.files) {
    const fs::path path = fs::path(site.base.cwd) / name;
    const auto is_under = [&](const fs::path& folder) {
      return !relative_if_under(path, folder).starts_with('/');
    };
    if (!is_file(path) || is_under(site.scratch) || is_under(site.folders.out) ||
        is_under(script_folder("").parent_path()))
      continue;
    executed.relative_paths |= !name.starts_with('/');
    executed.files[relative_if_under(path, site.folders.root)] = std::move(file);
  }
  return executed;
}

class PythonAnalysis final : public Runner {
 public:
  explicit PythonAnalysis(const Site& site) : site_(site) {}

  Result<Launch> prepare(Launch launch) override {
    const fs::path input = site_.scratch / "executed.json";
    COORD_TRY(write_file(input, site_.input));
    launch.argv = {site_.python(),
                   script_folder("analyse") / "analyse.py",
                   input,
                   site_.folders.root,
                   config_path(site_, site_.spec().coverage.value_or(CoverageSpec{})),
                   fs::path(site_.folders.out) / kAnalysisFile};
    return launch;
  }

  Account conclude(const ProcessEnd& end) override { return account_of_exit(end); }

 private:
  const Site& site_;
};

}  // namespace

Result<> measure_python(const Site& site, const CoverageSpec& coverage, Environment& env) {
  COORD_TRY(make_folders(data_folder(site)));
  Strings sources;
  for (const std::string& source : coverage.source) {
    sources.push_back(is_folder(site.in_root(source)) ? site.in_root(source).native() : source);
  }
  env["COORD_COVERAGE_DATA"] = data_folder(site);
  env["COORD_COVERAGE_CWD"] = site.base.cwd;
  env["COORD_COVERAGE_CONFIG"] = config_path(site, coverage);
  env["COORD_COVERAGE_SOURCE"] = join(sources, "\n");
  env["COORD_COVERAGE_BRANCH"] = !coverage.branch ? "" : *coverage.branch ? "yes" : "no";
  // While pytest-cov measures, ours is paused. So its data must come to us too.
  env["COVERAGE_FILE"] = data_folder(site) / "nested";
  prepend_path(env, "PYTHONPATH", script_folder("startup"));
  return {};
}

Measurement gather_python_coverage(const Site& site) {
  const fs::path folder = data_folder(site);
  std::optional<Executed> merged;
  for (const std::string& name : files_under(folder)) {
    if (name == "failure" || name.ends_with("-journal")) continue;
    auto stored = read_data(folder / name);
    // Part of the data would pass for all of it.
    if (!stored) return {};
    if (!merged) merged = Executed{};
    merged->merge(with_portable_paths(std::move(*stored), site));
  }
  if (!merged) return {.failure = read_file(folder / "failure", 1 << 20).value_or("")};
  const fs::path file = site.scratch / "coverage.json";
  return write_file(file, merged->to_text()) ? Measurement{file} : Measurement{};
}

std::unique_ptr<Runner> python_analysis(const Site& site) {
  return std::make_unique<PythonAnalysis>(site);
}

}  // namespace coord
