#include <fcntl.h>
#include <gmock/gmock.h>

#include "agent/workspace/attempt_folders.h"

namespace coord {
namespace {

// The parameter: whether `out` is on a disk of its own.
class SpareFoldersTest : public testing::TestWithParam<bool> {
 protected:
  AttemptFolders fresh() {
    return AttemptFolders::create(home_.path(), (GetParam() ? work_ : home_).path()).value();
  }
  [[nodiscard]] bool nothing_is_left() const {
    return fs::is_empty(home_.path()) && fs::is_empty(work_.path());
  }

  TempFolder work_ = TempFolder::create(fs::temp_directory_path()).value();
  TempFolder home_ = TempFolder::create(fs::temp_directory_path()).value();
  SpareFolders spares_{std::chrono::hours(1)};
};

INSTANTIATE_TEST_SUITE_P(Layouts, SpareFoldersTest, testing::Bool());

TEST_P(SpareFoldersTest, AnUntouchedSetServesAgainUnderNewNames) {
  AttemptFolders folders = fresh();
  for (int turn = 0; turn < 3; ++turn) {
    const fs::path scratch = folders.scratch();
    const fs::path out = folders.out();
    spares_.offer(std::move(folders));
    folders = spares_.take().value();
    EXPECT_FALSE(path_exists(scratch) || path_exists(out));
    EXPECT_TRUE(fs::is_empty(folders.tmp()) && fs::is_empty(folders.out()));
  }
  EXPECT_FALSE(spares_.take());
}

// At once, so that the change falls into the tick of the clock in which the folder was made.
TEST_P(SpareFoldersTest, ASetThatWasTouchedIsRemoved) {
  using Deed = void (*)(const fs::path&);
  const std::array<Deed, 3> deeds{
      [](const fs::path& folder) { fs::create_directory(folder / "left"); },
      [](const fs::path& folder) { fs::permissions(folder, fs::perms(0751)); },
      [](const fs::path& folder) {
        fs::create_directory(folder / "passing");
        fs::remove(folder / "passing");
      }};
  for (const Deed deed : deeds) {
    for (std::size_t which = 0; which < 3; ++which) {
      AttemptFolders folders = fresh();
      deed(std::array<fs::path, 3>{folders.scratch(), folders.out(), folders.tmp()}.at(which));
      spares_.offer(std::move(folders));
      EXPECT_FALSE(spares_.take());
      EXPECT_TRUE(nothing_is_left());
    }
  }
}

TEST_P(SpareFoldersTest, ASetWhoseOutputStillHasAWriterIsRemoved) {
  AttemptFolders folders = fresh();
  const Fd writer = open_file(folders.output(), O_RDWR).value();
  spares_.offer(std::move(folders));
  EXPECT_FALSE(spares_.take());
  EXPECT_TRUE(nothing_is_left());
}

TEST_P(SpareFoldersTest, ASetThatServedForLongIsRemoved) {
  SpareFolders strict(Duration(-1));
  strict.offer(fresh());
  EXPECT_FALSE(strict.take());
  EXPECT_TRUE(nothing_is_left());
}

TEST_P(SpareFoldersTest, ASpareThatACleanerRemovedIsNotHandedOut) {
  spares_.offer(fresh());
  for (const fs::path& folder : fs::directory_iterator(home_.path())) fs::remove_all(folder);
  EXPECT_FALSE(spares_.take());
}

}  // namespace
}  // namespace coord
