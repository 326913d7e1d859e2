// AArch64.

#include "compiler/inspect/instruction.h"

namespace optswarm::inspect {
namespace {

using Flow = Instruction::Flow;
using Kind = Step::Kind;

constexpr int kLr = 30;

void read_arithmetic(const Text& text, Instruction& made) {
  const std::string shape = text.shape();
  if (text.is({"mov", "adr", "adrp"}) && (shape == "rr" || shape == "rc")) {
    made.add(text.number(0), text.number(1), shape == "rc" ? text.constant(1) : 0);
  } else if (text.is({"add", "sub"}) && (shape == "rrc" || shape == "rrcwc")) {
    const int64_t constant = text.constant(2) << (shape == "rrc" ? 0 : text.constant(4));
    made.add(text.number(0), text.number(1), text.is({"add"}) ? constant : -constant);
  } else if (text.is({"add", "sub"}) && shape == "rrr") {
    made.steps.push_back({text.is({"add"}) ? Kind::kAdd : Kind::kSubtract, text.number(0),
                          text.number(1), text.number(2)});
  } else if (text.is({"movk"}) && shape == "rcwc" && text.constant(3) == 16) {
    made.steps.push_back(
        {Kind::kSetUpper, text.number(0), text.number(0), kNoRegister, text.constant(1) << 16});
  } else if (text.is({"and"}) && shape == "rrc" && text.constant(2) < 0) {
    made.steps.push_back(
        {Kind::kAlign, text.number(0), text.number(1), kNoRegister, -text.constant(2)});
  } else if (text.is({"ldr"}) && shape == "rc") {
    made.steps.push_back(
        {Kind::kLiteral, text.number(0), kNoRegister, kNoRegister, text.constant(1)});
  }
}

void read(const Text& text, Instruction& made) {
  made.target = 0;
  made.is_padding = text.is({"nop"});
  if (text.is({"paciasp", "pacibsp", "autiasp", "autibsp", "xpaclri"})) {
    made.signs_return_address = true;
    made.writes = 0;
  } else if (text.is({"brk", "udf"})) {
    made.flow = Flow::kTrap;
  } else if (text.is({"ret", "retaa", "retab", "eret"})) {
    made.flow = Flow::kReturn;
    made.ends_interrupt = text.is({"eret"});
  } else if (text.is({"bl"}) || text.mnemonic.starts_with("blr")) {
    text.aim(made, Flow::kCall);
    made.link = kLr;
  } else if (made.branches || text.is({"b"}) || text.mnemonic.starts_with("br")) {
    text.aim(made, Flow::kJump);
  } else if (text.shape().find('R') != std::string::npos) {
    read_indexed(text, text.mnemonic.starts_with("ld"),
                 text.is({"ldr", "ldur", "ldp", "str", "stur", "stp"}) ? 8 : 0, made);
  } else {
    read_arithmetic(text, made);
  }
}

}  // namespace

const InstructionSet& aarch64() {
  static const InstructionSet one{.read = read,
                                  .word = 8,
                                  .stack_pointer = 31,
                                  .link = kLr,
                                  // d8 is 72.
                                  .float_shift = 72 - kFirstFloat,
                                  .preserved = span(19, 29) | span(kFirstFloat, kFirstFloat + 7),
                                  .scratch = span(0, 17),
                                  .pushed = 0};
  return one;
}

}  // namespace optswarm::inspect
