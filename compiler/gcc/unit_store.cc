#include "compiler/gcc/unit_store.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Object/Archive.h>
#include <llvm/Support/Path.h>
#include <unistd.h>

#include <fstream>

#include "check/audit/checked.h"
#include "proto/digest.h"
#include "system/error.h"

namespace optswarm::gcc {
namespace {

fs::path file_beside(const fs::path& object) {
  const fs::path path = fs::absolute(object).lexically_normal();
  return path.parent_path() / ("." + path.filename().native() + ".optswarm");
}

/// It has a symbolic link to each file that is about an object with this digest.
fs::path index_folder(const std::string& digest) {
  llvm::SmallString<128> cache;
  llvm::sys::path::cache_directory(cache);
  return fs::path(cache.str().str()) / "optswarm/units" / digest;
}

fs::path index_entry(const StoredUnit& stored) {
  return index_folder(stored.unit.object_digest()) / digest_of(stored.file.native());
}

std::optional<StoredUnit> read(const fs::path& file) {
  StoredUnit stored{.file = file, .unit = {}};
  std::ifstream stream(file, std::ios::binary);
  if (!stream || !stored.unit.ParseFromIstream(&stream) || stored.unit.command().empty())
    return std::nullopt;
  return stored;
}

}  // namespace

void StoredUnit::save() const {
  const fs::path draft = fmt::format("{}-{}", file.native(), getpid());
  std::ofstream stream(draft, std::ios::binary);
  std::error_code unused;
  if (unit.SerializeToOstream(&stream) && stream.flush()) fs::rename(draft, file, unused);
  fs::remove(draft, unused);
}

void keep_unit(const fs::path& object, const pb::GccUnit& unit) {
  const StoredUnit stored{.file = file_beside(object), .unit = unit};
  std::error_code unused;
  if (const std::optional<StoredUnit> before = read(stored.file)) {
    // Another source may have given the same object, so the old one may not outlive a failure.
    fs::remove(stored.file, unused);
    fs::remove(index_entry(*before), unused);
    fs::remove(index_entry(*before).parent_path(), unused);
  }
  stored.save();
  fs::create_directories(index_entry(stored).parent_path(), unused);
  fs::create_symlink(stored.file, index_entry(stored), unused);
}

std::optional<StoredUnit> find_unit(std::string_view content, const fs::path& holder) {
  const std::string digest = digest_of(content);
  const fs::path beside = file_beside(holder);
  std::vector files{beside};
  std::error_code unused;
  for (const fs::directory_entry& entry : fs::directory_iterator(index_folder(digest), unused))
    files.push_back(fs::read_symlink(entry, unused));
  std::ranges::sort(files, std::greater{}, [&](const fs::path& file) {
    const std::string& path = file.native();
    return std::pair(std::ranges::mismatch(path, beside.native()).in1 - path.begin(), path);
  });
  for (const fs::path& file : files) {
    std::optional<StoredUnit> stored = read(file);
    if (stored && stored->unit.object_digest() == digest) return stored;
  }
  return std::nullopt;
}

std::vector<Member> members_of(std::string_view file) {
  if (file.starts_with(llvm::ELF::ElfMagic)) return {{.name = "", .offset = 0, .content = file}};
  std::vector<Member> members;
  if (!file.starts_with(llvm::object::ArchiveMagic)) return members;
  const auto archive = audit::checked(llvm::object::Archive::create({file, "an archive"}));
  llvm::Error damage = llvm::Error::success();
  for (const llvm::object::Archive::Child& child : archive->children(damage)) {
    const llvm::StringRef content = audit::checked(child.getBuffer());
    if (!content.starts_with(llvm::ELF::ElfMagic)) continue;
    members.push_back({.name = audit::checked(child.getName()).str(),
                       .offset = static_cast<uint64_t>(content.data() - file.data()),
                       .content = content});
  }
  if (damage) fail("an archive is damaged: {}", toString(std::move(damage)));
  return members;
}

bool has_units(const fs::path& file) {
  std::error_code unused;
  if (!fs::is_regular_file(file, unused) || fs::file_size(file, unused) > kMaxLinkBytes)
    return false;
  const std::string content = read_file(file, kMaxLinkBytes);
  return llvm::any_of(members_of(content), [&](const Member& member) {
    return find_unit(member.content, file).has_value();
  });
}

}  // namespace optswarm::gcc
