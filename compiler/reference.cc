#include "compiler/reference.h"

#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include "compiler/choices/function_choices.h"
#include "compiler/ir/compat.h"
#include "machine/conventions.h"
#include "system/text.h"

namespace optswarm {
namespace {

using emulator::Word;
using llvm::Attribute;

constexpr uint64_t kFenceBytes = 4;
/// Larger undefined values are rare, and would take many loads.
constexpr uint64_t kLargestUndefined = 16;

class Marker {
 public:
  explicit Marker(llvm::Function& function)
      : function_(function),
        layout_(function.getDataLayout()),
        start_(&function.front(), function.front().begin()) {}

  void mark() {
    std::vector<llvm::Instruction*> all;
    for (llvm::Instruction& one : llvm::instructions(function_)) all.push_back(&one);
    // Whatever is taken out below, this stays the place for what the entry gets.
    llvm::Instruction* anchor = start_.CreateAlloca(start_.getInt8Ty());
    start_.SetInsertPoint(anchor);
    std::vector<llvm::AllocaInst*> variables;
    for (llvm::Instruction* one : all) {
      if (llvm::isa<llvm::UnreachableInst>(one)) {
        llvm::IRBuilder<>(one).CreateIntrinsic(llvm::Intrinsic::trap, llvm::ArrayRef<llvm::Type*>(),
                                               llvm::ArrayRef<llvm::Value*>());
      } else if (one->isLifetimeStartOrEnd()) {
        // The winner may have kept another variable in its place meanwhile.
        const auto& marker = *llvm::cast<llvm::IntrinsicInst>(one);
        if (marker.getIntrinsicID() == llvm::Intrinsic::lifetime_start) {
          llvm::IRBuilder<> here(one);
          llvm::Value* variable = marker.getArgOperand(marker.arg_size() - 1);
          forget_content(here, variable, size_of(variable));
        }
        one->eraseFromParent();
      } else {
        for (llvm::Use& use : one->operands()) replace_undefined(use);
        auto* variable = llvm::dyn_cast<llvm::AllocaInst>(one);
        if (variable != nullptr && size_of(variable) != 0) variables.push_back(variable);
      }
    }
    for (llvm::AllocaInst* variable : variables) fence(*variable);
    anchor->eraseFromParent();
  }

 private:
  /// 0 unless it is a plain variable of a fixed size.
  [[nodiscard]] uint64_t size_of(const llvm::Value* pointer) const {
    const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(pointer);
    if (variable == nullptr || !variable->isStaticAlloca() || variable->isSwiftError()) return 0;
    const auto size = variable->getAllocationSize(layout_);
    return size && !size->isScalable() ? size->getFixedValue() : 0;
  }

  static llvm::Value* unset(llvm::IRBuilder<>& where, llvm::Type* type) {
    llvm::Value* address =
        where.CreateIntToPtr(where.getInt32(emulator::kUnsetAddress), where.getPtrTy());
    return where.CreateAlignedLoad(type, address, llvm::Align(8), /*isVolatile=*/true);
  }

  void replace_undefined(llvm::Use& use) {
    llvm::Type* type = use->getType();
    if (!llvm::isa<llvm::UndefValue>(use) || !type->isSized() || type->isScalableTy() ||
        type->isVectorTy() || layout_.getTypeAllocSize(type) > kLargestUndefined)
      return;
    llvm::Value*& value = unset_values_[type];
    if (value == nullptr) value = unset(start_, type);
    use.set(value);
  }

  void forget_content(llvm::IRBuilder<>& here, llvm::Value* variable, uint64_t size) const {
    const uint64_t bytes = std::min<uint64_t>(size, emulator::kShownBytes);
    if (bytes == 0) return;
    const bool by_words = bytes % 4 == 0 && llvm::getKnownAlignment(variable, layout_) >= 4;
    const uint64_t step = by_words ? 4 : 1;
    llvm::Value* value = unset(here, here.getIntNTy(8 * step));
    for (uint64_t offset = 0; offset < bytes; offset += step) {
      here.CreateAlignedStore(value, here.CreateConstGEP1_32(here.getInt8Ty(), variable, offset),
                              llvm::Align(step), /*isVolatile=*/true);
    }
  }

  /// The upper fence comes right after the variable's last byte, unless its alignment rules that
  /// out.
  void fence(llvm::AllocaInst& variable) {
    const uint64_t size = size_of(&variable);
    const llvm::Align align = std::max(variable.getAlign(), llvm::Align(kFenceBytes));
    const uint64_t spare = llvm::alignTo(size, kFenceBytes) - size;
    const uint64_t start = align.value() + llvm::alignDown(spare, variable.getAlign().value());
    const uint64_t end = align.value() + size + spare;
    llvm::AllocaInst* wider =
        start_.CreateAlloca(llvm::ArrayType::get(start_.getInt8Ty(), end + kFenceBytes));
    wider->setAlignment(align);
    const auto at = [&](uint64_t offset) {
      return start_.CreateConstGEP1_32(start_.getInt8Ty(), wider, offset);
    };
    for (const uint64_t offset : {align.value() - kFenceBytes, end}) {
      // Its low byte says how much padding comes before it.
      const uint32_t word = emulator::kStackFence | (offset == end ? end - start - size : 0);
      start_.CreateAlignedStore(start_.getInt32(word), at(offset), llvm::Align(kFenceBytes),
                                /*isVolatile=*/true);
    }
    // On Thumb, a small frame may be made by pushing registers.
    if (size <= emulator::kShownBytes) forget_content(start_, at(align.value()), size + spare);
    variable.replaceAllUsesWith(at(start));
    variable.eraseFromParent();
  }

  llvm::Function& function_;
  const llvm::DataLayout& layout_;
  llvm::IRBuilder<> start_;
  llvm::DenseMap<llvm::Type*, llvm::Value*> unset_values_;
};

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

void drop_choices(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (const Attribute& one : function.getAttributes().getFnAttrs()) {
      if (one.isStringAttribute() && one.getKindAsString().starts_with("optswarm-"))
        function.removeFnAttr(one.getKindAsString());
    }
  }
}

void mark_what_is_undefined(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() && !function.hasFnAttribute(Attribute::Naked))
      Marker(function).mark();
  }
}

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
