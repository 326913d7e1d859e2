#include "compiler/wasm/outliner.h"

#include "check/wasm/proof.h"
#include "compiler/link/shipping.h"
#include "tests/check/wasm/modules.h"
#include "tests/errors.h"

namespace optswarm::wasm {
namespace {

/// `code` eight times, with another local for {0} and another constant for {1}.
Module outlined_copies(const std::string& code, Loops loops = Loops::kSpared) {
  std::vector<std::string> functions(8);
  for (int i = 0; i < 8; ++i) functions[i] = fmt::format(fmt::runtime(code), i % 3, i);
  const Module before = module_of(functions);
  Module after = Module::read(outlined(before, loops).write());
  prove_stubs(before, after);
  run_wasm_opt(after.write(), {"-all"});
  return after;
}

TEST(WasmOutliner, PassesTheLocalsAndConstantsThatDiffer) {
  const Module after = outlined_copies("20 {0} 20 {0} 28 02 08 41 {1} 6a 36 02 08");
  ASSERT_EQ(after.functions.size(), 9);
  EXPECT_EQ(after.functions[5].code, bytes("20 02 41 05 10 08 0b"));
  EXPECT_EQ(after.functions[8].code, bytes("20 00 20 00 28 02 08 20 01 6a 36 02 08 0b"));
}

TEST(WasmOutliner, ReturnsAWrittenLocalUnlessAHandlerCouldMissIt) {
  const std::string code = "41 80 80 40 28 02 00 22 {0} 41 80 80 40 41 80 80 40 10 07";
  EXPECT_EQ(outlined_copies(code).functions[1].code, bytes("10 08 21 01 0b"));
  EXPECT_THAT(outlined_copies("06 40 " + code + " 19 0b").functions[1].code,
              testing::HasSubstr(bytes("22 01")));
}

TEST(WasmOutliner, SparesLoopsUnlessItIsToldOtherwise) {
  const std::string code = "20 {0} 20 {0} 28 02 08 41 {1} 6a 36 02 08";
  const std::string loop = "03 40 02 40 0b 02 40 " + code + " 0b 0b";
  EXPECT_EQ(outlined_copies(loop).functions.size(), 8);
  EXPECT_EQ(outlined_copies(loop, Loops::kIncluded).functions.size(), 9);
  EXPECT_EQ(outlined_copies("03 40 0b " + code).functions.size(), 9);
}

TEST(WasmOutliner, AddsNoFrameToRecursion) {
  // The first six call each other in a circle, and the others call into it.
  std::vector<std::string> functions(20);
  for (int i = 0; i < 20; ++i)
    functions[i] = fmt::format("41 80 80 40 41 80 80 40 41 80 80 40 10 {}", i < 5 ? i + 1 : 0);
  const Module after = outlined(module_of(functions), Loops::kSpared);
  EXPECT_THAT(after.functions[5].code, testing::EndsWith(bytes("10 00 0b")));
  EXPECT_EQ(after.functions[6].code, bytes("10 14 0b"));
}

TEST(WasmOutliner, LeavesBranchesWhereTheyAre) {
  EXPECT_EQ(outlined_copies("20 00 0d 00 20 01 0d 00 20 02 0d 00").functions.size(), 8);
}

}  // namespace
}  // namespace optswarm::wasm
