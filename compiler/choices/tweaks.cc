#include "compiler/choices/tweaks.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/ProfDataUtils.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "compiler/choices/choices.h"
#include "compiler/passes/run_loops.h"
#include "system/error.h"

namespace optswarm {
namespace {

bool has(std::span<const SpeedOption> options, std::string_view text) {
  return std::ranges::find(options, text, &SpeedOption::text) != options.end();
}

/// "unroll" of "unroll=4".
llvm::StringRef kind_of(llvm::StringRef choice) { return choice.split('=').first; }

/// Whether the loop has a hint whose name begins so.
bool has_hint(const llvm::Loop& loop, llvm::StringRef start) {
  const llvm::MDNode* hints = loop.getLoopID();
  return hints != nullptr &&
         llvm::any_of(llvm::drop_begin(hints->operands()), [&](const llvm::MDOperand& operand) {
           const auto* hint = llvm::dyn_cast_or_null<llvm::MDTuple>(operand.get());
           const auto* name =
               hint != nullptr && hint->getNumOperands() > 0
                   ? llvm::dyn_cast_or_null<llvm::MDString>(hint->getOperand(0).get())
                   : nullptr;
           return name != nullptr && name->getString().starts_with(start);
         });
}

/// The loop's selects of single values, and with `branches` the branches that stay inside it.
std::vector<llvm::Instruction*> decisions_of(const llvm::Loop& loop, bool branches) {
  std::vector<llvm::Instruction*> found;
  for (llvm::BasicBlock* block : loop.blocks()) {
    for (llvm::Instruction& instruction : *block) {
      const bool inner_branch = llvm::isa<llvm::BranchInst>(instruction) &&
                                instruction.getNumSuccessors() == 2 && !loop.isLoopExiting(block);
      if ((branches && inner_branch) ||
          (llvm::isa<llvm::SelectInst>(instruction) && !instruction.getType()->isVectorTy()))
        found.push_back(&instruction);
    }
  }
  return found;
}

void tweak_loop(llvm::Loop& loop, llvm::StringRef choice) {
  llvm::MDBuilder make(loop.getHeader()->getContext());
  const auto [kind, value] = choice.split('=');
  unsigned number = 1;
  std::ignore = value.getAsInteger(10, number);
  if (kind == "unroll") llvm::addStringMetadataToLoop(&loop, "llvm.loop.unroll.count", number);
  if (kind == "interleave")
    llvm::addStringMetadataToLoop(&loop, "llvm.loop.interleave.count", number);
  if (kind == "width") llvm::addStringMetadataToLoop(&loop, "llvm.loop.vectorize.width", number);
  if (kind == llvm::StringRef(kDistribute) && has_run(loop))
    llvm::addStringMetadataToLoop(&loop, "llvm.loop.distribute.enable", 1);
  if (kind == "select") {
    for (llvm::Instruction* decision : decisions_of(loop, /*branches=*/true))
      decision->setMetadata(llvm::LLVMContext::MD_unpredictable, make.createUnpredictable());
  }
  if (kind != "branch") return;
  // The code generator makes a branch of a select that nearly always goes one way.
  for (llvm::Instruction* select : decisions_of(loop, /*branches=*/false)) {
    uint64_t yes = 0;
    uint64_t no = 0;
    std::ignore = llvm::extractBranchWeights(*select, yes, no);
    select->setMetadata(llvm::LLVMContext::MD_prof,
                        make.createBranchWeights(yes > no ? 2000 : 1, yes > no ? 1 : 2000));
  }
}

}  // namespace

std::span<const SpeedOption> pass_options() {
  static const std::vector<SpeedOption> options{
      // Code that the workloads do not reach is not made slower for the sake of its size.
      {"-pgso=false", "cold", 0.002, 0.002, true},
      {"-inline-threshold=1000", "inline", 0.005, 0.02},
      {"-inline-threshold=100", "inline", -0.01, 0.015},
      {"-inline-enable-cost-benefit-analysis=false", "benefit", 0.008, 0.025},
      {"-hot-callsite-threshold=10000", "hot", 0.003, 0.02},
      {"-hot-callsite-threshold=500", "hot", -0.005, 0.015},
      {"-unroll-threshold=1200", "unroll", 0.003, 0.025},
      {"-unroll-runtime=false", "runtime", 0, 0.015},
      {"-unroll-runtime-multi-exit=true", "runtime", -0.003, 0.015},
      {"-unroll-allow-peeling=false", "peel", 0, 0.01},
      {"-unswitch-threshold=400", "unswitch", 0.003, 0.02},
      {"-vectorize-loops=false", "loops", -0.02, 0.02},
      {"-vectorizer-maximize-bandwidth=true", "loops", 0.003, 0.03},
      {"-enable-interleaved-mem-accesses=false", "strided", -0.003, 0.015},
      {"-slp-threshold=1000", "slp", -0.003, 0.025},
      {"-slp-threshold=-4", "slp", -0.01, 0.025},
      {"-two-entry-phi-node-folding-threshold=10", "fold", -0.003, 0.02},
      {"-two-entry-phi-node-folding-threshold=0", "fold", -0.01, 0.02},
      {"-predictable-branch-threshold=90", "likely", 0, 0.015},
      {"-jump-threading-threshold=20", "thread", 0, 0.012},
      {"-enable-chr=false", "chr", 0, 0.01},
      {kInterchange, "interchange", 0, 0.01},
      {kUsePolly, "polly", 0, 0.01}};
  return options;
}

std::span<const SpeedOption> speed_flags() {
  static const std::vector<SpeedOption> options{
      {"-enable-ext-tsp-block-placement", "layout", 0.004, 0.015},
      {"-align-all-functions=6", "functions", 0.003, 0.012},
      {"-align-all-nofallthru-blocks=4", "blocks", 0, 0.012},
      {"-x86-experimental-pref-innermost-loop-alignment=5", "loops", 0.003, 0.012, false, "x86"},
      {"-x86-experimental-pref-innermost-loop-alignment=6", "loops", 0.003, 0.015, false, "x86"},
      {"-x86-cmov-converter=false", "cmov", 0.002, 0.02, false, "x86"},
      {"-x86-cmov-converter-force-all", "cmov", -0.02, 0.025, false, "x86"},
      {"-tail-dup-placement-aggressive-threshold=12", "tails", 0.002, 0.015},
      {"-switch-peel-threshold=25", "peel", 0, 0.012},
      {"-min-jump-table-entries=12", "tables", -0.003, 0.012},
      {"-enable-misched=false", "schedule", -0.003, 0.012},
      {"-disable-lsr", "lsr", -0.01, 0.02}};
  return options;
}

std::span<const SpeedOption> loop_options() {
  static const std::vector<SpeedOption> options{{"unroll=1", "unroll", -0.01, 0.04},
                                                {"unroll=2", "unroll", 0.005, 0.04},
                                                {"unroll=4", "unroll", 0.01, 0.05},
                                                {"unroll=8", "unroll", 0, 0.05},
                                                {"interleave=1", "interleave", -0.02, 0.04},
                                                {"interleave=4", "interleave", 0, 0.05},
                                                {"width=1", "width", -0.04, 0.07},
                                                {"width=4", "width", -0.03, 0.08},
                                                {"width=8", "width", -0.02, 0.08},
                                                {"width=16", "width", -0.03, 0.08},
                                                {kDistribute, "distribute", -0.01, 0.03},
                                                {"select", "decide", -0.01, 0.08},
                                                {"branch", "decide", -0.03, 0.08}};
  return options;
}

bool suits(const llvm::Loop& loop, std::string_view choice) {
  if (choice == "select" || choice == "branch")
    return !decisions_of(loop, choice == "select").empty();
  if (!loop.isInnermost()) return false;
  if (kind_of(choice) == "unroll") return !has_hint(loop, "llvm.loop.unroll.");
  const auto is_call = [](const llvm::Instruction& one) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&one);
    return call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::not_intrinsic &&
           call->mayWriteToMemory();
  };
  return loop.getExitingBlock() != nullptr &&
         llvm::none_of(
             loop.blocks(),
             [&](const llvm::BasicBlock* block) { return llvm::any_of(*block, is_call); }) &&
         llvm::none_of(std::array{"llvm.loop.isvectorized", "llvm.loop.vectorize.",
                                  "llvm.loop.interleave.", "llvm.loop.distribute."},
                       [&](const char* start) { return has_hint(loop, start); });
}

