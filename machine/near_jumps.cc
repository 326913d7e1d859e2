#include "machine/near_jumps.h"

#include <llvm/CodeGen/MachineConstantPool.h>
#include <llvm/IR/Module.h>

namespace optswarm::machine {
namespace {

constexpr int kWord = 4;

/// With the padding before it and before its literals. It is aligned no more than its callee.
int at_most(int bytes, const llvm::MachineFunction& callee) {
  return bytes + std::max(kWord, static_cast<int>(alignment_of(callee).value()));
}

}  // namespace

NearJumps::NearJumps(const Functions& functions) {
  const auto packing = architecture_of(*functions.front()).packing();
  if (!packing || packing->near_only.empty()) return;
  jump_ = packing->near_only;
  // What the linker must retain has a section of its own.
  llvm::SmallVector<llvm::GlobalValue*> retained;
  llvm::collectUsedGlobalVariables(*functions.front()->getFunction().getParent(), retained,
                                   /*CompilerUsed=*/false);
  for (llvm::MachineFunction* function : functions) {
    const llvm::Function* source = &function->getFunction();
    if (is_packed(source) && !llvm::is_contained(retained, source)) homes_[source] = function;
  }
  const Sizes sizes(*functions.front());
  for (const llvm::MachineFunction* function : functions) {
    if (last_of(*function) == function) continue;
    int bytes = kWord * static_cast<int>(function->getConstantPool()->getConstants().size());
    for (const llvm::MachineInstr& one : function->front()) bytes += sizes.bytes(one);
    take(*function, bytes);
  }
}

bool NearJumps::binds(const llvm::MachineInstr& call) const {
  return !jump_.empty() && architecture_of(*call.getMF()).tail_call_for(call) == jump_;
}

const llvm::MachineFunction* NearJumps::last_of(const llvm::MachineFunction& home) const {
  const llvm::MachineBasicBlock& block = home.front();
  const llvm::MachineFunction* next =
      !block.empty() && name_of(block.back()) == jump_ ? home_for(block.back()) : nullptr;
  return next != nullptr ? last_of(*next) : &home;
}

bool NearJumps::has_room(const llvm::MachineFunction& home, int bytes) const {
  const llvm::MachineFunction* last = last_of(home);
  return at_most(taken_.lookup(last) + at_most(bytes, *last), *last) <= kNear;
}

void NearJumps::take(const llvm::MachineFunction& home, int bytes) {
  const llvm::MachineFunction* last = last_of(home);
  taken_[last] += at_most(bytes, *last);
}

}  // namespace optswarm::machine
