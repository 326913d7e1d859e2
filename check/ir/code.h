// Functions and constants, made ready to run.
#pragma once

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "check/ir/layout.h"

namespace optswarm::check {

/// One scalar of a type.
struct Leaf {
  uint64_t offset;
  unsigned width;
  llvm::Type* type;
};
using Shape = std::vector<Leaf>;

struct Step {
  /// An index of a getelementptr: its stride; or, with no width, a field's offset.
  struct Index {
    uint64_t scale;
    unsigned width;
  };

  struct Case {
    Bits value;
    uint32_t block;
  };

  const llvm::Instruction* instruction;
  /// The same in each process, and beside any other version.
  uint64_t id = 0;
  unsigned opcode = 0;
  /// Whether it can go wrong in ways that taking each branch does not show: a comparison at its
  /// boundary, and an extension, shift or division on a negative number.
  bool watched = false;
  /// For a load: whether its metadata says anything of the value.
  bool promises = false;
  /// For a load or a store: whether its metadata says that no call changes the value.
  bool is_invariant = false;
  /// For a call by name: the library has been found to have no model of it.
  mutable bool unmodelled = false;
  /// Null if the check cannot run it.
  const Shape* shape = nullptr;
  /// That of its first operand.
  const Shape* given = nullptr;
  uint32_t result = 0;
  /// Places in the frame or, from kConstant on, in Plan.constants; for a block, its number.
  llvm::SmallVector<uint32_t, 3> operands{};
  llvm::SmallVector<Index, 2> indexes{};
  llvm::SmallVector<Case, 0> cases{};
  /// For a load or a store: what its metadata says that it cannot alias.
  uint16_t tag = 0;
  /// If it concerns a variable whose address goes nowhere: the place that holds its value.
  std::optional<uint32_t> variable{};
};

struct Plan {
  static constexpr uint32_t kConstant = 1U << 31;

  struct Block {
    const llvm::BasicBlock* source;
    std::vector<Step> phis{};
    std::vector<Step> steps{};
  };

  std::vector<Block> blocks;
  std::vector<Cell> constants;
  /// Where each argument starts; the first values of the frame are theirs.
  std::vector<uint32_t> arguments;
  uint32_t frame_size = 0;
  bool has_copied_arguments = false;
  /// The numbers that it compares with.
  std::vector<Bits> dictionary;
};

class Code {
 public:
  explicit Code(const Layout& addresses) : layout(addresses) {}

  const Plan& plan_of(const llvm::Function& function);
  /// The numbers that either version of a function compares with.
  const std::vector<Bits>& dictionary_of(const llvm::Function& first, const llvm::Function& second);
  /// Throws Stop for a type that is too wide or too large.
  const Shape& shape_of(llvm::Type* type);
  /// Appends its cells. Throws Stop for an unusual one.
  void evaluate(const llvm::Constant& constant, std::vector<Cell>& cells);
  /// Empty if it is all zero.
  const std::vector<InitialByte>& image_of(const llvm::GlobalVariable& variable);
  /// Whether accesses with these tags promise not to meet.
  bool exclude_each_other(uint16_t first, uint16_t second);
  /// What stands for a block's address.
  uint64_t label_of(const llvm::BasicBlock& block);

  const Layout& layout;

 private:
  void add_leaves(llvm::Type* type, uint64_t offset, Shape& shape) const;
  Cell evaluate_expression(const llvm::ConstantExpr& expression);
  void draw_image(const llvm::Constant& constant, uint64_t offset, std::vector<InitialByte>& image);
  void fill(Step& step, Plan& plan, llvm::DenseMap<const llvm::Value*, uint32_t>& places);

  std::unordered_map<const llvm::Function*, Plan> plans_;
  std::unordered_map<const llvm::Function*, std::vector<Bits>> dictionaries_;
  llvm::DenseMap<const llvm::Type*, std::unique_ptr<Shape>> shapes_;
  std::unordered_map<const llvm::GlobalVariable*, std::vector<InitialByte>> images_;
  llvm::DenseMap<const llvm::BasicBlock*, uint64_t> labels_;
  std::vector<llvm::AAMDNodes> tags_{llvm::AAMDNodes()};
  llvm::DenseMap<llvm::AAMDNodes, uint16_t> tag_numbers_;
  llvm::DenseMap<uint64_t, bool> exclusions_;
};

}  // namespace optswarm::check
