#include "machine/stubs.h"

#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "machine/debug_info.h"

namespace optswarm::machine {
namespace {

using Place = llvm::MachineBasicBlock::iterator;

/// Marks a stub that ends with a jump to a function that may throw.
constexpr llvm::StringLiteral kPassesExceptions = "optswarm-passes-exceptions";

bool may_throw(const llvm::MachineInstr& call) {
  const llvm::Function* callee = callee_of(call);
  return callee == nullptr || !callee->doesNotThrow() || callee->hasFnAttribute(kPassesExceptions);
}

/// A call of a bare symbol gets an entry in the call-site table, which a shared prologue can
/// spare.
void name_shared_prologue(llvm::MachineOperand& callee, llvm::MachineFunction& caller) {
  llvm::Module& module = *caller.getFunction().getParent();
  const llvm::StringRef name = callee.getSymbolName();
  if (!architecture_of(caller).is_frame_helper(name)) return;
  auto* function = llvm::dyn_cast<llvm::Function>(
      module.getOrInsertFunction(name, llvm::Type::getVoidTy(module.getContext())).getCallee());
  if (function == nullptr) return;
  function->setDoesNotThrow();
  callee.ChangeToGA(function, 0, callee.getTargetFlags());
}

void copy(const Unit& unit, llvm::MachineBasicBlock& block, Place before) {
  const Architecture& architecture = architecture_of(*block.getParent());
  const Spot spot{block, before, line_in_stub(*block.getParent(), unit.first->getDebugLoc())};
  if (unit.first != unit.last) {
    architecture.add_idiom(*unit.first, unit.pop(), spot);
  } else if (unit.role == Unit::Role::kCall) {
    architecture.add_as_tail_call(*unit.first, spot);
  } else {
    copy_operands(*unit.first, BuildMI(block, before, spot.line, unit.first->getDesc()));
  }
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
  code.getRegInfo().leaveSSA();
  code.getRegInfo().invalidateLiveness();
  code.getProperties().set(llvm::MachineFunctionProperties::Property::NoVRegs);
  code.push_back(code.CreateMachineBasicBlock());
  return code.front();
}

llvm::MachineBasicBlock& Stubs::pool(const llvm::MachineFunction& user) {
  if (pool_ == nullptr) pool_ = &new_function(user);
  describe_stub(*pool_->getParent(), user, {});
  if (user.getFunction().hasUWTable())
    pool_->getParent()->getFunction().setUWTableKind(llvm::UWTableKind::Async);
  return *pool_;
}

llvm::MachineOperand Stubs::label(llvm::MachineInstr& first) {
  llvm::MCSymbol* symbol = code_.getContext().createTempSymbol();
  first.setPreInstrSymbol(*first.getMF(), symbol);
  return llvm::MachineOperand::CreateMCSymbol(symbol);
}

llvm::MachineOperand Stubs::make(std::span<const Unit> body, StubKind kind,
                                 llvm::MachineFunction& neighbour) {
  const Architecture& architecture = architecture_of(neighbour);
  const bool pooled = architecture.pools_stubs();
  llvm::MachineBasicBlock& block = pooled ? pool(neighbour) : new_function(neighbour);
  Place before = block.end();
  if (const llvm::MachineOperand& callee = body.back().first->getOperand(0);
      kind == StubKind::kThunk && callee.isMCSymbol() && open_.contains(callee.getMCSymbol())) {
    before = open_[callee.getMCSymbol()];
    open_.erase(callee.getMCSymbol());
    body = body.first(body.size() - 1);
  }
  if (kind == StubKind::kThunk) entered_.insert(callee_of(*body.back().first));
  describe_stub(*block.getParent(), *body.front().first->getMF(),
                line_of_way_in(body, StubKind::kCall));
  copy(body.front(), block, before);
  llvm::MachineInstr& first = *std::prev(before);
  for (const Unit& unit : body.subspan(1)) copy(unit, block, before);
  if (kind == StubKind::kCall || kind == StubKind::kOtherCall)
    architecture.add_way_back(kind, {block, before});
  if (pooled) {
    const llvm::MachineOperand name = label(first);
    open_[name.getMCSymbol()] = &first;
    return name;
  }
  llvm::Function& function = block.getParent()->getFunction();
  function.setUWTableKind(neighbour.getFunction().getUWTableKind());
  if (kind == StubKind::kThunk && may_throw(*body.back().first))
    function.addFnAttr(kPassesExceptions);
  auto& list = module_.getFunctionList();
  list.splice(std::next(neighbour.getFunction().getIterator()), list, function.getIterator());
  return llvm::MachineOperand::CreateGA(&function, 0);
}

void Stubs::use(const llvm::MachineOperand& stub, StubKind kind, std::span<const Unit> place) {
  llvm::MachineInstr& last = *place.back().last;
  llvm::MachineBasicBlock& block = *last.getParent();
  const Architecture& architecture = architecture_of(*block.getParent());
  if (architecture.pools_stubs()) pool(*block.getParent());
  if (const llvm::Function& user = block.getParent()->getFunction();
      stub.isGlobal() && user.hasUWTable())
    module_.getFunction(stub.getGlobal()->getName())->setUWTableKind(user.getUWTableKind());
  // The way in does not list just the registers that the stub reads and writes.
  block.getParent()->getRegInfo().invalidateLiveness();
  llvm::SmallVector<const llvm::MachineInstr*> replaced;
  for (const Unit& unit : place) replaced.push_back(unit.first);
  const llvm::DebugLoc line = line_of_way_in(place, kind);
  const llvm::MachineInstrBuilder made =
      architecture.add_way_in(kind, stub, {block, std::next(Place(last)), line}, replaced);
  for (const llvm::MachineOperand& operand : last.operands()) {
    if (operand.isRegMask()) made.add(operand);
  }
  Liveness::hand_on(place.front().live, *made);
  const Place first = place.front().first;
  // What follows `last` from now on belongs to the way in.
  hand_over_debug_info(place, kind, *made);
  for (Place at = first, end = std::next(Place(last)); at != end;) {
    llvm::MachineInstr& one = *at++;
    if (!one.isKill() && !one.isImplicitDef()) erase(one);
  }
}

void keep_call_sites(llvm::MachineFunction& function) {
  if (!function.getFunction().hasPersonalityFn() || !has_choices(function.getFunction()) ||
      architecture_for(function.getTarget().getTargetTriple()) == nullptr)
    return;
  for (llvm::MachineBasicBlock& block : function) {
    for (llvm::MachineInstr& call : block) {
      if (!call.isCall()) continue;
      const llvm::Function* callee = callee_of(call);
      for (llvm::MachineOperand& operand : call.explicit_operands()) {
        if (operand.isSymbol()) {
          name_shared_prologue(operand, function);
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
