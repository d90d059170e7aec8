#include "agent/frameworks/gtest_own_report.h"

#include <fcntl.h>

namespace coord {

std::optional<fs::path> gtest_report_place(std::string_view setting, const Launch& launch) {
  constexpr std::string_view kXml = "xml:";
  if (setting == "xml") return fs::path(launch.cwd) / "test_detail.xml";
  if (!setting.starts_with(kXml)) return std::nullopt;
  return fs::path(launch.cwd) / setting.substr(kXml.size());
}

Result<> copy_gtest_report(const fs::path& report, fs::path place, const Launch& launch, int rank) {
  const std::string suffix = rank > 0 ? fmt::format(".rank{}", rank) : "";
  const fs::path folder = place.parent_path();
  COORD_TRY(make_folders(folder));
  if (place.has_filename()) {
    place = folder / (place.stem().native() + suffix + place.extension().native());
  } else {
    // As GoogleTest does: the program's name, with the first number that is free.
    const std::string stem = fs::path(launch.argv.front()).filename().native() + suffix;
    place = folder / (stem + ".xml");
    for (int n = 1; !open_file(place, O_WRONLY | O_CREAT | O_EXCL) && path_exists(place); ++n)
      place = folder / fmt::format("{}_{}.xml", stem, n);
  }
  std::error_code error;
  fs::copy_file(report, place, fs::copy_options::overwrite_existing, error);
  if (error) return fail("{}: {}", one_line(place.native()), error.message());
  return {};
}

}  // namespace coord
