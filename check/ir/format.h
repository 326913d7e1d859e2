// The conversions of printf's formats.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <optional>

namespace optswarm::check {

/// Such as `%-*.3s`. Arguments are counted from 0, after the format.
struct Conversion {
  llvm::StringRef spelling;
  char letter = 0;
  /// It takes a string of wide characters.
  bool wide = false;
  std::optional<unsigned> argument{};
  /// The arguments that a `*` stands for.
  std::optional<unsigned> width_argument{};
  std::optional<unsigned> precision_argument{};
  std::optional<uint64_t> precision{};
};

/// Reads the one with which `format` begins, or nothing if neither C nor POSIX nor glibc has it.
/// `next` is the first argument that is not taken yet.
std::optional<Conversion> read_conversion(llvm::StringRef format, unsigned& next);

}  // namespace optswarm::check
