#include "worker/machine/late_passes.h"

#include <llvm/CodeGen/LiveIntervals.h>
#include <llvm/CodeGen/LiveRegMatrix.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/VirtRegMap.h>

#include "worker/machine/block_order.h"
#include "worker/machine/function_order.h"
#include "worker/machine/outliner.h"
#include "worker/machine/registers.h"
#include "worker/machine/shared_frames.h"

namespace optswarm::machine {
namespace {

bool asks_for(const llvm::MachineFunction& function, llvm::StringRef pass) {
  return function.getFunction().hasFnAttribute(pass) && !function.hasInlineAsm() &&
         !function.exposesReturnsTwice() && isa_of(function) != Isa::kOther;
}

struct OrderBlocks final : llvm::MachineFunctionPass {
  static inline char id = 0;
  OrderBlocks() : MachineFunctionPass(id) {}
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    return asks_for(function, kOrderBlocks) && order_blocks(function);
  }
};

struct ChooseRegisters final : llvm::MachineFunctionPass {
#if LLVM_VERSION_MAJOR >= 20
  using Matrix = llvm::LiveRegMatrixWrapperLegacy;
  using Map = llvm::VirtRegMapWrapperLegacy;
  llvm::LiveRegMatrix& matrix() { return getAnalysis<Matrix>().getLRM(); }
  llvm::VirtRegMap& map() { return getAnalysis<Map>().getVRM(); }
#else
  using Matrix = llvm::LiveRegMatrix;
  using Map = llvm::VirtRegMap;
  Matrix& matrix() { return getAnalysis<Matrix>(); }
  Map& map() { return getAnalysis<Map>(); }
#endif
  static inline char id = 0;
  ChooseRegisters() : MachineFunctionPass(id) {}
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.addRequired<llvm::LiveIntervalsWrapperPass>().addRequired<Map>().addRequired<Matrix>();
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (asks_for(function, kChooseRegisters))
      choose_registers(function, getAnalysis<llvm::LiveIntervalsWrapperPass>().getLIS(), map(),
                       matrix());
    return false;
  }
};

struct AcrossFunctions final : llvm::ModulePass {
  static inline char id = 0;
  AcrossFunctions() : ModulePass(id) {}
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.addRequired<llvm::MachineModuleInfoWrapperPass>().setPreservesAll();
  }
  bool runOnModule(llvm::Module& module) override {
    llvm::MachineModuleInfo& code = getAnalysis<llvm::MachineModuleInfoWrapperPass>().getMMI();
    const auto those_for = [&](llvm::StringRef pass) {
      Functions functions;
      for (const llvm::Function& function : module) {
        llvm::MachineFunction* compiled = code.getMachineFunction(function);
        if (compiled != nullptr && asks_for(*compiled, pass)) functions.push_back(compiled);
      }
      return functions;
    };
    Stubs stubs(module, code);
    share_frames(those_for(kShareFrames), stubs);
    // Where calls are shorter nearby, the outliner needs to know what will be near.
    order_functions(those_for(kOrderFunctions));
    if (outline(those_for(kOutline), stubs)) order_functions(those_for(kOrderFunctions));
    return true;
  }
};

}  // namespace

LatePasses::LatePasses(llvm::Module& module) : module_(module) {
  for (llvm::Function& function : module) {
    if (function.hasFnAttribute(kOutline)) function.addFnAttr("nooutline");  // For LLVM's own.
  }
}

bool LatePasses::wants(llvm::StringRef name) const {
  return llvm::any_of(module_, [&](const llvm::Function& one) { return one.hasFnAttribute(name); });
}

void LatePasses::add(llvm::Pass* pass) {
  const llvm::AnalysisID id = pass->getPassID();
  if (id == &llvm::VirtRegRewriterID && wants(kChooseRegisters))
    PassManager::add(new ChooseRegisters);
  if (pass->getPassName().ends_with("Assembly Printer") &&
      (wants(kOutline) || wants(kShareFrames) || wants(kOrderFunctions)))
    PassManager::add(new AcrossFunctions);
  PassManager::add(pass);
  if (id == &llvm::MachineBlockPlacementID && wants(kOrderBlocks))
    PassManager::add(new OrderBlocks);
}

}  // namespace optswarm::machine
