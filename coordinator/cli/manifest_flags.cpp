// The flags that say which manifest.
#include <algorithm>
#include <array>
#include <cmath>

#include "coordinator/cli/flags.h"
#include "coordinator/init/first_manifest.h"
#include "coordinator/init/yaml_text.h"

namespace coord {
namespace {

void add_implied_flags(CLI::App& app, ImpliedSuites& implied) {
  app.option_defaults()->group("Without a manifest");
  app.add_option("--pytest", implied.pytest,
                 "Run each test file that pytest finds under PATH, or one FILE::CASE")
      ->type_name("PATH");
  app.add_option("--gtest", implied.gtest, "Run these GoogleTest programs; globs work too")
      ->type_name("PROGRAMS");
  add_text(app, "--ctest", "DIR", implied.ctest,
           "Run the tests of this CMake build folder; with MPI, use `coord init`")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add_value(app, "--gpus", "N",
            "GPUs for each shard: a number, a share such as 0.25, or all (default 1)",
            [&implied](const std::string& text) -> Result<> {
              const double count = parse_number<double>(text).value_or(-1);
              const bool is_whole = count <= manifest::kMaxGpus && count == std::floor(count);
              implied.gpus = text;
              if (text == "all" || (count >= 0 && (count < 1 || is_whole))) return {};
              return fail("{} is not a number from 0 to {}, a share such as 0.25, or all",
                          quote(text), manifest::kMaxGpus);
            });
}

void check_implied_paths(const std::string& flag, const Strings& paths) {
  for (const std::string& path : paths) {
    if (path.empty()) throw CLI::ValidationError(flag, "the value is empty");
    if (!fits_manifest(path))
      throw CLI::ValidationError(flag, quote(path) + " has characters that a manifest can't hold");
  }
}

void check_implied_args(const ImpliedSuites& implied) {
  const std::array unused{implied.pytest.empty(), implied.gtest.empty(), implied.ctest.empty()};
  if (!implied.args.empty() && std::count(unused.begin(), unused.end(), false) > 1)
    throw CLI::ValidationError(
        "what follows -- can go to only one of --pytest, --gtest and --ctest");
  for (const std::string& word : implied.args) {
    if (!fits_manifest(word))
      throw CLI::ValidationError(quote(word) + " has characters that a manifest can't hold");
  }
}

std::string how_to_get_a_manifest() {
  std::error_code error;
  for (fs::path folder = fs::current_path(error); folder.has_relative_path();) {
    folder = folder.parent_path();
    if (const fs::path file = folder / kDefaultManifest; path_exists(file))
      return "the nearest is " + quote(file.lexically_relative(fs::current_path(error)).native());
  }
  return "`coord init` writes one";
}

}  // namespace

void add_manifest_flags(CLI::App& app, WhatOptions& what, bool may_be_implied) {
  app.add_option("MANIFEST", what.manifest,
                 fmt::format("The YAML file with the suites (default: {})", kDefaultManifest))
      ->type_name("");
  if (may_be_implied) add_implied_flags(app, what.implied);
  app.option_defaults()->group("What to run");
  const auto store = [&what](const Strings& settings) {
    for (const std::string& setting : settings) {
      const std::size_t equals = setting.find('=');
      if (equals == std::string::npos)
        throw CLI::ValidationError("--var", quote(setting) + " is not NAME=VALUE");
      what.plan.vars[setting.substr(0, equals)] = setting.substr(equals + 1);
    }
  };
  app.add_option_function<Strings>("--var", store, "Set one of the manifest's `vars`")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
}

void settle_manifest(WhatOptions& what) {
  const ImpliedSuites& implied = what.implied;
  if (!implied.empty()) {
    if (!what.manifest.empty())
      throw CLI::ValidationError("give either a MANIFEST or --pytest, --gtest and --ctest");
    check_implied_paths("--pytest", implied.pytest);
    check_implied_paths("--gtest", implied.gtest);
    if (!implied.ctest.empty()) check_implied_paths("--ctest", {implied.ctest});
    check_implied_args(implied);
    return;
  }
  if (!implied.gpus.empty()) {
    throw CLI::ValidationError(
        "--gpus goes with --pytest, --gtest or --ctest; in a manifest, set `gpus`");
  }
  if (what.manifest.ends_with(".py") || contains(what.manifest, ".py::")) {
    throw CLI::ValidationError(fmt::format(
        "{} is not a manifest; to run it, write --pytest before it", quote(what.manifest)));
  }
  if (!what.manifest.empty()) return;
  if (!path_exists(kDefaultManifest)) {
    throw CLI::ValidationError(fmt::format("a MANIFEST is required, as there is no {} here; {}",
                                           kDefaultManifest, how_to_get_a_manifest()));
  }
  what.manifest = kDefaultManifest;
}

}  // namespace coord
