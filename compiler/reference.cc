#include "compiler/reference.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include "check/emulator/abi.h"

namespace optswarm {
namespace {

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

}  // namespace optswarm
