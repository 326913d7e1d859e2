// Files from the same IR, as a search has them. tests/e2e/test_compare_linked.py has the others.

#include "check/emulator/compare.h"

#include <gmock/gmock.h>

#include "system/process.h"

namespace optswarm::emulator {
namespace {

using testing::HasSubstr;

/// A Thumb file with the local functions `f` and `g`.
std::string linked(const std::string& f, const std::string& g) {
  const TempFolder folder;
  write_scratch(folder / "a.s",
                fmt::format(".syntax unified; .type f, %function; f: {}; .size f, . - f\n"
                            ".type g, %function; g: {}; .size g, . - g\n",
                            f, g));
  const Completed done =
      run({.argv = {"clang-22", "--target=thumbv7em-none-eabi", "-nostdlib", "-fuse-ld=lld", "a.s"},
           .directory = folder.path()},
          1min);
  EXPECT_EQ(done.status, 0) << done.err;
  return read_file(folder / "a.out", SIZE_MAX);
}

/// `int f(int)` calls `void g(int)`. In the second file, both take their argument in r4.
pb::Comparison compare(const std::string& first_f, const std::string& second_f) {
  const std::string first = linked(first_f, "movs r1, #1; lsls r1, #30; str r0, [r1]; bx lr");
  const std::string second = linked(second_f, "movs r1, #1; lsls r1, #30; str r4, [r1]; bx lr");
  const Signatures signatures{
      {"f", {.parameters = {Word()}, .moved = {4}, .result = std::vector<Word>(1), .opaque = true}},
      {"g", {.parameters = {Word()}, .moved = {4}, .result = std::vector<Word>(), .opaque = true}}};
  return compare_images(Image(first), Image(second),
                        {.signatures = &signatures, .functions = {"f", "g"}});
}

const std::string kUsual = "push {r4, lr}; mov r4, r0; bl g; adds r0, r4, #1; pop {r4, pc}";

TEST(CompareImages, FollowsConventions) {
  const pb::Comparison comparison =
      compare(kUsual, "push {r7, lr}; bl g; adds r0, r4, #1; pop {r7, pc}");
  ASSERT_EQ(comparison.functions_size(), 2);
  for (const pb::FunctionComparison& function : comparison.functions()) {
    EXPECT_EQ(function.verdict(), "same") << function.DebugString();
    EXPECT_EQ(function.bytes_run(), function.bytes());
  }
  EXPECT_EQ(comparison.functions(0).bytes(), 10);
}

TEST(CompareImages, FindsWhatAWrongPassWouldDo) {
  for (const auto& [wrong, deed] : std::vector<std::pair<std::string, std::string>>{
           {"push {r4, lr}; mov r4, r0; bl g; adds r0, r4, #1; pop {r4, pc}",
            "never set as argument 1"},
           {"push {r7, lr}; mov r2, r4; bl g; adds r0, r2, #1; pop {r7, pc}",
            "returns what was never set"},
           {"push {r7, lr}; bl g; adds r4, #1; mov r0, r4; pop {r7, pc}", "overwrites r4"},
           {"push {r7, lr}; bl g; adds r0, r4, #1; ldr pc, [sp, #4]", "another stack pointer"},
           {"bl g; adds r0, r4, #1; bx lr", "does not end"},
           {"adds r0, r4, #1; bx lr", "returns"}}) {
    const pb::FunctionComparison function = compare(kUsual, wrong).functions(0);
    EXPECT_EQ(function.verdict(), "differs") << wrong;
    EXPECT_THAT(function.second(), HasSubstr(deed));
  }
}

TEST(CompareImages, LeavesOutWhatTheReferenceMarksAsUndefined) {
  const std::string second = "movs r0, #7; bx lr";
  EXPECT_EQ(compare("cbz r0, 1f; movs r0, #7; bx lr; 1: udf #254", second).functions(0).verdict(),
            "same");
  EXPECT_EQ(compare("cbz r0, 1f; movs r0, #7; 1: bx lr", second).functions(0).verdict(), "differs");
  const std::string unset = "cbz r0, 1f; movs r0, #7; bx lr; 1: sub sp, #4; pop {r0}; bx lr";
  EXPECT_EQ(compare(unset, second).functions(0).verdict(), "same");
}

TEST(CompareImages, SetsARunAsideThatTakesAFunctionForAnObject) {
  const auto reads_itself = [](int number) {
    return fmt::format("ldr r1, =f; ldrb r0, [r1, #5]; bx lr; movs r2, #{}; .ltorg", number);
  };
  EXPECT_EQ(compare(reads_itself(1), reads_itself(2)).functions(0).verdict(), "unknown");
  const auto literal = [](int number) { return fmt::format("ldr r0, ={}; bx lr; .ltorg", number); };
  EXPECT_EQ(compare(literal(123456789), literal(123456788)).functions(0).verdict(), "differs");
}

TEST(CompareImages, ReachesWhatFollowsALoopOfFixedLength) {
  for (const int rounds : {100, 500, 1'000, 2'400}) {
    const auto adds = [&](int number) {
      return fmt::format(
          "movw r1, #{}; 1: adds r0, r1; eors r0, r1; subs r1, #1; bne 1b; adds r0, #{}; bx lr",
          rounds, number);
    };
    EXPECT_EQ(compare(adds(1), adds(2)).functions(0).verdict(), "differs") << rounds;
  }
}

TEST(CompareImages, RepeatsExactly) {
  const std::string second = "cmp r4, #99; it eq; moveq r4, #0; " + kUsual;
  EXPECT_EQ(compare(kUsual, second).SerializeAsString(),
            compare(kUsual, second).SerializeAsString());
}

}  // namespace
}  // namespace optswarm::emulator
