#include "coordinator/coverage/merge_files.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "common/coverage/lcov.h"
#include "common/coverage/python_data.h"
#include "common/os/contents.h"

namespace coord {
namespace {

constexpr std::size_t kMaxMergeThreads = 4;

std::string mapped_path(const std::string& path, const std::vector<PathMap>& maps) {
  for (const PathMap& map : maps) {
    const std::string folder = map.from.ends_with('/') ? map.from : map.from + "/";
    if (!path.starts_with(folder)) continue;
    const std::size_t rest = path.find_first_not_of('/', folder.size());
    if (rest != std::string::npos) return fs::path(map.to) / path.substr(rest);
  }
  return path;
}

// SQLite keeps one beside a data file while it writes, and a glob for data files finds it.
bool is_sqlite_journal(const std::string& path) {
  constexpr std::string_view kEnding = "-journal";
  if (!path.ends_with(kEnding)) return false;
  const std::string data = path.substr(0, path.size() - kEnding.size());
  std::string head;
  return is_file(data) && read_range(data, 0, kSqliteMagic.size(), head) && head == kSqliteMagic;
}

struct Sum {
  SourceCoverage lcov;
  Executed python;
  std::optional<std::size_t> lcov_input;  // The number of one of each kind.
  std::optional<std::size_t> python_input;
  std::map<std::size_t, std::string> errors;

  void merge(Sum more) {
    lcov.merge(std::move(more.lcov));
    python.merge(more.python);
    lcov_input = std::max(lcov_input, more.lcov_input);
    python_input = std::max(python_input, more.python_input);
    errors.merge(more.errors);
  }
};

// Reads once, so that an input may be a pipe. `image` keeps its room from one input to the next.
Result<> add_input(const MergeRequest& request, std::size_t index, std::string& image, Sum& sum) {
  const std::string& path = request.inputs[index];
  const auto left_out = [&](const Error& error) {
    return fail("{} is left out: {}", one_line(path), error.message);
  };
  LcovReader reader;
  std::optional<bool> is_python;
  image.clear();
  COORD_TRY(read_chunks(path, [&](std::string_view chunk) {
    if (!is_python) is_python = chunk.starts_with(kSqliteMagic);
    if (!*is_python) return reader.feed(chunk);
    if (image.size() <= kMaxCoverageBytes) image += chunk;
  }));
  if (image.size() > kMaxCoverageBytes) return left_out({"it is larger than 1 GiB"});
  if (is_python.value_or(false)) {
    const auto data = parse_python_data(image);
    if (!data) return left_out(data.error());
    sum.python.has_lines_only |= data->has_lines_only;
    for (const auto& [name, file] : data->files)
      sum.python.files[mapped_path(name, request.maps)].merge(file);
    sum.python_input = index;
    return {};
  }
  auto coverage = reader.finish();
  if (!coverage) return left_out(coverage.error());
  for (auto& [name, file] : std::move(*coverage).take_files())
    sum.lcov.add(lcov_path(mapped_path(name, request.maps)), std::move(file));
  sum.lcov_input = index;
  return {};
}

Sum add_inputs(const MergeRequest& request) {
  Sum all;
  std::mutex mutex;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    Sum own;
    std::string image;
    for (std::size_t index = next++; index < request.inputs.size(); index = next++) {
      if (const Result<> added = add_input(request, index, image, own); !added)
        own.errors[index] = added.error().message;
    }
    const std::lock_guard lock(mutex);
    all.merge(std::move(own));
  };
  const std::size_t cores = std::thread::hardware_concurrency();
  std::vector<std::thread> helpers;
  while (helpers.size() + 1 < std::min({cores, kMaxMergeThreads, request.inputs.size()}))
    helpers.emplace_back(work);
  work();
  for (std::thread& helper : helpers) helper.join();
  return all;
}

}  // namespace

Result<MergeReport> merge_coverage_files(const MergeRequest& given) {
  MergeRequest request = given;
  const std::size_t journals = std::erase_if(request.inputs, is_sqlite_journal);
  // The result takes the place of what is there.
  if (path_exists(request.out) && !is_file(request.out))
    return fail("--out {} is not a regular file", quote(request.out));
  const Sum sum = add_inputs(request);
  if (sum.lcov_input && sum.python_input) {
    return fail(
        "{} is LCOV, but {} is a data file of coverage.py\n  hint: `coverage lcov` converts a data "
        "file to LCOV",
        quote(request.inputs[*sum.lcov_input]), quote(request.inputs[*sum.python_input]));
  }
  MergeReport report{.merged = request.inputs.size() - sum.errors.size()};
  for (const auto& [index, error] : sum.errors) report.errors.push_back(error);
  if (journals > 0)
    report.warnings.push_back("passed over " + count_of(journals, "SQLite journal"));
  if (sum.python.has_lines_only && sum.python.has_arcs())
    report.warnings.emplace_back("only some of the files have branches, so the result has none");
  if (sum.lcov_input) COORD_TRY(replace_file(request.out, lcov_text(sum.lcov)));
  if (sum.python_input) COORD_TRY(write_python_data(request.out, sum.python));
  return report;
}

}  // namespace coord