bool needs_run_loops(const pb::Recipe& recipe) {
  return reshapes_loops(recipe.pipeline()) ||
         llvm::any_of(recipe.tweaks(), [](const pb::Tweak& tweak) {
           return llvm::is_contained({kUsePolly, kInterchange, kDistribute}, tweak.choice());
         });
}

void set_options(const pb::Recipe& recipe, ScopedFlags& flags) {
  bool has_width = false;
  for (const pb::Tweak& tweak : recipe.tweaks()) {
    const std::string& choice = tweak.choice();
    has_width |= kind_of(choice) == "width";
    if (has(pass_options(), choice)) {
      flags.set(choice);
    } else if (choice != kUseProfile && choice != kInline && choice != kRunLoopsOnly &&
               !has(loop_options(), choice)) {
      refuse("\"{}\" is not a tweak that optswarm uses", choice);
    }
    if (choice != kUsePolly || !llvm_has_flag(choice)) continue;
    // Its kernels for matrix products call for buffers on the heap or the stack. And only at this
    // place in the pipeline is it kept from the loops that did not run.
    for (const char* guard :
         {"-polly-pattern-matching-based-opts=false", "-polly-position=before-vectorizer"}) {
      if (!flags.set(guard))
        fail("this LLVM has no option {}, without which Polly is unsafe", guard);
    }
  }
  // A width would otherwise let the vectoriser reorder floating-point sums.
  if (has_width && !flags.set("-hints-allow-reordering=false"))
    fail("this LLVM cannot keep the order of sums in a loop with a width");
}

void apply_tweak(const pb::Tweak& tweak, llvm::Function& function, llvm::TargetMachine& machine) {
  if (tweak.choice() == kInline) {
    force_inlining(function, tweak.callee(), machine);
    return;
  }
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo info(dominators);
  const auto loops = info.getLoopsInPreorder();
  if (tweak.loop() - 1 < loops.size() && suits(*loops[tweak.loop() - 1], tweak.choice()))
    tweak_loop(*loops[tweak.loop() - 1], tweak.choice());
}

}  // namespace optswarm
