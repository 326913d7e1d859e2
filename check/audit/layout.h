// Where a link has put everything, read from the linked file, its map, and the objects that were
// compiled from bitcode.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "check/audit/facts.h"
#include "check/audit/link_map.h"

namespace optswarm::audit {

/// What a map has to call the compiled object with this index.
std::string compiled_name(size_t index);

/// MapRow.place; but the sections that no rule of a script takes, and that so get an output section
/// each, have one place for each family.
std::string place_of(const MapRow& row);

/// A function or variable that was compiled from bitcode.
struct Symbol {
  std::string name;
  /// In its object.
  std::string section;
  std::string place;
  size_t object = 0;
  bool is_function = false;
  /// It is the entry, and the first thing in an image that no operating system loads.
  bool begins_image = false;
  /// It is a variable in a section that the source has named, which a program may walk as a table.
  bool is_entry = false;
};

/// Compiled code, and something that it calls or has the address of.
struct Use {
  std::string function;
  std::string from;
  /// The place of what is used, and the compiled functions that it may be.
  std::string to;
  std::vector<std::string> functions{};
};

struct Island {
  std::string function;
  std::string place;
  std::string_view bytes;
};

struct Layout {
  /// Without a map it has only `facts`. The arguments must outlive it. Throws Error.
  static Layout of(std::string_view file, std::string_view map,
                   const std::vector<std::string_view>& objects);

  Facts facts;
  bool has_map = false;
  /// The loaded sections of the inputs that were not bitcode.
  std::vector<MapRow> native;
  /// The input that defines each symbol of the map; for compiled ones, "the compiled code".
  std::multimap<std::string, std::string> origins;
  /// Symbols that share their address with another, so that their origin may be that one's.
  std::set<std::string> aliased;
  /// By output section of code: its first input, unless that was compiled.
  std::map<std::string, std::string> native_leaders;
  std::set<std::string> at_entry;
  /// Constructors and destructors, in the order of their lists.
  std::vector<std::string> initialisers;

  /// In the order of the file.
  std::vector<Symbol> symbols;
  std::vector<Use> uses;
  /// What compiled code needs from the other inputs, and which functions or variables do.
  std::map<std::string, std::set<std::string>> needs;
  /// The places of each constant, named or not, by its bytes.
  std::map<std::string_view, std::set<std::string>> constants;
  /// Those of strings, and of other constants that the linker merges.
  std::set<std::string> merged_places;
  std::vector<Island> islands;
  /// A profile has told the linker to order code.
  bool has_profile = false;
  /// GCC compiled it, so other constants have become operands than LLVM would choose.
  bool is_by_gcc = false;
};

}  // namespace optswarm::audit
