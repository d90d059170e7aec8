// The flags that say which manifest.
#include <cmath>

#include "coordinator/cli/flags.h"
#include "coordinator/starter/first_manifest.h"
#include "coordinator/starter/yaml_text.h"

namespace coord {
namespace {

void add_implied_flags(CLI::App& app, ImpliedSuites& implied) {
  app.option_defaults()->group("Without a manifest");
  app.add_option("--pytest", implied.pytest, "Run each file that pytest collects there")
      ->type_name("PATH");
  app.add_option("--gtest", implied.gtest, "Run these GoogleTest programs; globs work too")
      ->type_name("PROGRAMS");
  add_text(app, "--ctest", "DIR", implied.ctest, "Run the tests of this CMake build folder")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add_value(app, "--gpus", "N", "GPUs for each of them: 0, a share, a number or all (default 1)",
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

}  // namespace

void add_manifest_flags(CLI::App& app, WhatOptions& what, bool may_be_implied) {
  app.add_option("MANIFEST", what.manifest,
                 fmt::format("The YAML file with the suites (default: {})", kDefaultManifest))
      ->type_name("");
  if (may_be_implied) add_implied_flags(app, what.implied);
  app.option_defaults()->group("What");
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
    return;
  }
  if (!implied.gpus.empty()) {
    throw CLI::ValidationError(
        "--gpus goes with --pytest, --gtest or --ctest; in a manifest, set `gpus`");
  }
  if (!what.manifest.empty()) return;
  if (!path_exists(kDefaultManifest)) {
    throw CLI::ValidationError(
        fmt::format("a MANIFEST is required, as there is no {} here; `coord init` writes one",
                    kDefaultManifest));
  }
  what.manifest = kDefaultManifest;
}

}  // namespace coord
