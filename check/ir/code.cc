#include "check/ir/code.h"

#include <llvm/Analysis/ScopedNoAliasAA.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/TargetParser/Triple.h>

#include "check/ir/arithmetic.h"
#include "proto/digest.h"

namespace optswarm::check {
namespace {

using llvm::dyn_cast;
using llvm::isa;

constexpr size_t kMostLeaves = 1024;

unsigned parts_of(llvm::Type* type) {
  if (const auto* vector = dyn_cast<llvm::FixedVectorType>(type)) return vector->getNumElements();
  return type->isStructTy() ? type->getStructNumElements() : type->getArrayNumElements();
}

llvm::Type* part_of(llvm::Type* type, unsigned part) {
  return type->getContainedType(type->isStructTy() ? part : 0);
}

uint64_t offset_of(llvm::Type* type, unsigned part, const llvm::DataLayout& data) {
  if (auto* record = dyn_cast<llvm::StructType>(type))
    return data.getStructLayout(record)->getElementOffset(part);
  if (type->isVectorTy()) return part * data.getTypeSizeInBits(part_of(type, 0)) / 8;
  return part * data.getTypeAllocSize(part_of(type, 0));
}

/// Unoptimised code keeps every value in such a variable, so they are worth a short cut.
bool is_plain_variable(const llvm::Instruction& instruction) {
  const auto* slot = dyn_cast<llvm::AllocaInst>(&instruction);
  if (slot == nullptr || !slot->isStaticAlloca() || slot->isArrayAllocation()) return false;
  const llvm::Type* type = slot->getAllocatedType();
  return (type->isIntOrPtrTy() || type->isFloatingPointTy()) &&
         llvm::all_of(slot->users(), [&](const llvm::User* user) {
           if (const auto* load = dyn_cast<llvm::LoadInst>(user))
             return load->isSimple() && load->getType() == type &&
                    !load->hasMetadata(llvm::LLVMContext::MD_noundef);
           if (const auto* store = dyn_cast<llvm::StoreInst>(user))
             return store->isSimple() && store->getValueOperand() != slot &&
                    store->getValueOperand()->getType() == type;
           return llvm::cast<llvm::Instruction>(user)->isLifetimeStartOrEnd();
         });
}

bool is_watched(const llvm::Instruction& instruction) {
  const unsigned opcode = instruction.getOpcode();
  if (isa<llvm::SExtInst, llvm::ZExtInst>(instruction) || instruction.isIntDivRem() ||
      opcode == llvm::Instruction::LShr || opcode == llvm::Instruction::AShr) {
    return !instruction.getOperand(0)->getType()->isIntegerTy(1) &&
           !(opcode == llvm::Instruction::ZExt && instruction.hasNonNeg());
  }
  const auto* comparison = dyn_cast<llvm::CmpInst>(&instruction);
  return comparison != nullptr && !comparison->getType()->isVectorTy() &&
         ((isa<llvm::ICmpInst>(comparison) && !comparison->isEquality()) ||
          !llvm::all_of(comparison->users(),
                        [](const llvm::User* user) { return isa<llvm::BranchInst>(user); }));
}

bool has_parts(llvm::Type* type) {
  return type->isAggregateType() || isa<llvm::FixedVectorType>(type);
}

}  // namespace

void Code::add_leaves(llvm::Type* type, uint64_t offset, Shape& shape) const {
  if (type->isVoidTy() || type->isLabelTy() || type->isMetadataTy()) return;
  if (has_parts(type) && !type->isScalableTy()) {
    for (unsigned part = 0; part < parts_of(type); ++part)
      add_leaves(part_of(type, part), offset + offset_of(type, part, layout.data), shape);
    return;
  }
  if ((!type->isIntOrPtrTy() && !type->isFloatingPointTy()) || shape.size() >= kMostLeaves ||
      layout.data.getTypeSizeInBits(type) > kWidest)
    unsupported("a value of an unusual type");
  shape.push_back({.offset = offset,
                   .width = static_cast<unsigned>(layout.data.getTypeSizeInBits(type)),
                   .type = type});
}

const Shape& Code::shape_of(llvm::Type* type) {
  if (const auto known = shapes_.find(type); known != shapes_.end()) return *known->second;
  auto shape = std::make_unique<Shape>();
  add_leaves(type, 0, *shape);
  return *(shapes_[type] = std::move(shape));
}

uint64_t Code::label_of(const llvm::BasicBlock& block) {
  return labels_.try_emplace(&block, layout.sixteenth(14) + 4 * labels_.size()).first->second;
}

Cell Code::evaluate_expression(const llvm::ConstantExpr& expression) {
  std::vector<Cell> operands;
  for (const llvm::Value* operand : expression.operand_values())
    evaluate(*llvm::cast<llvm::Constant>(operand), operands);
  const Bits mask = mask_of(shape_of(expression.getType())[0].width);
  Cell cell = operands[0];
  if (const auto* address = dyn_cast<llvm::GEPOperator>(&expression)) {
    llvm::APInt offset(layout.data.getIndexTypeSizeInBits(address->getType()), 0);
    if (!address->accumulateConstantOffset(layout.data, offset)) unsupported("an unusual constant");
    cell.bits += offset.getSExtValue();
  } else if (!expression.isCast()) {
    cell = integer_operation(expression, operands[0], operands.at(1),
                             shape_of(expression.getType())[0].width);
    cell.own = operands[0].own || operands[1].own;
    cell.poison = false;
  }
  cell.bits &= mask;
  return cell;
}

void Code::evaluate(const llvm::Constant& constant, std::vector<Cell>& cells) {
  llvm::Type* type = constant.getType();
  if (shape_of(type).empty()) return;
  if (has_parts(type)) {
    for (unsigned part = 0; part < parts_of(type); ++part) {
      const llvm::Constant* element = constant.getAggregateElement(part);
      if (element == nullptr) unsupported("an unusual constant");
      evaluate(*element, cells);
    }
  } else if (const auto* integer = dyn_cast<llvm::ConstantInt>(&constant)) {
    cells.push_back({.bits = bits_of(integer->getValue())});
  } else if (const auto* real = dyn_cast<llvm::ConstantFP>(&constant)) {
    cells.push_back({.bits = bits_of(real->getValue().bitcastToAPInt())});
  } else if (isa<llvm::UndefValue>(constant)) {
    cells.push_back(
        {.vague = mask_of(shape_of(type)[0].width), .poison = isa<llvm::PoisonValue>(constant)});
  } else if (constant.isNullValue()) {
    cells.emplace_back();
  } else if (const auto* global = dyn_cast<llvm::GlobalValue>(&constant)) {
    cells.push_back(layout.address_of(*global));
  } else if (const auto* label = dyn_cast<llvm::BlockAddress>(&constant)) {
    cells.push_back({.bits = label_of(*label->getBasicBlock()), .own = true});
  } else if (const auto* expression = dyn_cast<llvm::ConstantExpr>(&constant)) {
    cells.push_back(evaluate_expression(*expression));
  } else if (isa<llvm::DSOLocalEquivalent, llvm::NoCFIValue>(constant)) {
    evaluate(*llvm::cast<llvm::Constant>(constant.getOperand(0)), cells);
  } else {
    unsupported("an unusual constant");
  }
}

void Code::draw_image(const llvm::Constant& constant, uint64_t offset,
                      std::vector<InitialByte>& image) {
  llvm::Type* type = constant.getType();
  if (isa<llvm::UndefValue>(constant)) return;
  const uint64_t size = layout.data.getTypeStoreSize(type);
  if (constant.isNullValue()) {
    std::fill_n(image.begin() + static_cast<ptrdiff_t>(offset), size,
                InitialByte{.undefined = false});
  } else if (has_parts(type)) {
    for (unsigned part = 0; part < parts_of(type); ++part) {
      const llvm::Constant* element = constant.getAggregateElement(part);
      if (element == nullptr) unsupported("an unusual constant");
      draw_image(*element, offset + offset_of(type, part, layout.data), image);
    }
  } else {
    std::vector<Cell> cells;
    evaluate(constant, cells);
    for (uint64_t byte = 0; byte < size; ++byte) {
      image[offset + (layout.data.isBigEndian() ? size - 1 - byte : byte)] = {
          .value = static_cast<uint8_t>(cells[0].bits >> (8 * byte)),
          .own = cells[0].own,
          .undefined = false};
    }
  }
}

const std::vector<InitialByte>& Code::image_of(const llvm::GlobalVariable& variable) {
  if (const auto known = images_.find(&variable); known != images_.end()) return known->second;
  std::vector<InitialByte> image;
  if (!variable.getInitializer()->isNullValue()) {
    image.resize(layout.data.getTypeAllocSize(variable.getValueType()));
    draw_image(*variable.getInitializer(), 0, image);
  }
  return images_[&variable] = std::move(image);
}

bool Code::exclude_each_other(uint16_t first, uint16_t second) {
  const auto [entry, fresh] = exclusions_.try_emplace(uint64_t{first} << 16 | second);
  if (!fresh) return entry->second;
  static const llvm::TargetLibraryInfoImpl no_library{llvm::Triple()};
  const llvm::TargetLibraryInfo library(no_library);
  llvm::AAResults results(library);
  llvm::SimpleAAQueryInfo query(results);
  const auto place = [&](uint16_t tag) {
    return llvm::MemoryLocation::getBeforeOrAfter(nullptr, tags_[tag]);
  };
#if LLVM_VERSION_MAJOR >= 20
  llvm::TypeBasedAAResult by_type(/*UsingTypeSanitizer=*/false);
#else
  llvm::TypeBasedAAResult by_type;
#endif
  return entry->second = by_type.alias(place(first), place(second), query, nullptr) ==
                             llvm::AliasResult::NoAlias ||
                         llvm::ScopedNoAliasAAResult().alias(place(first), place(second), query,
                                                             nullptr) == llvm::AliasResult::NoAlias;
}

void Code::fill(Step& step, Plan& plan, llvm::DenseMap<const llvm::Value*, uint32_t>& places) {
  const llvm::Instruction& instruction = *step.instruction;
  for (const llvm::Value* operand : instruction.operand_values()) {
    shape_of(operand->getType());
    const auto* constant = dyn_cast<llvm::Constant>(operand);
    if (constant != nullptr && !places.contains(operand)) {
      const auto place = static_cast<uint32_t>(Plan::kConstant + plan.constants.size());
      evaluate(*constant, plan.constants);
      places[operand] = place;
    }
    step.operands.push_back(places.lookup(operand));
    const auto* integer = dyn_cast<llvm::ConstantInt>(operand);
    if (integer != nullptr &&
        isa<llvm::ICmpInst, llvm::SwitchInst, llvm::BinaryOperator>(instruction))
      plan.dictionary.push_back(signed_of(bits_of(integer->getValue()), integer->getBitWidth()));
  }
  if (const auto* phi = dyn_cast<llvm::PHINode>(&instruction)) {
    for (const llvm::BasicBlock* block : phi->blocks())
      step.operands.push_back(places.lookup(block));
  }
  if (isa<llvm::GetElementPtrInst>(instruction)) {
    if (instruction.getType()->isVectorTy()) unsupported("a vector of addresses");
    for (auto index = llvm::gep_type_begin(instruction); index != llvm::gep_type_end(instruction);
         ++index) {
      if (llvm::StructType* record = index.getStructTypeOrNull()) {
        step.indexes.push_back(
            {offset_of(record, llvm::cast<llvm::ConstantInt>(index.getOperand())->getZExtValue(),
                       layout.data),
             0});
      } else {
        step.indexes.push_back({index.getSequentialElementStride(layout.data).getKnownMinValue(),
                                index.getOperand()->getType()->getScalarSizeInBits()});
      }
    }
  }
  if (const llvm::AAMDNodes tags = instruction.getAAMetadata(); tags && tags_.size() < UINT16_MAX) {
    const auto [entry, fresh] = tag_numbers_.try_emplace(tags, tags_.size());
    if (fresh) tags_.push_back(tags);
    step.tag = entry->second;
  }
  if (instruction.getNumOperands() > 0)
    step.given = &shape_of(instruction.getOperand(0)->getType());
  if (const auto* options = dyn_cast<llvm::SwitchInst>(&instruction)) {
    for (const auto& option : options->cases())
      step.cases.push_back(
          {bits_of(option.getCaseValue()->getValue()), places.lookup(option.getCaseSuccessor())});
  }
  step.watched = is_watched(instruction);
  using Kind = llvm::LLVMContext;
  step.is_invariant = instruction.hasMetadata(Kind::MD_invariant_load) ||
                      instruction.hasMetadata(Kind::MD_invariant_group);
  step.promises = llvm::any_of(std::array{Kind::MD_nonnull, Kind::MD_dereferenceable,
                                          Kind::MD_range, Kind::MD_align, Kind::MD_noundef},
                               [&](unsigned kind) { return instruction.hasMetadata(kind); });
  step.shape = &shape_of(instruction.getType());
}

const std::vector<Bits>& Code::dictionary_of(const llvm::Function& first,
                                             const llvm::Function& second) {
  if (const auto known = dictionaries_.find(&first); known != dictionaries_.end())
    return known->second;
  std::vector<Bits> numbers = plan_of(first).dictionary;
  try {
    for (const Bits number : plan_of(second).dictionary) {
      if (!llvm::is_contained(numbers, number)) numbers.push_back(number);
    }
  } catch (const Stop&) {  // NOLINT(bugprone-empty-catch): its first run says what cannot be run.
  }
  return dictionaries_[&first] = std::move(numbers);
}

const Plan& Code::plan_of(const llvm::Function& function) {
  if (const auto known = plans_.find(&function); known != plans_.end()) return known->second;
  Plan plan;
  llvm::DenseMap<const llvm::Value*, uint32_t> places;
  for (const llvm::Argument& argument : function.args()) {
    plan.arguments.push_back(places[&argument] = plan.frame_size);
    plan.frame_size += shape_of(argument.getType()).size();
    plan.has_copied_arguments |= argument.hasByValAttr();
  }
  for (const llvm::BasicBlock& block : function) {
    places[&block] = plan.blocks.size();
    plan.blocks.push_back({.source = &block});
    for (const llvm::Instruction& instruction : block) {
      places[&instruction] = plan.frame_size;
      try {
        plan.frame_size += shape_of(instruction.getType()).size();
      } catch (const Stop&) {
        continue;  // Its step gets no shape.
      }
    }
  }
  llvm::DenseMap<const llvm::Value*, uint32_t> variables;
  for (const llvm::Instruction& instruction : function.getEntryBlock()) {
    if (!is_plain_variable(instruction)) continue;
    variables[&instruction] = places.lookup(&instruction);
    for (const llvm::User* user : instruction.users())
      variables[user] = places.lookup(&instruction);
  }
  const uint64_t name = hash_of(function.getName().str());
  uint64_t count = 0;
  for (Plan::Block& block : plan.blocks) {
    for (const llvm::Instruction& instruction : *block.source) {
      if (instruction.isDebugOrPseudoInst()) continue;
      Step& step = (isa<llvm::PHINode>(instruction) ? block.phis : block.steps)
                       .emplace_back(Step{.instruction = &instruction,
                                          .id = mix(name, ++count),
                                          .opcode = instruction.getOpcode(),
                                          .result = places.lookup(&instruction)});
      if (const auto variable = variables.find(&instruction); variable != variables.end())
        step.variable = variable->second;
      try {
        fill(step, plan, places);
      } catch (const Stop&) {
        step.shape = nullptr;
      }
    }
  }
  return plans_[&function] = std::move(plan);
}

}  // namespace optswarm::check
