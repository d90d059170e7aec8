// Finds what a bare `pytest` would collect.
#include <algorithm>
#include <set>

#include "common/base/pattern.h"
#include "common/os/find.h"
#include "coordinator/init/survey.h"
#include "coordinator/init/yaml_text.h"

namespace coord {
namespace {

Strings captures(std::string_view pattern, std::string_view text) {
  Strings found;
  for (const Strings& match : Pattern::compile(pattern)->all_matches(text))
    found.push_back(join({match.begin() + 1, match.end()}, ""));
  return found;
}

// pytest's section of the first file that has one, in the order in which pytest looks.
std::optional<std::string> pytest_settings(const ProjectFiles& files) {
  for (const std::string name : {"pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini",
                                 "pyproject.toml", "tox.ini", "setup.cfg"}) {
    const Strings sections = captures(
        R"((?ms)^\[(?:tool[.:])?pytest(?:\.ini_options)?\](.*?)(?:^\[|\z))", files.text_of(name));
    if (!sections.empty()) return sections.front();
    if (contains(name, "pytest") && is_file(files.root / name)) return "";
  }
  return std::nullopt;
}

// In TOML a list or a string; in an ini file words, also on indented lines below.
Strings test_paths(std::string_view settings) {
  std::string code;
  for (const std::string_view line : split(settings, '\n'))
    code.append(line.substr(0, line.find_first_of("#;\r"))).append("\n");
  const Strings values = captures(
      R"((?m)^[ \t]*testpaths[ \t]*[=:][ \t]*(?:\[([^\]]*)\]|(.*(?:\n+[ \t][^=\n]*$)*)))", code);
  return values.empty() ? Strings{} : captures(R"re("([^"]*)"|'([^']*)'|([^\s,]+))re", values[0]);
}

bool is_named_like_a_test(const fs::path& file) {
  const std::string name = file.filename();
  return name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"));
}

bool is_name_for_samples(std::string_view folder) {
  static const Strings names{"benchmark", "benchmarks", "demo",    "demos", "doc",      "docs",
                             "example",   "examples",   "scripts", "tools", "tutorials"};
  return contains(names, folder);
}

}  // namespace

PytestSurvey survey_pytest(const ProjectFiles& files) {
  PytestSurvey survey;
  for (const char* python : {".venv/bin/python", "venv/bin/python"}) {
    if (survey.python.empty() && is_file(files.root / python)) survey.python = python;
  }
  const std::optional<std::string> settings = pytest_settings(files);
  for (const std::string& path : test_paths(settings.value_or(""))) {
    const auto glob = PathGlob::compile(path);
    if (fits_manifest(path) && glob && !find_paths(files.root, *glob).empty())
      survey.paths.push_back(path);
  }
  if (!survey.paths.empty()) return survey;

  // A C++ project may have scripts with such names, which CTest runs with the right arguments.
  const bool is_python = settings || is_file(files.root / "pyproject.toml") ||
                         is_file(files.root / "setup.py") ||
                         !is_file(files.root / "CMakeLists.txt");
  const Pattern pytest_style = *Pattern::compile(R"(^(async )?def test|\bpytest\b)");
  std::set<std::string> top_folders;
  for (const std::string& file : files.own) {
    const fs::path path(file);
    if (!is_named_like_a_test(path)) continue;
    if (!is_python && !pytest_style.found_in(files.text_of(file))) continue;
    top_folders.insert(path.has_parent_path() ? path.begin()->native() : ".");
  }
  const bool has_own_names = contains(settings.value_or(""), "python_files");
  const bool has_doctests = contains(settings.value_or(""), "--doctest");
  if (top_folders.empty() && !has_own_names && !has_doctests) return survey;
  if (!std::ranges::all_of(top_folders, is_name_for_samples)) {
    std::ranges::copy_if(top_folders, std::back_inserter(survey.left_out), is_name_for_samples);
    std::erase_if(top_folders, is_name_for_samples);
  }
  const bool takes_all = top_folders.empty() || top_folders.contains(".") ||
                         (!has_doctests && (has_own_names || top_folders.size() > 1));
  survey.leaves_doctests = has_doctests && !takes_all;
  for (const std::string& folder : takes_all ? std::set<std::string>{"."} : top_folders)
    survey.paths.push_back(literal_glob(folder));
  for (const std::string& folder : takes_all ? survey.left_out : Strings{})
    survey.exclude.push_back(literal_glob(folder) + "/**");
  for (const std::string& folder : files.borrowed) {
    if (takes_all || top_folders.contains(folder.substr(0, folder.find('/'))))
      survey.exclude.push_back(literal_glob(folder) + "/**");
  }
  return survey;
}

}  // namespace coord
