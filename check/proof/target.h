// What the proof knows of an instruction set. It is written from the manuals and the ABIs, and
// takes nothing from machine/arch, so that one mistake is not made on both sides.
#pragma once

#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/TargetParser/Triple.h>

#include <map>
#include <vector>

namespace optswarm::proof {

/// One bit for each register unit, which is the smallest part of a register that LLVM names.
using Units = llvm::BitVector;

/// Opcodes and registers are known by LLVM's names for them.
struct Rules {
  using Name = llvm::StringRef;
  using Pair = std::pair<Name, Name>;

  Name general_class;
  Name stack_pointer;
  /// Empty where a call pushes its return address.
  Name link;
  /// Each is empty unless it can be an operand. The second says how far an IT block has come.
  Name program_counter;
  Name block_state;
  /// What may be overwritten between a direct call and its callee, and likewise for a jump.
  std::vector<Name> lost_in_call;
  std::vector<Name> lost_in_jump;
  /// Where a shadow stack has its pointer.
  Name shadow_pointer{};
  /// A direct call; one whose first operand takes the return address; a direct jump to a function.
  Name call;
  Name linking_call;
  Name jump;
  /// A jump that overwrites the link register.
  Name far_jump{};
  /// A return; and a jump that is one if its operands are the zero register, a register and 0.
  Name way_back;
  Name linking_way_back;
  /// A return that then frees as many bytes of the stack as its operand says.
  Name freeing_way_back{};
  /// Each call with the jump that takes the same operands, and perhaps a zero after them.
  std::vector<Pair> tail_forms;
  std::vector<Name> branches;
  /// Those whose first number is a condition, of which the lowest bit inverts it.
  std::vector<Name> branches_on_flags;
  /// Parts of the names of other conditional branches, each with that of its inverse.
  std::vector<Pair> inverses;
  /// How the names of load-reserved and store-conditional begin.
  std::vector<Name> atomic_loads;
  std::vector<Name> atomic_stores;
  /// The registers of a result, where a return's operands may not list them.
  std::vector<Name> results;
  /// Those that mean something else at another address, though no operand says so.
  std::vector<Name> reading_address;
  /// Those of them that give the same anywhere, if they name a symbol.
  std::vector<Name> naming_address{};
  /// Those that are a part of the instruction after them.
  std::vector<Name> prefixes{};
  /// The load of a constant from the function's pool, and such a constant once it has its place.
  Name literal_load{};
  Name literal{};
  /// Those that step their base past the words that they load or store, and what may undo that.
  std::vector<Name> stepping{};
  Name stepping_back{};
  /// Jumps through a table that overwrite their index, though no operand says so.
  std::vector<Name> spoiling_index{};
  /// A call of code that is not trusted. The code around it saves and reloads all registers.
  Name call_that_saves_all{};
  /// Where the first unwind row finds the frame, by DWARF's numbers.
  int first_cfa_register;
  int first_cfa_offset;
  int link_in_rows;
  /// Whether frames are unwound by one rule for the whole function, made from its prologue.
  bool unwinds_by_prologue;
  /// Whether the table of a function with `minsize` is right only between prologue and epilogue.
  bool has_rough_rows_for_size = false;
  /// Whether a call of a weak symbol that is missing does nothing, where a jump would run on.
  bool skips_weak_calls;
  /// Whether later passes read a call's operands to see which registers it touches.
  bool calls_declare_effects;
};

class Target {
 public:
  /// Null if the proof does not know the instruction set.
  static const Rules* rules_for(const llvm::Triple& triple);

  /// Ends the process if LLVM lacks a register that the rules name.
  Target(const Rules& its_rules, const llvm::TargetRegisterInfo& registers);

  /// 0 if there is none. Letter case does not count.
  [[nodiscard]] unsigned named(llvm::StringRef name) const;
  [[nodiscard]] llvm::StringRef name_of(unsigned number) const { return info.getName(number); }
  /// Empty for register 0.
  [[nodiscard]] llvm::ArrayRef<unsigned> units(unsigned number) const { return units_[number]; }
  [[nodiscard]] Units no_units() const { return Units(info.getNumRegUnits()); }
  void add(Units& set, unsigned number) const;
  void remove(Units& set, unsigned number) const;
  [[nodiscard]] bool overlaps(const Units& set, unsigned number) const;
  /// The general register that it is a part of, or else itself.
  [[nodiscard]] unsigned whole(unsigned number) const { return wholes_[number]; }
  /// The same for a unit.
  [[nodiscard]] unsigned owner(unsigned unit) const { return owners_[unit]; }
  /// Whether it is a general register, or a part of one.
  [[nodiscard]] bool is_general(unsigned number) const { return general_[number]; }
  /// Whether these are the same part of two general registers.
  [[nodiscard]] bool are_alike(unsigned one, unsigned other) const;
  /// What a call with this mask preserves.
  [[nodiscard]] const Units& preserved(const uint32_t* mask) const;
  [[nodiscard]] bool calls_push() const { return link == 0; }

  const Rules& rules;
  const llvm::TargetRegisterInfo& info;
  unsigned stack_pointer;
  unsigned link;
  unsigned program_counter;
  unsigned block_state;
  unsigned shadow_pointer;
  std::vector<unsigned> lost_in_call;
  std::vector<unsigned> lost_in_jump;
  std::vector<unsigned> results;

 private:
  std::vector<llvm::SmallVector<unsigned, 4>> units_;
  std::vector<unsigned> wholes_;
  std::vector<unsigned> owners_;
  llvm::BitVector general_;
  mutable std::map<std::vector<uint32_t>, Units> masks_;
};

/// libgcc's shared prologue and epilogue on RISC-V.
inline constexpr llvm::StringLiteral kSaveHelper = "__riscv_save_";
inline constexpr llvm::StringLiteral kRestoreHelper = "__riscv_restore_";

}  // namespace optswarm::proof
