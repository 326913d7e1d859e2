#include "compiler/gym/observations.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "compiler/gym/program_graph.h"
#include "system/text.h"
#include "worker/session/backend.h"

namespace optswarm {
namespace {

using llvm::Instruction;

// The 56 features of Huang et al., "AutoPhase" (MLSys 2020), in the order of the paper's table.
enum Autophase : uint8_t {
  kBlocksWithManyPhiArguments,
  kBlocksWithFewPhiArguments,
  kOnePred,
  kOnePredOneSucc,
  kOnePredTwoSucc,
  kOneSucc,
  kTwoPred,
  kTwoPredOneSucc,
  kTwoPredTwoSucc,
  kTwoSucc,
  kMorePreds,
  kBlocksWithFewPhis,
  kBlocksWithManyPhis,
  kBlocksWithoutPhis,
  kBeginningPhis,
  kBranches,
  kCallsReturningInt,
  kCriticalEdges,
  kEdges,
  kConstants32,
  kConstants64,
  kZeros,
  kOnes,
  kUnconditionalBranches,
  kBinaryWithConstant,
  kFirstOpcodes,
  kMiddleBlocks = 29,
  kSmallBlocks,
  kLaterOpcodes,
  kBlocks = 50,
  kInstructions,
  kMemoryInstructions,
  kFunctions,
  kPhiArguments,
  kUnaryInstructions,
  kAutophaseCount
};
constexpr const char* kAutophaseLabels =
    "BBNumArgsHi BBNumArgsLo onePred onePredOneSuc onePredTwoSuc oneSuccessor twoPred "
    "twoPredOneSuc "
    "twoEach twoSuccessor morePreds BB03Phi BBHiPhi BBNoPhi BeginPhi BranchCount returnInt "
    "CriticalCount NumEdges const32Bit const64Bit numConstZeroes numConstOnes UncondBranches "
    "binaryConstArg NumAShrInst NumAddInst NumAllocaInst NumAndInst BlockMid BlockLow "
    "NumBitCastInst "
    "NumBrInst NumCallInst NumGetElementPtrInst NumICmpInst NumLShrInst NumLoadInst NumMulInst "
    "NumOrInst NumPHIInst NumRetInst NumSExtInst NumSelectInst NumShlInst NumStoreInst NumSubInst "
    "NumTruncInst NumXorInst NumZExtInst TotalBlocks TotalInsts TotalMemInst TotalFuncs ArgsPhi "
    "testUnary";
constexpr std::array<unsigned, 4> kFirstCounted{Instruction::AShr, Instruction::Add,
                                                Instruction::Alloca, Instruction::And};
constexpr std::array<unsigned, 19> kLaterCounted{
    Instruction::BitCast, Instruction::Br,   Instruction::Call,  Instruction::GetElementPtr,
    Instruction::ICmp,    Instruction::LShr, Instruction::Load,  Instruction::Mul,
    Instruction::Or,      Instruction::PHI,  Instruction::Ret,   Instruction::SExt,
    Instruction::Select,  Instruction::Shl,  Instruction::Store, Instruction::Sub,
    Instruction::Trunc,   Instruction::Xor,  Instruction::ZExt};

using Counts = std::vector<int64_t>;

void count_if(Counts& counts, Autophase feature, bool condition) {
  counts[feature] += condition ? 1 : 0;
}

void count_instruction(const Instruction& instruction, Counts& counts) {
  bool has_constant = false;
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  llvm::SmallVector<const llvm::Value*, 8> operands(instruction.operand_values());
  // The features were defined when a switch's cases were among its operands.
  if (const auto* options = llvm::dyn_cast<llvm::SwitchInst>(&instruction)) {
    operands = {options->getCondition()};
    for (const auto& option : options->cases()) operands.push_back(option.getCaseValue());
  }
  for (const llvm::Value* operand : operands) {
    has_constant |= llvm::isa<llvm::Constant>(operand);
    if (const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(operand)) {
      count_if(counts, kConstants32, integer->getBitWidth() == 32);
      count_if(counts, kConstants64, integer->getBitWidth() == 64);
      count_if(counts, kZeros, integer->isZero());
      count_if(counts, kOnes, integer->isOne());
    }
  }
  const auto* branch = llvm::dyn_cast<llvm::BranchInst>(&instruction);
  count_if(counts, kUnconditionalBranches, branch != nullptr && branch->isUnconditional());
  count_if(counts, kBinaryWithConstant, instruction.isBinaryOp() && has_constant);
  count_if(
      counts, kCallsReturningInt,
      call != nullptr && call->getCalledFunction() != nullptr && call->getType()->isIntegerTy());
  count_if(counts, kUnaryInstructions, llvm::isa<llvm::UnaryInstruction>(instruction));
}

void count_block(const llvm::BasicBlock& block, Counts& counts, Counts& opcodes) {
  int64_t size = 0;
  int64_t phis = 0;
  int64_t phi_arguments = 0;
  for (const Instruction& instruction : block) {
    ++size;
    ++opcodes[instruction.getOpcode()];
    count_instruction(instruction, counts);
    if (llvm::isa<llvm::PHINode>(instruction)) {
      ++phis;
      phi_arguments += instruction.getNumOperands();
    }
  }
  const unsigned preds = llvm::pred_size(&block);
  const unsigned succs = llvm::succ_size(&block);
  count_if(counts, kBlocksWithManyPhiArguments, phi_arguments > 5);
  count_if(counts, kBlocksWithFewPhiArguments, phi_arguments >= 1 && phi_arguments <= 5);
  count_if(counts, kOnePred, preds == 1);
  count_if(counts, kOnePredOneSucc, preds == 1 && succs == 1);
  count_if(counts, kOnePredTwoSucc, preds == 1 && succs == 2);
  count_if(counts, kOneSucc, succs == 1);
  count_if(counts, kTwoPred, preds == 2);
  count_if(counts, kTwoPredOneSucc, preds == 2 && succs == 1);
  count_if(counts, kTwoPredTwoSucc, preds == 2 && succs == 2);
  count_if(counts, kTwoSucc, succs == 2);
  count_if(counts, kMorePreds, preds > 2);
  count_if(counts, kBlocksWithFewPhis, phis >= 1 && phis <= 3);
  count_if(counts, kBlocksWithManyPhis, phis > 3);
  count_if(counts, kBlocksWithoutPhis, phis == 0);
  count_if(counts, kMiddleBlocks, size >= 15 && size <= 500);
  count_if(counts, kSmallBlocks, size < 15);
  for (const llvm::BasicBlock* next : llvm::successors(&block)) {
    count_if(counts, kCriticalEdges, succs > 1 && next->hasNPredecessorsOrMore(2));
  }
  count_if(counts, kBeginningPhis, phis > 0);
  counts[kPhiArguments] += phi_arguments;
  counts[kEdges] += succs;
  counts[kInstructions] += size;
  ++counts[kBlocks];
}

Counts autophase(const llvm::Module& module) {
  Counts counts(kAutophaseCount);
  Counts opcodes(Instruction::OtherOpsEnd);
  for (const llvm::Function& function : module) {
    count_if(counts, kFunctions, !function.isDeclaration());
    for (const llvm::BasicBlock& block : function) count_block(block, counts, opcodes);
  }
  for (size_t i = 0; i < kFirstCounted.size(); ++i)
    counts[kFirstOpcodes + i] = opcodes[kFirstCounted.at(i)];
  for (size_t i = 0; i < kLaterCounted.size(); ++i)
    counts[kLaterOpcodes + i] = opcodes[kLaterCounted.at(i)];
  counts[kBranches] = opcodes[Instruction::Br];
  for (const unsigned opcode : std::initializer_list<unsigned>{
           Instruction::Load, Instruction::Store, Instruction::Alloca, Instruction::GetElementPtr,
           Instruction::Call, Instruction::Invoke}) {
    counts[kMemoryInstructions] += opcodes[opcode];
  }
  return counts;
}

/// Opcodes start at 1.
Counts opcode_counts(const llvm::Module& module) {
  Counts counts(Instruction::OtherOpsEnd - 1);
  for (const llvm::Function& function : module) {
    for (const Instruction& instruction : llvm::instructions(function))
      ++counts[instruction.getOpcode() - 1];
  }
  return counts;
}

}  // namespace

pb::Tensor tensor_of(const std::vector<int64_t>& values, size_t columns) {
  pb::Tensor tensor;
  tensor.add_shape(columns == 0 ? values.size() : values.size() / columns);
  if (columns != 0) tensor.add_shape(columns);
  tensor.mutable_data()->assign(reinterpret_cast<const char*>(values.data()),
                                values.size() * sizeof(int64_t));
  return tensor;
}

std::vector<pb::ObservationSpace> feature_spaces() {
  std::vector spaces{observation_space("autophase", "tensor"),
                     observation_space("opcodes", "tensor"), observation_space("graph", "graph")};
  for (const std::string& label : split(kAutophaseLabels, ' ')) spaces[0].add_labels(label);
  for (unsigned opcode = 1; opcode < Instruction::OtherOpsEnd; ++opcode)
    spaces[1].add_labels(Instruction::getOpcodeName(opcode));
  return spaces;
}

std::optional<pb::Observation> observe_features(const llvm::Module& module,
                                                const std::string& space) {
  pb::Observation observation;
  if (space == "autophase") {
    *observation.mutable_tensor() = tensor_of(autophase(module));
  } else if (space == "opcodes") {
    *observation.mutable_tensor() = tensor_of(opcode_counts(module));
  } else if (space == "graph") {
    *observation.mutable_graph() = program_graph(module);
  } else {
    return std::nullopt;
  }
  return observation;
}

}  // namespace optswarm
