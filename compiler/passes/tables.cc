#include "compiler/passes/tables.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Operator.h>

#include <map>
#include <numeric>

#include "compiler/guards/kept.h"

namespace optswarm {
namespace {

/// What a load may come to cost more, in bytes; and an index whose scale is no power of two.
constexpr int64_t kDearerLoad = 2;
constexpr int64_t kDearerIndex = 6;
/// No compiler aligns a table further unless it is asked to, as for a line of the cache.
constexpr uint64_t kUsualAlignment = 16;

/// The table itself, or an address in it.
struct Address {
  llvm::Value* value;
  /// The place of the address that it is computed from.
  size_t base = 0;
  /// What it adds to that: each index, with the bytes of its step.
  std::vector<std::pair<llvm::Value*, int64_t>> indexes{};
  /// The constant part of its distance from the table's start.
  int64_t offset = 0;
};

struct Load {
  llvm::LoadInst* load;
  size_t address;
};

/// What is loaded at one offset of each row.
struct Column {
  llvm::Type* loaded = nullptr;
  llvm::Type* stored = nullptr;
  bool is_signed = false;
  std::vector<llvm::Constant*> values{};
  /// Its place in the new row.
  unsigned place = 0;
};

/// Gives its integers the narrowest type that holds them all.
void narrow(Column& column) {
  column.stored = column.loaded;
  if (!column.loaded->isIntegerTy()) return;
  unsigned unsigned_bits = 0;
  unsigned signed_bits = 0;
  for (llvm::Constant*& value : column.values) {
    if (llvm::isa<llvm::UndefValue>(value)) value = llvm::Constant::getNullValue(column.loaded);
    const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value);
    if (number == nullptr) return;
    unsigned_bits = std::max(unsigned_bits, number->getValue().getActiveBits());
    signed_bits = std::max(signed_bits, number->getValue().getSignificantBits());
  }
  const unsigned bits = std::bit_ceil(std::max(8U, std::min(unsigned_bits, signed_bits)));
  if (bits >= column.loaded->getIntegerBitWidth()) return;
  column.is_signed = unsigned_bits > bits;
  column.stored = llvm::IntegerType::get(column.loaded->getContext(), bits);
  for (llvm::Constant*& value : column.values)
    value = llvm::ConstantInt::get(column.stored, value->getUniqueInteger().trunc(bits));
}

class Table {
 public:
  explicit Table(llvm::GlobalVariable& variable)
      : variable_(variable),
        layout_(variable.getDataLayout()),
        bytes_(static_cast<int64_t>(layout_.getTypeAllocSize(variable.getValueType()))),
        addresses_{{&variable}} {}

  bool shrink() {
    if (!follow_uses() || stride_ == 0 || bytes_ % stride_ != 0 || !read_columns()) return false;
    llvm::Constant* content = new_content();
    // Without its pointers, a table of a position-independent program would change its section.
    const bool moves = variable_.getParent()->getPICLevel() != llvm::PICLevel::NotPIC &&
                       content->needsRelocation() != variable_.getInitializer()->needsRelocation();
    if (moves || !pays()) return false;
    replace_by(*content);
    return true;
  }

 private:
  /// Returns false if anything but a plain load could see the table.
  bool follow_uses() {
    for (size_t place = 0; place < addresses_.size(); ++place) {
      for (llvm::User* user : addresses_[place].value->users()) {
        const auto* instruction = llvm::dyn_cast<llvm::Instruction>(user);
        if (instruction != nullptr && is_kept(*instruction->getFunction())) return false;
        auto* load = llvm::dyn_cast<llvm::LoadInst>(user);
        auto* step = llvm::dyn_cast<llvm::GEPOperator>(user);
        if (load != nullptr && load->isSimple()) {
          loads_.push_back({load, place});
        } else if (step == nullptr || !follow(*step, place)) {
          return false;
        }
      }
    }
    return !loads_.empty();
  }

