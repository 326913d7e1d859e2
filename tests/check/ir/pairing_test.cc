// Functions whose signatures passes have changed, and calls that are cut.

#include <gmock/gmock.h>

#include "tests/check/ir/verdicts.h"

namespace optswarm::check {
namespace {

/// No run of a caller gets by it.
const std::string kEndless = R"(
  declare void @tick()
  define internal void @wait() noinline {
    br label %loop
  loop:
    %count = phi i64 [0, %0], [%next, %loop]
    %next = add i64 %count, 1
    %done = icmp eq i64 %next, 1000000000000
    br i1 %done, label %out, label %loop
  out:
    call void @tick()
    ret void
  })";

TEST(Pairing, ComparesAFunctionThatHasLostAConstantArgument) {
  const std::string first = R"(
    define internal i32 @scale(i32 %0, i32 %1) {
      %product = mul i32 %0, %1
      ret i32 %product
    }
    define i32 @f(i32 %x) {
      %low = and i32 %x, 0
      %y = call i32 @scale(i32 5, i32 %low)
      ret i32 %y
    })";
  const std::string second = R"(
    define internal i32 @scale(i32 %0) {
      %product = mul i32 %0, 5
      ret i32 %product
    }
    define i32 @f(i32 %x) {
      %y = call i32 @scale(i32 0)
      ret i32 %y
    })";
  Results results = compared(first, second);
  EXPECT_TRUE(ran_in_full(results));
  EXPECT_GT(results["scale"].runs(), 0);
  // Its caller passes only 0, so runs of its own have to show this.
  EXPECT_EQ(differing(first, second, "mul i32 %0, 5", "mul i32 %0, 6"), "scale");
}

TEST(Pairing, GivesADroppedArgumentOnlyAValueThatACallerPasses) {
  const std::string first = R"(
    declare void @show(i32)
    define internal void @g(i32 %0, i64 %1) {
      %is_small = icmp ult i32 %0, 3
      %low = trunc i64 %1 to i32
      %shown = select i1 %is_small, i32 %low, i32 99
      call void @show(i32 %shown)
      ret void
    }
    define void @f(i1 %which, i64 %x) {
      %mode = select i1 %which, i32 1, i32 2
      call void @g(i32 %mode, i64 %x)
      ret void
    })";
  const std::string second = R"(
    declare void @show(i32)
    define internal void @g(i64 %0) {
      %low = trunc i64 %0 to i32
      call void @show(i32 %low)
      ret void
    }
    define void @f(i1 %which, i64 %x) {
      call void @g(i64 %x)
      ret void
    })";
  Results results = compared(first, second);
  EXPECT_TRUE(ran_in_full(results));
  EXPECT_GT(results["g"].runs(), 0);
  EXPECT_EQ(differing(first, second, "@show(i32 %low)", "@show(i32 99)"), "g");
}

TEST(Pairing, LoadsAPromotedArgument) {
  const std::string first = R"(
    declare void @show(i32)
    define internal void @g(ptr %pair) {
      %at = getelementptr i8, ptr %pair, i64 4
      %a = load i32, ptr %pair
      %b = load i32, ptr %at
      %gap = sub i32 %a, %b
      call void @show(i32 %gap)
      ret void
    }
    define void @f(ptr %p) {
      call void @g(ptr %p)
      ret void
    })";
  const std::string second = R"(
    declare void @show(i32)
    define internal void @g(i32 %pair.0.val, i32 %pair.4.val) {
      %gap = sub i32 %pair.0.val, %pair.4.val
      call void @show(i32 %gap)
      ret void
    }
    define void @f(ptr %p) {
      %at = getelementptr i8, ptr %p, i64 4
      %a = load i32, ptr %p
      %b = load i32, ptr %at
      call void @g(i32 %a, i32 %b)
      ret void
    })";
  EXPECT_TRUE(ran_in_full(compared(first, second)));
  EXPECT_EQ(differing(first, second, "sub i32", "add i32"), "g");
  EXPECT_EQ(differing(first, second, "(i32 %a, i32 %b)", "(i32 %b, i32 %a)"), "f");
}

