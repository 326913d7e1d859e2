#include "machine/names.h"

#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/PassRegistry.h>

#include <set>

#include "system/error.h"

namespace optswarm::machine {

void require_names(const llvm::TargetMachine& machine, const Names& names) {
  const auto require = [&](const char* kind, llvm::StringRef list, const auto& has) {
    for (const llvm::StringRef name : llvm::split(list, ' ')) {
      if (name.empty() || llvm::any_of(llvm::split(name, '|'), has)) continue;
      fail(
          "LLVM {} has no {} \"{}\" for {}, which optswarm's passes on machine code rely on\n"
          "  use an optswarm that was built for this LLVM",
          LLVM_VERSION_STRING, kind, name.str(), machine.getTargetTriple().getArchName().str());
    }
  };
  const llvm::MCInstrInfo& opcodes = *machine.getMCInstrInfo();
  require("opcode", names.opcodes, [&](llvm::StringRef name) {
    return llvm::any_of(llvm::seq(opcodes.getNumOpcodes()),
                        [&](unsigned one) { return opcodes.getName(one) == name; });
  });
  const llvm::MCRegisterInfo& registers = *machine.getMCRegisterInfo();
  require("register", names.registers, [&](llvm::StringRef name) {
    return llvm::any_of(llvm::seq(registers.getNumRegs()),
                        [&](unsigned one) { return name == registers.getName(one); });
  });
  require("feature", names.features, [&](llvm::StringRef name) {
    return llvm::any_of(machine.getMCSubtargetInfo()->getAllProcessorFeatures(),
                        [&](const llvm::SubtargetFeatureKV& one) { return name == one.Key; });
  });
  require("pass", names.passes, [](llvm::StringRef name) {
    return llvm::PassRegistry::getPassRegistry()->getPassInfo(name) != nullptr;
  });
}

void require_names(const llvm::TargetMachine& machine) {
  static thread_local std::set<const llvm::Target*> complete;
  if (complete.contains(&machine.getTarget())) return;
  if (const Architecture* architecture = architecture_for(machine.getTargetTriple()))
    require_names(machine, architecture->names());
  complete.insert(&machine.getTarget());
}

}  // namespace optswarm::machine
