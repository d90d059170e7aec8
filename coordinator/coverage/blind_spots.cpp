#include "coordinator/coverage/blind_spots.h"

#include <algorithm>

namespace coord {
namespace {

// `source` is a folder, or the name of a package that may lie anywhere.
std::function<bool(const std::string&)> lies_in(const fs::path& root, const std::string& source) {
  if (is_folder(root / source)) {
    std::error_code error;
    return [root, written = (root / source / "").lexically_normal().parent_path(),
            real = fs::canonical(root / source, error)](const std::string& file) {
      return lies_under(root / file, written) || lies_under(root / file, real);
    };
  }
  std::string way = "/" + source;
  if (!contains(source, "/")) std::replace(way.begin(), way.end(), '.', '/');
  if (source.starts_with('/')) way = source;
  return [way](const std::string& file) {
    return contains("/" + file, way + "/") || ("/" + file).ends_with(way + ".py");
  };
}

}  // namespace

Strings barren_sources(const State& state, const SourceCoverage& measured) {
  std::set<std::string> sources;
  for (const Shard& shard : state.shards) {
    if (shard.spec.role == Role::Test && shard.spec.coverage && !shard.attempts.empty())
      sources.insert(shard.spec.coverage->source.begin(), shard.spec.coverage->source.end());
  }
  Strings barren;
  for (const std::string& source : sources) {
    const auto holds = lies_in(state.run.rules.root, source);
    if (std::none_of(measured.files().begin(), measured.files().end(),
                     [&](const auto& file) { return holds(file.first); }))
      barren.push_back(source);
  }
  return barren;
}

Strings unmeasured_changes(const State& state, const SourceCoverage& measured,
                           const ChangedLines& changed) {
  std::set<std::pair<std::string, std::string>> kinds;  // Of source and extension.
  for (const Shard& shard : state.shards) {
    const std::optional<CoverageSpec>& coverage = shard.spec.coverage;
    for (const std::string& source : coverage ? coverage->source : Strings{}) {
      if (coverage->measures_python()) kinds.emplace(source, ".py");
      if (coverage->measures_native())
        kinds.insert({{source, ".c"}, {source, ".cc"}, {source, ".cpp"}, {source, ".cxx"}});
    }
  }
  std::set<std::string> files;
  for (const auto& [source, extension] : kinds) {
    const auto holds = lies_in(state.run.rules.root, source);
    for (const auto& [file, lines] : changed) {
      if (file.ends_with(extension) && holds(file) && !measured.files().contains(file))
        files.insert(file);
    }
  }
  return {files.begin(), files.end()};
}

}  // namespace coord