TEST(Pairing, TakesNoPromotedArgumentWithoutANameForTheOldOne) {
  const std::string first = R"(
    declare void @show(i32)
    define internal void @g(ptr %0, i32 %1) {
      %a = load i32, ptr %0
      %sum = add i32 %a, %1
      call void @show(i32 %sum)
      ret void
    }
    define void @f(ptr %p) {
      call void @g(ptr %p, i32 5)
      ret void
    })";
  const std::string second = R"(
    declare void @show(i32)
    define internal void @g(i32 %0) {
      %sum = add i32 %0, 5
      call void @show(i32 %sum)
      ret void
    }
    define void @f(ptr %p) {
      %a = load i32, ptr %p
      call void @g(i32 %a)
      ret void
    })";
  EXPECT_TRUE(ran_in_full(compared(first, second)));
  EXPECT_EQ(differing(first, second, "%0, 5", "%0, 4"), "f");
}

TEST(Cuts, ReachWhatIsInlinedBehindACallThatNoRunGetsThrough) {
  const std::string first = kEndless + R"(
    define internal i32 @inner(i32 %x) {
      %is_rare = icmp eq i32 %x, 4711
      br i1 %is_rare, label %rare, label %out
    rare:
      ret i32 7
    out:
      ret i32 0
    }
    define i32 @f(i32 %x) {
      call void @wait()
      %y = call i32 @inner(i32 %x)
      ret i32 %y
    })";
  const std::string second = kEndless + R"(
    define i32 @f(i32 %x) {
      call void @wait()
      %is_rare = icmp eq i32 %x, 4711
      %y = select i1 %is_rare, i32 7, i32 0
      ret i32 %y
    })";
  Results results = compared(first, second);
  EXPECT_EQ(results["inner"].blocks_run(), 3);
  // That a call of it was compared says nothing of its own blocks.
  EXPECT_EQ(those_that_are("unknown", results), "wait");
  EXPECT_EQ(differing(first, second, "i32 7", "i32 6"), "f");
}

const std::string kCounter = R"(
  declare void @tick()
  define internal i32 @next(ptr %p) {
    %old = load i32, ptr %p
    %new = add i32 %old, 1
    store i32 %new, ptr %p
    %is_last = icmp eq i32 %new, 0
    br i1 %is_last, label %last, label %out
  last:
    call void @tick()
    br label %out
  out:
    ret i32 %old
  })";

TEST(Cuts, RaiseNoAlarmWhereOnlyOneOfTwoCallsIsInlined) {
  const std::string first = kCounter + R"(
    define i32 @f(ptr %p) {
      %a = call i32 @next(ptr %p)
      %b = call i32 @next(ptr %p)
      %gap = sub i32 %a, %b
      ret i32 %gap
    })";
  const std::string second = kCounter + R"(
    define i32 @f(ptr %p) {
      %a = load i32, ptr %p
      %new = add i32 %a, 1
      store i32 %new, ptr %p
      %is_last = icmp eq i32 %new, 0
      br i1 %is_last, label %last, label %out
    last:
      call void @tick()
      br label %out
    out:
      %b = call i32 @next(ptr %p)
      %gap = sub i32 %a, %b
      ret i32 %gap
    })";
  EXPECT_TRUE(ran_in_full(compared(first, second)));
  EXPECT_EQ(differing(first, second, "sub i32 %a, %b", "sub i32 %b, %a"), "f");
}

TEST(Cuts, RaiseNoAlarmWhereTheAnswerIsAConstant) {
  const std::string callee = R"(
    declare void @tick()
    define i32 @g() {
      call void @tick()
      ret i32 3
    })";
  const std::string first = callee + "define i32 @f() { %x = call i32 @g()\n ret i32 %x }";
  const std::string second = callee + "define i32 @f() { call i32 @g()\n ret i32 3 ; known\n }";
  EXPECT_TRUE(ran_in_full(compared(first, second)));
  EXPECT_EQ(differing(first, second, "3 ; known", "4"), "f");
}

