// The forms of RV32I. LLVM's assembler gives each its two-byte encoding where it has one.

#include <fmt/format.h>

#include "rules/forms.h"

namespace optswarm::rules {
namespace {

using Kind = Field::Kind;
using Test = bool (*)(const Operands&);

constexpr int64_t kStack = 2;
constexpr uint32_t kCommon = 0xFF00;
/// Without the zero register, the return address, and the pointers to the stack and to data.
constexpr uint32_t kPlain = 0xFFFFFFE0;

bool is_common(int64_t number) { return emulator::bit(kCommon, static_cast<int>(number)); }
bool is_small(int64_t number) { return number >= -32 && number < 32; }
bool is_words(int64_t offset, int64_t most) {
  return offset >= 0 && offset <= most && offset % 4 == 0;
}

bool is_short_in_place(const Operands& all) { return all[0] == all[1] && is_common(all[0]); }
bool is_short_ordered(const Operands& all) { return is_short_in_place(all) && is_common(all[2]); }
bool is_short_either_way(const Operands& all) {
  return is_short_ordered(all) || is_short_ordered({all[0], all[2], all[1]});
}
bool is_short_sum(const Operands& all) {
  const auto [to, a, b, unused] = all;
  return a == 0 || b == 0 ? a != b : to == a || to == b;
}
bool is_short_addition(const Operands& all) {
  const auto [to, from, number, unused] = all;
  return number == 0 || (is_small(number) && (from == 0 || from == to)) ||
         (from == kStack && is_common(to) && is_words(number, 1020));
}
bool is_short_word(const Operands& all) {
  const auto [value, offset, base, unused] = all;
  return base == kStack ? is_words(offset, 252)
                        : is_common(value) && is_common(base) && is_words(offset, 124);
}
/// Most branches are near enough.
bool is_short_branch(const Operands& all) { return is_common(all[0]) && all[1] == 0; }

struct Row {
  const char* name;
  uint32_t kind;
  Test is_short = nullptr;
  uint32_t upper = 0;
};

std::vector<Form> all_forms() {
  const Field result{Kind::kRegister, {{0, 5, 7}}, kPlain};
  const Field first{Kind::kRegister, {{0, 5, 15}}, kPlain | 1 << kStack | 1};
  const Field second{Kind::kRegister, {{0, 5, 20}}, kPlain | 1 << kStack | 1};
  const Field constant{Kind::kNumber, {{0, 12, 20}}, 0, -2048, 2047};
  std::vector<Form> all;
  const auto add = [&](const char* operands, uint32_t opcode, const std::vector<Field>& fields,
                       std::initializer_list<Row> rows) {
    for (const Row& row : rows) {
      all.push_back({.text = fmt::format("{} {}", row.name, operands),
                     .bits = opcode | row.kind << 12 | row.upper << 25,
                     .fields = fields,
                     .bytes = 4,
                     .is_short = row.is_short});
    }
  };
  add("R, R, N", 0x13, {result, first, constant},
      {{"addi", 0, is_short_addition},
       {"slti", 2},
       {"sltiu", 3},
       {"xori", 4},
       {"ori", 6},
       {"andi", 7,
        [](const Operands& one) { return is_short_in_place(one) && is_small(one[2]); }}});
  add("R, R, N", 0x13, {result, first, {Kind::kCount, {{0, 5, 20}}, 0, 1, 31}},
      {{"slli", 1, [](const Operands& one) { return one[0] == one[1]; }},
       {"srli", 5, is_short_in_place},
       {"srai", 5, is_short_in_place, 0x20}});
  add("R, R, R", 0x33, {result, first, second},
      {{"add", 0, is_short_sum},
       {"sub", 0, is_short_ordered, 0x20},
       {"sll", 1},
       {"slt", 2},
       {"sltu", 3},
       {"xor", 4, is_short_either_way},
       {"srl", 5},
       {"sra", 5, nullptr, 0x20},
       {"or", 6, is_short_either_way},
       {"and", 7, is_short_either_way}});
  add("R, N", 0x37, {result, {Kind::kNumber, {{0, 20, 12}}, 0, -0x80000, 0x7FFFF}},
      {{"lui", 0, [](const Operands& one) { return one[1] != 0 && is_small(one[1]); }}});
  add("R, N(R)", 0x03, {result, constant, first},
      {{"lb", 0}, {"lh", 1}, {"lw", 2, is_short_word}, {"lbu", 4}, {"lhu", 5}});
  add("R, N(R)", 0x23, {second, {Kind::kNumber, {{0, 5, 7}, {5, 7, 25}}, 0, -2048, 2047}, first},
      {{"sb", 0}, {"sh", 1}, {"sw", 2, is_short_word}});
  add("R, R", 0x63, {first, second},
      {{"beq", 0, is_short_branch},
       {"bne", 1, is_short_branch},
       {"blt", 4},
       {"bge", 5},
       {"bltu", 6},
       {"bgeu", 7}});
  return all;
}

}  // namespace

const InstructionSet& rv32() {
  static const InstructionSet set{
      "rv32", emulator::Isa::kRiscv32, all_forms(), {kCommon, kPlain & ~kCommon}, 'x', 0};
  return set;
}

}  // namespace optswarm::rules
