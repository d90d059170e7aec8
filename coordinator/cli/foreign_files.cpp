#include "coordinator/cli/foreign_files.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <memory>

#include "common/base/glob.h"
#include "common/coverage/lcov.h"
#include "common/coverage/python_data.h"
#include "common/os/contents.h"
#include "coordinator/report/result_files.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

bool has_nothing_to_lose(const fs::path& file) {
  std::error_code error;
  return !path_exists(file) || (is_file(file) && fs::is_empty(file, error));
}

bool has_near_start(const fs::path& file, std::string_view mark) {
  constexpr std::uintmax_t kStartBytes = 4096;
  std::error_code error;
  std::string start;
  return read_range(file, 0, std::min(fs::file_size(file, error), kStartBytes), start) &&
         contains(start, mark);
}

// The format has no place for its writer's name, but each writer has its own layout.
bool is_own_lcov(const fs::path& file) {
  const std::string text = read_file(file, kMaxCoverageBytes).value_or("");
  const auto coverage = parse_lcov(text);
  return coverage && lcov_text(*coverage) == text;
}

// coverage.py's own schema has comments in it.
bool is_own_python_data(const fs::path& file) {
  return has_near_start(file, kSqliteMagic) &&
         has_near_start(file, "coverage_schema (version integer)");
}

bool is_own_failure_logs(const fs::path& file) {
  constexpr std::size_t kBlockBytes = 16 << 10;
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_tar(reader.get());
  archive_entry* first = nullptr;
  if (archive_read_open_filename(reader.get(), file.c_str(), kBlockBytes) != ARCHIVE_OK ||
      archive_read_next_header(reader.get(), &first) != ARCHIVE_OK)
    return false;
  const char* name = archive_entry_pathname(first);
  return name != nullptr && std::string_view(name) == "failures.txt";
}

bool is_tracked(const fs::path& file) {
  return is_in_work_tree(file.parent_path()) &&
         run_git(file.parent_path(),
                 {"--literal-pathspecs", "ls-files", "--error-unmatch", "--", file.filename()});
}

// Where coord has no note of writing it, each line must be one that it could have written.
bool is_own_failed_files(const fs::path& file, const Planner& planner) {
  constexpr std::size_t kMaxListBytes = 256 << 20;
  const std::string text = read_file(file, kMaxListBytes).value_or("");
  if (wrote_failed_files(file, text)) return true;
  if (!text.ends_with('\n') || is_tracked(file)) return false;
  const auto lines = split(std::string_view(text).substr(0, text.size() - 1), '\n');
  return std::all_of(lines.begin(), lines.end(), [&](std::string_view line) {
    const std::string suite(line.substr(0, line.find_first_of("/[")));
    return planner.has_suite(suite) || is_file(fs::path(planner.rules().root) / line);
  });
}

struct OutputKind {
  std::string_view key;
  std::string Outputs::*name;
  // A file with such a name is a report of this kind, whichever tool has left it.
  std::string_view usual_names;
  bool (*is_own)(const fs::path& file, const Planner& planner);
};

template <bool (*IsOwn)(const fs::path&)>
bool by_contents(const fs::path& file, const Planner& /*planner*/) {
  return IsOwn(file);
}

bool is_own_junit(const fs::path& file) { return has_near_start(file, "<testsuites name=\"coord"); }

bool is_own_cobertura(const fs::path& file) {
  return has_near_start(file, "<coverage version=\"coord ");
}

constexpr std::array<OutputKind, 6> kOutputKinds{{
    {"failed_files", &Outputs::failed_files, "{failed,*failed*.{txt,log}}", is_own_failed_files},
    {"failure_logs", &Outputs::failure_logs, "*logs.{tar.gz,tgz}",
     by_contents<is_own_failure_logs>},
    {"junit", &Outputs::junit, "*junit*.xml", by_contents<is_own_junit>},
    {"lcov", &Outputs::lcov, "{lcov.info,coverage.info,*.lcov}", by_contents<is_own_lcov>},
    {"cobertura", &Outputs::cobertura, "{*cobertura*,coverage}.xml", by_contents<is_own_cobertura>},
    {"coverage_data", &Outputs::coverage_data, ".coverage", by_contents<is_own_python_data>},
}};

}  // namespace

Result<> refuse_foreign_outputs(const Planner& planner) {
  for (const OutputKind& kind : kOutputKinds) {
    const std::string& name = planner.rules().outputs.*kind.name;
    const fs::path file = fs::path(planner.rules().root) / name;
    if (name.empty() || has_nothing_to_lose(file)) continue;
    const bool has_usual_name =
        PathGlob::compile(kind.usual_names)->matches(file.filename().native()) &&
        (file.stem() == kind.key || !is_tracked(file));
    if (is_file(file) && (has_usual_name || kind.is_own(file, planner))) continue;
    return fail(
        "`outputs.{}` names {}, which coord did not write, and which the run would overwrite\n  "
        "hint: "
        "name another file in the manifest, or remove this file if you don't need it",
        kind.key, quote(name));
  }
  return {};
}

Result<> refuse_foreign_output(const MergeRequest& request) {
  const fs::path out = request.out;
  if (!is_file(out) || has_nothing_to_lose(out) || is_own_python_data(out) || is_own_lcov(out))
    return {};
  // What an input holds lives on in the result, if it can be read.
  const auto is_out = [&](const std::string& input) {
    std::error_code error;
    return fs::equivalent(input, out, error);
  };
  if (std::any_of(request.inputs.begin(), request.inputs.end(), is_out)) {
    const std::string bytes = read_file(out, kMaxCoverageBytes).value_or("");
    if (parse_python_data(bytes) || parse_lcov(bytes)) return {};
  }
  return fail(
      "--out {} is not coverage that coord wrote, and would be lost\n  hint: name a new file; to "
      "add to this one, give it as an input too",
      quote(request.out));
}

}  // namespace coord