TEST(Cuts, KeepToTheRangeOfAnAnswerWhichOtherRunsPutToTheTest) {
  const std::string first = R"(
    declare i32 @get()
    define internal i32 @g() {
      %x = call i32 @get()
      %low = and i32 %x, 7
      ret i32 %low
    }
    define i32 @f() {
      %x = call i32 @g()
      %y = urem i32 %x, MODULUS
      ret i32 %y
    })";
  const std::string second =
      replace_all(replace_all(first, "urem i32 %x, MODULUS", "add i32 %x, 0"), "internal i32",
                  "internal range(i32 0, MODULUS) i32");
  const auto differing_for = [&](const std::string& modulus) {
    return differing(replace_all(first, "MODULUS", modulus), second, "MODULUS", modulus);
  };
  EXPECT_EQ(differing_for("8"), "");
  EXPECT_EQ(differing_for("4"), "f");
}

TEST(Cuts, SeeWhatTheCalleeWouldReadAndWrite) {
  const std::string text = kEndless + R"(
    @state = internal global i32 0
    define internal i32 @step(ptr %p) noinline {
      call void @wait()
      %x = load i32, ptr @state
      ret i32 %x
    }
    define i32 @f(ptr %p, ptr %q) {
      %before = load i32, ptr %q
      store i32 11, ptr %p
      store i32 12, ptr @state
      call i32 @step(ptr %p)
      %after = load i32, ptr %q
      store i32 0, ptr %p
      store i32 0, ptr @state
      ret i32 %after
    })";
  EXPECT_EQ(differing(text, text), "");
  EXPECT_EQ(differing(text, text, "store i32 11, ptr %p", ""), "f");
  EXPECT_EQ(differing(text, text, "store i32 12, ptr @state", ""), "f");
  EXPECT_EQ(differing(text, text, "ret i32 %after", "ret i32 %before"), "f");
}

TEST(Cuts, LeaveAloneWhatANoaliasArgumentPointsAt) {
  const std::string first = kEndless + R"(
    define internal i32 @twice(ptr noalias %p) {
      store i32 1, ptr %p
      call void @wait()
      %x = load i32, ptr %p
      store i32 2, ptr %p
      ret i32 %x
    }
    define i32 @f(ptr %p) {
      %x = call i32 @twice(ptr %p)
      ret i32 %x
    })";
  const std::string second = kEndless + R"(
    define i32 @f(ptr %p) {
      call void @wait()
      store i32 2, ptr %p
      ret i32 1
    })";
  EXPECT_EQ(differing(first, second), "");
  EXPECT_EQ(differing(replace_all(first, " noalias", ""), second), "f");
}

TEST(Cuts, TakeACalleeForWhatItStillDoes) {
  const std::string text = R"(
    define i32 @peek(ptr %p) {
      %x = load i32, ptr %p
      ret i32 %x
    }
    define i32 @f(ptr %p, ptr %q) {
      %before = load i32, ptr %q
      call i32 @peek(ptr %p)
      %after = load i32, ptr %q
      ret i32 %after
    })";
  EXPECT_EQ(differing(text, text, "ret i32 %after", "ret i32 %before"), "");
}

TEST(Cuts, GiveTheSameResultEachTime) {
  const std::string text =
      kCounter + "define i32 @f(ptr %p) { %a = call i32 @next(ptr %p)\n ret i32 %a }";
  const std::string wrong = replace_all(text, "%new, 0", "%new, 77");
  Results once = compared(text, wrong);
  EXPECT_EQ(once["next"].verdict(), "differs");
  for (const auto& [name, again] : compared(text, wrong))
    EXPECT_EQ(again.SerializeAsString(), once[name].SerializeAsString());
}

}  // namespace
}  // namespace optswarm::check
