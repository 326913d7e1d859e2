#include "machine/arch/x86_frames.h"

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/TargetFrameLowering.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/IR/Module.h>

#include <map>

#include "machine/arch/liveness.h"

namespace optswarm::machine {
namespace {

using Directive = llvm::MCCFIInstruction;
using Place = llvm::MachineBasicBlock::iterator;
using llvm::MachineInstr;

/// A call or jump; and a stub's bytes beyond those of one place, with its directives.
constexpr int kWayBytes = 5;
constexpr int kStubBytes = 24;
/// What the directives of a prologue or an epilogue get shorter by.
constexpr int kDirectiveBytes = 4;
constexpr int kSlot = 8;
/// The numbers by which the unwinder knows registers.
constexpr unsigned kRbp = 6;
constexpr unsigned kRsp = 7;
constexpr unsigned kR11 = 11;
constexpr unsigned kReturnAddress = 16;

/// One prologue or epilogue, without the part that stays.
struct Site {
  /// In the order of the code.
  std::vector<MachineInstr*> instructions{};
  std::vector<MachineInstr*> directives{};
  /// The registers beside rbp, in the order in which they are pushed.
  std::vector<unsigned> saved{};
};

bool moves(const MachineInstr* instruction, llvm::StringRef opcode, llvm::MCRegister operand = {}) {
  return instruction != nullptr && name_of(*instruction) == opcode &&
         (!operand || instruction->getOperand(0).getReg() == operand);
}

bool directs(const MachineInstr* instruction, Directive::OpType operation) {
  return instruction != nullptr && instruction->isCFIInstruction() &&
         directive_of(*instruction)->getOperation() == operation;
}

MachineInstr* neighbour(MachineInstr* instruction, bool forward) {
  do {
    instruction = forward ? instruction->getNextNode() : instruction->getPrevNode();
  } while (instruction != nullptr && instruction->isDebugInstr());
  return instruction;
}

llvm::MachineInstrBuilder append(llvm::MachineBasicBlock& block, llvm::StringRef opcode) {
  return add(block, block.end(), opcode);
}

void direct(llvm::MachineBasicBlock& block, Place before, const Directive& directive) {
  add(block, before, "CFI_INSTRUCTION").addCFIIndex(block.getParent()->addFrameInst(directive));
}

class Frames {
 public:
  Frames(const llvm::MachineFunction& any, StubPool& stubs)
      : any_(any),
        stubs_(stubs),
        sizes_(any),
        rbp_(register_named(any, "RBP")),
        rsp_(register_named(any, "RSP")),
        r11_(register_named(any, "R11")) {}

  void read(llvm::MachineFunction& function) {
    if (!function.getSubtarget().getFrameLowering()->hasFP(function)) return;
    const Liveness liveness(function);
    for (llvm::MachineBasicBlock& block : function) {
      for (MachineInstr& one : block) {
        if (moves(&one, "RET64")) read_epilogue(one);
        if (moves(&one, "PUSH64r", rbp_) && one.getFlag(MachineInstr::FrameSetup) &&
            (liveness.before(one) & kTemporary) == 0)
          read_prologue(one);
      }
    }
  }

  void share() {
    share(prologues_, &Frames::make_prologue, &Frames::use_prologue);
    share(epilogues_, &Frames::make_epilogue, &Frames::use_epilogue);
  }

 private:
  using Sites = std::map<std::vector<unsigned>, std::vector<Site>>;

  template <class Make, class Use>
  void share(const Sites& by_registers, Make make, Use use) {
    for (const auto& [saved, sites] : by_registers) {
      if (!pays(sites)) continue;
      const llvm::MachineOperand stub = (this->*make)(sites[0]);
      for (const Site& site : sites) (this->*use)(stub, site);
    }
  }

  [[nodiscard]] int gain(const Site& site) const {
    int bytes = site.directives.empty() ? 0 : kDirectiveBytes;
    for (const MachineInstr* instruction : site.instructions) bytes += sizes_.bytes(*instruction);
    return bytes - kWayBytes;
  }