  bool follow(llvm::GEPOperator& step, size_t base) {
    const unsigned bits = layout_.getIndexSizeInBits(0);
#if LLVM_VERSION_MAJOR >= 20
    llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> indexes;
#else
    llvm::MapVector<llvm::Value*, llvm::APInt> indexes;
#endif
    llvm::APInt offset(bits, 0);
    if (!step.getType()->isPointerTy() || !step.collectOffset(layout_, bits, indexes, offset) ||
        !offset.isSignedIntN(31))
      return false;
    // An index that wraps around would land elsewhere with another scale.
    if (!indexes.empty() &&
        (!step.hasNoUnsignedSignedWrap() || !llvm::isa<llvm::Instruction>(step)))
      return false;
    Address address{
        .value = &step, .base = base, .offset = addresses_[base].offset + offset.getSExtValue()};
    for (const auto& [index, scale] : indexes) {
      if (!scale.isStrictlyPositive()) return false;
      address.indexes.emplace_back(index, scale.getSExtValue());
      stride_ = std::gcd(stride_, scale.getSExtValue());
    }
    addresses_.push_back(std::move(address));
    return true;
  }

  [[nodiscard]] int64_t column_of(const Load& one) const {
    return llvm::mod(addresses_[one.address].offset, stride_);
  }

  bool read_columns() {
    for (const Load& one : loads_) {
      llvm::Type* type = one.load->getType();
      llvm::Type*& known = columns_[column_of(one)].loaded;
      if ((known != nullptr && known != type) || !layout_.typeSizeEqualsStoreSize(type) ||
          !(type->isIntOrPtrTy() || type->isFloatingPointTy()))
        return false;
      known = type;
    }
    for (auto& [start, column] : columns_) {
      if (start + static_cast<int64_t>(layout_.getTypeStoreSize(column.loaded)) > stride_)
        return false;
      for (int64_t at = start; at < bytes_; at += stride_) {
        column.values.push_back(llvm::ConstantFoldLoadFromConst(
            variable_.getInitializer(), column.loaded, llvm::APInt(64, at), layout_));
        if (column.values.back() == nullptr) return false;
      }
      narrow(column);
    }
    return true;
  }

  llvm::Constant* new_content() {
    std::vector<Column*> ordered;
    ordered.reserve(columns_.size());
    for (auto& [start, column] : columns_) ordered.push_back(&column);
    std::ranges::stable_sort(ordered, std::greater{}, [&](const Column* column) {
      return layout_.getABITypeAlign(column->stored).value();
    });
    std::vector<llvm::Type*> types;
    for (Column* column : ordered) {
      column->place = types.size();
      types.push_back(column->stored);
    }
    row_ = llvm::StructType::get(variable_.getContext(), types);
    std::vector<llvm::Constant*> rows;
    rows.reserve(bytes_ / stride_);
    for (int64_t row = 0; row < bytes_ / stride_; ++row) {
      rows.push_back(llvm::ConstantStruct::get(
          row_, llvm::map_to_vector(ordered, [&](Column* column) { return column->values[row]; })));
    }
    return llvm::ConstantArray::get(llvm::ArrayType::get(row_, rows.size()), rows);
  }

  [[nodiscard]] int64_t row_bytes() const {
    return static_cast<int64_t>(layout_.getTypeAllocSize(row_));
  }

  [[nodiscard]] bool pays() const {
    int64_t cost = kDearerLoad * std::ssize(loads_);
    if (llvm::isPowerOf2_64(stride_) && !llvm::isPowerOf2_64(row_bytes())) {
      for (const Address& address : addresses_) cost += kDearerIndex * std::ssize(address.indexes);
    }
    return (stride_ - row_bytes()) * (bytes_ / stride_) > cost;
  }

