#include "machine/arch/architecture.h"

namespace optswarm::machine {
namespace {

using llvm::Triple;

struct Row {
  const Architecture& (*architecture)();
  bool (*covers)(const Triple&);
};

/// The first that covers a triple counts.
constexpr std::array kTable{
    Row{x86, [](const Triple& triple) { return triple.isX86(); }},
    Row{thumb_v6m,
        [](const Triple& triple) { return triple.getSubArch() == Triple::ARMSubArch_v6m; }},
    Row{thumb_v8m_baseline,
        [](const Triple& triple) {
          return triple.getSubArch() == Triple::ARMSubArch_v8m_baseline;
        }},
    Row{aarch64, [](const Triple& triple) { return triple.getArch() == Triple::aarch64; }},
    Row{thumb, [](const Triple& triple) { return triple.isThumb() || triple.isARM(); }},
    Row{riscv, [](const Triple& triple) { return triple.isRISCV(); }},
};

}  // namespace

const Architecture* architecture_for(const Triple& triple) {
  for (const Row& row : kTable) {
    if (row.covers(triple)) return &row.architecture();
  }
  return nullptr;
}

const Architecture* architecture_for(const llvm::TargetMachine& machine,
                                     const llvm::TargetSubtargetInfo& target) {
  const Triple& triple = machine.getTargetTriple();
  const Architecture* found = architecture_for(triple);
  // The proof reads only such files.
  return found != nullptr && triple.isOSBinFormatELF() && triple.isLittleEndian() &&
                 machine.getCodeModel() != llvm::CodeModel::Large && found->takes(triple, target)
             ? found
             : nullptr;
}

bool has_architecture(const llvm::MachineFunction& function) {
  return architecture_for(function.getTarget(), function.getSubtarget()) != nullptr;
}

const Architecture& architecture_of(const llvm::MachineFunction& function) {
  const Triple& triple = function.getTarget().getTargetTriple();
  const Architecture* found = architecture_for(triple);
  if (found == nullptr)
    llvm::report_fatal_error("optswarm has no passes on machine code for " + triple.getArchName());
  return *found;
}

std::string reserving(const RegisterNames& names) {
  std::string features;
  for (const std::string& name : names) features += ",+reserve-" + name;
  return features;
}

}  // namespace optswarm::machine