  [[nodiscard]] bool pays(const std::vector<Site>& sites) const {
    int total = -kStubBytes - gain(sites[0]);
    for (const Site& site : sites) total += gain(site);
    return total > 0;
  }

  void note(Site site, Sites& sites) const {
    if (gain(site) > 1) sites[site.saved].push_back(std::move(site));
  }

  void read_prologue(MachineInstr& push) {
    Site site{.instructions = {&push}};
    MachineInstr* at = neighbour(&push, true);
    const auto take = [&](std::vector<MachineInstr*>& list) {
      list.push_back(std::exchange(at, neighbour(at, true)));
    };
    for (const auto operation : {Directive::OpDefCfaOffset, Directive::OpOffset}) {
      if (directs(at, operation)) take(site.directives);
    }
    if (!moves(at, "MOV64rr", rbp_) || at->getOperand(1).getReg() != rsp_) return;
    take(site.instructions);
    if (directs(at, Directive::OpDefCfaRegister)) take(site.directives);
    if (!site.directives.empty() && site.directives.size() != 3) return;
    while (moves(at, "PUSH64r") && at->getFlag(MachineInstr::FrameSetup) &&
           at->getOperand(0).getReg() != r11_) {
      site.saved.push_back(at->getOperand(0).getReg());
      take(site.instructions);
    }
    note(std::move(site), prologues_);
  }

  void read_epilogue(MachineInstr& exit) {
    Site site{.instructions = {&exit}};
    MachineInstr* at = neighbour(&exit, false);
    const auto take = [&](std::vector<MachineInstr*>& list) {
      list.insert(list.begin(), std::exchange(at, neighbour(at, false)));
    };
    const auto undoes_frame = [&] {
      return at != nullptr && at->getFlag(MachineInstr::FrameDestroy) && at->getNumOperands() > 0 &&
             at->getOperand(0).isReg();
    };
    if (directs(at, Directive::OpDefCfa)) take(site.directives);
    if (!undoes_frame() || !moves(at, "POP64r", rbp_)) return;
    take(site.instructions);
    for (const llvm::CalleeSavedInfo& saved :
         llvm::reverse(exit.getMF()->getFrameInfo().getCalleeSavedInfo())) {
      if (!moves(at, "POP64r", saved.getReg())) return;
      site.saved.push_back(saved.getReg());
      take(site.instructions);
    }
    // The stub finds the saved registers by the frame pointer, so the rest need not be freed.
    if (undoes_frame() && (moves(at, "POP64r") || at->getOperand(0).getReg() == rsp_))
      take(site.instructions);
    note(std::move(site), epilogues_);
  }

  /// The caller's frame, for the unwinder, is that of a function that has just been entered.
  llvm::MachineOperand make_prologue(const Site& site) {
    llvm::MachineBasicBlock& pool = stubs_.pool(*site.instructions[0]->getMF());
    const auto say = [&](const Directive& directive) { direct(pool, pool.end(), directive); };
    say(Directive::createRememberState(nullptr));
    MachineInstr& first = *append(pool, "POP64r").addDef(r11_);
    say(Directive::cfiDefCfaOffset(nullptr, 0));
    say(Directive::createRegister(nullptr, kReturnAddress, kR11));
    append(pool, "PUSH64r").addReg(rbp_);
    say(Directive::cfiDefCfaOffset(nullptr, kSlot));
    say(Directive::createOffset(nullptr, kRbp, -kSlot));
    append(pool, "MOV64rr").addDef(rbp_).addReg(rsp_);
    say(Directive::createDefCfaRegister(nullptr, kRbp));
    for (const unsigned saved : site.saved) append(pool, "PUSH64r").addReg(saved);
    append(pool, "PUSH64r").addReg(r11_);
    // At a plain `ret`, gdb passes over the rules, and takes the caller to have no frame yet.
    if (any_.getFunction().getParent()->getModuleFlag(kPlainReturns) != nullptr) {
      append(pool, "RET64");
    } else {
      append(pool, "RETI64").addImm(0);
    }
    say(Directive::createRestoreState(nullptr));
    return stubs_.label(first);
  }

