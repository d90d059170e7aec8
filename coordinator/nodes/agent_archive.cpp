#include "coordinator/nodes/agent_archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <map>
#include <memory>

#include "common/os/agent_files.h"
#include "common/os/process.h"

namespace coord {
namespace {

constexpr std::size_t kMaxPackedFileBytes = 1 << 30;

// These must match the node's loader.
bool is_part_of_libc(std::string_view library) {
  return contains(Strings{"libc", "libdl", "libm", "libmvec", "libpthread", "libresolv", "librt",
                          "libutil", "libanl"},
                  library.substr(0, library.find(".so"))) ||
         contains(library, "/") || library.starts_with("ld-");
}

// By their names in the archive.
Result<std::map<std::string, fs::path>> files_to_pack() {
  std::map<std::string, fs::path> files;
  Strings ldd{"ldd"};
  for (const fs::path& file : agent_files()) {
    files[file] = program_folder() / file;
    // The probe must use the node's own MPI and CUDA.
    if (!file.has_parent_path() && !file.native().starts_with("coord-probe"))
      ldd.push_back(files[file]);
  }
  Environment env = current_environment();
  env.erase("LD_PRELOAD");
  const auto listing = capture({.argv = ldd, .env = env}, std::chrono::minutes(1));
  COORD_TRY(listing);
  // "libzmq.so.5 => /lib/libzmq.so.5 (0x7f00)"
  for (const std::string_view line : split(listing->out, '\n')) {
    const std::size_t arrow = line.find(" => ");
    const std::size_t end = line.rfind(" (0x");
    if (arrow == std::string_view::npos || end == std::string_view::npos || end <= arrow + 4)
      continue;
    const std::string name(trim(line.substr(0, arrow)));
    if (!is_part_of_libc(name)) files[name] = line.substr(arrow + 4, end - arrow - 4);
  }
  return files;
}

bool add_packed_file(archive* writer, const std::string& name, std::string_view bytes) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  archive_entry_set_perm(entry.get(), 0755);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(bytes.size()));
  return archive_write_header(writer, entry.get()) == ARCHIVE_OK &&
         archive_write_data(writer, bytes.data(), bytes.size()) >= 0;
}

}  // namespace

Result<std::string> pack_agent() {
  const auto files = files_to_pack();
  COORD_TRY(files);
  std::string packed;
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer(archive_write_new(),
                                                                       archive_write_free);
  // gzip, since every node can unpack it.
  archive_write_set_format_ustar(writer.get());
  archive_write_add_filter_gzip(writer.get());
  archive_write_set_options(writer.get(), "gzip:compression-level=1");
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  const auto append = [](archive*, void* target, const void* bytes, std::size_t size) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  };
  bool written = archive_write_open(writer.get(), &packed, nullptr, append, nullptr) == ARCHIVE_OK;
  for (const auto& [name, path] : *files) {
    const auto bytes = read_file(path, kMaxPackedFileBytes);
    COORD_TRY(bytes);
    written = written && add_packed_file(writer.get(), name, *bytes);
  }
  if (written && add_packed_file(writer.get(), std::string(kInUseFile), "") &&
      archive_write_close(writer.get()) == ARCHIVE_OK) {
    return packed;
  }
  const char* why = archive_error_string(writer.get());
  return fail("{}", why != nullptr ? why : "libarchive failed");
}

}  // namespace coord
