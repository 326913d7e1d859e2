#include "compiler/link/debug_names.h"

#include <llvm/Object/Archive.h>
#include <llvm/Object/ELFObjectFile.h>

namespace optswarm {
namespace {

/// `part` lies within `file`.
void unmerge(llvm::StringRef part, std::string& file) {
  if (!part.starts_with("\177ELF") || !part.contains(".debug_str_offsets")) return;
  // An archive aligns its members less than LLVM's reader wants.
  const std::string copy = part.str();
  const auto object =
      llvm::expectedToStdOptional(llvm::object::ObjectFile::createELFObjectFile({copy, "object"}));
  if (!object || !(*object)->isRelocatableObject()) return;
  for (const llvm::object::SectionRef section : (*object)->sections()) {
    if (llvm::expectedToStdOptional(section.getName()) != llvm::StringRef(".debug_str")) continue;
    // A header has the section's name and type, and then its flags.
    const size_t header = section.getRawDataRefImpl().p - reinterpret_cast<uintptr_t>(copy.data());
    const size_t lowest = (*object)->isLittleEndian() ? 0 : (*object)->getBytesInAddress() - 1;
    file.at(part.data() - file.data() + header + 8 + lowest) &=
        ~(llvm::ELF::SHF_MERGE | llvm::ELF::SHF_STRINGS);
  }
}

}  // namespace

std::string for_linker(const pb::Link& link, std::string_view input) {
  std::string file(input);
  if (link.linker() != "ld.lld" || !llvm::StringRef(file).contains(".debug_str_offsets"))
    return file;
  unmerge(file, file);
  if (!file.starts_with("!<arch>\n")) return file;
  const auto archive =
      llvm::expectedToStdOptional(llvm::object::Archive::create({file, "archive"}));
  if (!archive) return file;
  llvm::Error error = llvm::Error::success();
  for (const llvm::object::Archive::Child& member : (*archive)->children(error))
    unmerge(llvm::expectedToStdOptional(member.getBuffer()).value_or(""), file);
  llvm::consumeError(std::move(error));
  return file;
}

}  // namespace optswarm
