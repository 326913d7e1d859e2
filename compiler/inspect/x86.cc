// x86-64, in AT&T's syntax.

#include "compiler/inspect/instruction.h"

namespace optswarm::inspect {
namespace {

using Flow = Instruction::Flow;

constexpr int kRbp = 6;
constexpr int kRsp = 7;
/// No register, but the unwinder has this number for it.
constexpr int kReturnAddress = 16;
constexpr int kSlot = 8;

void pop(int number, Instruction& made) {
  made.transfer(/*loads=*/true, number, kRsp, 0);
  made.add(kRsp, kRsp, kSlot);
}

void read_steps(const Text& text, Instruction& made) {
  const std::string shape = text.shape();
  const int last = shape.ends_with('r') ? text.operands.back().number : kNoRegister;
  const bool immediate = shape == "cr" && text.printed.find('$') != std::string::npos;
  if (text.is({"pushq", "pushfq"})) {
    made.transfer(/*loads=*/false, last, kRsp, -kSlot);
    made.add(kRsp, kRsp, -kSlot);
  } else if (text.is({"popq", "popfq"})) {
    pop(last, made);
  } else if (text.is({"leave"})) {
    made.add(kRsp, kRbp, 0);
    pop(kRbp, made);
  } else if (text.is({"movq"}) && shape == "rr") {
    made.add(last, text.number(0), 0);
  } else if (text.is({"leaq"}) && shape == "cRr" && text.printed.find("(,") == std::string::npos) {
    made.add(last, text.number(1), text.constant(0));
  } else if (text.is({"addq", "subq"}) && immediate) {
    made.add(last, last, text.is({"addq"}) ? text.constant(0) : -text.constant(0));
  } else if (text.is({"andq"}) && immediate && text.constant(0) < 0) {
    made.steps.push_back({Step::Kind::kAlign, last, last, kNoRegister, -text.constant(0)});
  }
}

void read(const Text& text, Instruction& made) {
  made.target = 0;
  made.is_padding = text.mnemonic.starts_with("nop");
  // A prefix is printed as a word of its own.
  const auto has = [&](std::string_view name) {
    return text.mnemonic.starts_with(name) ||
           (text.is({"rep", "notrack"}) && !text.operands.empty() &&
            text.operands[0].word.starts_with(name));
  };
  if (has("ret") || has("iret")) {
    made.flow = Flow::kReturn;
    made.ends_interrupt = has("iret");
  } else if (text.is({"ud2", "int3", "hlt"})) {
    made.flow = Flow::kTrap;
  } else if (has("call") || has("jmp") || made.branches) {
    text.aim(made, has("call") ? Flow::kCall : Flow::kJump);
    made.is_indirect |= text.printed.find('*') != std::string::npos;
    if (made.is_indirect) made.target = 0;
    if (has("call")) made.link = kReturnAddress;
  } else {
    read_steps(text, made);
  }
}

}  // namespace

const InstructionSet& x86() {
  static const InstructionSet one{.read = read,
                                  .word = kSlot,
                                  .stack_pointer = kRsp,
                                  .link = kReturnAddress,
                                  .float_shift = 0,
                                  .preserved = only(3) | only(kRbp) | span(12, 15),
                                  .scratch = span(0, 2) | span(4, 5) | span(8, 11),
                                  .pushed = kSlot};
  return one;
}

}  // namespace optswarm::inspect
