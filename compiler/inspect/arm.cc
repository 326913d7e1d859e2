// Thumb and Arm state, which have one syntax.

#include <algorithm>
#include <bit>

#include "compiler/inspect/instruction.h"

namespace optswarm::inspect {
namespace {

using Flow = Instruction::Flow;
using Kind = Step::Kind;

constexpr int kSp = 13;
constexpr int kLr = 14;
constexpr int kPc = 15;

void read_list(const Text& text, bool loads, Instruction& made) {
  const int width = text.operands.back().word.starts_with('d') ? 8 : 4;
  const int64_t bytes = width * std::ranges::count(text.operands, true, &Operand::in_list);
  int64_t offset = loads ? 0 : -bytes;
  for (const Operand& operand : text.operands) {
    if (!operand.in_list) continue;
    made.transfer(loads, operand.number, kSp, offset);
    offset += width;
  }
  made.add(kSp, kSp, loads ? bytes : -bytes);
}

void read_arithmetic(const Text& text, Instruction& made) {
  const std::string shape = text.shape();
  if (shape != "rc" && shape != "rr" && shape != "rrc" && shape != "rrr" && shape != "rcc") return;
  const int to = text.number(0);
  const int first = text.number(shape.size() - 2);
  const int second = text.operands.back().number;
  const int64_t constant = shape.ends_with('c') ? text.operands.back().constant : 0;
  if (shape == "rcc") {
    if (text.is({"bfc"}) && text.constant(1) == 0)
      made.steps.push_back({Kind::kAlign, to, to, kNoRegister, int64_t{1} << constant});
  } else if (text.is({"mov", "movs", "movw"}) && shape.size() == 2) {
    made.add(to, second, constant);
  } else if (text.is({"add", "adds", "addw"})) {
    made.steps.push_back({Kind::kAdd, to, first, second, constant});
  } else if (text.is({"sub", "subs", "subw"})) {
    made.steps.push_back(
        {second == kNoRegister ? Kind::kAdd : Kind::kSubtract, to, first, second, -constant});
  } else if (second != kNoRegister) {
    return;
  } else if (text.is({"movt"})) {
    made.steps.push_back({Kind::kSetUpper, to, to, kNoRegister, constant << 16});
  } else if (text.is({"lsl", "lsls"})) {
    made.steps.push_back({Kind::kShift, to, first, kNoRegister, constant});
  } else if (text.is({"lsr", "lsrs"})) {
    // Thumb-1 aligns a frame by shifting its address down and up again.
    made.steps.push_back({Kind::kAlign, to, first, kNoRegister, int64_t{1} << constant});
  } else if (text.is({"rsbs"}) && constant == 0) {
    made.steps.push_back({Kind::kSubtract, to, kNoRegister, first});
  } else if (text.is({"bic"}) && std::has_single_bit(static_cast<uint64_t>(constant) + 1)) {
    made.steps.push_back({Kind::kAlign, to, first, kNoRegister, constant + 1});
  }
}

void read_steps(const Text& text, Instruction& made) {
  const std::string shape = text.shape();
  const bool moves_sp = text.printed.find("sp!") != std::string::npos;
  if (text.is({"push", "vpush"}) || (moves_sp && text.is({"stmdb", "vstmdb"}))) {
    read_list(text, /*loads=*/false, made);
  } else if (text.is({"pop", "vpop"}) || (moves_sp && text.is({"ldm", "vldmia"}))) {
    read_list(text, /*loads=*/true, made);
  } else if (text.is({"ldr"}) && shape == "rRC" && text.number(1) == kPc) {
    // `target` is still what the instruction reads as pc.
    made.steps.push_back({Kind::kLiteral, text.number(0), kNoRegister, kNoRegister,
                          static_cast<int64_t>(made.target & ~uint64_t{3}) + text.constant(2)});
  } else if (shape.find('R') != std::string::npos) {
    read_indexed(text, text.mnemonic.starts_with("ld"),
                 text.is({"ldr", "ldrd", "str", "strd"}) ? 4 : 0, made);
  } else {
    read_arithmetic(text, made);
  }
}

void read(const Text& text, Instruction& made) {
  const bool is_jump = made.branches || text.is({"b", "bx", "bxns", "bxaut"});
  made.is_padding = text.is({"nop"}) || text.printed.ends_with("mov\tr8, r8");
  made.signs_return_address = text.is({"pac", "pacbti"});
  if (text.is({"tbb", "tbh"})) {
    made.flow = Flow::kTable;
  } else if (text.is({"udf", "trap"})) {
    made.flow = Flow::kTrap;
  } else if (text.is({"bl", "blx", "blxns"})) {
    made.target = 0;
    text.aim(made, Flow::kCall);
    made.link = kLr;
  } else if (is_jump) {
    made.target = 0;
    text.aim(made, Flow::kJump);
    if (text.is({"bxaut"})) made.via = kLr;
    if (made.via == kLr) made.flow = Flow::kReturn;
    // Its condition says whether it may go on. In Arm state LLVM takes every `b` for conditional.
    if (text.is({"b"}) || made.condition != Instruction::kAlways) made.branches = false;
  } else if (!text.operands.empty()) {
    read_steps(text, made);
    made.target = 0;
    if ((made.writes & only(kPc)) == 0) return;
    made.is_indirect = true;
    made.via = kPc;
    const auto reads = [&](int number) {
      return std::ranges::count(text.operands, number, &Operand::number) != 0;
    };
    made.flow = text.is({"add"}) ? Flow::kTable : Flow::kJump;
    if (text.is({"pop"}) || reads(kSp) || (reads(kLr) && !text.is({"add"})))
      made.flow = Flow::kReturn;
  }
}

}  // namespace

const InstructionSet& arm() {
  static const InstructionSet one{.read = read,
                                  .word = 4,
                                  .stack_pointer = kSp,
                                  .link = kLr,
                                  // d8 is 264.
                                  .float_shift = 264 - kFirstFloat,
                                  .preserved = span(4, 11) | span(kFirstFloat, kFirstFloat + 7),
                                  .scratch = span(0, 3) | only(12),
                                  .pushed = 0};
  return one;
}

}  // namespace optswarm::inspect
