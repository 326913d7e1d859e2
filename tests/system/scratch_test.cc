#include "system/scratch.h"

#include "system/trouble.h"
#include "tests/errors.h"

namespace optswarm {
namespace {

TEST(Scratch, SweepsOnlyFoldersThatNobodyHolds) {
  const TempFolder held;
  const fs::path left = held.path().string() + "-left";
  write_scratch(left / "inner" / "file", "text");
  sweep_scratch();
  EXPECT_TRUE(fs::exists(held.path()));
  EXPECT_FALSE(fs::exists(left));
}

TEST(Scratch, RemovesLockedFoldersAndFollowsNoLink) {
  const TempFolder other;
  write_scratch(other / "kept", "text");
  fs::path gone;
  {
    const TempFolder folder;
    gone = folder.path();
    fs::create_directory_symlink(other.path(), folder / "link");
    write_scratch(folder / "locked" / "file", "text");
    fs::permissions(folder / "locked", fs::perms::none);
  }
  EXPECT_FALSE(fs::exists(gone));
  EXPECT_TRUE(fs::exists(other / "kept"));
}

TEST(Scratch, BlamesTheDiskButNotForABadName) {
  const TempFolder folder;
  fs::create_symlink("/dev/full", folder / "full");
  EXPECT_THROW(write_scratch(folder / "full", "text"), Trouble);
  EXPECT_THAT([&] { write_scratch(folder / std::string(300, 'x'), ""); }, fails_with("too long"));
}

TEST(Scratch, QuotesTheLineThatNamesAFullDisk) {
  EXPECT_THAT([] { suspect_disk("first\nld: app: Disk quota exceeded\nlast"); },
              testing::ThrowsMessage<Trouble>(testing::EndsWith(": ld: app: Disk quota exceeded")));
  EXPECT_NO_THROW(believe_full_disk("undefined symbol: main"));
}

}  // namespace
}  // namespace optswarm
