#include "compiler/gcc/undefined.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/ir/compat.h"

namespace optswarm::gcc {
namespace {

using llvm::Instruction;
using Constants = llvm::SmallSetVector<llvm::Constant*, 4>;

/// They bound the work for one value, and are far more than a pass would follow.
constexpr size_t kMostConstants = 256;
constexpr int kDeepest = 24;

/// The constants that a value may be, as far as inlining could show.
class Reaching {
 public:
  explicit Reaching(const llvm::DataLayout& layout) : layout_(layout) {}

  Constants of(llvm::Value* value, int depth = 0) {
    Constants found;
    if (llvm::isa<llvm::ConstantInt, llvm::ConstantFP, llvm::GlobalVariable>(value))
      found.insert(llvm::cast<llvm::Constant>(value));
    if (llvm::isa<llvm::Constant>(value) || depth == kDeepest) return found;
    if (const auto [known, fresh] = known_.try_emplace(value); !fresh) return known->second;
    const std::vector<llvm::Value*> sources = sources_of(*value);
    for (llvm::Value* source : sources) found.set_union(of(source, depth + 1));
    if (auto* one = llvm::dyn_cast<Instruction>(value); one != nullptr && sources.empty())
      found = computed(*one, depth + 1);
    while (found.size() > kMostConstants) found.pop_back();
    return known_[value] = found;
  }

 private:
  /// The values that it may simply be.
  static std::vector<llvm::Value*> sources_of(llvm::Value& value) {
    std::vector<llvm::Value*> sources;
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(&value)) {
      for (const llvm::User* user : argument->getParent()->users()) {
        const auto* call = llvm::dyn_cast<llvm::CallBase>(user);
        if (call != nullptr && call->getCalledFunction() == argument->getParent())
          sources.push_back(call->getArgOperand(argument->getArgNo()));
      }
    } else if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&value)) {
      llvm::append_range(sources, phi->incoming_values());
    } else if (llvm::isa<llvm::SelectInst, llvm::FreezeInst>(value)) {
      const auto& one = llvm::cast<Instruction>(value);
      llvm::append_range(sources, llvm::drop_begin(one.operands(), one.getNumOperands() / 3));
    } else if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&value);
               call != nullptr && call->getCalledFunction() != nullptr) {
      for (const llvm::BasicBlock& block : *call->getCalledFunction()) {
        if (const auto* exit = llvm::dyn_cast<llvm::ReturnInst>(block.getTerminator()))
          sources.push_back(exit->getReturnValue());
      }
    }
    return sources;
  }

  Constants computed(Instruction& one, int depth) {
    Constants found;
    const auto add = [&](llvm::Constant* result) {
      if (result != nullptr && !llvm::isa<llvm::UndefValue>(result)) found.insert(result);
    };
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&one)) {
      Constants places = of(load->getPointerOperand(), depth);
      if (auto* fixed = llvm::dyn_cast<llvm::Constant>(load->getPointerOperand()))
        places.insert(fixed);
      for (llvm::Constant* place : places)
        add(llvm::ConstantFoldLoadFromConstPtr(place, load->getType(), layout_));
    } else if (llvm::isa<llvm::CastInst, llvm::UnaryOperator>(one)) {
      for (llvm::Constant* operand : of(one.getOperand(0), depth))
        add(llvm::ConstantFoldInstOperands(&one, {operand}, layout_));
    } else if (llvm::isa<llvm::BinaryOperator, llvm::GetElementPtrInst>(one) &&
               one.getNumOperands() == 2) {
      const Constants rights = of(one.getOperand(1), depth);
      for (llvm::Constant* left : of(one.getOperand(0), depth)) {
        for (llvm::Constant* right : rights)
          add(llvm::ConstantFoldInstOperands(&one, {left, right}, layout_));
      }
    }
    return found;
  }

  const llvm::DataLayout& layout_;
  llvm::DenseMap<const llvm::Value*, Constants> known_;
};

bool is_conversion(const Instruction& one) {
  return llvm::isa<llvm::FPToUIInst, llvm::FPToSIInst>(one);
}

