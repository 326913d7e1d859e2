#include "machine/late_passes.h"

#include <llvm/CodeGen/LiveIntervals.h>
#include <llvm/CodeGen/LiveRegMatrix.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/VirtRegMap.h>
#include <llvm/PassInfo.h>

#include "machine/arguments.h"
#include "machine/block_order.h"
#include "machine/conventions.h"
#include "machine/function_order.h"
#include "machine/outliner.h"
#include "machine/packing.h"
#include "machine/prologues.h"
#include "machine/registers.h"
#include "machine/reserved.h"
#include "machine/shared_frames.h"
#include "system/error.h"

namespace optswarm::machine {
namespace {

/// A later round finds the repeats that end in a call of an earlier round's stub.
constexpr int kOutliningRounds = 3;

bool asks_for(const llvm::MachineFunction& function, llvm::StringRef pass) {
  return function.getFunction().hasFnAttribute(pass) && !function.hasInlineAsm() &&
         !function.exposesReturnsTwice() && has_architecture(function);
}

bool is_registered_as(const llvm::Pass& pass, llvm::StringRef name) {
  const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass.getPassID());
  return info != nullptr && info->getPassArgument() == name;
}

struct FollowConventions final : llvm::MachineFunctionPass {
  static inline char id = 0;
  FollowConventions() : MachineFunctionPass(id) {}
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    follow_conventions(function);
    return true;
  }
};

struct GuardPrologue final : llvm::MachineFunctionPass {
  static inline char id = 0;
  GuardPrologue() : MachineFunctionPass(id) {}
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (!has_choices(function.getFunction())) return false;
    place_prologue_safely(function);
    check_frame_spares_arguments(function);
    return false;
  }
};

struct KeepCallSites final : llvm::MachineFunctionPass {
  static inline char id = 0;
  KeepCallSites() : MachineFunctionPass(id) {}
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    keep_call_sites(function);
    return false;
  }
};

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

/// Keeps LLVM's outliner from the functions that ours will take.
struct ClaimForOutlining final : llvm::MachineFunctionPass {
  static inline char id = 0;
  ClaimForOutlining() : MachineFunctionPass(id) {}
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (asks_for(function, kOutline) && can_outline(function))
      function.getFunction().addFnAttr("nooutline");
    return false;
  }
};

/// A pass over the machine code of all functions at once.
class AcrossFunctions final : public llvm::ModulePass {
 public:
  enum class Job : uint8_t { kShare, kOrder };
  explicit AcrossFunctions(Job job) : ModulePass(id), job_(job) {}

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.addRequired<llvm::MachineModuleInfoWrapperPass>().setPreservesAll();
  }

  bool runOnModule(llvm::Module& module) override {
    if (job_ == Job::kOrder) {
      const Functions all = those_for(kOrderFunctions, module);
      if (!all.empty() && architecture_of(*all.front()).packing()) {
        put_in_order(all, pack(all));
      } else {
        order_functions(all);
      }
      return true;
    }
    Stubs stubs(module, code());
    share_frames(those_for(kShareFrames, module), stubs);
    const Functions open = those_for(kOutline, module);
    if (open.empty()) return true;
    line_up_arguments(open);
    // Where calls are shorter nearby, the outliner needs to know what will be near.
    order_functions(those_for(kOrderFunctions, module));
    for (int round = 0; round < kOutliningRounds; ++round) {
      if (!outline(those_for(kOutline, module), stubs)) break;
    }
    return true;
  }

 private:
  llvm::MachineModuleInfo& code() {
    return getAnalysis<llvm::MachineModuleInfoWrapperPass>().getMMI();
  }

  Functions those_for(llvm::StringRef pass, const llvm::Module& module) {
    Functions functions;
    for (const llvm::Function& function : module) {
      llvm::MachineFunction* compiled = code().getMachineFunction(function);
      if (compiled != nullptr && asks_for(*compiled, pass)) functions.push_back(compiled);
    }
    return functions;
  }

  static inline char id = 0;
  Job job_;
};

}  // namespace

LatePasses::LatePasses(const llvm::Module& module)
    : module_(module), has_choices_(llvm::any_of(module, has_choices)) {
  if (const Architecture* architecture = architecture_for(llvm::Triple(module.getTargetTriple())))
    fixing_pass_ = architecture->fixing_pass();
}

bool LatePasses::wants(llvm::StringRef name) const {
  return llvm::any_of(module_, [&](const llvm::Function& one) { return one.hasFnAttribute(name); });
}

void LatePasses::add(llvm::Pass* pass) {
  const llvm::AnalysisID id = pass->getPassID();
  if (id == &llvm::VirtRegRewriterID && wants(kChooseRegisters))
    PassManager::add(new ChooseRegisters);
  if (id == &llvm::PrologEpilogCodeInserterID && has_choices_) PassManager::add(new GuardPrologue);
  const bool prints = pass->getPassName().ends_with("Assembly Printer");
  const bool fixes = !fixing_pass_.empty() && is_registered_as(*pass, fixing_pass_);
  if ((prints || fixes) && !is_fixed_ && (wants(kOutline) || wants(kShareFrames)))
    PassManager::add(new AcrossFunctions(AcrossFunctions::Job::kShare));
  if (prints && wants(kOrderFunctions))
    PassManager::add(new AcrossFunctions(AcrossFunctions::Job::kOrder));
  if (prints && wants(kOutline)) PassManager::add(new KeepCallSites);
  if (is_registered_as(*pass, "machine-outliner") && wants(kOutline))
    PassManager::add(new ClaimForOutlining);
  PassManager::add(pass);
  if (id == &llvm::FinalizeISelID && wants(kConvention)) PassManager::add(new FollowConventions);
  if (id == &llvm::MachineBlockPlacementID && wants(kOrderBlocks))
    PassManager::add(new OrderBlocks);
  selected_ |= id == &llvm::FinalizeISelID;
  has_prologues_ |= id == &llvm::PrologEpilogCodeInserterID;
  is_fixed_ |= fixes;
  has_printer_ |= prints;
}

void LatePasses::require_places(const llvm::Triple& triple) const {
  if (!has_choices_ || architecture_for(triple) == nullptr) return;
  for (const auto& [found, name] :
       {std::pair(selected_, "finalize-isel"), std::pair(has_prologues_, "prologepilog"),
        std::pair(is_fixed_ || fixing_pass_.empty(), fixing_pass_.data()),
        std::pair(has_printer_, "Assembly Printer")}) {
    if (found) continue;
    fail(
        "LLVM {} runs no pass \"{}\" for {}, by which optswarm's own passes find their place\n"
        "  use an optswarm that was built for this LLVM",
        LLVM_VERSION_STRING, name, triple.getArchName().str());
  }
}

}  // namespace optswarm::machine
