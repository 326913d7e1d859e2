#include "compiler/passes/nudges.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/SimplifyCFGOptions.h>

#include "compiler/passes/touches.h"
#include "search/rng.h"

namespace optswarm {
namespace {

using llvm::Instruction;

constexpr llvm::StringLiteral kName = "optswarm-nudge<";
/// Places that a nudge looks at before it gives up.
constexpr int kLooks = 60;

/// It computes the same wherever its operands are known, and as often as one likes.
bool is_arithmetic(const Instruction& one) {
  return llvm::isa<llvm::BinaryOperator, llvm::CastInst, llvm::ICmpInst, llvm::SelectInst,
                   llvm::GetElementPtrInst>(one) &&
         one.getType()->isIntOrPtrTy() && llvm::isSafeToSpeculativelyExecute(&one);
}

bool is_plain_load(const Instruction& one) {
  return llvm::isa<llvm::LoadInst>(one) && llvm::cast<llvm::LoadInst>(one).isSimple();
}

/// Whether two neighbours can change places, where `moved` is arithmetic or a plain load.
bool may_pass(const Instruction& moved, const Instruction& other) {
  if (other.isTerminator() || other.isEHPad() ||
      llvm::isa<llvm::PHINode, llvm::AllocaInst>(other) ||
      llvm::is_contained(moved.operand_values(), &other) ||
      llvm::is_contained(other.operand_values(), &moved))
    return false;
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&other);
  if (call != nullptr && call->isMustTailCall()) return false;
  return is_arithmetic(moved) || (call == nullptr && !other.mayHaveSideEffects());
}

/// Moves it within its block as far as it can go.
bool slide(Instruction& one, bool down) {
  if (!is_arithmetic(one) && !is_plain_load(one)) return false;
  Instruction* last = &one;
  while (Instruction* next = down ? last->getNextNode() : last->getPrevNode()) {
    if (!may_pass(one, *next)) break;
    last = next;
  }
  if (last == &one) return false;
  one.moveBefore(*one.getParent(), std::next(last->getIterator(), down ? 1 : 0));
  return true;
}

/// Has one of its users in another block compute it again; or every one.
bool repeat(Instruction& one, bool for_all) {
  if (!is_arithmetic(one)) return false;
  bool changed = false;
  for (llvm::Use& use : llvm::make_early_inc_range(one.uses())) {
    auto* user = llvm::cast<Instruction>(use.getUser());
    const auto* join = llvm::dyn_cast<llvm::PHINode>(user);
    // A join that names one block twice must get the same value both times.
    if (join != nullptr && llvm::count(join->blocks(), join->getIncomingBlock(use)) > 1) continue;
    Instruction* place = join != nullptr ? join->getIncomingBlock(use)->getTerminator() : user;
    if (place->getParent() == one.getParent() || place->isEHPad() || (changed && !for_all))
      continue;
    Instruction* copy = one.clone();
    copy->insertInto(place->getParent(), place->getIterator());
    use.set(copy);
    changed = true;
  }
  if (changed && one.use_empty()) one.eraseFromParent();
  return changed;
}

/// Moves it to the end of the block through which every path to it goes.
bool hoist(Instruction& one, const llvm::DominatorTree& tree) {
  const llvm::DomTreeNode* node = tree.getNode(one.getParent());
  if (!is_arithmetic(one) || node == nullptr || node->getIDom() == nullptr) return false;
  Instruction* end = node->getIDom()->getBlock()->getTerminator();
  if (!llvm::isa<llvm::BranchInst, llvm::SwitchInst>(end) ||
      !llvm::all_of(one.operands(),
                    [&](const llvm::Use& use) { return tree.dominates(use.get(), end); }))
    return false;
  one.moveBefore(*end->getParent(), end->getIterator());
  one.dropLocation();
  return true;
}

/// Makes a branch of a select, and computes in the branch what only it needs.
bool branch(Instruction& one, bool on_true) {
  auto* select = llvm::dyn_cast<llvm::SelectInst>(&one);
  if (select == nullptr || !select->getCondition()->getType()->isIntegerTy(1) ||
      llvm::any_of(*one.getParent(), llvm::IsaPred<llvm::AllocaInst>))
    return false;
  llvm::BasicBlock* before = one.getParent();
  // A branch on poison is undefined, where a select only passes it on.
  llvm::Value* condition = new llvm::FreezeInst(select->getCondition(), "", one.getIterator());
  Instruction* end = on_true ? llvm::SplitBlockAndInsertIfThen(condition, one.getIterator(), false)
                             : llvm::SplitBlockAndInsertIfElse(condition, one.getIterator(), false);
  llvm::Value* inside = select->getOperand(on_true ? 1 : 2);
  auto* join = llvm::PHINode::Create(one.getType(), 2, "", one.getIterator());
  join->addIncoming(inside, end->getParent());
  join->addIncoming(select->getOperand(on_true ? 2 : 1), before);
  one.replaceAllUsesWith(join);
  one.eraseFromParent();
  auto* own = llvm::dyn_cast<Instruction>(inside);
  if (own != nullptr && own->hasOneUse() && is_arithmetic(*own))
    own->moveBefore(*end->getParent(), end->getIterator());
  return true;
}

/// LLVM's own simplifycfg, on one block.
bool simplify(Instruction& one, const llvm::TargetTransformInfo& costs, Rng& rng) {
  constexpr int kBonus = 4;
  return llvm::simplifyCFG(one.getParent(), costs, nullptr,
                           llvm::SimplifyCFGOptions()
                               .needCanonicalLoops(false)
                               .bonusInstThreshold(rng.below(kBonus))
                               .hoistCommonInsts(rng.chance(0.5))
                               .sinkCommonInsts(rng.chance(0.5)));
}

bool order_variables(llvm::Function& function, bool align) {
  const std::vector<llvm::AllocaInst*> variables = order_frame(function);
  for (llvm::AllocaInst* variable : variables) {
    if (align) variable->setAlignment(std::max(variable->getAlign(), llvm::Align(4)));
  }
  return !variables.empty();
}

}  // namespace

