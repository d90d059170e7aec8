#include "agent/containers/helpers.h"

#include <link.h>

#include <algorithm>
#include <array>

namespace coord {
namespace {

constexpr std::array<std::string_view, 3> kHelpers{"coord-keeper", "coord-inspect", "coord-mpi"};
constexpr std::string_view kLibraryFolder = "/.coord/lib";
// The loader is here under each helper's name, which is then the name of its process.
constexpr std::string_view kLoaderFolder = "/.coord/bin";

// The agent's own include all that the helpers need.
std::vector<fs::path> loaded_libraries() {
  std::vector<fs::path> libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
        if (object->dlpi_name != nullptr && object->dlpi_name[0] == '/')
          static_cast<std::vector<fs::path>*>(found)->emplace_back(object->dlpi_name);
        return 0;
      },
      &libraries);
  return libraries;
}

bool is_loader(const std::string& name) {
  return name.starts_with("ld-") || name.starts_with("ld64.") || name.starts_with("ld.so") ||
         name == "loader";
}

}  // namespace

Result<std::map<fs::path, fs::path>> helper_files() {
  std::map<fs::path, fs::path> files;
  bool has_loader = false;
  for (const fs::path& library : loaded_libraries()) {
    std::error_code error;
    const fs::path file = fs::canonical(library, error);
    if (error) continue;
    if (!is_loader(library.filename())) {
      files[kLibraryFolder / library.filename()] = file;
      continue;
    }
    has_loader = true;
    for (const std::string_view helper : kHelpers) files[fs::path(kLoaderFolder) / helper] = file;
  }
  if (!has_loader) return fail("can't find the dynamic loader that runs coord-agent");
  return files;
}

Strings in_container(Strings argv) {
  const auto is_program = [&](std::string_view name) { return argv[0] == program_folder() / name; };
  if (argv.empty() || std::none_of(kHelpers.begin(), kHelpers.end(), is_program)) return argv;
  argv.insert(argv.begin(), {kLoaderFolder / fs::path(argv[0]).filename(), "--library-path",
                             std::string(kLibraryFolder)});
  return argv;
}

}  // namespace coord
