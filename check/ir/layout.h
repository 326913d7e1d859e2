// One address space for two versions of a module, so that their pointers can be compared.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Module.h>

#include <array>
#include <map>
#include <vector>

#include "check/ir/cell.h"

namespace optswarm::check {

/// A function or a variable, with its counterpart.
struct Global {
  uint64_t base = 0;
  uint64_t size = 0;
  /// In the first version, and in the second; either may be null.
  std::array<const llvm::GlobalObject*, 2> objects{};
  /// The second version may do without it, or keep something else in it.
  bool own = false;
  /// Passes that see the whole module may know what it can hold.
  bool internal = false;
  /// A run may begin with any value in it.
  bool varies = false;
  /// Both versions store its address, so a pointer in memory may be to it even if it is internal.
  bool escapes = false;
  /// The second version only ever writes it, so passes may have dropped any of those writes.
  bool unread = false;

  [[nodiscard]] const llvm::GlobalObject& in(int side) const {
    return *objects[objects[side] != nullptr ? side : 1 - side];
  }
};

class Layout {
 public:
  /// With `lone`, only passes that see one function lie between the two.
  Layout(const llvm::Module& first, const llvm::Module& second, bool lone);

  [[nodiscard]] Cell address_of(const llvm::GlobalValue& global) const;
  /// The global that `address` is in or just past, or null.
  [[nodiscard]] const Global* at(uint64_t address) const;
  /// So many sixteenths into the address space, and a little further: round addresses are devices'.
  [[nodiscard]] uint64_t sixteenth(unsigned number) const { return number * sixteenth_ + skew_; }

  const std::array<const llvm::Module*, 2> modules;
  const llvm::DataLayout& data;
  const unsigned pointer_width;
  /// Generated pointers lie in the middle of spans of 2^span_bits bytes.
  const unsigned span_bits;
  /// A pass has run a constructor ahead of time, so each run has to begin with the others.
  bool needs_constructors = false;

 private:
  size_t add(const llvm::GlobalObject& object, int side);
  void place_first(const llvm::GlobalObject& object);
  void place_second(const llvm::GlobalObject& object);

  bool lone_;
  uint64_t sixteenth_;
  uint64_t skew_;
  std::vector<Global> globals_;
  llvm::DenseMap<const llvm::GlobalObject*, size_t> places_;
  /// Plain constants by their content, since passes merge and rename them.
  std::map<std::string, size_t> by_content_;
  uint64_t next_;
};

/// The functions that run before main, in order.
std::vector<const llvm::Function*> constructors_of(const llvm::Module& module);

}  // namespace optswarm::check
