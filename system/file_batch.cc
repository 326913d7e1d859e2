#include "system/file_batch.h"

#include <fcntl.h>
#include <unistd.h>

#include "system/error.h"

namespace optswarm {
namespace {

/// To sync a whole file system waits for other programs' files too, so it pays only for so many.
constexpr size_t kWorthSyncingAll = 200;
/// The drafts need room beside the files that they replace.
constexpr size_t kMostBytes = size_t{32} << 20;

/// One that a killed process has left is written over by the next.
fs::path draft_of(const fs::path& file) {
  return file.parent_path() /
         fmt::format(".optswarm-{:x}.tmp", std::hash<std::string>()(file.filename()));
}

[[noreturn]] void cannot_write(const fs::path& file) {
  const std::string cause = errno_text();
  fail("{}: cannot write: {}", file.string(), cause);
}

void sync_draft(const fs::path& file, int (*sync)(int)) {
  const Fd fd(open(draft_of(file).c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd || sync(fd.get()) != 0) cannot_write(file);
}

}  // namespace

FileBatch::~FileBatch() {
  for (const fs::path& file : files_) unlink(draft_of(file).c_str());
}

void FileBatch::write(const fs::path& file, std::string_view content) {
  std::error_code unused;
  if (fs::file_size(file, unused) == content.size() && read_file(file, SIZE_MAX) == content) return;
  make_folder(file.parent_path());
  files_.push_back(file);
  const Fd fd(open(draft_of(file).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!fd || !write_all(fd.get(), content)) cannot_write(file);
  bytes_ += content.size();
  if (bytes_ >= kMostBytes) finish();
}

void FileBatch::finish() {
  if (files_.size() >= kWorthSyncingAll) {
    sync_draft(files_[0], syncfs);
  } else {
    for (const fs::path& file : files_) sync_draft(file, fdatasync);
  }
  for (const fs::path& file : files_) {
    if (rename(draft_of(file).c_str(), file.c_str()) != 0) cannot_write(file);
  }
  files_.clear();
  bytes_ = 0;
}

}  // namespace optswarm
