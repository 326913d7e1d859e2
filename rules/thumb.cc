// The forms of Thumb. A four-byte one has `.w` in its name, unless only it has that name.
// A shift by a register that sets the flags is left out: it may pass the carry on, and LLVM's
// operands do not say so.

#include <fmt/format.h>

#include "rules/forms.h"

namespace optswarm::rules {
namespace {

using Kind = Field::Kind;
using Coding = Field::Coding;
using Forms = std::vector<Form>;
using Named = std::pair<const char*, uint32_t>;

constexpr uint32_t kLow = 0xFF;
constexpr uint32_t kHigh = 0x5F00;
constexpr uint32_t kStack = 0x2000;
constexpr std::array kConditions{"eq", "ne", "hs", "lo", "mi", "pl", "vs",
                                 "vc", "hi", "ls", "ge", "lt", "gt", "le"};
constexpr std::array kShifts{"lsl", "lsr", "asr"};

Field low(int at) { return {Kind::kRegister, {{0, 3, at}}, kLow}; }
Field any(int at, uint32_t more = 0) {
  return {Kind::kRegister, {{0, 4, at}}, kLow | kHigh | more};
}
/// `scale` bits below it are zero.
Field number(int at, int count, int scale = 0) {
  return {Kind::kNumber, {{scale, count, at}}, 0, 0, ((int64_t{1} << count) - 1) << scale};
}

void add_narrow_arithmetic(Forms& all) {
  const auto add = [&](std::string text, uint32_t bits, std::vector<Field> fields) -> Form& {
    return all.emplace_back(Form{std::move(text), bits, std::move(fields), 2});
  };
  add("movs R, R", 0, {low(0), low(3)});
  for (uint32_t kind = 0; kind < kShifts.size(); ++kind) {
    add(fmt::format("{}s R, R, #N", kShifts.at(kind)), kind << 11,
        {low(0), low(3), {Kind::kCount, {{0, 5, 6}}, 0, 1, 31}});
  }
  for (const auto& [name, bit] : {Named{"adds", 0}, Named{"subs", 1}}) {
    add(fmt::format("{} R, R, R", name), 0x1800 | bit << 9, {low(0), low(3), low(6)});
    add(fmt::format("{} R, R, #N", name), 0x1C00 | bit << 9, {low(0), low(3), number(6, 3)});
  }
  for (const auto& [name, kind] : {Named{"movs", 0}, {"cmp", 1}, {"adds", 2}, {"subs", 3}})
    add(fmt::format("{} R, #N", name), 0x2000 | kind << 11, {low(8), number(0, 8)});
  for (const auto& [name, kind] : {Named{"ands", 0},
                                   {"eors", 1},
                                   {"adcs", 5},
                                   {"sbcs", 6},
                                   {"tst", 8},
                                   {"negs", 9},
                                   {"cmp", 10},
                                   {"cmn", 11},
                                   {"orrs", 12},
                                   {"bics", 14},
                                   {"mvns", 15}})
    add(fmt::format("{} R, R", name), 0x4000 | kind << 6, {low(0), low(3)});
  const Field split{Kind::kRegister, {{0, 3, 0}, {3, 1, 7}}, kLow | kHigh};
  add("add R, R", 0x4400, {split, any(3)});
  add("cmp.n R, R", 0x4500, {split, any(3)}).suits = [](const Operands& both) {
    return both[0] > 7 || both[1] > 7;
  };
  add("mov R, R", 0x4600, {split, any(3)});
  add("add R, sp, #N", 0xA800, {low(8), number(0, 8, 2)});
  for (const auto& [name, bits] : {Named{"sxth", 0xB200},
                                   {"sxtb", 0xB240},
                                   {"uxth", 0xB280},
                                   {"uxtb", 0xB2C0},
                                   {"rev", 0xBA00},
                                   {"rev16", 0xBA40},
                                   {"revsh", 0xBAC0}})
    add(fmt::format("{} R, R", name), bits, {low(0), low(3)});
}

void add_narrow_accesses(Forms& all) {
  uint32_t bits = 0x5000;
  for (const char* name : {"str", "strh", "strb", "ldrsb", "ldr", "ldrh", "ldrb", "ldrsh"}) {
    all.push_back({fmt::format("{} R, [R, R]", name), bits, {low(0), low(3), low(6)}, 2});
    bits += 0x200;
  }
  for (const auto& [name, loads] : {Named{"str", 0}, Named{"ldr", 0x800}}) {
    all.push_back(
        {fmt::format("{} R, [sp, #N]", name), 0x9000 | loads, {low(8), number(0, 8, 2)}, 2});
    for (const auto& [width, group, scale] :
         {std::tuple("", 0x6000U, 2), {"b", 0x7000, 0}, {"h", 0x8000, 1}}) {
      all.push_back({fmt::format("{}{} R, [R, #N]", name, width),
                     group | loads,
                     {low(0), low(3), number(6, 5, scale)},
                     2});
    }
  }
}

const std::vector<Field::Piece> kTwelveBits{{0, 8, 0}, {8, 3, 12}, {11, 1, 26}};
Field five_bits(int least) { return {Kind::kCount, {{0, 2, 6}, {2, 3, 12}}, 0, least, 31}; }

/// With a constant, a register or a shifted register after `first`.
void add_second_operands(Forms& all, const std::string& first, uint32_t bits,
                         const std::vector<Field>& fields, bool shifts = true) {
  const auto add = [&](const std::string& last, uint32_t more, const std::vector<Field>& rest) {
    Form& form = all.emplace_back(Form{first + ", " + last, bits | more, fields, 4});
    form.fields.insert(form.fields.end(), rest.begin(), rest.end());
  };
  add("#N", 0xF0000000, {{Kind::kNumber, kTwelveBits, 0, INT32_MIN, INT32_MAX, Coding::kModified}});
  add("R", 0xEA000000, {any(0)});
  for (uint32_t kind = 0; shifts && kind < kShifts.size(); ++kind)
    add(fmt::format("R, {} #N", kShifts.at(kind)), 0xEA000000 | kind << 4, {any(0), five_bits(1)});
}

void add_wide_arithmetic(Forms& all) {
  constexpr uint32_t kFlags = 1 << 20;
  constexpr uint32_t kNoSource = 0xF << 16;
  for (const auto& [suffix, flags] : {Named{"", 0}, Named{"s", kFlags}}) {
    for (const auto& [name, kind] : {Named{"and", 0},
                                     {"bic", 1},
                                     {"orr", 2},
                                     {"orn", 3},
                                     {"eor", 4},
                                     {"add", 8},
                                     {"adc", 10},
                                     {"sbc", 11},
                                     {"sub", 13},
                                     {"rsb", 14}}) {
      add_second_operands(all, fmt::format("{}{}.w R, R", name, suffix), kind << 21 | flags,
                          {any(8), any(16, kind == 8 || kind == 13 ? kStack : 0)});
    }
    add_second_operands(all, fmt::format("mov{}.w R", suffix), 2 << 21 | kNoSource | flags,
                        {any(8)}, false);
    add_second_operands(all, fmt::format("mvn{}.w R", suffix), 3 << 21 | kNoSource | flags,
                        {any(8)});
    for (uint32_t kind = 0; kind < kShifts.size(); ++kind) {
      const std::string first = fmt::format("{}{}.w R, R, ", kShifts.at(kind), suffix);
      all.push_back(
          {first + "#N", 0xEA4F0000 | flags | kind << 4, {any(8), any(0), five_bits(1)}, 4});
      if (flags == 0)
        all.push_back({first + "R", 0xFA00F000 | kind << 21, {any(8), any(16), any(0)}, 4});
    }
  }
  for (const auto& [name, kind] : {Named{"tst", 0}, {"teq", 4}, {"cmn", 8}, {"cmp", 13}})
    add_second_operands(all, fmt::format("{}.w R", name), kind << 21 | kFlags | 0xF00, {any(16)});
}

void add_wide_others(Forms& all) {
  const Field twelve{Kind::kNumber, kTwelveBits, 0, 0, 0xFFF};
  all.push_back({"addw R, R, #N", 0xF2000000, {any(8), any(16, kStack), twelve}, 4});
  all.push_back({"subw R, R, #N", 0xF2A00000, {any(8), any(16, kStack), twelve}, 4});
  Field sixteen{Kind::kNumber, kTwelveBits, 0, 0, 0xFFFF};
  sixteen.pieces.push_back({12, 4, 16});
  all.push_back({"movw R, #N", 0xF2400000, {any(8), sixteen}, 4});
  const Field width{Kind::kCount, {{0, 5, 0}}, 0, 1, 32, Coding::kWidth};
  all.push_back({"ubfx R, R, #N, #N", 0xF3C00000, {any(8), any(16), five_bits(0), width}, 4});
  all.push_back({"sbfx R, R, #N, #N", 0xF3400000, {any(8), any(16), five_bits(0), width}, 4});
  const Field last{Kind::kCount, {{0, 5, 0}}, 0, 1, 31, Coding::kLastBit};
  all.push_back({"bfi R, R, #N, #N", 0xF3600000, {any(8), any(16), five_bits(0), last}, 4});
  all.push_back({"bfc R, #N, #N", 0xF36F0000, {any(8), five_bits(0), last}, 4});
  for (const auto& [name, kind] : {Named{"sxth", 0}, {"uxth", 1}, {"sxtb", 4}, {"uxtb", 5}})
    all.push_back({fmt::format("{}.w R, R", name), 0xFA0FF080 | kind << 20, {any(8), any(0)}, 4});
  const Field twice{Kind::kRegister, {{0, 4, 0}, {0, 4, 16}}, kLow | kHigh};
  all.push_back({"clz R, R", 0xFAB0F080, {any(8), twice}, 4});
}

void add_wide_accesses(Forms& all) {
  const Field step{Kind::kNumber, {{0, 8, 0}, {8, 1, 9}}, 0, -255, 255, Coding::kWithSign};
  const Field back{Kind::kNumber, step.pieces, 0, -255, -1, Coding::kWithSign};
  const auto are_apart = [](const Operands& both) { return both[0] != both[1]; };
  for (const auto& [name, kind] : {Named{"strb", 0},
                                   {"ldrb", 1},
                                   {"strh", 2},
                                   {"ldrh", 3},
                                   {"str", 4},
                                   {"ldr", 5},
                                   {"ldrsb", 0x11},
                                   {"ldrsh", 0x13}}) {
    const uint32_t bits = 0xF8000000 | kind << 20;
    const auto add = [&, name = name](const char* address, uint32_t more, uint32_t bases,
                                      const std::vector<Field>& rest) -> Form& {
      Form& form = all.emplace_back(
          Form{name + std::string(address), bits | more, {any(12), any(16, bases)}, 4});
      form.fields.insert(form.fields.end(), rest.begin(), rest.end());
      return form;
    };
    add(".w R, [R, #N]", 1 << 23, kStack, {number(0, 12)});
    add(".back R, [R, #N]", 0xC00, 0, {back});
    add(".w R, [R, R, lsl #N]", 0, kStack, {any(0), {Kind::kCount, {{0, 2, 4}}, 0, 0, 3}});
    add(".w R, [R, #N]!", 0xD00, 0, {step}).suits = are_apart;
    add(".w R, [R], #N", 0x900, 0, {step}).suits = are_apart;
  }
}

/// LLVM keeps a branch of Thumb-2 wide until it knows the distance, and most then take two bytes.
Forms forms_for(bool has_wide) {
  Forms all;
  add_narrow_arithmetic(all);
  add_narrow_accesses(all);
  for (uint32_t code = 0; code < kConditions.size(); ++code) {
    all.push_back({fmt::format("b{}", kConditions.at(code)),
                   has_wide ? 0xF0008000 | code << 22 : 0xD000 | code << 8,
                   {},
                   2});
  }
  if (!has_wide) return all;
  add_wide_arithmetic(all);
  add_wide_others(all);
  add_wide_accesses(all);
  return all;
}

}  // namespace

const InstructionSet& thumb1() {
  static const InstructionSet set{
      "thumb1", emulator::Isa::kThumb, forms_for(false), {kLow, kHigh}, 'r'};
  return set;
}

const InstructionSet& thumb2() {
  static const InstructionSet set{
      "thumb2", emulator::Isa::kThumb, forms_for(true), {kLow, kHigh}, 'r'};
  return set;
}

}  // namespace optswarm::rules
