#include "agent/workspace/attempt_folders.h"

#include "agent/workspace/scratch_folder.h"

namespace coord {

Result<AttemptFolders> AttemptFolders::create(const fs::path& scratch_parent,
                                              const fs::path& out_parent) {
  auto scratch = TempFolder::create(scratch_parent, "");
  COORD_TRY(scratch);
  AttemptFolders folders;
  folders.scratch_ = std::move(*scratch);
  if (out_parent == scratch_parent) {
    COORD_TRY(make_folders(folders.out()));
  } else {
    auto out = TempFolder::create(out_parent, out_folder_prefix(scratch_parent));
    COORD_TRY(out);
    folders.out_elsewhere_ = std::move(*out);
  }
  COORD_TRY(make_folders(folders.tmp()));
  COORD_TRY(make_fifo(folders.output()));
  return folders;
}

}  // namespace coord
