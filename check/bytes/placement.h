// Where each part of the object lies in the linked file.
//
// Nothing here has to be right. An address is only a guess, from the map or from the first
// reference to the part, and holds once the bytes there and all other references agree with it.
#pragma once

#include <map>

#include "check/bytes/instruction_set.h"

namespace optswarm::bytes {

/// What the linker moves as a whole: a section, or a string or constant that it may merge.
struct Part {
  uint32_t section = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  Copy copy{};
  /// The map names it. Otherwise it was merged, or folded into another.
  bool is_listed = false;
};

class Placement {
 public:
  /// Throws Error if the map has nothing of the object. `files` must outlive it.
  explicit Placement(const Files& files);

  [[nodiscard]] const Files& files() const { return files_; }
  /// By section and offset.
  [[nodiscard]] const auto& parts() const { return parts_; }
  /// Null if the linker has dropped it, or nothing leads to it.
  [[nodiscard]] const Part* part_at(uint32_t section, uint64_t offset) const;
  /// The part that a symbol of the object and an addend name.
  [[nodiscard]] const Part* part_of(const Symbol& symbol, int64_t addend) const;

  /// Places what a copy that is no part refers to, such as an entry for the unwinder.
  void place_targets_of(const Copy& copy);

 private:
  using Key = std::pair<uint32_t, uint64_t>;
  /// Sections, by the addresses that their symbols suggest.
  using Hints = std::multimap<uint64_t, uint32_t>;
  struct Clue;

  [[nodiscard]] Key key_of(uint32_t section, uint64_t offset) const;
  [[nodiscard]] Key key_of(const Symbol& symbol, int64_t addend) const;
  [[nodiscard]] std::vector<const audit::MapRow*> own_rows() const;
  [[nodiscard]] uint32_t section_for(const audit::MapRow& row,
                                     const std::vector<uint32_t>& candidates,
                                     const Hints& hints) const;
  [[nodiscard]] bool is_listed(uint64_t address) const;
  void place_listed();
  void place_named();
  void place_referred();
  void learn(const Reference& reference, Clue& clue) const;
  void place(Key key, uint64_t address, const audit::MapRow* row);

  const Files& files_;
  std::map<Key, Part> parts_;
  /// The ends of the object's rows of the map, by their starts.
  std::map<uint64_t, uint64_t> listed_;
  /// Those whose references have yet to be looked at.
  std::vector<const Copy*> new_copies_;
};

}  // namespace optswarm::bytes
