// What counts as a difference, and what is reached, in functions that keep their signatures.

#include <gmock/gmock.h>

#include "tests/check/ir/verdicts.h"

namespace optswarm::check {
namespace {

using testing::HasSubstr;

TEST(IrCheck, FindsTheOneInputAtABoundary) {
  const std::string text = R"(
    define i1 @f(i32 %x) {
      %sum = add i32 %x, 1000
      %less = icmp slt i32 %sum, 124456
      ret i1 %less
    })";
  EXPECT_TRUE(ran_in_full(compared(text, text)));
  const pb::FunctionComparison result = compared(text, replace_all(text, "slt", "sle"))["f"];
  EXPECT_EQ(result.verdict(), "differs");
  EXPECT_EQ(result.input(), "argument 1 is 123456");
  EXPECT_EQ(result.first(), "returns 0");
  EXPECT_EQ(result.second(), "returns 1");
}

TEST(IrCheck, LetsTheSecondVersionDefineWhatTheFirstLeavesOpen) {
  const std::string open = R"(
    define i1 @f(i32 %x) {
      %next = add nsw i32 %x, 1
      %grew = icmp sgt i32 %next, %x
      ret i1 %grew
    })";
  const std::string folded = "define i1 @f(i32 %x) { ret i1 true }";
  EXPECT_EQ(differing(open, folded), "");
  EXPECT_EQ(differing(replace_all(open, " nsw", ""), folded), "f");
}

TEST(IrCheck, HoldsVolatileWritesToTheirOrder) {
  const auto writing = [](const std::string& how, const std::string& one,
                          const std::string& other) {
    return "define void @f(ptr noalias %p, ptr noalias %q) {\n store " + how + " i8 1, ptr " + one +
           "\n store " + how + " i8 1, ptr " + other + "\n ret void }";
  };
  EXPECT_EQ(differing(writing("", "%p", "%q"), writing("", "%q", "%p")), "");
  EXPECT_EQ(differing(writing("volatile", "%p", "%q"), writing("volatile", "%q", "%p")), "f");
}

TEST(IrCheck, SaysWhyAFunctionIsUnknown) {
  const std::string text = R"(
    define void @assembly() {
      call void asm sideeffect "nop", ""()
      ret void
    }
    define i32 @undefined() {
      %x = load i32, ptr null
      ret i32 %x
    }
    define internal void @unused() { ret void })";
  Results results = compared(text, replace_all(text, "@unused", "@renamed"));
  EXPECT_EQ(those_that_are("unknown", results), "assembly undefined unused");
  EXPECT_THAT(results["assembly"].reason(), HasSubstr("cannot run assembly"));
  EXPECT_THAT(results["undefined"].reason(), HasSubstr("undefined behaviour"));
  EXPECT_THAT(results["unused"].reason(), HasSubstr("no run of a caller came to it"));
  EXPECT_EQ(results["undefined"].blocks_run() + results["unused"].blocks_run(), 0);
}

TEST(IrCheck, CountsNoBlockWhoseRunNeverShowsAnything) {
  const std::string text = R"(
    define i32 @f(i1 %lost) {
      br i1 %lost, label %spin, label %done
    spin:
      br label %spin
    done:
      ret i32 1
    })";
  const pb::FunctionComparison result = compared(text, text)["f"];
  EXPECT_EQ(result.blocks(), 3);
  EXPECT_EQ(result.blocks_run(), 2);
}

TEST(IrCheck, MissesAnExport) {
  EXPECT_EQ(differing("define void @f() { ret void }", "define void @g() { ret void }"), "f");
}

TEST(IrCheck, SteersThroughFieldsOfOneWordAndATable) {
  const std::string text = R"(
    @kinds = internal constant [8 x i16] [i16 1, i16 1, i16 1, i16 1, i16 1, i16 1, i16 700, i16 1]
    define i32 @f(ptr %code) {
      %word = load i64, ptr %code
      %high = lshr i64 %word, 40
      %is_magic = icmp eq i64 %high, 11259375
      br i1 %is_magic, label %magic, label %out
    magic:
      %at = getelementptr i8, ptr %code, i64 2
      %half = load i16, ptr %at
      %mixed = xor i16 %half, 21845
      %is_key = icmp eq i16 %mixed, 4660
      br i1 %is_key, label %key, label %out
    key:
      %index = and i64 %word, 7
      %entry = getelementptr [8 x i16], ptr @kinds, i64 0, i64 %index
      %kind = load i16, ptr %entry
      %is_rare = icmp eq i16 %kind, 700
      br i1 %is_rare, label %rare, label %out
    rare:
      ret i32 41
    out:
      ret i32 0
    })";
  EXPECT_TRUE(ran_in_full(compared(text, text)));
  EXPECT_EQ(differing(text, text, "i32 41", "i32 42"), "f");
}

TEST(IrCheck, TakesNoNumberForTheAddressOfAVariable) {
  const std::string first = R"(
    declare void @use(ptr)
    define i1 @f(i64 %number) {
      ;more
      %slot = alloca i32
      call void @use(ptr %slot)
      %address = ptrtoint ptr %slot to i64
      %same = icmp eq i64 %address, %number
      ret i1 %same
    })";
  EXPECT_EQ(differing(first, first, ";more", "%pad = alloca [64 x i8]"), "");
}

TEST(IrCheck, SeesALostPointerToTheHeap) {
  const std::string text = R"(
    declare ptr @malloc(i64)
    define void @f(ptr %out) {
      %block = call ptr @malloc(i64 8)
      %old = load ptr, ptr %out
      store ptr %block, ptr %out
      ret void
    })";
  EXPECT_EQ(differing(text, text), "");
  EXPECT_EQ(differing(text, text, "store ptr %block, ptr %out", ""), "f");
}

TEST(IrCheck, LetsWritesGoThatNothingReads) {
  const std::string text = R"(
    @last = internal global i32 0
    define void @f(i32 %x) {
      store i32 %x, ptr @last
      ret void
    })";
  const std::string read = text + "define i32 @g() { %x = load i32, ptr @last\n ret i32 %x }";
  EXPECT_EQ(differing(text, text, "store i32 %x, ptr @last", ""), "");
  EXPECT_EQ(differing(read, read, "store i32 %x, ptr @last", ""), "f");
}

TEST(IrCheck, SaysWhetherALoneFunctionsChangesRan) {
  const std::string text = R"(
    define i32 @f(i32 %x) {
      %square = mul i32 %x, %x
      %is_it = icmp eq i32 %square, WANTED
      br i1 %is_it, label %rare, label %out
    rare:
      %twice = add i32 %x, %x
      ret i32 %twice
    out:
      ret i32 0
    })";
  const auto ran_changes = [&](const std::string& wanted) {
    llvm::LLVMContext context;
    const std::string before = replace_all(text, "WANTED", wanted);
    const auto first = module_of(before, context);
    const auto second = module_of(replace_all(before, "add i32 %x, %x", "shl i32 %x, 1"), context);
    const LoneComparison lone =
        compare_functions(*first->getFunction("f"), *second->getFunction("f"));
    EXPECT_EQ(lone.result.verdict(), "same");
    return lone.ran_changes;
  };
  EXPECT_TRUE(ran_changes("1"));
  // No square leaves 2 when divided by 4.
  EXPECT_FALSE(ran_changes("2"));
}

}  // namespace
}  // namespace optswarm::check
