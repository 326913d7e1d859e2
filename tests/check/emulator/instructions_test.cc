// Each instruction's meaning, against QEMU's, on random encodings and states.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>

#include "check/emulator/micro_ops.h"
#include "search/rng.h"
#include "system/process.h"

namespace optswarm::emulator {
namespace {

using Flow = Instruction::Flow;

// These and State are as stepper.c has them.
constexpr uint64_t kCode = 0x20000000;
constexpr uint64_t kCodeBytes = 0x4000;
constexpr uint64_t kData = 0x30000000;

struct State {
  std::array<uint64_t, kRegisters> registers{};
  uint64_t pc = 0;
  std::array<uint8_t, 16> code{};
  std::array<uint8_t, 256> data{};
};

/// One or a few instructions.
using Encodings = std::vector<uint32_t>;

class Machine {
 public:
  Machine(Isa isa, uint64_t seed) : isa_(isa), width_(word_bits(isa)), rng_(seed, 0) {}

  /// Most fields of most encodings are all zeros or all ones, or repeat another.
  uint32_t random_encoding() {
    uint32_t code = rng_.next();
    if (isa_ == Isa::kThumb) {
      if (rng_.chance(0.1)) return code & 0xffff;
      for (int place = 0; place < 24; place += 4) {
        if (rng_.chance(place == 12 ? 0.4 : 0.1)) code |= 0xfU << place;
        if (rng_.chance(0.1)) code &= ~(0xfU << place);
      }
      if (rng_.chance(0.2)) code = (code & ~0xfU) | field(code, 19, 16);
      if (rng_.chance(0.2)) code = (code & 0x01fff1ff) | 0xec000a00 | (rng_.below(2) << 25);
      return std::rotl(code | 0xe0000000, 16);
    }
    if (rng_.chance(0.2)) return code & 0xffff;
    constexpr std::array kOpcodes{0x13, 0x1b, 0x33, 0x3b, 0x2f};
    constexpr std::array kGroups{0, 1, 4, 5, 0x10, 0x14, 0x20, 0x24, 0x30, 0x34, 0x35};
    if (rng_.chance(0.7)) code = (code & ~0x7fU) | rng_.pick(kOpcodes);
    if (rng_.chance(0.6)) code = (code & 0x01ffffff) | rng_.pick(kGroups) << 25;
    if (rng_.chance(0.3)) code &= ~(rng_.chance(0.7) ? 0x01800000U : 0x00700000U);
    return code | 3;
  }

  State random_state(const Encodings& encodings) {
    State state;
    state.pc = kCode + kCodeBytes / 2 + 2 * rng_.below(2);
    const double pointers = rng_.chance(0.5) ? 0.6 : 0;
    for (uint64_t& one : state.registers)
      one = rng_.chance(pointers) ? kData + 8 * rng_.below(32) : random_word();
    for (size_t i = 0; i < state.data.size(); i += 4) {
      const uint32_t word = rng_.chance(0.2) ? kCode + 1 + 2 * rng_.below(64) : random_word();
      std::memcpy(&state.data[i], &word, 4);
    }
    if (isa_ == Isa::kThumb) {
      for (int flag = 16; flag < 20; ++flag) state.registers[flag] = rng_.below(2);
      state.registers[20] = (rng_.next() & 0x01010101) * 0xff;
      state.registers[21] = rng_.below(16);
    }
    place(encodings, state);
    return state;
  }

  void place(const Encodings& encodings, State& state) {
    for (size_t i = 0; i < state.code.size(); ++i) state.code[i] = filling(state.pc + i);
    size_ = 0;
    for (const uint32_t code : encodings) {
      const int size = decode(isa_, 0, code).size;
      std::memcpy(&state.code[size_], &code, size);
      size_ += size;
    }
  }

  /// Runs what was last placed. False if QEMU would not be able to.
  bool run(State& state) {
    const uint64_t start = state.pc;
    for (uint8_t it_state = 0; state.pc - start < size_;) {
      uint32_t code = 0;
      std::memcpy(&code, &state.code[state.pc - start], 4);
      const Instruction instruction = decode(isa_, state.pc, code, it_state);
      it_state = instruction.next_it_state;
      const uint64_t next = state.pc += instruction.size;
      if (instruction.flow == Flow::kLacking || !execute(instruction, start, state)) return false;
      if (state.pc != next && (it_state != 0 || state.pc - start < size_)) return false;
    }
    return state.pc > kCode - (1 << 25) && state.pc < kData;
  }

