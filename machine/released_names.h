// What release 4cf665b called these. Its headers' paths include this, and optswarm itself does not.
#pragma once

#include "machine/conventions.h"

namespace optswarm::machine {

using Ruler = Sizes;
using Way = StubKind;
using Freedom = ConventionLimits;
using Freedoms = ConventionAnalysis;

enum class Isa : uint8_t { kOther, kX86, kThumb2, kRiscV };

inline const Architecture& architecture_of(Isa isa) {
  if (isa == Isa::kX86) return x86();
  return isa == Isa::kThumb2 ? thumb() : riscv();
}

inline Isa isa_of(const llvm::TargetMachine& machine, const llvm::TargetSubtargetInfo& target) {
  for (const Isa isa : {Isa::kX86, Isa::kThumb2, Isa::kRiscV}) {
    if (architecture_for(machine, target) == &architecture_of(isa)) return isa;
  }
  return Isa::kOther;
}

inline Isa isa_of(const llvm::MachineFunction& function) {
  return isa_of(function.getTarget(), function.getSubtarget());
}

inline bool is_short_register(Isa isa, unsigned number) {
  return number / 8 == (isa == Isa::kRiscV ? 1 : 0);
}

inline std::optional<ShortForm> short_form(Isa isa, const llvm::MachineInstr& instruction) {
  return architecture_of(isa).short_form(instruction);
}

}  // namespace optswarm::machine
