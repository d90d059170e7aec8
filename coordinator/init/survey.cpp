#include "coordinator/init/survey.h"

#include <algorithm>

#include "common/base/pattern.h"
#include "coordinator/init/yaml_text.h"
#include "coordinator/manifest/disk.h"

namespace coord {
namespace {

constexpr std::size_t kMaxSourceBytes = 16 << 20;

bool is_name_for_borrowed(std::string_view name) {
  static const Strings names{"3rdparty",    "_deps",       "deps",       "extern", "external",
                             "third-party", "third_party", "thirdparty", "vendor"};
  return contains(names, name);
}

}  // namespace

std::string ProjectFiles::text_of(const std::string& file) const {
  return is_file(root / file) ? read_file(root / file, kMaxSourceBytes).value_or("") : "";
}

ProjectFiles list_project(const fs::path& root) {
  Strings all = manifest::real_disk().project_files(root);
  std::erase_if(all, [](const std::string& file) { return !fits_manifest(file); });
  const auto has = [&](const fs::path& file) {
    return std::binary_search(all.begin(), all.end(), file.native());
  };
  ProjectFiles files{root};
  for (const std::string& file : all) {
    Strings* list = &files.own;
    fs::path folder;
    for (const fs::path& name : fs::path(file).parent_path()) {
      folder /= name;
      if (has(folder / "CMakeCache.txt")) {
        list = &files.built;
        break;
      }
      // A submodule's .git is a file. A project's own tests/external is no vendor's.
      if (has(folder / ".git") || (folder == name && is_name_for_borrowed(name.native()))) {
        if (!contains(files.borrowed, folder.native())) files.borrowed.push_back(folder);
        list = nullptr;
        break;
      }
    }
    if (list != nullptr) list->push_back(file);
  }
  return files;
}

std::string find_gpu_use(const ProjectFiles& files) {
  const Pattern sign = *Pattern::compile(
      R"((?i:cuda|nccl|nvidia|\bgpus?\b)|\b(import|from) (torch|jax|cupy|triton|tensorflow|paddle|vllm)\b)");
  // Portable C++, such as a copy of pybind11, works around CUDA's compiler and needs no GPU.
  const Pattern workaround = *Pattern::compile(R"(^\s*(#\s*(el)?if.*__CUDA|//.*\bCUDA \d))");
  const auto shows_use = [&](std::string_view text) {
    if (!sign.found_in(text)) return false;
    const auto lines = split(text, '\n');
    return std::any_of(lines.begin(), lines.end(), [&](std::string_view line) {
      return sign.found_in(line) && !workaround.found_in(line);
    });
  };
  const Strings kernels{".cu", ".cuh", ".cuf"};
  const Strings sources{".py",  ".toml", ".cmake", ".c",   ".cc", ".cpp",
                        ".cxx", ".h",    ".hh",    ".hpp", ".hxx"};
  for (const std::string& file : files.own) {
    const std::string extension = fs::path(file).extension();
    const bool is_source = contains(sources, extension) || file.ends_with("CMakeLists.txt");
    if (contains(kernels, extension) || (is_source && shows_use(files.text_of(file)))) return file;
  }
  return "";
}

}  // namespace coord
