#include "compiler/checks/signatures.h"

#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/InstrTypes.h>

#include "compiler/choices/function_choices.h"
#include "compiler/ir/compat.h"
#include "machine/conventions.h"
#include "system/text.h"

namespace optswarm {
namespace {

using emulator::Word;
using llvm::Attribute;

/// Says which registers the values of a type take, as far as they are the usual ones.
class Describer {
 public:
  Describer(const llvm::Module& module, const llvm::TargetMachine& machine)
      : is_arm_(!triple_of(module).isRISCV()),
        width_(module.getDataLayout().getPointerSizeInBits()),
        abi_(emulator::abi_of(is_arm_ ? emulator::Isa::kThumb : emulator::Isa::kRiscv32)),
        registers_(abi_.arguments.size()) {
    for (const llvm::Function& function : module) {
      if (function.isDeclaration()) continue;
      const llvm::TargetSubtargetInfo& target = *machine.getSubtargetImpl(function);
      has_fpu_ |= target.checkFeatures(is_arm_ ? "+fpregs" : "+f");
      // RV32E has six registers for arguments.
      if (!is_arm_ && target.checkFeatures("+e")) registers_ = 6;
    }
  }

  [[nodiscard]] emulator::Signature signature(const llvm::Function& function) const {
    namespace cc = llvm::CallingConv;
    emulator::Signature made;
    if (!llvm::is_contained<unsigned>({cc::C, cc::Fast, cc::ARM_AAPCS, cc::ARM_AAPCS_VFP},
                                      function.getCallingConv()))
      return made;
    const llvm::AttributeList attributes = function.getAttributes();
    for (const llvm::Argument& argument : function.args()) {
      const llvm::AttributeSet own = attributes.getParamAttrs(argument.getArgNo());
      if (llvm::any_of(std::array{Attribute::ByVal, Attribute::Nest, Attribute::SwiftSelf,
                                  Attribute::SwiftError, Attribute::SwiftAsync},
                       [&](Attribute::AttrKind kind) { return own.hasAttribute(kind); }) ||
          !describe(argument.getType(), own, made.parameters))
        break;
    }
    if (made.parameters.size() > registers_) made.parameters.resize(registers_);
    if (const auto convention = machine::Convention::parse(
            function.getFnAttribute(machine::kConvention).getValueAsString())) {
      for (const uint8_t place : convention->places) made.moved.push_back(register_at(place));
    }
    std::vector<Word> result;
    if (describe(function.getReturnType(), attributes.getRetAttrs(), result) && result.size() <= 2)
      made.result = result;
    made.returns = !function.doesNotReturn() && !function.hasFnAttribute(kNeverReturns);
    made.opaque = made.result && is_opaque(function);
    return made;
  }

 private:
  /// In the order of Convention's places.
  [[nodiscard]] int register_at(uint8_t place) const {
    constexpr std::array kPreservedOnRiscv{8, 9, 18};
    if (is_arm_) return place;
    return place < machine::Convention::kUsual
               ? abi_.arguments[place]
               : kPreservedOnRiscv.at(place - machine::Convention::kUsual);
  }

  /// The code generator may drop, move or inline a call of the others, or know what it returns.
  static bool is_opaque(const llvm::Function& function) {
    const llvm::StringRef name = function.getName();
    const auto knows_more = [&](const llvm::User* user) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(user);
      if (call == nullptr || call->getCalledOperand() != &function) return false;
      return call->getCalledFunction() == nullptr || call->onlyReadsMemory() ||
             call->getReturnedArgOperand() != nullptr ||
             call->hasMetadata(llvm::LLVMContext::MD_range) ||
             (call->getAttributes().hasRetAttr(Attribute::Range) &&
              call->getAttributes().getRetAttr(Attribute::Range) !=
                  function.getRetAttribute(Attribute::Range));
    };
    return !function.onlyReadsMemory() && !name.starts_with("__") && !name.starts_with("mem") &&
           !name.starts_with("sqrt") && llvm::none_of(function.users(), knows_more);
  }

  bool describe(llvm::Type* type, llvm::AttributeSet attributes, std::vector<Word>& words) const {
    if (type->isVoidTy()) return true;
    if (type->isArrayTy() || type->isStructTy()) {
      const uint64_t count =
          type->isArrayTy() ? type->getArrayNumElements() : type->getStructNumElements();
      for (uint64_t i = 0; i < count && words.size() <= registers_; ++i) {
        if (!describe(type->getContainedType(type->isArrayTy() ? 0 : i), {}, words)) return false;
      }
      return true;
    }
    if (type->isPointerTy()) {
      words.push_back({.kind = Word::Kind::kPointer});
      return true;
    }
    const bool is_soft = !has_fpu_ && (type->isFloatTy() || type->isDoubleTy());
    if (!type->isIntegerTy() && !is_soft) return false;
    const auto bits = static_cast<int>(type->getPrimitiveSizeInBits().getFixedValue());
    if (bits > width_) {
      if (bits != 2 * width_ || attributes.hasAttribute(Attribute::Range)) return false;
      if (is_arm_ && words.size() % 2 != 0) words.push_back({.kind = Word::Kind::kUnused});
      words.resize(words.size() + 2);
      return true;
    }
    Word& word = words.emplace_back(Word{.bits = bits});
    if (attributes.hasAttribute(Attribute::ZExt)) word.extension = Word::Extension::kZeros;
    if (attributes.hasAttribute(Attribute::SExt)) word.extension = Word::Extension::kSign;
    if (attributes.hasAttribute(Attribute::Range)) {
      const llvm::ConstantRange& range = attributes.getAttribute(Attribute::Range).getRange();
      word.least = range.getLower().getZExtValue();
      word.values = (range.getUpper() - range.getLower()).getZExtValue();
    }
    return true;
  }

  bool is_arm_;
  int width_;
  const emulator::Abi& abi_;
  size_t registers_;
  bool has_fpu_ = false;
};

}  // namespace

emulator::Signatures signatures_of(const llvm::Module& module, const llvm::TargetMachine& machine) {
  const Describer describer(module, machine);
  emulator::Signatures signatures;
  for (const llvm::Function& function : module) {
    if (!function.isIntrinsic())
      signatures[valid_utf8(function.getName())] = describer.signature(function);
  }
  return signatures;
}

}  // namespace optswarm
