// RISC-V. The disassembler prints a compressed instruction as the full one.

#include "compiler/inspect/instruction.h"

namespace optswarm::inspect {
namespace {

using Flow = Instruction::Flow;
using Kind = Step::Kind;

constexpr int kRa = 1;
constexpr int kSp = 2;

/// Zcmp's `cm.push {ra, s0-s3}, -32` keeps the last register of its list at the top.
void read_list(const Text& text, int word, Instruction& made) {
  const std::string& last = text.operands[text.operands.size() - 2].word;
  const int count = last == "ra" ? 0 : std::stoi(last.substr(last.rfind('s') + 1)) + 1;
  const int64_t change = text.operands.back().constant;
  const bool loads = change > 0;
  int64_t offset = loads ? change : 0;
  for (int saved = count - 1; saved >= -1; --saved) {
    const int number = saved < 0 ? kRa : saved + (saved < 2 ? 8 : 16);
    made.transfer(loads, number, kSp, offset -= word);
  }
  made.add(kSp, kSp, change);
  if (text.is({"cm.popret", "cm.popretz"})) made.flow = Flow::kReturn;
}

void read_jump(const Text& text, Instruction& made) {
  const std::string shape = text.shape();
  const bool calls = text.is({"jal", "jalr"});
  text.aim(made, calls ? Flow::kCall : Flow::kJump);
  if (shape.ends_with("cR")) {
    made.via = text.operands.back().number;
    made.target = text.constant(shape.size() - 2);
  }
  if (calls) made.link = shape.size() > 1 && shape[0] == 'r' ? text.number(0) : kRa;
}

void read_arithmetic(const Text& text, Instruction& made) {
  const std::string shape = text.shape();
  if (!shape.starts_with('r') || shape.size() < 2) return;
  const int to = text.number(0);
  const int64_t constant = text.operands.back().constant;
  if (text.is({"lui", "auipc"})) {
    const auto upper = static_cast<int32_t>(static_cast<uint32_t>(constant) << 12);
    made.add(to, kNoRegister, upper + (text.is({"lui"}) ? 0 : static_cast<int64_t>(made.address)));
  } else if (text.is({"li", "mv", "addi", "addiw"})) {
    made.add(to, text.number(1), shape.ends_with('c') ? constant : 0);
  } else if (text.is({"add", "sub"}) && shape == "rrr") {
    made.steps.push_back(
        {text.is({"add"}) ? Kind::kAdd : Kind::kSubtract, to, text.number(1), text.number(2)});
  } else if (text.is({"sh1add", "sh2add", "sh3add"}) && shape == "rrr") {
    made.steps.push_back(
        {Kind::kShift, to, text.number(1), text.number(2), text.mnemonic[2] - '0'});
  } else if (text.is({"bseti"}) && text.operands[1].word == "zero") {
    made.add(to, kNoRegister, static_cast<int64_t>(uint64_t{1} << constant));
  } else if (text.is({"slli"})) {
    made.steps.push_back({Kind::kShift, to, text.number(1), kNoRegister, constant});
  } else if (text.is({"andi"}) && constant < 0) {
    made.steps.push_back({Kind::kAlign, to, text.number(1), kNoRegister, -constant});
  }
}

template <int kWord>
void read(const Text& text, Instruction& made) {
  made.target = 0;
  made.is_padding = text.is({"nop"});
  if (text.is({"ret", "mret", "sret", "mnret"})) {
    made.flow = Flow::kReturn;
    made.ends_interrupt = !text.is({"ret"});
  } else if (text.is({"unimp"})) {
    made.flow = Flow::kTrap;
  } else if (made.branches || text.is({"j", "jr", "jal", "jalr"})) {
    if (text.is({"j", "jr", "jal", "jalr"})) made.branches = false;
    read_jump(text, made);
  } else if (text.is({"cm.push", "cm.pop", "cm.popret", "cm.popretz"})) {
    read_list(text, kWord, made);
  } else if (text.shape() == "rcR") {
    const bool loads = text.is({kWord == 4 ? "lw" : "ld", "flw", "fld"});
    if (loads || text.is({kWord == 4 ? "sw" : "sd", "fsw", "fsd"}))
      made.transfer(loads, text.number(0), text.number(2), text.constant(1));
  } else {
    read_arithmetic(text, made);
  }
}

template <int kWord>
constexpr InstructionSet kRiscv{
    .read = read<kWord>,
    .word = kWord,
    .stack_pointer = kSp,
    .link = kRa,
    .float_shift = 0,
    .preserved = span(8, 9) | span(18, 27) | span(40, 41) | span(50, 59),
    .scratch = span(5, 7) | span(10, 17) | span(28, 31),
    .pushed = 0};

}  // namespace

const InstructionSet& riscv(int word) { return word == 4 ? kRiscv<4> : kRiscv<8>; }

}  // namespace optswarm::inspect