  Rng& rng() { return rng_; }

 private:
  uint64_t random_word() {
    // With infinity, and a quiet and a signalling NaN.
    constexpr std::array<uint64_t, 9> kEdges{
        0, 1, ~0ULL, 0x80000000, 0x7fffffff, 0x80008000, 0x7f800000, 0x7fc00001, 0xff800001};
    const uint64_t any = rng_.next();
    const std::array<uint64_t, 8> kinds{any,
                                        any,
                                        rng_.pick(kEdges),
                                        uint64_t{1} << any % 64,
                                        any % 70,
                                        any % 4 * 8,
                                        0x40000000 + any % (1 << 26),
                                        kCode + 1 + 2 * (any % 64)};
    return rng_.pick(kinds) & low_bits(width_);
  }

  [[nodiscard]] uint8_t filling(uint64_t address) const {
    if (isa_ != Isa::kThumb) return 0;
    return address % 2 == 0 ? 0x80 | (address & 0x7e) : 0xde;
  }

  bool access(const MicroOp& op, uint64_t address, uint64_t start, uint64_t& value, State& state) {
    if (address % op.bytes != 0) return false;
    const bool is_data = address - kData < state.data.size();
    if (op.op == Op::kStore)
      return is_data && std::memcpy(&state.data[address - kData], &value, op.bytes);
    // Around the code there are leftovers of the case before.
    if (!is_data && (address - kCode >= kCodeBytes || address - start + 8 < 32)) return false;
    value = 0;
    for (uint64_t at = address + op.bytes; at-- > address;)
      value = value << 8 | (is_data ? state.data[at - kData] : filling(at));
    return true;
  }

  bool execute(const Instruction& instruction, uint64_t start, State& state) {
    std::array<uint64_t, 256> file{};
    std::ranges::copy(state.registers, file.begin());
    for (const MicroOp& op : instruction.ops) {
      const uint64_t a = file[op.a];
      uint64_t b = op.immediate ? op.constant : file[op.b];
      if (op.op == Op::kRequire && a == 0) return true;
      if (op.op == Op::kSystem || op.op == Op::kTrap) return false;
      if (op.op == Op::kJump) {
        // An even address would leave Thumb state. The case before may have begun just below.
        if ((isa_ == Isa::kThumb && a % 2 == 0) || start - (a & ~1ULL) <= 2) return false;
        state.pc = a & ~1ULL;
      } else if (op.op == Op::kBranch && a != 0) {
        if (start - b <= 2) return false;
        state.pc = b;
      } else if (op.op == Op::kLoad || op.op == Op::kStore) {
        if (!access(op, a, start, op.op == Op::kLoad ? file[op.to] : b, state)) return false;
      } else if (op.op < Op::kLoad) {
        file[op.to] = compute(op.op, a, b, file[op.c], width_);
      }
    }
    std::copy_n(file.begin(), kRegisters, state.registers.begin());
    return true;
  }

