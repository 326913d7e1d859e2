#include "machine/late_passes.h"

#include <llvm/CodeGen/LiveIntervals.h>
#include <llvm/CodeGen/LiveRegMatrix.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/VirtRegMap.h>
#include <llvm/PassInfo.h>

#include "machine/arguments.h"
#include "machine/block_order.h"
#include "machine/conventions.h"
#include "machine/debug_directives.h"
#include "machine/debug_info.h"
#include "machine/function_order.h"
#include "machine/joining.h"
#include "machine/likeness.h"
#include "machine/literals.h"
#include "machine/outliner.h"
#include "machine/packing.h"
#include "machine/prologues.h"
#include "machine/registers.h"
#include "machine/reserved.h"
#include "machine/rewriting.h"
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

/// A pass on one function, whose work an observer may see.
template <class Self>
struct Observed : llvm::MachineFunctionPass {
  static inline char id = 0;
  // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): `Self` only gives each pass its id.
  explicit Observed(Observer* by) : MachineFunctionPass(id), observer(by) {}

  void observe(const Scene& scene, llvm::function_ref<void()> work) const {
    if (observer != nullptr) observer->before(scene);
    work();
    if (observer != nullptr) observer->after(scene);
  }

  Observer* observer;
};

struct FollowConventions final : Observed<FollowConventions> {
  using Observed::Observed;
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    observe({Step::kConventions, {&function}}, [&] { follow_conventions(function); });
    return true;
  }
};

/// An argument in a preserved register is not saved unless the function writes that register. So it
/// has to outlive its last use, which LLVM would else turn into Thumb's `stm r5!`.
struct KeepArguments final : llvm::MachineFunctionPass {
  static inline char id = 0;
  KeepArguments() : MachineFunctionPass(id) {}
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (!function.getFunction().hasFnAttribute(kConvention) ||
        architecture_of(function).calls_push())
      return false;
    const llvm::BitVector unsaved = function.getFrameInfo().getPristineRegs(function);
    const llvm::TargetRegisterInfo* info = function.getSubtarget().getRegisterInfo();
    for (const llvm::StringRef name : architecture_of(function).argument_registers()) {
      const llvm::MCRegister kept = register_named(function, name);
      if (!unsaved[kept.id()] || !function.getRegInfo().isLiveIn(kept)) continue;
      for (llvm::MachineBasicBlock& block : function) {
        for (llvm::MachineInstr& one : block) {
          one.clearRegisterKills(kept, info);
          if (one.isReturn())
            llvm::MachineInstrBuilder(function, one).addReg(kept, llvm::RegState::Implicit);
        }
      }
    }
    return true;
  }
};

struct GuardPrologue final : Observed<GuardPrologue> {
  using Observed::Observed;
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (!has_choices(function.getFunction())) return false;
    if (is_guarded(function.getFunction())) place_prologue_safely(function);
    check_frame_spares_arguments(function);
    if (observer != nullptr) observer->before({Step::kFrame, {&function}});
    return false;
  }
};

struct ShowFrame final : Observed<ShowFrame> {
  using Observed::Observed;
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (has_choices(function.getFunction())) observer->after({Step::kFrame, {&function}});
    return false;
  }
};

struct KeepCallSites final : Observed<KeepCallSites> {
  KeepCallSites(Observer* by, bool outlined) : Observed(by), has_stubs(outlined) {}
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    observe({Step::kCallSites, {&function}}, [&] {
      if (has_stubs && is_guarded(function.getFunction())) keep_call_sites(function);
    });
    end_variables_at_shared_epilogues(function);
    return false;
  }
  bool has_stubs;
};

struct OrderBlocks final : Observed<OrderBlocks> {
  using Observed::Observed;
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    bool changed = false;
    if (asks_for(function, kOrderBlocks))
      observe({Step::kBlockOrder, {&function}}, [&] { changed = order_blocks(function); });
    return changed;
  }
};

