#include "worker/machine/prologues.h"

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/Target/TargetMachine.h>

namespace optswarm::machine {
namespace {

std::vector<const char*> scratch_of(const llvm::MachineFunction& function) {
  const llvm::Triple& triple = function.getTarget().getTargetTriple();
  const bool probes = function.getFunction().hasFnAttribute("probe-stack");
  if (triple.isRISCV() && probes) return {"X5", "X6", "X7"};
  if (triple.isRISCV() && has_feature(function.getSubtarget(), "save-restore")) return {"X5", "X6"};
  if (triple.getArch() == llvm::Triple::x86_64 && probes) return {"R11"};
  return {};
}

bool needs_scratch(const llvm::MachineBasicBlock& block) {
  const llvm::MachineFunction& function = *block.getParent();
  const llvm::TargetRegisterInfo& info = *function.getSubtarget().getRegisterInfo();
  return llvm::any_of(scratch_of(function), [&](const char* name) {
    return llvm::any_of(block.liveins(), [&](const auto& live) {
      return info.regsOverlap(live.PhysReg, register_named(function, name));
    });
  });
}

}  // namespace

void place_prologue_safely(llvm::MachineFunction& function) {
  llvm::MachineFrameInfo& frame = function.getFrameInfo();
#if LLVM_VERSION_MAJOR >= 22
  if (llvm::any_of(frame.getSavePoints(),
                   [](const auto& point) { return needs_scratch(*point.first); })) {
    frame.clearSavePoints();
    frame.clearRestorePoints();
  }
#else
  if (frame.getSavePoint() != nullptr && needs_scratch(*frame.getSavePoint())) {
    frame.setSavePoint(nullptr);
    frame.setRestorePoint(nullptr);
  }
#endif
}

}  // namespace optswarm::machine
