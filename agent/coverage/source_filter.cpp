#include "agent/coverage/source_filter.h"

#include <algorithm>

#include "common/coverage/lcov.h"

namespace coord {
namespace {

constexpr std::size_t kMaxSourceBytes = 64 << 20;

// By the comments that lcov and gcovr obey.
std::set<std::uint32_t> excluded_lines(std::string_view source) {
  std::set<std::uint32_t> excluded;
  if (!contains(source, "_EXCL_")) return excluded;
  std::uint32_t number = 0;
  std::uint32_t region_start = 0;
  for (const std::string_view line : split(source, '\n')) {
    const auto has = [&](const std::string& word) {
      return contains(line, "COV_EXCL_" + word) || contains(line, "GCOVR_EXCL_" + word);
    };
    ++number;
    if (region_start == 0 && has("START")) region_start = number;
    if (has("LINE")) excluded.insert(number);
    // Only here, so that a START without a STOP hides nothing.
    if (region_start == 0 || !has("STOP")) continue;
    for (; region_start < number; ++region_start) excluded.insert(region_start);
    region_start = 0;
  }
  return excluded;
}

}  // namespace

SourceFilter::SourceFilter(const AttemptContext& context, const CoverageSpec& coverage)
    : context_(context),
      keeps_branches_(coverage.branch.value_or(false)),
      exclude_(compile_globs(coverage.exclude)) {
  for (const std::string& source : coverage.source) folders_.push_back(context.in_root(source));
  if (folders_.empty()) folders_.emplace_back(context.folders.root);
}

std::string SourceFilter::shared_name(const fs::path& path) const {
  std::error_code error;
  for (const fs::path& spelling : {path, fs::weakly_canonical(path, error)}) {
    for (const std::string& root : {context_.folders.root, context_.origin_root}) {
      std::string name = relative_if_under(spelling, root);
      if (!spelling.empty() && !name.starts_with('/')) return name;
    }
  }
  return path.lexically_normal();
}

SourceFilter::Source SourceFilter::look_at(const fs::path& path) const {
  const std::string name = shared_name(path);
  const fs::path here = context_.in_root(name);
  const auto holds = [&](const fs::path& folder) { return lies_under(here, folder); };
  const auto excludes = [&](const PathGlob& glob) { return glob.covers(name); };
  if (std::none_of(folders_.begin(), folders_.end(), holds) ||
      std::any_of(exclude_.begin(), exclude_.end(), excludes))
    return {};
  // An incremental build keeps the objects of sources that were removed.
  if (context_.spec().role == Role::Analysis && !name.starts_with('/') && !is_file(here)) return {};
  return {lcov_path(name), excluded_lines(read_file(here, kMaxSourceBytes).value_or(""))};
}

void SourceFilter::add(const fs::path& path, FileCoverage file) {
  auto seen = seen_.find(path);
  if (seen == seen_.end()) seen = seen_.emplace(path, look_at(path)).first;
  const Source& source = seen->second;
  if (source.name.empty()) return;
  const auto is_excluded = [&](const auto& one) { return source.excluded.contains(one.line); };
  if (!keeps_branches_) file.branches.clear();
  std::erase_if(file.lines, is_excluded);
  std::erase_if(file.branches, is_excluded);
  std::erase_if(file.functions, is_excluded);
  if (!file.lines.empty()) kept_.add(source.name, std::move(file));
}

}  // namespace coord
