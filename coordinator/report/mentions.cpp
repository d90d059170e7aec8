#include "coordinator/report/mentions.h"

#include "common/base/pattern.h"
#include "coordinator/store/layout.h"

namespace coord {
namespace {

// Relative to the root, if it is a file there. A node's copy of the root may lie elsewhere, and a
// compiler names a source from its build folder, so the start of a path may have to go.
std::optional<fs::path> find_in_root(const fs::path& root, std::string_view file) {
  if (contains(file, "-packages/") || contains(file, "/lib/python") ||
      file.starts_with("/usr/include"))
    return std::nullopt;
  const std::string normal = fs::path(file).lexically_normal();
  for (std::string_view rest = normal;; rest.remove_prefix(rest.find('/') + 1)) {
    if (is_contained(rest) && is_file(root / rest)) return rest;
    if (!contains(rest, "/")) return std::nullopt;
  }
}

}  // namespace

std::vector<Mention> mentions_in(std::string_view text) {
  constexpr std::size_t kMentions = 50;
  static const Pattern kPlace =
      *Pattern::compile(R"re(File "([^"\n]+)", line (\d+)|([^\s:"'()]+\.\w+):(\d+)(: Failure)?)re");
  std::vector<Mention> checks;  // GoogleTest goes on after a failure, so its first counts.
  std::vector<Mention> frames;  // A traceback ends with the innermost.
  for (const Strings& match : kPlace.all_matches(printable(text))) {
    const std::size_t group = match[1].empty() ? 3 : 1;
    if (const auto line = parse_number<int>(match[group + 1]))
      (match[5].empty() ? frames : checks).push_back({match[group], *line});
  }
  checks.insert(checks.end(), frames.rbegin(), frames.rend());
  checks.resize(std::min(checks.size(), kMentions));
  return checks;
}

std::optional<Mention> locate(const fs::path& root, const ShardSpec& spec, std::string_view text) {
  std::optional<Mention> best;
  for (const Mention& mention : mentions_in(text)) {
    const auto file = find_in_root(root, mention.file);
    if (file && *file == spec.item) return Mention{*file, mention.line};
    if (file && !best) best = Mention{*file, mention.line};
  }
  if (!best && spec.item_is_file && spec.framework != Framework::Gtest) best = Mention{spec.item};
  return best;
}

}  // namespace coord
