#include "compiler/passes/run_loops.h"

#include <fmt/format.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/ProfDataUtils.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/InductiveRangeCheckElimination.h>
#include <llvm/Transforms/Scalar/LoopBoundSplit.h>
#include <llvm/Transforms/Scalar/LoopFlatten.h>
#include <llvm/Transforms/Scalar/LoopFuse.h>
#include <llvm/Transforms/Scalar/LoopInterchange.h>
#include <llvm/Transforms/Scalar/LoopUnrollAndJamPass.h>
#include <llvm/Transforms/Scalar/LoopVersioningLICM.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/LoopVersioning.h>

#include "compiler/guards/kept.h"
#include "compiler/ir/ir_hash.h"
#include "compiler/passes/profile.h"

namespace optswarm {
namespace {

/// The marks of a module, of a loop, and of a call that stands in Polly's way.
constexpr const char* kHeld = "optswarm.run-loops-only";
constexpr const char* kRan = "optswarm.loop.ran";
constexpr const char* kObstacle = "optswarm.obstacle";
constexpr llvm::StringLiteral kNote = "# ran ";

/// Their names in a pipeline, and in the pass manager.
const auto& reshaping_passes() {
  static const std::vector<std::pair<const char*, llvm::StringRef>> passes{
      {"loop-interchange", llvm::LoopInterchangePass::name()},
      {"loop-unroll-and-jam", llvm::LoopUnrollAndJamPass::name()},
      {"loop-flatten", llvm::LoopFlattenPass::name()},
      {"loop-fusion", llvm::LoopFusePass::name()},
      {"loop-bound-split", llvm::LoopBoundSplitPass::name()},
      {"loop-versioning", llvm::LoopVersioningPass::name()},
      {"loop-versioning-licm", llvm::LoopVersioningLICMPass::name()},
      {"irce", llvm::IRCEPass::name()}};
  return passes;
}

/// The headers of the loops whose way back was taken. A block that never ran has no weights.
llvm::DenseSet<const llvm::Value*> headers_that_ran(llvm::Function& counted) {
  const auto entries = counted.getEntryCount();
  if (!entries || entries->getCount() == 0) return {};
  const llvm::DominatorTree dominators(counted);
  llvm::DenseSet<const llvm::Value*> headers;
  llvm::SetVector<const llvm::BasicBlock*> ran;
  ran.insert(&counted.getEntryBlock());
  for (size_t i = 0; i < ran.size(); ++i) {
    const llvm::BasicBlock* block = ran[i];
    const llvm::Instruction& end = *block->getTerminator();
    llvm::SmallVector<uint32_t> weights;
    if (end.getNumSuccessors() == 1) {
      weights.push_back(1);
    } else if (!llvm::extractBranchWeights(end, weights)) {
      continue;
    }
    for (const auto [next, weight] : llvm::zip(llvm::successors(block), weights)) {
      if (weight == 0) continue;
      ran.insert(next);
      if (dominators.dominates(next, block)) headers.insert(next);
    }
  }
  return headers;
}

/// A copy whose only weights are the profile's, and none from `__builtin_expect`.
std::unique_ptr<llvm::Module> counted_copy(const llvm::Module& module, const std::string& profile,
                                           llvm::TargetMachine& machine,
                                           llvm::ValueToValueMapTy& copies) {
  std::unique_ptr<llvm::Module> copy = llvm::CloneModule(module, copies);
  for (llvm::Function& function : *copy) {
    function.eraseMetadata(llvm::LLVMContext::MD_prof);
    for (llvm::Instruction& instruction : llvm::instructions(function))
      instruction.setMetadata(llvm::LLVMContext::MD_prof, nullptr);
  }
  PassRunner runner(machine);
  if (!profile.empty()) use_profile(*copy, profile, runner);
  return copy;
}

bool all_have_run(const llvm::Loop& nest) {
  return llvm::all_of(nest.getLoopsInPreorder(), [](const auto* one) { return has_run(*one); });
}

/// Interchange takes a value that loops carry for a sum, even where the outer loop looks at it or a
/// select picks it (LLVM issues 203104 and 202089). A workload may run that and print nothing of
/// it.
bool carries_only_counters_and_sums(const llvm::Loop& loop) {
  const llvm::BasicBlock* latch = loop.getLoopLatch();
  const auto is_plain = [&](const llvm::PHINode& phi) {
    const llvm::Value* next = phi.getIncomingValueForBlock(latch);
    if (llvm::isa<llvm::BinaryOperator, llvm::GetElementPtrInst>(next)) return true;
    return !loop.isInnermost() && phi.hasOneUse() && llvm::isa<llvm::PHINode>(phi.user_back());
  };
  return latch != nullptr && llvm::all_of(loop.getHeader()->phis(), is_plain) &&
         llvm::all_of(loop,
                      [](const auto* inner) { return carries_only_counters_and_sums(*inner); });
}

bool is_held(const llvm::Function& function) {
  return function.getParent()->getNamedMetadata(kHeld) != nullptr;
}

bool may_run(llvm::StringRef pass, const llvm::Any& unit) {
  if (!llvm::is_contained(llvm::make_second_range(reshaping_passes()), pass)) return true;
  if (const auto* loop = llvm::any_cast<const llvm::Loop*>(&unit)) {
    return !is_held(*(*loop)->getHeader()->getParent()) ||
           (all_have_run(**loop) &&
            (pass != llvm::LoopInterchangePass::name() || carries_only_counters_and_sums(**loop)));
  }
  const auto* function = llvm::any_cast<const llvm::Function*>(&unit);
  if (function == nullptr) return false;
  if (!is_held(**function)) return true;
  const llvm::DominatorTree dominators(const_cast<llvm::Function&>(**function));
  return llvm::all_of(llvm::LoopInfo(dominators),
                      [](const auto* one) { return all_have_run(*one); });
}

/// Polly takes a whole function at once, but no loop with a call whose effects it does not know.
struct ObstructPolly : llvm::PassInfoMixin<ObstructPolly> {
  static llvm::PreservedAnalyses run(llvm::Function& function,
                                     llvm::FunctionAnalysisManager& analyses) {
    llvm::PreservedAnalyses preserved = llvm::PreservedAnalyses::all();
    for (llvm::Loop* loop : analyses.getResult<llvm::LoopAnalysis>(function).getLoopsInPreorder()) {
      if (has_run(*loop)) continue;
      llvm::IRBuilder<> builder(loop->getHeader()->getTerminator());
      builder.CreateIntrinsic(builder.getVoidTy(), llvm::Intrinsic::sideeffect, {})
          ->setMetadata(kObstacle, llvm::MDNode::get(function.getContext(), {}));
      preserved = llvm::PreservedAnalyses::none();
    }
    return preserved;
  }
};

struct RemoveObstacles : llvm::PassInfoMixin<RemoveObstacles> {
  static llvm::PreservedAnalyses run(llvm::Function& function,
                                     llvm::FunctionAnalysisManager& /*analyses*/) {
    llvm::PreservedAnalyses preserved = llvm::PreservedAnalyses::all();
    for (llvm::Instruction& one : llvm::make_early_inc_range(llvm::instructions(function))) {
      if (!one.hasMetadata(kObstacle)) continue;
      one.eraseFromParent();
      preserved = llvm::PreservedAnalyses::none();
    }
    return preserved;
  }
};

}  // namespace

bool reshapes_loops(const std::string& pipeline) {
  return llvm::any_of(reshaping_passes(), [&](const auto& pass) {
    return pipeline.find(pass.first) != std::string::npos;
  });
}

std::string profile_note(const std::string& function, const std::string& digest) {
  return fmt::format("{}{} {}\n", kNote.data(), digest, function.substr(0, function.find('\n')));
}

RunLoopsOnly::RunLoopsOnly(llvm::Module& module, const std::string& profile,
                           llvm::TargetMachine& machine)
    : module_(module) {
  // Earlier releases wrote none.
  llvm::StringSet<> notes;
  for (const llvm::StringRef line : llvm::split(profile, '\n')) {
    if (line.starts_with(kNote)) notes.insert(line.str() + '\n');
  }
  llvm::ValueToValueMapTy copies;
  const auto counted = counted_copy(module, profile, machine, copies);
  IrHasher hasher;
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || is_kept(function)) continue;
    auto headers = headers_that_ran(llvm::cast<llvm::Function>(*copies[&function]));
    if (!headers.empty() && !notes.empty() &&
        !notes.contains(profile_note(function.getName().str(), source_digest(hasher, function))))
      headers.clear();
    const llvm::DominatorTree dominators(function);
    const llvm::LoopInfo loops(dominators);
    for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
      // The input may be an earlier result, with marks of its own.
      const bool ran = headers.contains(copies[loop->getHeader()]);
      if (ran != has_run(*loop)) llvm::addStringMetadataToLoop(loop, kRan, ran ? 1 : 0);
    }
  }
  module.getOrInsertNamedMetadata(kHeld);
}

RunLoopsOnly::~RunLoopsOnly() { module_.getOrInsertNamedMetadata(kHeld)->eraseFromParent(); }

bool has_run(const llvm::Loop& loop) { return llvm::getBooleanLoopAttribute(&loop, kRan); }

void hold_to_run_loops(llvm::PassBuilder& builder, llvm::PassInstrumentationCallbacks& callbacks,
                       void (*add_polly)(llvm::PassBuilder&)) {
  callbacks.registerShouldRunOptionalPassCallback(may_run);
  if (add_polly == nullptr) return;
  // Polly joins the pipeline at the same point, and these run in the order of their coming.
  builder.registerVectorizerStartEPCallback(
      [](llvm::FunctionPassManager& passes, llvm::OptimizationLevel) {
        passes.addPass(ObstructPolly());
      });
  add_polly(builder);
  builder.registerVectorizerStartEPCallback(
      [](llvm::FunctionPassManager& passes, llvm::OptimizationLevel) {
        passes.addPass(RemoveObstacles());
      });
}

}  // namespace optswarm
