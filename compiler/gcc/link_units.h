// The units among the inputs of a link.
#pragma once

#include <functional>
#include <optional>

#include "compiler/gcc/object_symbols.h"
#include "compiler/gcc/unit_store.h"
#include "compiler/link/preload/link_folder.h"

namespace optswarm::gcc {

struct Unit {
  [[nodiscard]] const pb::GccUnit& known() const { return stored.unit; }
  [[nodiscard]] bool stays() const { return !reason.empty(); }
  /// The first reason holds.
  void keep(const std::string& why);

  StoredUnit stored;
  pb::CompiledObject object;
  /// Which of Link.arguments names it, or its archive.
  size_t argument = 0;
  ObjectSymbols gccs{};
  ObjectSymbols clangs{};
  /// Why it is linked as GCC compiled it; empty if its bitcode is searched.
  std::string reason{};
  /// Variables that would leave their place, unless they are held in GCC's section.
  std::vector<pb::Placed> pinned{};
};

/// Those that do not stay.
std::vector<Unit*> searched(std::vector<Unit>& units);

/// Which of the link's arguments names a file that the linker has read, if any does.
std::optional<size_t> argument_naming(const pb::Link& link, const std::string& path);

/// Finds what is known of a link's objects.
class UnitFinder {
 public:
  explicit UnitFinder(fs::path directory) : directory_(std::move(directory)) {}

  /// For an object that the launcher has not compiled.
  void add(std::string_view object, StoredUnit stored);

  /// Has `folder` show the linker machine code in the place of each object that holds only GCC's
  /// IR. Returns whether there was one. Throws a usage Error if nothing is known of it.
  bool replace_slim_objects(const pb::Link& link, const LinkFolder& folder);

  /// Those that the linker has taken in, by its map, in the order of the link.
  [[nodiscard]] std::vector<Unit> units_of(const pb::Link& link, std::string_view map) const;

 private:
  [[nodiscard]] std::optional<StoredUnit> find(std::string_view object,
                                               const std::string& holder) const;

  fs::path directory_;
  /// By their objects' digests.
  std::map<std::string, StoredUnit> added_;
};

}  // namespace optswarm::gcc