  llvm::MachineOperand make_epilogue(const Site& site) {
    llvm::MachineBasicBlock& pool = stubs_.pool(*site.instructions[0]->getMF());
    const auto say = [&](const Directive& directive) { direct(pool, pool.end(), directive); };
    say(Directive::createRememberState(nullptr));
    say(Directive::cfiDefCfa(nullptr, kRbp, 2 * kSlot));
    say(Directive::createOffset(nullptr, kRbp, -2 * kSlot));
    int depth = 0;
    for (const unsigned saved : site.saved) {
      const auto number = any_.getSubtarget().getRegisterInfo()->getDwarfRegNum(saved, true);
      say(Directive::createOffset(nullptr, number, -2 * kSlot - (depth += kSlot)));
    }
    MachineInstr& first = *append(pool, "LEA64r")
                               .addDef(rsp_)
                               .addReg(rbp_)
                               .addImm(1)
                               .addReg(0)
                               .addImm(-depth)
                               .addReg(0);
    for (const unsigned saved : llvm::reverse(site.saved)) append(pool, "POP64r").addDef(saved);
    append(pool, "POP64r").addDef(rbp_);
    say(Directive::cfiDefCfa(nullptr, kRsp, kSlot));
    append(pool, "RET64");
    say(Directive::createRestoreState(nullptr));
    return stubs_.label(first);
  }

  /// Returns what follows the new instruction.
  Place replace(const Site& site, llvm::StringRef opcode, const llvm::MachineOperand& stub) {
    MachineInstr& first = *site.instructions[0];
    stubs_.pool(*first.getMF());
    first.getMF()->getRegInfo().invalidateLiveness();
    MachineInstr& made = *add(*first.getParent(), first, opcode, first.getDebugLoc())
                              .add(stub)
                              .setMIFlags(first.getFlags());
    for (MachineInstr* old : llvm::concat<MachineInstr* const>(site.instructions, site.directives))
      erase(*old);
    return std::next(Place(made));
  }

  void use_prologue(const llvm::MachineOperand& stub, const Site& site) {
    llvm::MachineBasicBlock& block = *site.instructions[0]->getParent();
    const Place next = replace(site, "CALL64pcrel32", stub);
    if (site.directives.empty()) return;
    direct(block, next, Directive::cfiDefCfa(nullptr, kRbp, 2 * kSlot));
    direct(block, next, Directive::createOffset(nullptr, kRbp, -2 * kSlot));
  }

  void use_epilogue(const llvm::MachineOperand& stub, const Site& site) {
    llvm::MachineBasicBlock& block = *site.instructions[0]->getParent();
    const Place next = replace(site, "TAILJMPd64", stub);
    llvm::MachineBasicBlock* after = block.getNextNode();
    if (site.directives.empty() || after == nullptr) return;
    // The next block either says that the frame is back, or counts on its being gone.
    MachineInstr* first = after->empty() ? nullptr : &after->front();
    if (directs(first, Directive::OpDefCfa) && directive_of(*first)->getRegister() == kRbp &&
        directive_of(*first)->getOffset() == 2 * kSlot) {
      erase(*first);
    } else {
      direct(block, next, Directive::cfiDefCfa(nullptr, kRsp, kSlot));
    }
  }

  const llvm::MachineFunction& any_;
  StubPool& stubs_;
  Sizes sizes_;
  llvm::MCRegister rbp_;
  llvm::MCRegister rsp_;
  llvm::MCRegister r11_;
  Sites prologues_;
  Sites epilogues_;
};

}  // namespace

void share_x86_frames(const Functions& functions, StubPool& stubs) {
  Frames frames(*functions.front(), stubs);
  for (llvm::MachineFunction* function : functions) frames.read(*function);
  frames.share();
}

}  // namespace optswarm::machine
