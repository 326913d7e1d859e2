#include "worker/machine/stubs.h"

#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "worker/machine/late_passes.h"
#include "worker/machine/reserved.h"

namespace optswarm::machine {
namespace {

using Place = llvm::MachineBasicBlock::iterator;

/// Marks a stub that ends with a jump to a function that may throw.
constexpr llvm::StringLiteral kPassesExceptions = "optswarm-passes-exceptions";

bool may_throw(const llvm::MachineInstr& call) {
  const llvm::Function* callee = callee_of(call);
  return callee == nullptr || !callee->doesNotThrow() || callee->hasFnAttribute(kPassesExceptions);
}

/// A call of a bare symbol gets an entry in the call-site table, which libgcc's prologues can
/// spare.
void name_shared_prologue(llvm::MachineOperand& callee, llvm::Module& module) {
  const llvm::StringRef name = callee.getSymbolName();
  if (!name.starts_with("__riscv_save_") && !name.starts_with("__riscv_restore_")) return;
  auto* function = llvm::dyn_cast<llvm::Function>(
      module.getOrInsertFunction(name, llvm::Type::getVoidTy(module.getContext())).getCallee());
  if (function == nullptr) return;
  function->setDoesNotThrow();
  callee.ChangeToGA(function, 0, callee.getTargetFlags());
}

/// Gives a Thumb instruction its condition.
void always(const llvm::MachineInstrBuilder& instruction) {
  constexpr int kAlways = 14;
  instruction.addImm(kAlways).addReg(0);
}

llvm::StringRef opcode_for(Way way, Isa isa) {
  if (isa == Isa::kX86) return "CALL64pcrel32";
  if (isa == Isa::kThumb2) return way == Way::kJump ? "tTAILJMPdND" : "tBL";
  return way == Way::kJump ? "PseudoTAIL" : way == Way::kOtherCall ? "PseudoCALLReg" : "PseudoCALL";
}

/// The flag of an operand that RISC-V calls.
unsigned call_flag(const llvm::MachineFunction& function) {
  for (const auto& [flag, name] :
       function.getSubtarget().getInstrInfo()->getSerializableDirectMachineOperandTargetFlags()) {
    if (llvm::StringRef(name) == "riscv-call") return flag;
  }
  if (isa_of(function) == Isa::kRiscV)
    function.getFunction().getContext().emitError("this LLVM has no operand flag \"riscv-call\"");
  return 0;
}

void copy(const Unit& unit, llvm::MachineBasicBlock& block, Place before) {
  const llvm::MachineInstr& first = *unit.first;
  if (unit.first == unit.last) {
    const bool calls = unit.role == Unit::Role::kCall;
    const llvm::MachineInstrBuilder made =
        BuildMI(block, before, {}, calls ? *as_tail_call(first) : first.getDesc());
    const bool thumb_call = calls && isa_of(*block.getParent()) == Isa::kThumb2;
    for (llvm::MachineOperand operand :
         llvm::drop_begin(first.explicit_operands(), thumb_call ? 2 : 0)) {
      // The name may live in a function that is freed before the stub is printed.
      if (operand.isSymbol()) {
        const int64_t offset = operand.getOffset();
        operand = llvm::MachineOperand::CreateES(
            block.getParent()->createExternalSymbolName(operand.getSymbolName()),
            operand.getTargetFlags());
        operand.setOffset(offset);
      }
      if (!operand.isRegMask()) made.add(operand);
    }
    if (thumb_call && name_of(first) == "tBL") always(made);
    return;
  }
  // Without its push and pop, the stub's stack pointer is the same throughout.
  const int64_t value = first.getOperand(0).getImm();
  const llvm::Register whole = unit.pop().getOperand(0).getReg();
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
      llvm::Function::InternalLinkage, kStubName + llvm::Twine(made_++), module_);
  llvm::ReturnInst::Create(context, llvm::BasicBlock::Create(context, "", &function));
  function.setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
  function.setDoesNotThrow();
  function.addFnAttr(llvm::Attribute::OptimizeForSize);
  function.addFnAttr(llvm::Attribute::MinSize);
  for (const llvm::StringRef name :
       {"target-cpu", "target-features", kOrderFunctions.data(), kOutline.data()}) {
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
  if (way == Way::kThunk) entered_.insert(callee_of(*body.back().first));
  copy(body.front(), block, before);
  llvm::MachineInstr& first = *std::prev(before);
  for (const Unit& unit : body.subspan(1)) copy(unit, block, before);
  if (way == Way::kCall && isa_of(neighbour) == Isa::kThumb2) {
    always(add(block, before, "tBX_RET"));
  } else if (way == Way::kCall) {
    add(block, before, pooled ? "RET64" : "PseudoRET");
  }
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
  if (way == Way::kThunk && may_throw(*body.back().first)) function.addFnAttr(kPassesExceptions);
  auto& list = module_.getFunctionList();
  list.splice(std::next(neighbour.getFunction().getIterator()), list, function.getIterator());
  return llvm::MachineOperand::CreateGA(&function, 0, call_flag(neighbour));
}

void Stubs::use(const llvm::MachineOperand& stub, Way way, std::span<const Unit> place) {
  llvm::MachineInstr& last = *place.back().last;
  llvm::MachineBasicBlock& block = *last.getParent();
  const Isa isa = isa_of(*block.getParent());
  if (isa == Isa::kX86) pool(*block.getParent());
  // A backtrace through a thunk shows the line of its call.
  const llvm::MachineInstrBuilder made =
      add(block, std::next(Place(last)), opcode_for(way, isa),
          (way == Way::kThunk ? last : *place.front().first).getDebugLoc());
  if (way == Way::kOtherCall) made.addDef(register_named(*block.getParent(), "X5"));
  if (isa == Isa::kThumb2 && way != Way::kJump) always(made);
  made.add(stub);
  if (isa == Isa::kThumb2 && way == Way::kJump) always(made);
  // The pass that places Thumb's constants also joins instructions, if nothing between interferes.
  for (const Unit& unit : place.first(isa == Isa::kThumb2 ? place.size() : 0)) {
    for (const llvm::MachineOperand& one : unit.first->operands()) {
      if (one.isReg() && one.getReg())
        made.addReg(one.getReg(), llvm::RegState::Implicit | llvm::getDefRegState(one.isDef()));
    }
  }
  for (const llvm::MachineOperand& operand : last.operands()) {
    if (operand.isRegMask()) made.add(operand);
  }
  Liveness::hand_on(place.front().live, *made);
  for (const Unit& unit : place) {
    for (Place at(unit.first), end = std::next(Place(unit.last)); at != end;) erase(*at++);
  }
}

void keep_call_sites(llvm::MachineFunction& function) {
  if (!function.getFunction().hasPersonalityFn() || !has_choices(function.getFunction())) return;
  for (llvm::MachineBasicBlock& block : function) {
    for (llvm::MachineInstr& call : block) {
      if (!call.isCall()) continue;
      const llvm::Function* callee = callee_of(call);
      for (llvm::MachineOperand& operand : call.explicit_operands()) {
        if (operand.isSymbol()) {
          name_shared_prologue(operand, *function.getFunction().getParent());
        } else if (operand.isGlobal() && callee != nullptr &&
                   callee->hasFnAttribute(kPassesExceptions)) {
          operand.ChangeToES(function.createExternalSymbolName(callee->getName()),
                             operand.getTargetFlags());
        }
      }
    }
  }
}

}  // namespace optswarm::machine
