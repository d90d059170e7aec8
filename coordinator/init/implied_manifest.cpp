#include "coordinator/init/implied_manifest.h"

#include "common/base/hash.h"
#include "common/os/host.h"
#include "coordinator/init/yaml_text.h"

namespace coord {
namespace {

std::string implied_text(const ImpliedSuites& suites, std::string_view root) {
  std::string text = fmt::format("root: {}\n", yaml_word(root));
  if (!suites.gpus.empty()) text += fmt::format("defaults:\n  gpus: {}\n", yaml_word(suites.gpus));
  text += "suites:\n";
  const auto add = [&](std::string_view kind, const std::string& value) {
    text += fmt::format("  {0}:\n    {0}: {1}\n", kind, value);
    if (!suites.args.empty()) text += fmt::format("    args: {}\n", yaml_list(suites.args));
  };
  if (!suites.pytest.empty()) add("pytest", yaml_list(suites.pytest));
  if (!suites.gtest.empty()) add("gtest", yaml_list(suites.gtest));
  if (!suites.ctest.empty()) add("ctest", yaml_word(suites.ctest));
  return text;
}

Result<fs::path> keep_manifest(const fs::path& state, const std::string& text) {
  fs::path file = state / "manifests" / (short_hash(text, 12) + ".yaml");
  if (read_file(file, text.size()).value_or("") == text) return file;
  COORD_TRY(make_folders(file.parent_path()));
  COORD_TRY(replace_file(file, text));
  return file;
}

}  // namespace

Result<fs::path> write_implied_manifest(const ImpliedSuites& suites) {
  auto here = keep_manifest(".coord", implied_text(suites, "../.."));
  if (here && !path_exists(".coord/.gitignore")) COORD_TRY(write_file(".coord/.gitignore", "*\n"));
  // A .coord that is a link has other folders above it.
  std::error_code error;
  if (here && !fs::is_symlink(".coord", error)) return here;

  const std::string root = fs::current_path(error);
  const std::string cache = user_cache_folder();
  if (cache.empty() || !fits_manifest(root))
    return fail("can't keep a manifest for these flags in .coord\n  hint: `coord init` writes one");
  return keep_manifest(cache, implied_text(suites, root));
}

}  // namespace coord
