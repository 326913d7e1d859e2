#pragma once

#include <vector>

#include "system/files.h"

namespace optswarm {

/// Writes files of one disk as write_file does, but waits for the disk once for many of them.
/// A file appears at the latest in `finish`. Without that, the last ones stay as they were.
class FileBatch {
 public:
  FileBatch() = default;
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;
  ~FileBatch();

  /// Each file at most once.
  void write(const fs::path& file, std::string_view content);
  void finish();

 private:
  std::vector<fs::path> files_;
  size_t bytes_ = 0;
};

}  // namespace optswarm
