#include "worker/machine/stubs.h"

#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "worker/machine/late_passes.h"

namespace optswarm::machine {
namespace {

using Place = llvm::MachineBasicBlock::iterator;

llvm::MachineInstrBuilder add(llvm::MachineBasicBlock& block, Place before, llvm::StringRef opcode,
                              const llvm::DebugLoc& line = {}) {
  return BuildMI(block, before, line, *opcode_named(*block.getParent(), opcode));
}

/// The flag of an operand that RISC-V calls.
unsigned call_flag(const llvm::MachineFunction& function) {
  for (const auto& [flag, name] :
       function.getSubtarget().getInstrInfo()->getSerializableDirectMachineOperandTargetFlags()) {
    if (llvm::StringRef(name) == "riscv-call") return flag;
  }
  return 0;
}

void copy(const Unit& unit, llvm::MachineBasicBlock& block, Place before) {
  const llvm::MachineInstr& first = *unit.first;
  if (unit.first == unit.last) {
    const llvm::MachineInstrBuilder made = BuildMI(
        block, before, {}, unit.role == Unit::Role::kCall ? *as_tail_call(first) : first.getDesc());
    for (const llvm::MachineOperand& operand : first.explicit_operands()) {
      if (!operand.isRegMask()) made.add(operand);
    }
    return;
  }
  // Without its push and pop, the stub's stack pointer is the same throughout.
  const llvm::MachineInstr& pop =
      *(unit.last->isCFIInstruction() ? unit.last->getPrevNode() : unit.last);
  const int64_t value = first.getOperand(0).getImm();
  const llvm::Register whole = pop.getOperand(0).getReg();
  const llvm::TargetRegisterInfo& info = *block.getParent()->getSubtarget().getRegisterInfo();
  const auto lower_half = *info.subregs(whole).begin();
  add(block, before, value < 0 ? "MOV64ri32" : "MOV32ri")
      .addDef(value < 0 ? whole : llvm::Register(lower_half))
      .addImm(value);
}

}  // namespace

llvm::MachineBasicBlock& Stubs::new_function(const llvm::MachineFunction& like) {
  llvm::LLVMContext& context = module_.getContext();
  llvm::Function& function = *llvm::Function::Create(
      llvm::FunctionType::get(llvm::Type::getVoidTy(context), /*isVarArg=*/false),
      llvm::Function::InternalLinkage, "OUTLINED_CODE_" + llvm::Twine(made_++), module_);
  llvm::ReturnInst::Create(context, llvm::BasicBlock::Create(context, "", &function));
  function.setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
  function.setDoesNotThrow();
  function.addFnAttr(llvm::Attribute::OptimizeForSize);
  function.addFnAttr(llvm::Attribute::MinSize);
  for (const llvm::StringRef name : {"target-cpu", "target-features", kOrderFunctions.data()}) {
    if (like.getFunction().hasFnAttribute(name))
      function.addFnAttr(like.getFunction().getFnAttribute(name));
  }
  llvm::MachineFunction& code = code_.getOrCreateMachineFunction(function);
  code.getRegInfo().freezeReservedRegs();
  code.push_back(code.CreateMachineBasicBlock());
  return code.front();
}

llvm::MachineBasicBlock& Stubs::pool(const llvm::MachineFunction& user) {
  if (pool_ == nullptr) pool_ = &new_function(user);
  if (user.getFunction().hasUWTable())
    pool_->getParent()->getFunction().setUWTableKind(llvm::UWTableKind::Async);
  return *pool_;
}

llvm::MachineOperand Stubs::label(llvm::MachineInstr& first) {
  llvm::MCSymbol* symbol = code_.getContext().createTempSymbol();
  first.setPreInstrSymbol(*first.getMF(), symbol);
  return llvm::MachineOperand::CreateMCSymbol(symbol);
}

llvm::MachineOperand Stubs::make(std::span<const Unit> body, Way way,
                                 llvm::MachineFunction& neighbour) {
  const bool pooled = isa_of(neighbour) == Isa::kX86;
  llvm::MachineBasicBlock& block = pooled ? pool(neighbour) : new_function(neighbour);
  Place before = block.end();
  if (const llvm::MachineOperand& callee = body.back().first->getOperand(0);
      way == Way::kThunk && callee.isMCSymbol() && open_.contains(callee.getMCSymbol())) {
    before = open_[callee.getMCSymbol()];
    open_.erase(callee.getMCSymbol());
    body = body.first(body.size() - 1);
  }
  copy(body.front(), block, before);
  llvm::MachineInstr& first = *std::prev(before);
  for (const Unit& unit : body.subspan(1)) copy(unit, block, before);
  if (way == Way::kCall) add(block, before, pooled ? "RET64" : "PseudoRET");
  if (way == Way::kOtherCall) {
    add(block, before, "JALR")
        .addDef(register_named(neighbour, "X0"))
        .addReg(register_named(neighbour, "X5"))
        .addImm(0);
  }
  if (pooled) {
    const llvm::MachineOperand name = label(first);
    open_[name.getMCSymbol()] = &first;
    return name;
  }
  llvm::Function& function = block.getParent()->getFunction();
  function.setUWTableKind(neighbour.getFunction().getUWTableKind());
  auto& list = module_.getFunctionList();
  list.splice(std::next(neighbour.getFunction().getIterator()), list, function.getIterator());
  return llvm::MachineOperand::CreateGA(&function, 0, call_flag(neighbour));
}

void Stubs::use(const llvm::MachineOperand& stub, Way way, std::span<const Unit> place) {
  llvm::MachineInstr& last = *place.back().last;
  llvm::MachineBasicBlock& block = *last.getParent();
  const llvm::StringRef opcode = stub.isMCSymbol()        ? "CALL64pcrel32"
                                 : way == Way::kJump      ? "PseudoTAIL"
                                 : way == Way::kOtherCall ? "PseudoCALLReg"
                                                          : "PseudoCALL";
  if (stub.isMCSymbol()) pool(*block.getParent());
  // A backtrace through a thunk shows the line of its call.
  const llvm::MachineInstrBuilder made =
      add(block, std::next(Place(last)), opcode,
          (way == Way::kThunk ? last : *place.front().first).getDebugLoc());
  if (way == Way::kOtherCall) made.addDef(register_named(*block.getParent(), "X5"));
  made.add(stub);
  for (const llvm::MachineOperand& operand : last.operands()) {
    if (operand.isRegMask()) made.add(operand);
  }
  Liveness::hand_on(place.front().live, *made);
  for (const Unit& unit : place) {
    for (Place at(unit.first), end = std::next(Place(unit.last)); at != end;) erase(*at++);
  }
}

}  // namespace optswarm::machine
