// Which registers make an instruction shorter.
#pragma once

#include <array>
#include <optional>

#include "worker/machine/instructions.h"

namespace optswarm::machine {

/// The registers that short instructions can name: r0 to r7, x8 to x15, or those without a prefix.
bool is_short_register(Isa isa, unsigned number);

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

/// For an instruction whose registers are still to be put in.
std::optional<ShortForm> short_form(Isa isa, const llvm::MachineInstr& instruction);

}  // namespace optswarm::machine
