#include "agent/frameworks/ctest_settings.h"

namespace coord {
namespace {

constexpr std::size_t kMaxSettingsBytes = 1 << 20;
// include(CTest) writes this for every project, so it is no wish that should beat the manifest's.
constexpr double kCmakeDefaultSeconds = 1500;

// ctest splits a command into words itself, and uses no shell.
constexpr std::string_view kNoteCommands = R"cmake(
foreach(stage PRE POST)
  foreach(command IN LISTS CTEST_CUSTOM_${stage}_TEST)
    separate_arguments(words UNIX_COMMAND "${command}")
    set(line "")
    foreach(word IN LISTS words)
      string(REPLACE "'" "'\\''" word "${word}")
      string(APPEND line "'${word}' ")
    endforeach()
    if(line)
      file(APPEND "${CMAKE_CURRENT_LIST_DIR}/${stage}.sh" "${line}\n")
    endif()
  endforeach()
  unset(CTEST_CUSTOM_${stage}_TEST)
endforeach()
)cmake";

std::string cmake_word(const fs::path& path) { return "[====[" + path.native() + "]====]"; }

std::optional<Duration> default_timeout(const fs::path& build_folder, const Strings& args) {
  const auto seconds_in = [](std::string_view text) {
    return parse_number<double>(trim(text)).value_or(0);
  };
  constexpr double kLongestSeconds = 1e8;
  double seconds = seconds_in(ctest_flag_value(args, "--timeout"));
  if (seconds <= 0) {
    fs::path file = build_folder / "CTestConfiguration.ini";
    if (!is_file(file)) file = build_folder / "DartConfiguration.tcl";
    const std::string text = read_file(file, kMaxSettingsBytes).value_or("");
    constexpr std::string_view kKey = "TimeOut:";
    for (const std::string_view line : split(text, '\n')) {
      if (line.starts_with(kKey)) seconds = seconds_in(line.substr(kKey.size()));
    }
    if (seconds == kCmakeDefaultSeconds) return std::nullopt;
  }
  if (seconds > 0) return from_seconds(std::min(seconds, kLongestSeconds));
  return std::nullopt;
}

}  // namespace

Result<fs::path> prepare_ctest_listing(const fs::path& build_folder, const fs::path& stand_in) {
  fs::path custom = build_folder / "CTestCustom.cmake";
  if (!is_file(custom)) custom = build_folder / "CTestCustom.ctest";
  if (!is_file(custom)) return build_folder;
  COORD_TRY(make_folders(stand_in));
  COORD_TRY(write_file(stand_in / "CTestTestfile.cmake",
                       fmt::format("subdirs({})\n", cmake_word(build_folder))));
  COORD_TRY(write_file(stand_in / "CTestCustom.cmake",
                       fmt::format("include({}){}", cmake_word(custom), kNoteCommands)));
  return stand_in;
}

CtestSettings read_ctest_settings(const fs::path& build_folder, const fs::path& stand_in,
                                  const Strings& args) {
  return {.build_folder = build_folder,
          .timeout = default_timeout(build_folder, args),
          .pre_test = read_file(stand_in / "PRE.sh", kMaxSettingsBytes).value_or(""),
          .post_test = read_file(stand_in / "POST.sh", kMaxSettingsBytes).value_or("")};
}

}  // namespace coord
