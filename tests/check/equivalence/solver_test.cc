#include "check/equivalence/solver.h"

#include <gtest/gtest.h>

#include "check/emulator/value.h"

namespace optswarm::equivalence {
namespace {

constexpr Registers kAll = ~Registers{0};
// Thumb.
constexpr uint32_t kAddsR0One = 0x3001;
constexpr uint32_t kAddsR0Two = 0x3002;
constexpr uint32_t kMovsR1Zero = 0x2100;
constexpr uint32_t kCmpR0R2 = 0x4290;
constexpr uint32_t kAdcsR1R1 = 0x4149;
constexpr uint32_t kLdrR1R0 = 0x6801;
constexpr uint32_t kLdrR2R3 = 0x681A;
constexpr uint32_t kLdrbR1R0 = 0x7801;
constexpr uint32_t kUxtbR1R1 = 0xB2C9;

bool thumb(Code before, Code after, Registers live = kAll) {
  return holds({Isa::kThumb, std::move(before), std::move(after), live});
}

TEST(Equivalence, CountsOnlyWhatIsLive) {
  EXPECT_TRUE(thumb({kAddsR0One, kAddsR0One}, {kAddsR0Two}, ~kThumbFlags));
  EXPECT_FALSE(thumb({kAddsR0One, kAddsR0One}, {kAddsR0Two}));
  EXPECT_FALSE(thumb({kAddsR0One, kAddsR0One}, {kAddsR0One}, ~kThumbFlags));
}

TEST(Equivalence, AccessesKeepTheirNumberWidthAndOrder) {
  EXPECT_TRUE(thumb({kLdrbR1R0, kUxtbR1R1}, {kLdrbR1R0}));
  EXPECT_FALSE(thumb({kLdrR1R0, kUxtbR1R1}, {kLdrbR1R0}));
  EXPECT_FALSE(thumb({kLdrR1R0, kLdrR1R0}, {kLdrR1R0}));
  EXPECT_FALSE(thumb({kLdrR1R0, kLdrR2R3}, {kLdrR2R3, kLdrR1R0}));
  EXPECT_FALSE(thumb({kLdrR1R0}, {}, 0));
}

TEST(Equivalence, NoFlagMayOutliveAnInstructionThatSetsOthers) {
  EXPECT_FALSE(thumb({kMovsR1Zero, kCmpR0R2, kAdcsR1R1}, {kCmpR0R2, kMovsR1Zero, kAdcsR1R1}));
}

TEST(Equivalence, WhatDependsOnItsAddressHasNoMeaning) {
  constexpr uint32_t kAuipcA0 = 0x517;
  constexpr uint32_t kLuiA0 = 0x1537;
  constexpr uint32_t kLoadLiteral = 0x4800;
  EXPECT_EQ(meaning_of(Isa::kRiscv32, kAuipcA0), nullptr);
  EXPECT_NE(meaning_of(Isa::kRiscv32, kLuiA0), nullptr);
  EXPECT_EQ(meaning_of(Isa::kThumb, kLoadLiteral), nullptr);
}

TEST(Equivalence, FindsTheOneInputThatDiffers) {
  // `addi a0, a0, 1234; beqz a0` against the same with a branch that is never taken.
  const Claim claim{Isa::kRiscv32, {0x4D250513, 0x00050063}, {0x4D250513, 0x00A51063}, kAll};
  EXPECT_TRUE(passes(claim, test_inputs(Isa::kRiscv32, {})));
  EXPECT_EQ(counterexample(claim).value().registers[10], static_cast<uint32_t>(-1234));
}

/// The solver's operations are the emulator's: what it proves passes, and what it refutes fails.
TEST(Equivalence, AgreesWithTheEmulatorOnCodeAtRandom) {
  const std::vector<Input> inputs = test_inputs(Isa::kThumb, {});
  int proved = 0;
  int refuted = 0;
  for (uint64_t seed = 0; proved < 10 || refuted < 60; ++seed) {
    // Shifts, sums and the operations on two registers, all on r0 and r1.
    const auto any = [&](uint64_t place) {
      const uint64_t bits = emulator::mix(seed, place);
      return static_cast<uint32_t>(bits >> 16 & 1 ? 0x4000 | (bits & 0x3C9) : bits & 0x1849);
    };
    const Claim claim{Isa::kThumb, {any(0), any(1)}, {any(2)}, seed % 2 == 0 ? 1 : kThumbFlags};
    if (!is_well_formed(claim) || (refuted >= 60 && !passes(claim, inputs))) continue;
    if (holds(claim)) {
      ++proved;
      EXPECT_TRUE(passes(claim, inputs)) << seed;
    } else {
      ++refuted;
      EXPECT_FALSE(passes(claim, std::array{counterexample(claim).value()})) << seed;
    }
  }
}

}  // namespace
}  // namespace optswarm::equivalence
