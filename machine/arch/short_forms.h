// Which registers make an instruction shorter.
#pragma once

#include <llvm/ADT/StringMap.h>

#include <array>
#include <climits>
#include <optional>

#include "machine/arch/instructions.h"

namespace optswarm::machine {

/// When an instruction is `bytes` shorter. It speaks of up to three registers.
struct ShortForm {
  enum class Needs : uint8_t {
    kShort,
    /// The first is the second, or the third if they commute.
    kSame,
    kBoth,
    kEither
  };
  std::array<llvm::Register, 3> registers{};
  Needs needs = Needs::kShort;
  int bytes = 2;
  bool commutes = false;
};

/// A copy vanishes if its two registers are the same.
ShortForm form_of_copy(const llvm::MachineInstr& copy, int bytes);

/// The short forms of a target whose instructions are two or four bytes long.
class ShortFormTable {
 public:
  /// Holds for these opcodes if their constant is a multiple of `step` from `least` to `most`.
  struct Rule {
    const char* opcodes;
    ShortForm::Needs needs;
    int least = INT_MIN;
    int most = INT_MAX;
    int step = 1;
  };
  /// An instruction's registers up to its first constant.
  struct Operands {
    ShortForm form;
    int64_t constant = 0;
    /// One of them is a place in the frame, or a constant among the code.
    bool has_slot = false;
  };

  /// The first rule that holds counts.
  ShortFormTable(std::initializer_list<Rule> rules);

  /// Nothing if no rule names its opcode, or if it has an operand of another kind.
  [[nodiscard]] std::optional<Operands> operands_of(const llvm::MachineInstr& instruction) const;
  [[nodiscard]] std::optional<ShortForm> form_of(llvm::StringRef opcode, Operands operands) const;

 private:
  llvm::StringMap<std::vector<Rule>> rules_;
};

}  // namespace optswarm::machine
