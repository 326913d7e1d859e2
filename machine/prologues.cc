#include "machine/prologues.h"

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/Target/TargetMachine.h>

#include "machine/arch/architecture.h"

namespace optswarm::machine {
namespace {

bool is_unfit(const llvm::MachineBasicBlock& block) {
  const llvm::MachineFunction& function = *block.getParent();
  if (function.getFunction().needsUnwindTableEntry() &&
      !architecture_of(function).unwinds_late_prologue())
    return true;
  const llvm::TargetRegisterInfo& info = *function.getSubtarget().getRegisterInfo();
  return llvm::any_of(architecture_of(function).prologue_scratch(function),
                      [&](llvm::StringRef name) {
                        return llvm::any_of(block.liveins(), [&](const auto& live) {
                          return info.regsOverlap(live.PhysReg, register_named(function, name));
                        });
                      });
}

}  // namespace

void place_prologue_safely(llvm::MachineFunction& function) {
  if (architecture_for(function.getTarget().getTargetTriple()) == nullptr) return;
  llvm::MachineFrameInfo& frame = function.getFrameInfo();
#if LLVM_VERSION_MAJOR >= 22
  if (llvm::any_of(frame.getSavePoints(),
                   [](const auto& point) { return is_unfit(*point.first); })) {
    frame.clearSavePoints();
    frame.clearRestorePoints();
  }
#else
  if (frame.getSavePoint() != nullptr && is_unfit(*frame.getSavePoint())) {
    frame.setSavePoint(nullptr);
    frame.setRestorePoint(nullptr);
  }
#endif
}

}  // namespace optswarm::machine
