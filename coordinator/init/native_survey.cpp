// Finds a project's CTest folder and its GoogleTest programs.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "common/base/pattern.h"
#include "common/os/find.h"
#include "coordinator/init/survey.h"
#include "coordinator/init/yaml_text.h"
#include "coordinator/manifest/disk.h"

namespace coord {
namespace {

bool has_pattern(std::string_view text, std::string_view pattern) {
  return Pattern::compile(pattern)->found_in(text);
}

bool is_executable(const fs::path& path) {
  return manifest::real_disk().type_of(path) == manifest::Disk::Type::Program;
}

bool is_gtest_program(const fs::path& path) {
  if (contains(path.filename().native(), ".so")) return false;
  std::array<char, 4> magic{};
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (read(file.get(), magic.data(), magic.size()) != std::ssize(magic) ||
      std::string_view(magic.data(), magic.size()) != "\177ELF") {
    return false;
  }
  // The first is in a message of the static library, the second among the needed shared ones.
  // The brackets keep coord's own program from matching.
  const Pattern sign = *Pattern::compile(R"(testing::InitGoogleTes[t]\(|libg(test|mock)\w*\.so)");
  constexpr std::size_t kOverlapBytes = 64;
  bool found = false;
  std::string window;
  (void)read_chunks(path, [&](std::string_view chunk) {
    if (found) return;
    window.erase(0, window.size() - std::min(window.size(), kOverlapBytes)).append(chunk);
    found = sign.found_in(window);
  });
  return found;
}

std::string cmake_sources(const ProjectFiles& files) {
  std::string text;
  for (const std::string& file : files.own) {
    if (file.ends_with("CMakeLists.txt") || file.ends_with(".cmake"))
      text += files.text_of(file) + "\n";
  }
  return text;
}

// What CMake wrote for CTest in and under `folder`, which is empty or ends with a slash.
std::string ctest_scripts(const ProjectFiles& files, const Strings& all,
                          const std::string& folder) {
  std::string text;
  for (const std::string& file : all) {
    if (file.starts_with(folder) &&
        (file.ends_with("CTestTestfile.cmake") || file.ends_with("_include.cmake") ||
         file.ends_with("_tests.cmake")))
      text += files.text_of(file);
  }
  return text;
}

// Those with tests, and inside no other such folder. The topmost come first, and among them the one
// that most people use.
Strings ctest_folders(const ProjectFiles& files, const Strings& all) {
  constexpr std::string_view kName = "CTestTestfile.cmake";
  Strings folders;
  for (const std::string& file : all) {
    if (fs::path(file).filename() == kName)
      folders.push_back(file.substr(0, file.size() - kName.size()));
  }
  const auto rank = [](const std::string& folder) {
    return std::pair(std::count(folder.begin(), folder.end(), '/'), folder != "build/");
  };
  std::stable_sort(folders.begin(), folders.end(),
                   [&](const std::string& a, const std::string& b) { return rank(a) < rank(b); });
  Strings outermost;
  for (const std::string& folder : folders) {
    const auto holds_it = [&](const std::string& outer) { return folder.starts_with(outer); };
    if (std::none_of(outermost.begin(), outermost.end(), holds_it) &&
        has_pattern(ctest_scripts(files, all, folder), R"((?m)^\s*add_test\()")) {
      outermost.push_back(folder);
    }
  }
  return outermost;
}

// As a whole name: neither data_test nor the folder a_test/ is the program a_test.
bool names_program(std::string_view scripts, std::string_view name) {
  const auto is_in_a_name = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  };
  for (auto at = scripts.find(name); at != std::string_view::npos;
       at = scripts.find(name, at + 1)) {
    const std::string_view rest = scripts.substr(at + name.size());
    const bool starts = at == 0 || !is_in_a_name(scripts[at - 1]);
    if (starts && (rest.empty() || (!is_in_a_name(rest[0]) && rest[0] != '/'))) return true;
  }
  return false;
}

// A glob where one fits, so that the next test program is not forgotten.
Strings globs_for(const fs::path& root, const Strings& programs) {
  std::map<std::string, Strings> by_folder;
  for (const std::string& program : programs)
    by_folder[program.substr(0, program.rfind('/') + 1)].push_back(program);
  Strings globs;
  for (const auto& [folder, members] : by_folder) {
    Strings chosen;
    for (const std::string& member : members) chosen.push_back(literal_glob(member));
    for (const char* names : {"*_test", "test_*", "*test*", "*Test*"}) {
      const std::string source = literal_glob(folder) + names;
      const auto glob = PathGlob::compile(source);
      Strings matches = glob ? find_paths(root, *glob) : Strings{};
      std::erase_if(matches, [&](const std::string& path) { return !is_executable(root / path); });
      if (matches != members) continue;
      chosen = {source};
      break;
    }
    globs.insert(globs.end(), chosen.begin(), chosen.end());
  }
  return globs;
}

}  // namespace

NativeSurvey survey_native(const ProjectFiles& files) {
  Strings all = files.own;
  all.insert(all.end(), files.built.begin(), files.built.end());
  std::sort(all.begin(), all.end());
  NativeSurvey survey;
  std::string scripts;
  for (const std::string& folder : ctest_folders(files, all)) {
    const std::string name = folder.empty() ? "." : folder.substr(0, folder.size() - 1);
    if (survey.ctest.empty()) {
      survey.ctest = name;
      scripts = ctest_scripts(files, all, folder);
    } else {
      survey.other_ctest.push_back(name);
    }
  }
  const std::string cmake = cmake_sources(files);
  if (survey.ctest.empty() &&
      has_pattern(files.text_of("CMakeLists.txt"),
                  R"((?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest))") &&
      has_pattern(cmake, R"((?im)^\s*(add_test|\w+_discover_tests|gtest_add_tests)\s*\()")) {
    survey.ctest = "build";
    survey.needs_build = true;
    scripts = cmake;
  }
  // Behind a module or a macro of its own, a project may need more than the usual build.
  survey.has_unbuilt_ctest = survey.ctest.empty() &&
                             has_pattern(cmake, R"((?im)^\s*\w*(add_tests?|_discover_tests)\s*\()");
  survey.uses_mpi = has_pattern(scripts, "(?i)mpiexec|mpirun");

  Strings programs;
  for (const std::string& file : all) {
    if (is_executable(files.root / file) &&
        !names_program(scripts, fs::path(file).filename().native()) &&
        is_gtest_program(files.root / file)) {
      programs.push_back(file);
    }
  }
  survey.gtest = globs_for(files.root, programs);
  const auto includes_gtest = [&](const std::string& file) {
    return contains(Strings{".cc", ".cpp", ".cxx", ".cu"}, fs::path(file).extension().native()) &&
           contains(files.text_of(file), "gtest/gtest.h");
  };
  survey.has_unbuilt_gtest = survey.ctest.empty() && programs.empty() &&
                             std::any_of(files.own.begin(), files.own.end(), includes_gtest);
  return survey;
}

}  // namespace coord
