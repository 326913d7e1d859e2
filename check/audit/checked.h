// Reading object files with LLVM's library.
#pragma once

#include <llvm/Object/ELFObjectFile.h>

#include "system/error.h"

namespace optswarm::audit {

/// Throws Error with LLVM's words.
template <class T>
T checked(llvm::Expected<T> expected) {
  if (!expected) fail("cannot read an object or a linked file: {}", toString(expected.takeError()));
  return std::move(*expected);
}

/// Calls `use` with an ELF file as the type of its width and byte order.
template <class Use>
auto with_elf_type(const llvm::object::ObjectFile& file, const Use& use) {
  namespace object = llvm::object;
  if (const auto* typed = llvm::dyn_cast<object::ELF32LEObjectFile>(&file)) return use(*typed);
  if (const auto* typed = llvm::dyn_cast<object::ELF32BEObjectFile>(&file)) return use(*typed);
  if (const auto* typed = llvm::dyn_cast<object::ELF64LEObjectFile>(&file)) return use(*typed);
  return use(llvm::cast<object::ELF64BEObjectFile>(file));
}

}  // namespace optswarm::audit