std::string nudge_name(unsigned number) { return (kName + llvm::Twine(number) + ">").str(); }

std::optional<Nudge> Nudge::named(llvm::StringRef name) {
  Nudge nudge;
  if (!name.consume_front(kName) || !name.consume_back(">") || name.getAsInteger(10, nudge.number))
    return std::nullopt;
  return nudge;
}

llvm::PreservedAnalyses Nudge::run(llvm::Function& function,
                                   llvm::FunctionAnalysisManager& analyses) const {
  const llvm::DominatorTree& tree = analyses.getResult<llvm::DominatorTreeAnalysis>(function);
  std::vector<Instruction*> places;
  uint64_t shape = 0;
  for (Instruction& one : llvm::instructions(function)) {
    if (!tree.isReachableFromEntry(one.getParent())) return llvm::PreservedAnalyses::all();
    places.push_back(&one);
    shape = shape * 31 + one.getOpcode();
  }
  Rng rng(shape, number);
  const auto nudge = [&](Instruction& one) {
    switch (number % 10) {
      case 0:
      case 1:
        return slide(one, /*down=*/true);
      case 2:
      case 3:
        return slide(one, /*down=*/false);
      case 4:
      case 5:
        return repeat(one, /*for_all=*/number % 2 == 0);
      case 6:
        return hoist(one, tree);
      case 7:
        return branch(one, rng.chance(0.5));
      case 8:
        return simplify(one, analyses.getResult<llvm::TargetIRAnalysis>(function), rng);
      default:
        return order_variables(function, /*align=*/rng.chance(0.5));
    }
  };
  for (int look = 0; look < kLooks; ++look) {
    if (nudge(*rng.pick(places))) return llvm::PreservedAnalyses::none();
  }
  return llvm::PreservedAnalyses::all();
}

}  // namespace optswarm