struct ChooseRegisters final : Observed<ChooseRegisters> {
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
  using Observed::Observed;
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.addRequired<llvm::LiveIntervalsWrapperPass>().addRequired<Map>().addRequired<Matrix>();
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (!asks_for(function, kChooseRegisters)) return false;
    observe({Step::kRegisters, {&function}, &map()}, [&] {
      choose_registers(function, getAnalysis<llvm::LiveIntervalsWrapperPass>().getLIS(), map(),
                       matrix());
    });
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
  /// `step` is one from kArranging to kLiterals.
  AcrossFunctions(Step step, Observer* observer)
      : ModulePass(id), step_(step), observer_(observer) {}

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.addRequired<llvm::MachineModuleInfoWrapperPass>().setPreservesAll();
  }

  bool runOnModule(llvm::Module& module) override {
    if (step_ == Step::kRewriting) rewrite(those_for(kRewrite, module));
    if (step_ == Step::kArranging) arrange(those_for(kMakeAlike, module));
    if (step_ == Step::kSharing) across(module, [&] { share(module); });
    if (step_ == Step::kPacking) across(module, [&] { order(module); });
    if (step_ == Step::kLiterals)
      across(module, [&] { share_literals(those_for(kOrderFunctions, module)); });
    return true;
  }

 private:
  /// The work may add functions.
  void across(const llvm::Module& module, llvm::function_ref<void()> work) {
    if (observer_ != nullptr) observer_->before({step_, all_of(module)});
    work();
    if (observer_ != nullptr) observer_->after({step_, all_of(module)});
  }

  void observe(Scene scene, llvm::function_ref<void(Scene&)> work) const {
    if (observer_ != nullptr) observer_->before(scene);
    work(scene);
    if (observer_ != nullptr) observer_->after(scene);
  }

  void rewrite(const Functions& open) const {
    Rewriting rewriting(open);
    observe({Step::kArranging, open}, [&](Scene& /*scene*/) { rewriting.gather(); });
    observe({Step::kRewriting, open},
            [&](Scene& scene) { scene.replacements = rewriting.rewrite(); });
  }

  void arrange(const Functions& open) const {
    if (open.empty()) return;
    observe({Step::kArranging, open}, [&](Scene& /*scene*/) {
      line_up_arguments(open);
      make_alike(open);
    });
  }

  void order(const llvm::Module& module) {
    put_in_joined_section(those_for(kJoinUnwinding, module));
    const Functions all = those_for(kOrderFunctions, module);
    if (!all.empty() && architecture_of(*all.front()).packing()) {
      put_in_order(all, pack(all));
    } else {
      order_functions(all);
    }
  }

  void share(llvm::Module& module) {
    Stubs stubs(module, code());
    share_frames(those_for(kShareFrames, module), stubs);
    const Functions open = those_for(kOutline, module);
    if (open.empty()) return;
    if (those_for(kMakeAlike, module).empty()) line_up_arguments(open);
    // Where calls are shorter nearby, the outliner needs to know what will be near.
    order_functions(those_for(kOrderFunctions, module));
    for (int round = 0; round < kOutliningRounds; ++round) {
      if (!outline(those_for(kOutline, module), stubs)) break;
    }
  }

  llvm::MachineModuleInfo& code() {
    return getAnalysis<llvm::MachineModuleInfoWrapperPass>().getMMI();
  }

  Functions all_of(const llvm::Module& module) {
    Functions functions;
    for (const llvm::Function& function : module) {
      if (llvm::MachineFunction* compiled = code().getMachineFunction(function))
        functions.push_back(compiled);
    }
    return functions;
  }

  Functions those_for(llvm::StringRef pass, const llvm::Module& module) {
    Functions functions = all_of(module);
    std::erase_if(functions, [&](const auto* function) { return !asks_for(*function, pass); });
    return functions;
  }

  static inline char id = 0;
  Step step_;
  Observer* observer_;
};

}  // namespace

LatePasses::LatePasses(const llvm::Module& module, Observer* observer)
    : module_(module), observer_(observer), has_choices_(llvm::any_of(module, has_choices)) {
  if (const Architecture* architecture = architecture_for(llvm::Triple(module.getTargetTriple())))
    fixing_pass_ = architecture->fixing_pass();
}

bool LatePasses::wants(llvm::StringRef name) const {
  return llvm::any_of(module_, [&](const llvm::Function& one) { return one.hasFnAttribute(name); });
}

void LatePasses::add(llvm::Pass* pass) {
  const llvm::AnalysisID id = pass->getPassID();
  if (id == &llvm::VirtRegRewriterID && wants(kChooseRegisters))
    PassManager::add(new ChooseRegisters(observer_));
  if (id == &llvm::PrologEpilogCodeInserterID && has_choices_)
    PassManager::add(new GuardPrologue(observer_));
  const bool prints = pass->getPassName().ends_with("Assembly Printer");
  const bool fixes = !fixing_pass_.empty() && is_registered_as(*pass, fixing_pass_);
  const bool shares = (prints || fixes) && !is_fixed_;
  if (shares && wants(kRewrite)) PassManager::add(new AcrossFunctions(Step::kRewriting, observer_));
  if (shares && wants(kMakeAlike) && wants(kOutline))
    PassManager::add(new AcrossFunctions(Step::kArranging, observer_));
  if (shares && (wants(kOutline) || wants(kShareFrames)))
    PassManager::add(new AcrossFunctions(Step::kSharing, observer_));
  if (prints && (wants(kOrderFunctions) || wants(kJoinUnwinding)))
    PassManager::add(new AcrossFunctions(Step::kPacking, observer_));
  if (prints && wants(kShareLiterals))
    PassManager::add(new AcrossFunctions(Step::kLiterals, observer_));
  if (prints && (wants(kOutline) || observer_ != nullptr))
    PassManager::add(new KeepCallSites(observer_, wants(kOutline)));
  if (prints && observer_ != nullptr) {
    if (llvm::Pass* last = observer_->pass_before(*pass)) PassManager::add(last);
  }
  if (is_registered_as(*pass, "machine-outliner") && wants(kOutline))
    PassManager::add(new ClaimForOutlining);
  PassManager::add(pass);
  if (id == &llvm::FinalizeISelID && wants(kConvention))
    PassManager::add(new FollowConventions(observer_));
  if (id == &llvm::PrologEpilogCodeInserterID && has_choices_ && observer_ != nullptr)
    PassManager::add(new ShowFrame(observer_));
  if (id == &llvm::PrologEpilogCodeInserterID && has_choices_)
    PassManager::add(drop_debug_directives());
  if (id == &llvm::PrologEpilogCodeInserterID && wants(kConvention))
    PassManager::add(new KeepArguments);
  if (id == &llvm::MachineBlockPlacementID && wants(kOrderBlocks))
    PassManager::add(new OrderBlocks(observer_));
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
