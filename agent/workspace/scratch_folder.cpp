#include "agent/workspace/scratch_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/os/host.h"

namespace coord {
namespace {

constexpr std::string_view kWorkLink = "work-dir";

// Where hosts share a TMPDIR, they may not see each other's locks.
fs::path lock_file_in(const fs::path& scratch) { return scratch / ("agent-on-" + host_name()); }

bool is_own_folder(const fs::path& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

std::vector<fs::path> own_folders_in(const fs::path& parent, std::string_view prefix) {
  std::vector<fs::path> folders;
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename().native().starts_with(prefix) && is_own_folder(entry->path()))
      folders.push_back(entry->path());
  }
  return folders;
}

}  // namespace

std::string out_folder_prefix(const fs::path& scratch) {
  return fmt::format("out-{}-", scratch.filename().native());
}

Result<std::shared_ptr<ScratchFolder>> ScratchFolder::create(const std::string& work_dir) {
  auto folder = TempFolder::create_short();
  COORD_TRY(folder);
  auto scratch = std::make_shared<ScratchFolder>();
  std::error_code error;
  scratch->path_ = fs::canonical(folder->path(), error);
  scratch->work_ = work_dir.empty() ? scratch->path_
                                    : fs::weakly_canonical(fs::absolute(work_dir, error), error);
  scratch->folder_ = std::move(*folder);
  COORD_TRY(scratch->restore());
  return scratch;
}

Result<> ScratchFolder::restore() {
  if (const std::lock_guard alone(restoring_); !is_still_at(lock_, lock_file_in(path_))) {
    COORD_TRY(make_folders(path_.parent_path()));
    if (mkdir(path_.c_str(), 0700) != 0 && errno != EEXIST)
      return system_failure("can't make the folder " + one_line(path_.native()), errno);
    if (!is_own_folder(path_))
      return fail("the agent's folder {} now belongs to another user", one_line(path_.native()));
    std::error_code error;
    if (work_ != path_) fs::create_symlink(work_, path_ / kWorkLink, error);
    // Locked before it has its name, or this agent could be taken for dead.
    const auto take_lock = [&](const fs::path& draft) -> Result<> {
      auto file = open_file(draft, O_RDWR | O_CREAT, 0600);
      COORD_TRY(file);
      flock(file->get(), LOCK_EX | LOCK_NB);
      // The descriptor keeps its number, since another thread hands it to keepers.
      if (lock_) dup3(file->get(), lock_.get(), O_CLOEXEC);
      if (!lock_) lock_ = std::move(*file);
      return {};
    };
    COORD_TRY(replace_file(lock_file_in(path_), take_lock));
  }
  return work_ == path_ ? Result<>() : make_folders(work_);
}

void ScratchFolder::remove_those_of_dead_agents() const {
  for (const fs::path& folder : own_folders_in(path_.parent_path(), "coord-")) {
    const auto lock = open_file(lock_file_in(folder), O_RDWR | O_NOFOLLOW);
    if (!lock || flock(lock->get(), LOCK_EX | LOCK_NB) != 0) continue;
    std::error_code error;
    const fs::path work = fs::read_symlink(folder / kWorkLink, error);
    for (const fs::path& out : own_folders_in(work, out_folder_prefix(folder))) remove_tree(out);
    remove_tree(folder);
  }
}

}  // namespace coord
