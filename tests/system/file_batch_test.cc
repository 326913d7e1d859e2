#include "system/file_batch.h"

#include <gtest/gtest.h>

namespace optswarm {
namespace {

auto entries_in(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

TEST(FileBatch, WritesFewFilesAndManyAndLeavesNoDraft) {
  for (const int count : {3, 300}) {
    const TempFolder folder;
    FileBatch files;
    for (int i = 0; i < count; ++i)
      files.write(folder / "new" / std::to_string(i), std::to_string(i * i));
    files.finish();
    EXPECT_EQ(entries_in(folder / "new"), count);
    for (int i = 0; i < count; ++i)
      EXPECT_EQ(read_file(folder / "new" / std::to_string(i), SIZE_MAX), std::to_string(i * i));
  }
}

TEST(FileBatch, LeavesTheOldFileWholeIfItIsNotFinished) {
  const TempFolder folder;
  write_file(folder / "file", "old");
  FileBatch().write(folder / "file", "new");
  EXPECT_EQ(read_file(folder / "file", SIZE_MAX), "old");
  EXPECT_EQ(entries_in(folder.path()), 1);
}

TEST(FileBatch, DoesNotTouchAFileThatIsTheSame) {
  const TempFolder folder;
  write_file(folder / "file", "same");
  const std::string before = stamp_of(folder / "file");
  FileBatch files;
  files.write(folder / "file", "same");
  files.finish();
  EXPECT_EQ(stamp_of(folder / "file"), before);
}

}  // namespace
}  // namespace optswarm
