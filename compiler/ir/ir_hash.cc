#include "compiler/ir/ir_hash.h"

#include <fmt/format.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

#include <span>

#include "proto/digest.h"

namespace optswarm {
namespace {

using llvm::dyn_cast;
using llvm::isa;

uint64_t hash_words(std::span<const uint64_t> words) {
  return hash_of({reinterpret_cast<const char*>(words.data()), words.size_bytes()});
}

/// Packs small fields, a byte each.
template <class... Fields>
uint64_t pack(Fields... fields) {
  static_assert(sizeof...(fields) <= 8);
  uint64_t word = 0;
  ((word = (word << 8) | (static_cast<uint64_t>(fields) & 0xFF)), ...);
  return word;
}

template <class Access>
uint64_t pack_access(const Access& access) {
  return pack(access.isVolatile(), llvm::Log2(access.getAlign()), access.getSyncScopeID());
}

}  // namespace

uint64_t IrHasher::hash(const llvm::Function& function) {
  add_function(function);
  return finish();
}

uint64_t IrHasher::source_digest(const llvm::Function& function) {
  source_only_ = true;
  const uint64_t digest = hash(function);
  source_only_ = false;
  return digest;
}

uint64_t IrHasher::hash_globals(const llvm::Module& module) {
  for (const llvm::GlobalValue& global : module.global_values()) add_value(&global);
  return finish();
}

uint64_t IrHasher::finish() {
  // Not by recursion: a long chain of variables would overflow the stack.
  while (!initializers_.empty()) {
    const llvm::Constant* initializer = initializers_.back();
    initializers_.pop_back();
    add_value(initializer);
  }
  const uint64_t result = hash_words(words_);
  words_.clear();
  numbers_.clear();
  return result;
}

bool IrHasher::first_meeting(const void* thing) {
  const auto [entry, first] = numbers_.try_emplace(thing, numbers_.size());
  add(entry->second);
  return first;
}

template <class Body>
void IrHasher::add_remembered(const void* thing, const Body& body) {
  if (const auto known = remembered_.find(thing); known != remembered_.end()) {
    add(known->second);
    return;
  }
  const size_t begin = words_.size();
  body();
  const uint64_t word = hash_words(std::span(words_).subspan(begin));
  words_.resize(begin);
  add(remembered_[thing] = word);
}

void IrHasher::add_text(llvm::StringRef text) { add(hash_of(text)); }

void IrHasher::add_type(llvm::Type* type) {
  add_remembered(type, [&] {
    auto* structure = dyn_cast<llvm::StructType>(type);
    if (structure == nullptr && !type->isArrayTy() && !type->isFunctionTy()) {
      std::string text;
      llvm::raw_string_ostream stream(text);
      type->print(stream);
      add_text(text);
      return;
    }
    add(pack(type->getTypeID(), type->isFunctionTy() && type->isFunctionVarArg(),
             structure != nullptr && structure->isPacked()));
    if (structure != nullptr) add_text(structure->hasName() ? structure->getName() : "");
    if (type->isArrayTy()) add(type->getArrayNumElements());
    for (llvm::Type* part : type->subtypes()) add_type(part);
  });
}

void IrHasher::add_attributes(llvm::AttributeList attributes) {
  if (source_only_) return;
  add_remembered(attributes.getRawPointer(), [&] {
    for (const unsigned index : attributes.indexes()) {
      add(index);
      for (const llvm::Attribute attribute : attributes.getAttributes(index)) {
        // The text of a type without a name has its address in it.
        const bool typed = attribute.isTypeAttribute();
        add_text(typed ? llvm::Attribute::getNameFromAttrKind(attribute.getKindAsEnum()).str()
                       : attribute.getAsString());
        if (typed) add_type(attribute.getValueAsType());
      }
    }
  });
}

template <class Owner>
void IrHasher::add_attachments(const Owner& owner) {
  if (source_only_) return;
  llvm::SmallVector<std::pair<unsigned, llvm::MDNode*>, 4> attachments;
  owner.getAllMetadata(attachments);
  for (const auto& [kind, node] : attachments) {
    if (kind == llvm::LLVMContext::MD_dbg) continue;
    add(kind);
    add_metadata(node);
  }
}

void IrHasher::add_function(const llvm::Function& function) {
  add_value(&function);
  if (function.hasPersonalityFn()) add_value(function.getPersonalityFn());
  for (const llvm::Argument& argument : function.args()) first_meeting(&argument);
  for (const llvm::BasicBlock& block : function) {
    add(pack('B', block.hasAddressTaken()));
    first_meeting(&block);
    for (const llvm::Instruction& instruction : block) add_instruction(instruction);
  }
}

void IrHasher::add_instruction(const llvm::Instruction& instruction) {
  first_meeting(&instruction);
  // The optional data holds nsw, exact, inbounds, the fast-math flags and their like.
  add((pack(instruction.getOpcode(), instruction.getRawSubclassOptionalData()) << 32) |
      instruction.getNumOperands());
  add_type(instruction.getType());
  const auto* call = dyn_cast<llvm::CallBase>(&instruction);
  // A failed assertion's arguments hold its line number.
  const bool skip_numbers = source_only_ && call != nullptr && call->doesNotReturn();
  for (const llvm::Value* operand : instruction.operand_values()) {
    if (!skip_numbers || !isa<llvm::ConstantInt>(operand)) add_value(operand);
  }
  if (call != nullptr) {
    add_call(*call);
  } else {
    add_particulars(instruction);
  }
  if (instruction.hasMetadataOtherThanDebugLoc()) add_attachments(instruction);
}

void IrHasher::add_call(const llvm::CallBase& call) {
  const auto* plain = dyn_cast<llvm::CallInst>(&call);
  add(call.getCallingConv());
  add(plain != nullptr ? plain->getTailCallKind() : llvm::CallInst::TCK_None);
  add_type(call.getFunctionType());
  add_attributes(call.getAttributes());
  for (unsigned i = 0; i < call.getNumOperandBundles(); ++i) {
    add_text(call.getOperandBundleAt(i).getTagName());
    add(call.getOperandBundleAt(i).Inputs.size());
  }
}

void IrHasher::add_particulars(const llvm::Instruction& instruction) {
  if (const auto* load = dyn_cast<llvm::LoadInst>(&instruction)) {
    add(pack_access(*load) << 8 | pack(load->getOrdering()));
  } else if (const auto* store = dyn_cast<llvm::StoreInst>(&instruction)) {
    add(pack_access(*store) << 8 | pack(store->getOrdering()));
  } else if (const auto* address = dyn_cast<llvm::GetElementPtrInst>(&instruction)) {
    add_type(address->getSourceElementType());
    // Passes tell two structs of one layout apart, also where they have no names.
    if (!source_only_) first_meeting(address->getSourceElementType());
  } else if (const auto* compare = dyn_cast<llvm::CmpInst>(&instruction)) {
    add(compare->getPredicate());
  } else if (const auto* phi = dyn_cast<llvm::PHINode>(&instruction)) {
    for (const llvm::BasicBlock* block : phi->blocks()) first_meeting(block);
  } else if (const auto* choice = dyn_cast<llvm::SwitchInst>(&instruction)) {
    for (const auto& option : choice->cases()) add_value(option.getCaseValue());
  } else if (const auto* slot = dyn_cast<llvm::AllocaInst>(&instruction)) {
    add_type(slot->getAllocatedType());
    add(pack(llvm::Log2(slot->getAlign()), slot->isUsedWithInAlloca(), slot->isSwiftError()));
  } else if (const auto* shuffle = dyn_cast<llvm::ShuffleVectorInst>(&instruction)) {
    for (const int lane : shuffle->getShuffleMask()) add(static_cast<uint64_t>(lane));
  } else if (const auto* extract = dyn_cast<llvm::ExtractValueInst>(&instruction)) {
    for (const unsigned index : extract->indices()) add(index);
  } else if (const auto* insert = dyn_cast<llvm::InsertValueInst>(&instruction)) {
    for (const unsigned index : insert->indices()) add(index);
  } else if (const auto* update = dyn_cast<llvm::AtomicRMWInst>(&instruction)) {
    add(pack_access(*update) << 16 | pack(update->getOrdering(), update->getOperation()));
  } else if (const auto* swap = dyn_cast<llvm::AtomicCmpXchgInst>(&instruction)) {
    add(pack_access(*swap) << 24 |
        pack(swap->getSuccessOrdering(), swap->getFailureOrdering(), swap->isWeak()));
  } else if (const auto* fence = dyn_cast<llvm::FenceInst>(&instruction)) {
    add(pack(fence->getOrdering(), fence->getSyncScopeID()));
  } else if (const auto* pad = dyn_cast<llvm::LandingPadInst>(&instruction)) {
    add(pack(pad->isCleanup()));
  }
}

void IrHasher::add_value(const llvm::Value* value) {
  if (const auto* constant = dyn_cast<llvm::Constant>(value)) {
    add_constant(*constant);
  } else if (const auto* wrapped = dyn_cast<llvm::MetadataAsValue>(value)) {
    add_metadata(wrapped->getMetadata());
  } else if (const auto* assembly = dyn_cast<llvm::InlineAsm>(value)) {
    add_text(assembly->getAsmString());
    add_text(assembly->getConstraintString());
    add(pack(assembly->hasSideEffects(), assembly->isAlignStack(), assembly->getDialect(),
             assembly->canThrow()));
  } else {
    first_meeting(value);
  }
}

void IrHasher::add_constant(const llvm::Constant& constant) {
  if (isa<llvm::ConstantData>(constant)) {
    add_remembered(&constant, [&] { add_data(constant); });
    return;
  }
  if (!first_meeting(&constant)) return;
  if (const auto* global = dyn_cast<llvm::GlobalValue>(&constant)) {
    add_global(*global);
    return;
  }
  add(pack(constant.getValueID(), constant.getRawSubclassOptionalData()));
  add_type(constant.getType());
  if (const auto* expression = dyn_cast<llvm::ConstantExpr>(&constant))
    add(expression->getOpcode());
  if (const auto* address = dyn_cast<llvm::GEPOperator>(&constant)) {
    add_type(address->getSourceElementType());
  }
  if (const auto* label = dyn_cast<llvm::BlockAddress>(&constant))
    first_meeting(label->getBasicBlock());
  for (const llvm::Value* operand : constant.operand_values()) add_value(operand);
}

void IrHasher::add_data(const llvm::Constant& constant) {
  add(constant.getValueID());
  add_type(constant.getType());
  llvm::APInt bits;
  if (const auto* integer = dyn_cast<llvm::ConstantInt>(&constant)) bits = integer->getValue();
  if (const auto* real = dyn_cast<llvm::ConstantFP>(&constant)) {
    bits = real->getValueAPF().bitcastToAPInt();
  }
  for (const uint64_t word : std::span(bits.getRawData(), bits.getNumWords())) add(word);
  if (const auto* array = dyn_cast<llvm::ConstantDataSequential>(&constant)) {
    add_text(array->getRawDataValues());
  }
}

void IrHasher::add_global(const llvm::GlobalValue& global) {
  const auto* variable = dyn_cast<llvm::GlobalVariable>(&global);
  // Names such as .str.12 are handed out in order, and mean nothing.
  const bool nameless = variable != nullptr && global.hasPrivateLinkage();
  add_text(nameless ? "" : global.getName());
  if (source_only_) {
    if (nameless) initializers_.push_back(variable->getInitializer());
    return;
  }
  add(pack(global.getValueID(), global.getLinkage(), global.getVisibility(), global.isDSOLocal(),
           global.getUnnamedAddr(), global.getThreadLocalMode(), global.getDLLStorageClass(),
           global.isDeclaration()));
  add_type(global.getType());
  add_type(global.getValueType());
  add_text(global.getSection());
  if (variable != nullptr) {
    add(variable->getAlign() ? variable->getAlign()->value() : 0);
    add(pack(variable->isConstant(), variable->isExternallyInitialized()));
    if (variable->hasInitializer()) initializers_.push_back(variable->getInitializer());
  } else if (const auto* function = dyn_cast<llvm::Function>(&global)) {
    add(function->getAlign() ? function->getAlign()->value() : 0);
    add(function->getCallingConv());
    add_attributes(function->getAttributes());
    if (function->hasGC()) add_text(function->getGC());
    add_attachments(*function);
  } else {
    add_value(global.getOperand(0));
  }
}

void IrHasher::add_metadata(const llvm::Metadata* metadata) {
  if (metadata == nullptr) {
    add(pack('N'));
  } else if (const auto* text = dyn_cast<llvm::MDString>(metadata)) {
    add_remembered(text, [&] { add_text(text->getString()); });
  } else if (const auto* value = dyn_cast<llvm::ValueAsMetadata>(metadata)) {
    add_value(value->getValue());
  } else if (const auto* tuple = dyn_cast<llvm::MDTuple>(metadata)) {
    if (!first_meeting(tuple)) return;
    add(uint64_t{tuple->getNumOperands()} << 1 | pack(tuple->isDistinct()));
    for (const llvm::MDOperand& operand : tuple->operands()) add_metadata(operand.get());
  }
}

std::string source_digest(IrHasher& hasher, const llvm::Function& function) {
  return fmt::format("{:016x}", hasher.source_digest(function));
}

}  // namespace optswarm
