// What the rest of a link knows of symbols, which decides what a module of its units may change.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

#include "compiler/gcc/link_units.h"

namespace optswarm::gcc {

struct Surroundings {
  /// `link` is GCC's own, with its file and its map.
  static Surroundings of(const pb::Link& link, const std::vector<Unit>& units,
                         const pb::LinkedFile& stock);

  /// Each name that something besides the units has: an object, any member of a library, a script,
  /// an argument, or the file's own exports.
  llvm::StringSet<> mentioned;
  /// By any object, unit or library. What is needed beyond those is the script's.
  llvm::StringSet<> defined;
  /// --wrap
  llvm::StringSet<> wrapped;
  /// By the script or by --defsym, which overrules any definition.
  llvm::StringSet<> assigned;
  /// The input that GCC's file has each global symbol from.
  llvm::StringMap<std::string> origins;
  /// The sections that GCC's file has, with their input.
  std::set<std::pair<std::string, std::string>> linked_sections;
  /// The symbols at the file's entry.
  std::set<std::string> at_entry;
  bool is_hosted = false;
};

}  // namespace optswarm::gcc
