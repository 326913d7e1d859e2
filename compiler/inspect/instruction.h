// What an instruction does to the stack pointer, to saved registers and to the flow of control.
// LLVM's disassembler gives its text, and an InstructionSet reads that.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace optswarm::inspect {

/// Registers have their DWARF numbers, except as InstructionSet::float_shift says.
inline constexpr int kRegisters = 64;
inline constexpr int kNoRegister = -1;
inline constexpr int kFirstFloat = 40;
using Registers = uint64_t;

constexpr Registers only(int number) { return Registers{1} << number; }
constexpr Registers span(int first, int last) { return (only(last) << 1) - only(first); }

/// A part of an instruction. An operand that is kNoRegister counts as zero.
struct Step {
  enum class Kind : uint8_t {
    /// to = a + b + constant
    kAdd,
    /// to = a - b
    kSubtract,
    /// to = (a << constant) + b
    kShift,
    /// to = a, rounded down to a multiple of `constant`
    kAlign,
    /// to = the low 16 bits of a, plus constant
    kSetUpper,
    /// to = the word of the file at `constant`
    kLiteral,
    /// Between `to` and the word at a + constant.
    kLoad,
    kStore,
  };
  Kind kind;
  int to;
  int a = kNoRegister;
  int b = kNoRegister;
  int64_t constant = 0;
};

struct Instruction {
  /// kTable jumps to some place of its own function.
  enum class Flow : uint8_t { kNext, kJump, kCall, kReturn, kTable, kTrap };
  static constexpr int kAlways = 14;

  [[nodiscard]] uint64_t end() const { return address + size; }
  void add(int to, int from, int64_t constant) {
    steps.push_back({Step::Kind::kAdd, to, from, kNoRegister, constant});
  }
  /// It does nothing for a register that is not followed.
  void transfer(bool loads, int number, int base, int64_t offset);

  uint64_t address = 0;
  uint64_t size = 0;
  Flow flow = Flow::kNext;
  /// Arm's condition for all of it. The opposite one differs in the lowest bit.
  int condition = kAlways;
  /// A jump that may also go on to the next instruction.
  bool branches = false;
  /// It leads to `target`, plus what `via` holds if `is_indirect`; that may be kNoRegister.
  bool is_indirect = false;
  int via = kNoRegister;
  uint64_t target = 0;
  /// Where a call leaves its return address.
  int link = kNoRegister;
  std::vector<Step> steps{};
  /// All that it writes. What no step explains is unknown afterwards.
  Registers writes = 0;
  bool is_padding = false;
  bool ends_interrupt = false;
  bool signs_return_address = false;
};

struct Operand {
  std::string word{};
  /// Of a whole register that is followed.
  int number = kNoRegister;
  bool is_constant = false;
  int64_t constant = 0;
  /// It is part of an address, or of a list of registers.
  bool in_address = false;
  bool in_list = false;
};

struct Text {
  /// Registers are still to be numbered.
  static Text parse(std::string_view printed);

  [[nodiscard]] bool is(std::initializer_list<std::string_view> names) const;
  /// A letter for each operand: r for a register that is followed, c for a constant, w for another
  /// word; and in upper case within an address.
  [[nodiscard]] std::string shape() const;
  [[nodiscard]] int number(size_t place) const { return operands.at(place).number; }
  [[nodiscard]] int64_t constant(size_t place) const { return operands.at(place).constant; }
  /// Takes the destination of a jump or a call from the last operand.
  void aim(Instruction& instruction, Instruction::Flow flow) const;

  /// Without its condition, and without ".w".
  std::string mnemonic{};
  std::vector<Operand> operands{};
  std::string printed{};
};

struct InstructionSet {
  /// Fills in the flow and the steps. The rest of `instruction` is set.
  void (*read)(const Text& text, Instruction& instruction);
  int word;
  int stack_pointer;
  /// Where a function finds its return address.
  int link;
  /// A register from kFirstFloat on has a DWARF number that is larger by this.
  int float_shift;
  Registers preserved;
  /// What any call may overwrite.
  Registers scratch;
  /// The bytes that a call pushes.
  int pushed;
};

/// Each in the file of its name. Arm's is for Thumb too.
const InstructionSet& arm();
const InstructionSet& aarch64();
const InstructionSet& riscv(int word);
const InstructionSet& x86();

/// For Arm and AArch64: `[base, #n]`, `[base, #n]!` or `[base], #n`, after the registers that move.
/// With a `width` of 0, only the base's change is of interest.
void read_indexed(const Text& text, bool loads, int width, Instruction& instruction);

}  // namespace optswarm::inspect
