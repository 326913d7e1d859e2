#include "machine/conventions.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/CodeGen/MachineConstantPool.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/TargetFrameLowering.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include <array>

namespace optswarm::machine {
namespace {

constexpr llvm::StringLiteral kLetters = "0123ABC";
static_assert(std::tuple_size_v<ArgumentRegisters> == Convention::kPlaces);

std::optional<Convention> convention_of(const llvm::Function* function) {
  if (function == nullptr || !function->hasFnAttribute(kConvention)) return std::nullopt;
  return Convention::parse(function->getFnAttribute(kConvention).getValueAsString());
}

unsigned word_bits(const llvm::Function& function) {
  return function.getDataLayout().getPointerSizeInBits();
}

/// Whether it takes exactly the next of the usual registers.
bool is_word(const llvm::Argument& argument) {
  using llvm::Attribute;
  const llvm::Type* type = argument.getType();
  return (type->isPointerTy() ? type->getPointerAddressSpace() == 0
                              : type->isIntegerTy() && type->getIntegerBitWidth() <=
                                                           word_bits(*argument.getParent())) &&
         !argument.hasPassPointeeByValueCopyAttr() &&
         llvm::none_of(std::array{Attribute::InReg, Attribute::Nest, Attribute::SwiftSelf,
                                  Attribute::SwiftError, Attribute::SwiftAsync},
                       [&](Attribute::AttrKind kind) { return argument.hasAttribute(kind); });
}

/// The code generator calls such functions by name, in the usual way.
bool may_be_run_time_helper(const llvm::Function& function) {
  static const llvm::TargetLibraryInfoImpl library{llvm::Triple()};
  llvm::LibFunc known{};
  return function.getName().starts_with("__") || library.getLibFunc(function.getName(), known);
}

/// An epilogue gives the preserved registers back the values that they had on entry.
bool survives_epilogue(const llvm::CallInst& call, const Convention& convention) {
  const std::optional<Convention> own = convention_of(call.getFunction());
  return llvm::all_of(llvm::enumerate(convention.places), [&](const auto& entry) {
    if (entry.value() < Convention::kUsual) return true;
    const auto* passed = llvm::dyn_cast<llvm::Argument>(call.getArgOperand(entry.index()));
    return own && passed != nullptr && passed->getArgNo() < own->places.size() &&
           own->places[passed->getArgNo()] == entry.value() &&
           call.getDataLayout().getTypeSizeInBits(passed->getType()) ==
               word_bits(*call.getFunction());
  });
}

/// The code generator likes its own slots for vectors to be aligned beyond the stack. To align the
/// frame anew, a prologue may take a preserved register, where an argument could be.
bool gives_up_realigning(const llvm::Function& function, const Convention& convention,
                         const llvm::TargetMachine& machine) {
  const llvm::TargetSubtargetInfo& target = *machine.getSubtargetImpl(function);
  const Architecture* architecture = architecture_for(machine, target);
  return llvm::any_of(convention.places,
                      [](uint8_t place) { return place >= Convention::kUsual; }) &&
         architecture != nullptr && architecture->realigns_needlessly(target) &&
         is_guarded(function);
}

/// LLVM may call a function through a register if a block calls it often.
const llvm::Function* target_of(const llvm::MachineInstr& instruction) {
  if (const llvm::Function* named = callee_of(instruction)) return named;
  const llvm::MachineFunction& function = *instruction.getMF();
  for (const llvm::MachineOperand& operand : instruction.explicit_uses()) {
    if (operand.isGlobal()) return llvm::dyn_cast<llvm::Function>(operand.getGlobal());
    if (operand.isCPI()) {
      const auto& entry = function.getConstantPool()->getConstants()[operand.getIndex()];
      return entry.isMachineConstantPoolEntry()
                 ? nullptr
                 : llvm::dyn_cast<llvm::Function>(entry.Val.ConstVal);
    }
    if (operand.isReg() && operand.getReg().isVirtual() &&
        (instruction.isCall() || instruction.isCopy())) {
      const llvm::MachineInstr* source = function.getRegInfo().getVRegDef(operand.getReg());
      return source != nullptr && !source->isCall() ? target_of(*source) : nullptr;
    }
  }
  return nullptr;
}

class Mover {
 public:
  explicit Mover(llvm::MachineFunction& function)
      : function_(function), info_(*function.getSubtarget().getRegisterInfo()) {
    std::ranges::transform(architecture_of(function).argument_registers(), registers_.begin(),
                           [&](llvm::StringRef name) { return register_named(function, name); });
  }

