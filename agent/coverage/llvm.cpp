// Clang's counters: a raw profile for each process and object, which llvm-cov reads with the
// object.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "agent/coverage/counter_tool.h"
#include "common/base/elf.h"
#include "common/base/record.h"
#include "common/coverage/lcov.h"

namespace coord {
namespace {

constexpr std::size_t kMaxProfileBytes = 1 << 30;

// What tells an object of Clang's from others, in the profiles that it writes.
struct ProfileMarks {
  std::string build_id;
  std::string names;  // Of its functions.
};

struct Object {
  fs::path path;
  ProfileMarks marks;
  Strings profiles;
};

// None unless the file is a program or library with a coverage mapping.
std::optional<ProfileMarks> marks_of(const fs::path& path) {
  const auto fd = open_file(path, O_RDONLY);
  if (!fd) return std::nullopt;
  const ReadAt read_at = [&](std::uint64_t offset, std::uint64_t size) {
    std::string bytes(size <= kMaxProfileBytes ? size : 0, '\0');
    const ssize_t count = pread(fd->get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    bytes.resize(std::max<ssize_t>(count, 0));
    return bytes;
  };
  auto sections = read_sections(read_at);
  if (!sections.contains("__llvm_covmap")) return std::nullopt;
  const auto contents = [&](const char* name) {
    return read_at(sections[name].offset, sections[name].size);
  };
  constexpr std::size_t kNoteHeaderBytes = 16;  // Three numbers, and "GNU".
  return ProfileMarks{contents(".note.gnu.build-id").erase(0, kNoteHeaderBytes),
                      contents("__llvm_prf_names")};
}

std::vector<Object> find_objects(const AttemptContext& context, const Counters& counters) {
  std::vector<fs::path> files = built_files(counters.build);
  if (context.spec().framework == Framework::Gtest)
    files.push_back(context.in_root(context.spec().item));
  std::vector<Object> objects;
  for (const fs::path& file : files) {
    if (!contains(file.filename().native(), ".so") && access(file.c_str(), X_OK) != 0) continue;
    if (auto marks = marks_of(file)) objects.push_back({file, std::move(*marks)});
  }
  return objects;
}

// A profile doesn't name its object, but holds its build id, and a copy of its functions' names.
Result<Object*> writer_of(std::string_view profile, std::vector<Object>& objects) {
  constexpr std::uint32_t kFirstVersionWithIds = 7;
  constexpr std::size_t kHeaderAndIdBytes = 4096;
  const bool has_id = record_at<std::uint32_t>(profile, 8).value_or(0) >= kFirstVersionWithIds &&
                      record_at<std::uint64_t>(profile, 16).value_or(0) > 0;
  Object* writer = nullptr;
  for (Object& object : objects) {
    const std::string& mark = has_id ? object.marks.build_id : object.marks.names;
    if (mark.empty() || !contains(has_id ? profile.substr(0, kHeaderAndIdBytes) : profile, mark))
      continue;
    if (has_id) return &object;
    if (writer != nullptr && writer->marks.names == mark &&
        read_file(writer->path, kMaxProfileBytes).value_or("") !=
            read_file(object.path, kMaxProfileBytes).value_or("")) {
      return fail("the profiles of {} and {} can't be told apart; link with -Wl,--build-id",
                  one_line(writer->path.native()), one_line(object.path.native()));
    }
    if (writer == nullptr || writer->marks.names.size() < mark.size()) writer = &object;
  }
  if (writer != nullptr) return writer;
  return fail(
      "no program or library in the build folders wrote this test's profile; it was rebuilt "
      "meanwhile, or `coverage.build` must name its folder");
}

Result<std::vector<Strings>> plan_llvm(const AttemptContext& context, const Counters& counters) {
  std::string merger = counters.program;
  const std::size_t name = merger.rfind("llvm-cov");
  if (name == std::string::npos) return fail("`coverage.program` must name an llvm-cov");
  merger.replace(name, std::strlen("llvm-cov"), "llvm-profdata");

  std::vector<Object> objects = find_objects(context, counters);
  for (const auto& [folder, file] : counters.files) {
    const auto profile = read_file(folder / file, kMaxProfileBytes);
    COORD_TRY(profile);
    const auto writer = writer_of(*profile, objects);
    COORD_TRY(writer);
    (*writer)->profiles.push_back(folder / file);
  }
  if (counters.files.empty()) {
    const fs::path nothing = counters.work / "empty.proftext";
    COORD_TRY(write_file(nothing, ""));
    for (Object& object : objects) object.profiles = {nothing};
  }

  // One at a time: in a shared profile, two programs' `main` would get each other's counts.
  std::vector<Strings> commands;
  for (const Object& object : objects) {
    if (object.profiles.empty()) continue;
    const std::string list = counters.work / std::to_string(commands.size());
    const std::string merged = list + ".profdata";
    std::string weighted;
    for (const std::string& profile : object.profiles) weighted += "1," + profile + "\n";
    COORD_TRY(write_file(list, weighted));
    commands.push_back({merger, "merge", "-sparse", "-input-files=" + list, "-o", merged});
    commands.push_back({counters.program, "export", "-format=lcov", "-num-threads=1",
                        "-instr-profile=" + merged, object.path});
  }
  return commands;
}

// Its warning of "mismatched data" is no sign of trouble: inline functions cause it in healthy
// programs.
Result<> check_llvm(std::string_view errors, bool succeeded) {
  if (succeeded) return {};
  return fail("llvm-cov failed: {}; `coverage.program` must name the compiler's llvm-cov",
              quote(trim(errors)));
}

Result<> read_llvm(const fs::path& report, const OnSourceFile& on_file) {
  LcovReader reader;
  // It may have printed nothing.
  reader.feed("TN:\n");
  COORD_TRY(read_chunks(report, [&](std::string_view chunk) { reader.feed(chunk); }));
  auto coverage = reader.finish();
  if (!coverage) return fail("llvm-cov's report can't be read: {}", coverage.error().message);
  for (auto& [path, file] : std::move(*coverage).take_files()) on_file(path, std::move(file));
  return {};
}

}  // namespace

const CounterTool& llvm_tool() {
  static constexpr CounterTool kTool{"llvm-cov", "-fprofile-instr-generate -fcoverage-mapping",
                                     plan_llvm, check_llvm, read_llvm};
  return kTool;
}

}  // namespace coord
