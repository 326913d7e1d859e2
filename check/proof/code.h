// A copy of a function's machine code as plain data, so that it can be held against what a pass
// makes of it. It points into the module and the target, and must not outlive either.
#pragma once

#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/Support/StringSaver.h>

#include <string>
#include <vector>

#include "check/proof/rows.h"

namespace optswarm::proof {

struct Operand {
  /// kLiteral is a constant of the pool that is known by its value. kLocal is all that has a
  /// meaning only in its own function, such as any other constant of its pool.
  enum class Kind : uint8_t {
    kRegister,
    kNumber,
    kSymbol,
    kLabel,
    kBlock,
    kMask,
    kLiteral,
    kLocal
  };

  Kind kind = Kind::kLocal;
  bool is_def = false;
  bool is_implicit = false;
  /// The value that it reads does not matter.
  bool is_undef = false;
  /// It is written before the other operands are read.
  bool is_early = false;
  bool is_predicate = false;
  /// The target's flags; or of a register, the index of its part.
  unsigned flags = 0;
  /// A register, a constant, a symbol's offset, a block's number, or a hash of anything else.
  int64_t number = 0;
  /// A symbol's name, of which there is one copy; a label; a literal's constant, of which there is
  /// one too; or the Units that a mask preserves.
  const void* identity = nullptr;
  /// What a symbol names, or a constant of the pool holds.
  const llvm::Function* function = nullptr;

  [[nodiscard]] unsigned reg() const { return kind == Kind::kRegister ? number : 0; }
  /// 0 unless it is a register of the machine.
  [[nodiscard]] unsigned physical() const { return llvm::Register(reg()).isPhysical() ? reg() : 0; }
  [[nodiscard]] bool is_virtual() const { return llvm::Register(reg()).isVirtual(); }
  [[nodiscard]] bool reads() const { return reg() != 0 && !is_def && !is_undef; }
  [[nodiscard]] bool writes() const { return reg() != 0 && is_def; }
  /// Empty unless it is a symbol.
  [[nodiscard]] llvm::StringRef symbol() const {
    return kind == Kind::kSymbol ? static_cast<const char*>(identity) : "";
  }
  [[nodiscard]] const Units& preserved() const { return *static_cast<const Units*>(identity); }
  /// Whether the assembler would read the same.
  bool operator==(const Operand& other) const {
    return kind == other.kind && is_def == other.is_def && flags == other.flags &&
           number == other.number && identity == other.identity;
  }
};

struct Instruction {
  const llvm::MCInstrDesc* description = nullptr;
  llvm::StringRef name{};
  std::vector<Operand> operands{};
  /// The labels just before and after it.
  const void* label = nullptr;
  const void* end_label = nullptr;
  /// Tells whether a later copy is of the same instruction. It may no longer exist.
  const void* origin = nullptr;
  /// Its place in Code::rows.
  uint32_t row = 0;
  bool in_prologue = false;
  bool in_epilogue = false;
  bool is_predicated = false;
  /// It has effects that LLVM does not describe, or is a part of a bundle.
  bool is_opaque = false;
  /// It is a volatile or atomic access, or may raise a floating-point exception.
  bool is_ordered = false;

  [[nodiscard]] unsigned opcode() const { return description->getOpcode(); }
  [[nodiscard]] bool is_call() const { return description->isCall(); }
  /// A tail call is one too.
  [[nodiscard]] bool is_return() const { return description->isReturn(); }
  [[nodiscard]] bool is_copy() const { return opcode() == llvm::TargetOpcode::COPY; }
  /// Whether its name begins with any of these.
  [[nodiscard]] bool is_among(llvm::ArrayRef<llvm::StringRef> starts) const {
    return llvm::any_of(starts, [&](llvm::StringRef start) { return name.starts_with(start); });
  }
  /// The first operand that is a symbol or a label, or null.
  [[nodiscard]] const Operand* named() const;
  /// Whether it calls or jumps to a symbol that begins so.
  [[nodiscard]] bool goes_to(llvm::StringRef start) const;
  /// Whether the assembler would read the same.
  [[nodiscard]] bool is_spelled_as(const Instruction& other) const;
  /// Whether LLVM's later passes would, too.
  bool operator==(const Instruction& other) const {
    return description == other.description && operands == other.operands && label == other.label &&
           end_label == other.end_label;
  }
};

struct Block {
  int number = 0;
  bool is_landing_pad = false;
  /// By their numbers.
  std::vector<int> successors{};
  std::vector<unsigned> live_in{};
  /// Without those for debuggers.
  std::vector<Instruction> instructions{};
  /// The places in Code::rows for its start and its end.
  uint32_t first_row = 0;
  uint32_t last_row = 0;

  bool operator==(const Block& other) const {
    return number == other.number && successors == other.successors &&
           instructions == other.instructions;
  }
};

struct Code {
  const Target* target = nullptr;
  const llvm::Function* source = nullptr;
  /// It is the `identity` of the operands that name the function.
  llvm::StringRef name{};
  /// In the order of their addresses.
  std::vector<Block> blocks{};
  std::vector<Row> rows{};
  /// What the register allocator may not use, and what the function must preserve.
  Units reserved{};
  Units preserved{};
  /// Those of the latter that its frame has no room for; none until it has a frame.
  Units unsaved{};
  /// The registers in which arguments arrive.
  std::vector<unsigned> arguments{};

  /// For each block's number, its place in `blocks`.
  [[nodiscard]] std::vector<size_t> places() const;
  [[nodiscard]] std::string text_of(const Instruction& instruction) const;
  [[nodiscard]] std::string listing() const;
};

/// Makes the copies for one module.
class CodeReader {
 public:
  /// The proof must know the function's instruction set.
  Code read(const llvm::MachineFunction& function);

 private:
  Instruction read(const llvm::MachineInstr& instruction);
  Operand read(const llvm::MachineOperand& operand, const llvm::MachineFunction& function);
  llvm::StringRef name_of(const llvm::GlobalValue& global);

  std::unique_ptr<Target> target_;
  /// Whether the constants of the function at hand lie among its code.
  bool has_placed_literals_ = false;
  llvm::BumpPtrAllocator memory_;
  llvm::UniqueStringSaver names_{memory_};
  /// Working out a function's reserved units is slow, and few functions differ in them.
  llvm::BitVector reserved_registers_;
  Units reserved_units_;
};

}  // namespace optswarm::proof
