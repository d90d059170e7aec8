#include "coordinator/init/first_manifest.h"

#include <unistd.h>

#include "coordinator/init/survey.h"
#include "coordinator/init/yaml_text.h"

namespace coord {
namespace {

constexpr std::string_view kUnbuiltGtest =
    "the sources use GoogleTest, but no such program is built here";
constexpr std::string_view kUnbuiltCtest =
    "the CMake files add tests, but no build folder here has any";

bool is_inside_a_work_tree(const fs::path& root) {
  for (fs::path above = root; above.has_relative_path(); above = above.parent_path()) {
    if (path_exists(above / ".git")) return above != root;
  }
  return false;
}

void add_pytest_suite(const PytestSurvey& found, FirstManifest& manifest) {
  if (found.paths.empty()) return;
  manifest.suites.push_back("pytest in " + join(found.paths, ", "));
  std::string& text = manifest.text;
  text +=
      fmt::format("  pytest:\n    pytest: {}  # a shard for each file\n", yaml_list(found.paths));
  if (!found.exclude.empty()) text += fmt::format("    exclude: {}\n", yaml_list(found.exclude));
  if (!found.python.empty()) text += fmt::format("    python: {}\n", found.python);
  if (!found.left_out.empty()) {
    manifest.warnings.push_back(
        fmt::format("the test files in {} are left out; to run them, add a `pytest` suite",
                    shorten(yaml_list(found.left_out), 200)));
  }
  if (found.leaves_doctests) {
    manifest.warnings.emplace_back(
        "doctests outside the test folders are left out; to run them, add a `pytest` suite for "
        "the sources, with `isolate: none`");
  }
  text += R"(    split: auto  # spreads the cases of a long file
    # isolate: none  # faster still: files share a process, as under plain pytest
    # coverage: python
    # overrides:
    #   - match: {marker: multi_gpu}
    #     gpus: 2
)";
}

void add_ctest_suite(const NativeSurvey& found, FirstManifest& manifest) {
  if (found.has_unbuilt_ctest)
    manifest.warnings.push_back(
        fmt::format("{}; build them, and add a `ctest` suite", kUnbuiltCtest));
  if (!found.other_ctest.empty()) {
    manifest.warnings.push_back(fmt::format(
        "the CTest tests in {} are left out; to run them, add a `ctest` suite for each folder",
        shorten(yaml_list(found.other_ctest), 200)));
  }
  if (found.ctest.empty()) return;
  manifest.suites.push_back(fmt::format("CTest in {}{}", found.ctest,
                                        found.needs_build ? ", which the run builds first" : ""));
  std::string& text = manifest.text;
  if (found.needs_build) {
    text +=
        R"yaml(  # On nodes that share no file system, build before the run instead, and remove this suite.
  build:
    run: cmake -S . -B build && cmake --build build --parallel "$(nproc)"
    gpus: 0
    timeout: 2h
)yaml";
  }
  text += fmt::format("  ctest:\n    ctest: {}  # a shard for each test\n", yaml_word(found.ctest));
  if (found.needs_build) text += "    needs: build\n";
  if (!found.uses_mpi) return;
  text +=
      R"(    env:  # Open MPI: tests run side by side, and may have more ranks than there are cores
      OMPI_MCA_hwloc_base_binding_policy: none
      OMPI_MCA_rmaps_base_oversubscribe: 1
      PRTE_MCA_hwloc_default_binding_policy: none
      PRTE_MCA_rmaps_default_mapping_policy: ':oversubscribe'
)";
  if (geteuid() == 0)
    text += "      OMPI_ALLOW_RUN_AS_ROOT: 1\n      OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: 1\n";
  text += R"(    # The ranks of a test share its GPUs. To give some tests more:
    # overrides:
    #   - match: {path: '*_np2'}
    #     gpus: 2
)";
}

void add_gtest_suite(const NativeSurvey& found, FirstManifest& manifest) {
  if (found.has_unbuilt_gtest) {
    manifest.warnings.push_back(fmt::format("{}; add a `gtest` suite for them", kUnbuiltGtest));
    manifest.text += "  # gtest:\n  #   gtest: ['build/*_test']\n";
  }
  if (found.gtest.empty()) return;
  const std::string list = yaml_list(found.gtest);
  if (found.ctest.empty()) {
    manifest.suites.push_back("GoogleTest in " + join(found.gtest, ", "));
    manifest.text +=
        fmt::format("  gtest:\n    gtest: {}  # a shard for each program\n    split: auto\n", list);
  } else {
    manifest.warnings.push_back(fmt::format(
        "CTest doesn't run {}; to add them, uncomment the suite `gtest`", shorten(list, 200)));
    manifest.text += fmt::format("  # gtest:\n  #   gtest: {}\n", list);
  }
}

}  // namespace

Result<FirstManifest> draft_manifest(const fs::path& root) {
  const ProjectFiles files = list_project(root);
  const std::string gpu_use = find_gpu_use(files);
  FirstManifest manifest{.uses_gpus = !gpu_use.empty()};
  std::string& text = manifest.text;
  text = "# `coord run` runs these suites. `coord list --explain` shows their shards.\n";
  if (is_inside_a_work_tree(root)) text += "root: .  # and not the git work tree above\n";
  text += "defaults:\n";
  text += manifest.uses_gpus
              ? fmt::format(
                    "  # {} suggests that the tests use GPUs.\n"
                    "  gpus: 1  # for each shard; or 0, a share such as 0.25, or all\n"
                    "  gpu_memory: auto  # shards share a GPU once a run has measured them\n",
                    gpu_use)
              : "  gpus: 0  # no sign of GPUs in the sources; 1 gives each shard one of its own\n";
  text += "  timeout: 10m  # for each shard\nsuites:\n";

  const NativeSurvey native = survey_native(files);
  add_pytest_suite(survey_pytest(files), manifest);
  add_ctest_suite(native, manifest);
  add_gtest_suite(native, manifest);
  if (!manifest.suites.empty()) return manifest;
  if (native.has_unbuilt_ctest || native.has_unbuilt_gtest) {
    return fail("{}\n  hint: build the tests, then run `coord init` again",
                native.has_unbuilt_ctest ? kUnbuiltCtest : kUnbuiltGtest);
  }
  return fail(
      "found no pytest, GoogleTest or CTest tests under {}\n  hint: run this at the top of your "
      "project; for other tests, write {} as: suites: {{mine: {{run: ./my_test.sh}}}}",
      quote(root.native()), kDefaultManifest);
}

}  // namespace coord