  /// It gets none of the old one's debug information, whose type would be wrong.
  void replace_by(llvm::Constant& content) {
    auto* table = new llvm::GlobalVariable(*variable_.getParent(), content.getType(), true,
                                           variable_.getLinkage(), &content, "", &variable_);
    // By the old name, a debugger or a tool that patches the file would expect the old layout.
    if (variable_.hasName()) table->setName(variable_.getName() + ".0");
    table->setAlignment(layout_.getABITypeAlign(row_));
    // Each follows its old address by the indexes alone.
    std::vector<llvm::Value*> rows{table};
    for (const Address& address : llvm::drop_begin(addresses_)) {
      llvm::Value* row = rows[address.base];
      for (const auto& [index, scale] : address.indexes) {
        llvm::IRBuilder<> builder(llvm::cast<llvm::Instruction>(address.value));
        row = builder.CreateGEP(llvm::ArrayType::get(row_, scale / stride_), row, index);
      }
      rows.push_back(row);
    }
    // An index may itself be one of the loads, so all addresses come first.
    for (const Load& one : loads_) reload(one, *rows[one.address]);
    for (const Address& address : llvm::reverse(addresses_)) {
      if (auto* step = llvm::dyn_cast<llvm::Instruction>(address.value)) step->eraseFromParent();
    }
    variable_.removeDeadConstantUsers();
    variable_.eraseFromParent();
  }

  void reload(const Load& one, llvm::Value& row) const {
    const Column& column = columns_.at(column_of(one));
    const int64_t rows = (addresses_[one.address].offset - column_of(one)) / stride_;
    const auto field =
        static_cast<int64_t>(layout_.getStructLayout(row_)->getElementOffset(column.place));
    llvm::IRBuilder<> builder(one.load);
    llvm::Value* address =
        builder.CreatePtrAdd(&row, llvm::ConstantInt::getSigned(layout_.getIndexType(row.getType()),
                                                                rows * row_bytes() + field));
    llvm::Value* value = builder.CreateLoad(column.stored, address);
    if (column.stored != column.loaded)
      value = builder.CreateIntCast(value, column.loaded, column.is_signed);
    one.load->replaceAllUsesWith(value);
    one.load->eraseFromParent();
  }

  llvm::GlobalVariable& variable_;
  const llvm::DataLayout& layout_;
  int64_t bytes_;
  /// Each comes after its base.
  std::vector<Address> addresses_;
  std::vector<Load> loads_;
  /// The bytes of a row: every index steps by a multiple of it.
  int64_t stride_ = 0;
  /// By their offsets in a row.
  std::map<int64_t, Column> columns_;
  llvm::StructType* row_ = nullptr;
};

/// Nothing outside the module can know of it.
bool is_private_constant(const llvm::GlobalVariable& variable) {
  return variable.hasLocalLinkage() && variable.isConstant() &&
         variable.hasDefinitiveInitializer() && !variable.hasSection() &&
         !variable.hasImplicitSection() && !variable.hasComdat() && !variable.isThreadLocal() &&
         variable.getAddressSpace() == 0;
}

/// Assembly can name a variable without being one of its users.
llvm::StringSet<> words_in_assembly(const llvm::Module& module) {
  llvm::StringSet<> words;
  const auto is_letter = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; };
  const auto add = [&](llvm::StringRef text) {
    while (!(text = text.drop_until(is_letter)).empty()) {
      words.insert(text.take_while(is_letter));
      text = text.drop_while(is_letter);
    }
  };
  add(module.getModuleInlineAsm());
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call != nullptr && call->isInlineAsm())
        add(llvm::cast<llvm::InlineAsm>(call->getCalledOperand())->getAsmString());
    }
  }
  return words;
}

}  // namespace

llvm::PreservedAnalyses ShrinkTables::run(llvm::Module& module,
                                          llvm::ModuleAnalysisManager& /*analyses*/) {
  bool changed = false;
  const llvm::StringSet<> spelled = words_in_assembly(module);
  for (llvm::GlobalVariable& variable : llvm::make_early_inc_range(module.globals())) {
    if (!is_private_constant(variable) || variable.getAlign().valueOrOne() > kUsualAlignment ||
        spelled.contains(llvm::GlobalValue::dropLLVMManglingEscape(variable.getName())))
      continue;
    variable.removeDeadConstantUsers();
    changed |= Table(variable).shrink();
  }
  return changed ? llvm::PreservedAnalyses::none() : llvm::PreservedAnalyses::all();
}

}  // namespace optswarm