  /// These return whether all was as expected.
  bool move_on_entry(const Convention& convention) {
    llvm::MachineBasicBlock& entry = function_.front();
    const llvm::MachineRegisterInfo& values = function_.getRegInfo();
    // What follows a copy to a callee's register describes that one, and moves with the call.
    llvm::Register passed;
    for (llvm::MachineInstr& instruction : entry) {
      if (!instruction.isDebugInstr())
        passed = instruction.isCopy() ? instruction.getOperand(0).getReg() : llvm::Register();
      if (passed && instruction.isDebugValue() && instruction.hasDebugOperandForReg(passed))
        continue;
      const bool fetches = instruction.isCopy() && instruction.getOperand(0).getReg().isVirtual() &&
                           values.getLiveInPhysReg(instruction.getOperand(0).getReg()).isValid();
      if (!fetches && !instruction.isDebugInstr()) continue;
      for (llvm::MachineOperand& operand : instruction.operands()) move(operand, convention);
    }
    std::vector<llvm::MCRegister> live;
    for (const auto& one : entry.liveins()) live.push_back(moved(one.PhysReg, convention));
    entry.clearLiveIns();
    for (const llvm::MCRegister one : live) entry.addLiveIn(one);
    // LLVM has no way to change this list.
    for (const auto& [one, value] : values.liveins())
      const_cast<llvm::MCRegister&>(one) = moved(one, convention);
    return has_room(convention);
  }

  bool move_at(llvm::MachineInstr& call, const Convention& convention) {
    std::vector<llvm::MachineOperand*> operands;
    for (llvm::MachineOperand& use : call.operands()) {
      if (!use.isReg() || use.isDef() || !use.getReg().isPhysical() ||
          moved(use.getReg(), convention) == use.getReg().asMCReg())
        continue;
      llvm::MachineInstr* copy = call.getPrevNode();
      while (copy != nullptr && !copy->modifiesRegister(use.getReg(), &info_))
        copy = copy->getPrevNode();
      if (copy == nullptr || !copy->isCopy() || copy->getOperand(0).getReg() != use.getReg())
        return false;
      operands.insert(operands.end(), {&use, &copy->getOperand(0)});
      for (auto* note = copy->getNextNode(); note->isDebugValue(); note = note->getNextNode()) {
        for (llvm::MachineOperand& place : note->getDebugOperandsForReg(use.getReg()))
          operands.push_back(&place);
      }
    }
    for (llvm::MachineOperand* operand : operands) move(*operand, convention);
    forget_call(call);
    return has_room(convention);
  }

 private:
  [[nodiscard]] bool has_room(const Convention& convention) const {
    return llvm::none_of(convention.places, [&](uint8_t place) {
      return function_.getRegInfo().isReserved(registers_.at(place));
    });
  }

  [[nodiscard]] llvm::MCRegister moved(llvm::MCRegister one, const Convention& convention) const {
    for (const auto [from, to] : llvm::enumerate(convention.places)) {
      if (one == registers_.at(from)) return registers_.at(to);
      if (const unsigned part = info_.getSubRegIndex(registers_.at(from), one))
        return info_.getSubReg(registers_.at(to), part);
    }
    return one;
  }

  void move(llvm::MachineOperand& operand, const Convention& convention) const {
    if (operand.isReg() && operand.getReg().isPhysical())
      operand.setReg(moved(operand.getReg(), convention));
  }

  llvm::MachineFunction& function_;
  const llvm::TargetRegisterInfo& info_;
  std::array<llvm::MCRegister, Convention::kPlaces> registers_;
};

}  // namespace

Convention Convention::usual(size_t arguments) {
  Convention convention;
  llvm::append_range(convention.places, llvm::seq<uint8_t>(arguments));
  return convention;
}

std::optional<Convention> Convention::parse(llvm::StringRef text) {
  if (text.empty() || text.size() > kUsual) return std::nullopt;
  Convention convention;
  for (const char letter : text) {
    const size_t place = kLetters.find(letter);
    if (place >= kPlaces || (place >= text.size() && place < kUsual) || text.count(letter) > 1)
      return std::nullopt;
    convention.places.push_back(place);
  }
  return convention;
}

std::string Convention::text() const {
  std::string text;
  for (const uint8_t place : places) text += kLetters[place];
  return text;
}

bool ConventionLimits::allows(const Convention& convention) const {
  return convention.places.size() <= arguments &&
         llvm::all_of(convention.places, [&](uint8_t place) { return (places >> place & 1) != 0; });
}

unsigned ConventionAnalysis::places_in(const llvm::Function& function) {
  const auto [entry, fresh] = places_.try_emplace(&function, 0);
  if (!fresh) return entry->second;
  const llvm::TargetSubtargetInfo& target = *machine_.getSubtargetImpl(function);
  const Architecture* architecture = architecture_for(machine_, target);
  // A frame that is aligned anew, or that grows, takes some of the preserved registers for itself.
  const auto bends_frame = [&](const llvm::Instruction& one) {
    if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&one))
      return call->isInlineAsm() || call->isMustTailCall();
    const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&one);
    return variable != nullptr &&
           (!variable->isStaticAlloca() ||
            variable->getAlign() > target.getFrameLowering()->getStackAlign());
  };
  if (architecture == nullptr || function.hasOptNone() || function.hasFnAttribute("stackrealign") ||
      function.hasFnAttribute(llvm::Attribute::StackAlignment) ||
      function.hasFnAttribute("split-stack") ||
      llvm::any_of(llvm::instructions(function), bends_frame))
    return 0;
  unsigned places = architecture->spare_places(function, target);
  if (!reserved_) reserved_ = reserved_registers(*function.getParent());
  const ArgumentRegisters registers = architecture->argument_registers();
  for (const auto [place, name] : llvm::enumerate(registers)) {
    if (reserved_->contains(name.lower())) places &= ~(1U << place);
  }
  return entry->second = places;
}