/// `operand` stands for its last one.
bool is_undefined_for(Instruction& one, llvm::Constant* operand) {
  if (is_conversion(one)) {
    return llvm::isa_and_nonnull<llvm::UndefValue>(
        llvm::ConstantFoldInstOperands(&one, {operand}, one.getDataLayout()));
  }
  const auto* number = llvm::dyn_cast<llvm::ConstantInt>(operand);
  return number != nullptr &&
         (one.isShift() ? number->getValue().uge(number->getBitWidth()) : number->isZero());
}

llvm::Value* as_processor(Instruction& one, const llvm::Triple& triple) {
  llvm::IRBuilder<> builder(&one);
  llvm::Type* type = one.getType();
  llvm::Value* left = one.getOperand(0);
  if (is_conversion(one)) {
    const bool is_signed = llvm::isa<llvm::FPToSIInst>(one);
    llvm::Type* word = builder.getIntNTy(std::max(type->getIntegerBitWidth(), 32U));
    // x86 has only the signed one, and takes the lower half of a wide one.
    if (triple.isX86()) word = builder.getInt64Ty();
    const auto kind =
        is_signed || triple.isX86() ? llvm::Intrinsic::fptosi_sat : llvm::Intrinsic::fptoui_sat;
    return builder.CreateZExtOrTrunc(builder.CreateIntrinsic(word, kind, {left}), type);
  }
  llvm::Value* right = one.getOperand(1);
  const auto number = [&](int64_t value) { return llvm::ConstantInt::getSigned(type, value); };
  const auto with = [&](llvm::Value* operand) {
    return builder.CreateBinOp(static_cast<Instruction::BinaryOps>(one.getOpcode()), left, operand);
  };
  if (one.isShift()) {
    const unsigned width = type->getIntegerBitWidth();
    if (!triple.isARM() && !triple.isThumb()) return with(builder.CreateAnd(right, width - 1));
    llvm::Value* beyond =
        one.getOpcode() == Instruction::AShr ? with(number(width - 1)) : number(0);
    return builder.CreateSelect(builder.CreateICmpULT(right, number(width)), with(right), beyond);
  }
  const bool is_remainder =
      one.getOpcode() == Instruction::URem || one.getOpcode() == Instruction::SRem;
  llvm::Value* by_zero = builder.CreateIsNull(right);
  return builder.CreateSelect(by_zero, is_remainder ? left : number(triple.isRISCV() ? -1 : 0),
                              with(builder.CreateSelect(by_zero, number(1), right)));
}

}  // namespace

void define_as_processor(llvm::Module& module) {
  const llvm::Triple triple = triple_of(module);
  Reaching reaching(module.getDataLayout());
  std::vector<Instruction*> undefined;
  for (llvm::Function& function : module) {
    for (Instruction& one : llvm::instructions(function)) {
      // On x86 a division by zero ends the program, so nothing relies on its result.
      if (!one.getType()->isIntegerTy() ||
          !(one.isShift() || is_conversion(one) || (one.isIntDivRem() && !triple.isX86())))
        continue;
      if (llvm::any_of(reaching.of(one.getOperand(one.getNumOperands() - 1)),
                       [&](llvm::Constant* operand) { return is_undefined_for(one, operand); }))
        undefined.push_back(&one);
    }
  }
  for (Instruction* one : undefined) {
    one->replaceAllUsesWith(as_processor(*one, triple));
    one->eraseFromParent();
  }
}

void freeze_what_callees_set(llvm::Module& unit) {
  for (llvm::Function& function : unit) {
    for (Instruction& one : llvm::instructions(function)) {
      auto* load = llvm::dyn_cast<llvm::LoadInst>(&one);
      if (load == nullptr || !load->getType()->isIntegerTy() ||
          !llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(load->getPointerOperand())))
        continue;
      // The unit's own passes have left only those variables in memory whose address goes
      // elsewhere.
      auto* frozen = new llvm::FreezeInst(load, "", std::next(load->getIterator()));
      frozen->setDebugLoc(load->getDebugLoc());
      load->replaceUsesWithIf(frozen,
                              [&](const llvm::Use& use) { return use.getUser() != frozen; });
    }
  }
}

}  // namespace optswarm::gcc
