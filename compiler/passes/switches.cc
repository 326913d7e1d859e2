#include "compiler/passes/switches.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace optswarm {
namespace {

constexpr uint64_t kLongestTable = 256;
/// In bytes: an entry of a jump table, and the code that reads the table of bytes.
constexpr int64_t kEntry = 4;
constexpr int64_t kReading = 14;
/// With fewer blocks, or fewer cases in a hundred values, the code generator makes no jump table.
constexpr size_t kLeastBlocks = 4;
constexpr uint64_t kLeastDensity = 40;

void index_switch(llvm::SwitchInst& old) {
  const auto values = llvm::map_to_vector(
      old.cases(), [](const auto& one) { return one.getCaseValue()->getValue(); });
  if (values.empty() || values[0].getBitWidth() > 64) return;
  const auto [least, most] =
      std::ranges::minmax(values, [](const auto& a, const auto& b) { return a.slt(b); });
  const uint64_t last = (most - least).getZExtValue();
  if (last >= kLongestTable || 100 * values.size() < kLeastDensity * (last + 1)) return;
  std::vector<llvm::BasicBlock*> targets(last + 1, old.getDefaultDest());
  for (const auto& one : old.cases())
    targets[(one.getCaseValue()->getValue() - least).getZExtValue()] = one.getCaseSuccessor();
  const llvm::SetVector<llvm::BasicBlock*> blocks(targets.begin(), targets.end());
  if (blocks.size() < kLeastBlocks ||
      (kEntry - 1) * std::ssize(targets) <= kEntry * std::ssize(blocks) + kReading)
    return;

  llvm::LLVMContext& context = old.getContext();
  llvm::BasicBlock* first = old.getParent();
  llvm::Function* function = first->getParent();
  const auto numbers = llvm::map_to_vector(targets, [&](llvm::BasicBlock* one) {
    return static_cast<uint8_t>(llvm::find(blocks, one) - blocks.begin());
  });
  llvm::Constant* content = llvm::ConstantDataArray::get(context, numbers);
  auto* table = new llvm::GlobalVariable(*function->getParent(), content->getType(),
                                         /*isConstant=*/true, llvm::GlobalValue::PrivateLinkage,
                                         content, "switch.table." + function->getName());
  table->setAlignment(llvm::Align(1));
  auto* inner = llvm::BasicBlock::Create(context, "", function, first->getNextNode());
  auto* never = llvm::BasicBlock::Create(context, "", function);
  llvm::IRBuilder<> builder(&old);
  llvm::Value* index = builder.CreateSub(old.getCondition(), builder.getInt(least));
  builder.CreateCondBr(builder.CreateICmpULE(index, builder.getInt(most - least)), inner,
                       old.getDefaultDest());
  builder.SetInsertPoint(inner);
  llvm::Type* wide = function->getDataLayout().getIndexType(table->getType());
  llvm::Value* number = builder.CreateLoad(
      builder.getInt8Ty(),
      builder.CreateInBoundsPtrAdd(table, builder.CreateZExtOrTrunc(index, wide)));
  llvm::SwitchInst* made = builder.CreateSwitch(number, never);
  for (const auto [place, block] : llvm::enumerate(blocks))
    made->addCase(builder.getInt8(place), block);
  builder.SetInsertPoint(never);
  builder.CreateUnreachable();

  for (llvm::BasicBlock* next :
       llvm::SetVector<llvm::BasicBlock*>(succ_begin(&old), succ_end(&old))) {
    for (llvm::PHINode& join : next->phis()) {
      llvm::Value* value = join.getIncomingValueForBlock(first);
      join.removeIncomingValueIf(
          [&](unsigned place) { return join.getIncomingBlock(place) == first; },
          /*DeletePHIIfEmpty=*/false);
      if (next == old.getDefaultDest()) join.addIncoming(value, first);
      if (blocks.contains(next)) join.addIncoming(value, inner);
    }
  }
  old.eraseFromParent();
}

}  // namespace

void index_switches(llvm::Function& function) {
  if (function.getFnAttribute("no-jump-tables").getValueAsBool()) return;
  std::vector<llvm::SwitchInst*> all;
  for (llvm::BasicBlock& block : function) {
    if (auto* one = llvm::dyn_cast<llvm::SwitchInst>(block.getTerminator())) all.push_back(one);
  }
  for (llvm::SwitchInst* one : all) index_switch(*one);
}

}  // namespace optswarm