  Isa isa_;
  int width_;
  Rng rng_;
  uint64_t size_ = 0;
};

std::vector<State> run_in_qemu(Isa isa, const std::vector<State>& states) {
  const TempFolder folder;
  write_scratch(folder / "cases.bin",
                {reinterpret_cast<const char*>(states.data()), states.size() * sizeof(State)});
  const std::string bits = std::to_string(word_bits(isa));
  const bool is_thumb = isa == Isa::kThumb;
  const Completed built = run(
      {.argv = {"clang-22",
                is_thumb ? "--target=thumbv7a-linux-gnueabi" : "--target=riscv" + bits + "-linux",
                "-O1", "-ffreestanding", "-nostdlib", "-static", "-fno-pic", "-fomit-frame-pointer",
                "-fuse-ld=lld",
                std::string(OPTSWARM_SOURCE_DIR) + "/tests/check/emulator/stepper.c"},
       .directory = folder.path()},
      5min);
  EXPECT_EQ(built.status, 0) << built.err;
  const Completed done =
      run({.argv = {is_thumb ? "qemu-arm" : "qemu-riscv" + bits, folder / "a.out"}}, 5min);
  EXPECT_EQ(done.status, 0) << done.err;
  std::vector<State> results(done.out.size() / sizeof(State));
  std::memcpy(static_cast<void*>(results.data()), done.out.data(), results.size() * sizeof(State));
  return results;
}

std::string differences(Isa isa, const State& ours, const State& theirs) {
  std::string text;
  for (int i = isa == Isa::kThumb ? 0 : 1; i < kRegisters; ++i) {
    if (ours.registers[i] != theirs.registers[i])
      text +=
          fmt::format(" register {} is {:x}, not {:x};", i, ours.registers[i], theirs.registers[i]);
  }
  if (ours.pc != theirs.pc) text += fmt::format(" pc is {:x}, not {:x};", ours.pc, theirs.pc);
  return ours.data != theirs.data ? text + " memory differs" : text;
}

/// Instructions of one kind have the same operations, on other registers and constants.
std::string kind_of(const Instruction& instruction) {
  std::string kind(1, static_cast<char>(instruction.size));
  for (const MicroOp& op : instruction.ops)
    kind += {static_cast<char>(op.op), static_cast<char>(op.bytes + (op.immediate ? 16 : 0))};
  return kind;
}

/// QEMU 7 has no Zcb, Zcmp or Zicond.
bool is_too_new(uint32_t code) {
  return (code & 0xe003) == 0x8000 || (code & 0xfc43) == 0x9c41 || (code & 0xe003) == 0xa002 ||
         (code & 0xfe00007f) == 0x0e000033;
}

/// QEMU 7.2 lets CTZW count on into the upper half.
bool meets_bug_of_qemu(Isa isa, uint32_t code, const State& state) {
  return isa == Isa::kRiscv64 && (code & 0xfff0707f) == 0x6010101b &&
         (state.registers[field(code, 19, 15)] & 0xffffffff) == 0;
}

/// An exclusive store gets its load before it, and some of Thumb's instructions an IT.
Encodings in_context(Isa isa, uint32_t code, Machine& machine) {
  if (isa != Isa::kThumb) {
    if ((code & 0xf800007f) != 0x1800002f) return {code};
    return {(code & 0x000ff07f) | 0x10000000, code};
  }
  const uint32_t wide = std::rotl(code, 16);
  if ((wide & 0xfff00000) == 0xe8400000)
    return {std::rotl((wide & 0xffff00ff) | 0x00100f00 | field(wide, 11, 8) << 12, 16), code};
  if ((wide & 0xfff00040) == 0xe8c00040)
    return {std::rotl((wide & 0xffff0ff0) | 0x0010000f | field(wide, 3, 0) << 12, 16), code};
  if (!machine.rng().chance(0.25)) return {code};
  // It is the last of up to four, after some `adds r0, #1`.
  const int before = machine.rng().below(4);
  const uint32_t mask = ((machine.rng().below(8) << 1 | 1) << (3 - before)) & 15;
  Encodings block(before + 2, 0x3001);
  block.front() = 0xbf00 | machine.rng().below(14) << 4 | mask;
  block.back() = code;
  return block;
}

void expect_as_in_qemu(Isa isa, size_t least_kinds) {
  constexpr int kDraws = 150'000;
  constexpr int kCasesOfAKind = 16;
  constexpr int kTriesOfAState = 6;
  Machine machine(isa, 24);
  std::map<std::string, int> kinds;
  std::vector<State> before, after;
  std::vector<uint32_t> codes;
  for (int draw = 0; draw < kDraws; ++draw) {
    const Instruction instruction = decode(isa, kCode, machine.random_encoding());
    if (instruction.flow == Flow::kLacking || instruction.next_it_state != 0 ||
        (isa != Isa::kThumb && is_too_new(instruction.encoding)))
      continue;
    int& cases = kinds[kind_of(instruction)];
    for (int tries = 0; tries < kTriesOfAState && cases < kCasesOfAKind; ++tries) {
      const State state = machine.random_state(in_context(isa, instruction.encoding, machine));
      State result = state;
      if (!machine.run(result) || meets_bug_of_qemu(isa, instruction.encoding, state)) continue;
      before.push_back(state);
      after.push_back(result);
      codes.push_back(instruction.encoding);
      if (++cases % 2 == 0) break;
    }
  }
  EXPECT_GE(std::ranges::count_if(kinds, [](const auto& one) { return one.second != 0; }),
            least_kinds);
  const std::vector<State> expected = run_in_qemu(isa, before);
  ASSERT_EQ(expected.size(), after.size());
  for (size_t i = 0, failures = 0; i < after.size() && failures < 20; ++i) {
    const std::string wrong = differences(isa, after[i], expected[i]);
    failures += wrong.empty() ? 0 : 1;
    EXPECT_EQ(wrong, "") << fmt::format("in case {}, of the encoding {:08x}", i, codes[i]);
  }
}

TEST(Instructions, OfThumbDoWhatTheyDoInQemu) { expect_as_in_qemu(Isa::kThumb, 600); }
TEST(Instructions, OfRv32DoWhatTheyDoInQemu) { expect_as_in_qemu(Isa::kRiscv32, 170); }
TEST(Instructions, OfRv64DoWhatTheyDoInQemu) { expect_as_in_qemu(Isa::kRiscv64, 250); }

TEST(Instructions, OfZcbAndZcmpDoWhatTheirLongFormsDo) {
  const std::vector<std::pair<uint32_t, Encodings>> forms{
      {0x81c8, {0x15c503}},                                // c.lbu a0, 1(a1)
      {0x85a8, {0x25d503}},                                // c.lhu a0, 2(a1)
      {0x85e8, {0x259503}},                                // c.lh a0, 2(a1)
      {0x89a8, {0xa58123}},                                // c.sb a0, 2(a1)
      {0x8da8, {0xa59123}},                                // c.sh a0, 2(a1)
      {0x9e61, {0xff67613}},                               // c.zext.b a2
      {0x9e65, {0x60461613}},                              // c.sext.b a2
      {0x9e69, {0x8064633}},                               // c.zext.h a2
      {0x9e6d, {0x60561613}},                              // c.sext.h a2
      {0x9e75, {0xfff64613}},                              // c.not a2
      {0x9e45, {0x2960633}},                               // c.mul a2, s1
      {0xacae, {0x50493, 0x58993}},                        // cm.mvsa01 s1, s3
      {0xafe2, {0xb8513, 0x40593}},                        // cm.mva01s s7, s0
      {0xb876, {0x1101, 0xc806, 0xca22, 0xcc26, 0xce4a}},  // cm.push {ra, s0-s2}, -32
      {0xba5a, {0x50a2, 0x5432, 0x6145}},                  // cm.pop {ra, s0}, 48
      {0xbe42, {0x40b2, 0x141, 0x8082}},                   // cm.popret {ra}, 16
      {0xbc52, {0x40a2, 0x4432, 0x4501, 0x141, 0x8082}},   // cm.popretz {ra, s0}, 16
  };
  Machine machine(Isa::kRiscv32, 24);
  for (const auto& [code, long_form] : forms) {
    int compared = 0;
    for (int i = 0; i < 100; ++i) {
      State ours = machine.random_state({code});
      State theirs = ours;
      if (!machine.run(ours)) continue;
      machine.place(long_form, theirs);
      ASSERT_TRUE(machine.run(theirs));
      if (decode(Isa::kRiscv32, 0, code).flow == Flow::kNext) theirs.pc = ours.pc;
      EXPECT_EQ(differences(Isa::kRiscv32, ours, theirs), "") << fmt::format("{:04x}", code);
      ++compared;
    }
    EXPECT_GT(compared, 0) << fmt::format("{:04x}", code);
  }
}

TEST(Instructions, ThatAreUnknownHaveTheirSizeAndNoOperations) {
  // SVC and VADD.F64; ECALL and FADD.S.
  for (const auto& [isa, code, size] :
       {std::tuple(Isa::kThumb, 0xdf00U, 2), std::tuple(Isa::kThumb, 0x0b01ee30U, 4),
        std::tuple(Isa::kRiscv32, 0x73U, 4), std::tuple(Isa::kRiscv64, 0x00b57553U, 4)}) {
    const Instruction instruction = decode(isa, kCode, code);
    EXPECT_EQ(instruction.flow, Flow::kLacking);
    EXPECT_EQ(instruction.size, size);
    EXPECT_TRUE(instruction.ops.empty());
  }
}

}  // namespace
}  // namespace optswarm::emulator