ConventionLimits ConventionAnalysis::of(const llvm::Function& function) {
  namespace cc = llvm::CallingConv;
  if (function.isDeclaration() || !function.hasLocalLinkage() || may_be_run_time_helper(function) ||
      !llvm::is_contained<unsigned>({cc::C, cc::Fast, cc::ARM_AAPCS, cc::ARM_AAPCS_VFP},
                                    function.getCallingConv()))
    return {};
  function.removeDeadConstantUsers();
  ConventionLimits limits{.places = places_in(function)};
  for (const llvm::Use& use : function.uses()) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    if (call == nullptr || !call->isCallee(&use) || call->getCalledFunction() != &function ||
        call->getCallingConv() != function.getCallingConv())
      return {};
    limits.places &= places_in(*call->getFunction());
  }
  if (limits.places != 0 && function.hasStructRetAttr() &&
      architecture_for(machine_.getTargetTriple())->passes_result_apart())
    return {};
  while (limits.places != 0 &&
         limits.arguments < std::min<size_t>(function.arg_size(), Convention::kUsual) &&
         is_word(*function.getArg(limits.arguments)))
    ++limits.arguments;
  return limits;
}

void settle_conventions(llvm::Module& module, const llvm::TargetMachine& machine) {
  ConventionAnalysis analysis(machine);
  for (llvm::Function& function : module) {
    if (!function.hasFnAttribute(kConvention)) continue;
    // One that is only declared is a callee of a function that is measured by itself.
    const std::optional<Convention> convention = convention_of(&function);
    if (!convention || (!function.isDeclaration() && !analysis.of(function).allows(*convention)))
      function.removeFnAttr(kConvention);
  }
  for (llvm::Function& function : module) {
    const std::optional<Convention> convention = convention_of(&function);
    if (!convention) continue;
    const auto keep_frame_plain = [&](llvm::Function& one) {
      if (!one.isDeclaration() && gives_up_realigning(one, *convention, machine))
        one.addFnAttr("no-realign-stack");
    };
    keep_frame_plain(function);
    // `returned` may tell callers that the usual register keeps its value.
    for (const size_t argument : llvm::seq(convention->places.size()))
      function.removeParamAttr(argument, llvm::Attribute::Returned);
    for (llvm::User* user : function.users()) {
      auto* call = llvm::dyn_cast<llvm::CallBase>(user);
      if (call == nullptr) continue;
      keep_frame_plain(*call->getFunction());
      for (const size_t argument : llvm::seq(convention->places.size()))
        call->removeParamAttr(argument, llvm::Attribute::Returned);
      auto* plain = llvm::dyn_cast<llvm::CallInst>(call);
      if (plain != nullptr && !survives_epilogue(*plain, *convention))
        plain->setTailCallKind(llvm::CallInst::TCK_NoTail);
    }
  }
}

void follow_conventions(llvm::MachineFunction& function) {
  const llvm::Function& source = function.getFunction();
  auto due = llvm::count_if(llvm::instructions(source), [](const llvm::Instruction& one) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&one);
    return call != nullptr && convention_of(call->getCalledFunction());
  });
  const std::optional<Convention> own = convention_of(&source);
  if (due == 0 && !own) return;
  Mover mover(function);
  bool done = !own || mover.move_on_entry(*own);
  for (llvm::MachineBasicBlock& block : function) {
    for (llvm::MachineInstr& instruction : block) {
      const std::optional<Convention> convention =
          instruction.isCall() ? convention_of(target_of(instruction)) : std::nullopt;
      if (convention) done &= mover.move_at(instruction, *convention);
      if (convention) --due;
    }
  }
  // A call that was missed would pass its arguments in the wrong registers.
  if (!done || due != 0)
    source.getContext().emitError("the arguments in " + source.getName() + " cannot be moved");
}

void check_frame_spares_arguments(const llvm::MachineFunction& function) {
  const llvm::Function& source = function.getFunction();
  const std::optional<Convention> own = convention_of(&source);
  if (own && gives_up_realigning(source, *own, function.getTarget()) &&
      function.getSubtarget().getRegisterInfo()->hasStackRealignment(function))
    source.getContext().emitError("the prologue of " + source.getName() +
                                  " would overwrite an argument");
}

}  // namespace optswarm::machine
