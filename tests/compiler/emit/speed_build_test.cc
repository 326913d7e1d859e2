#include "compiler/emit/speed_build.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/choices/tweaks.h"
#include "compiler/emit/recipe_build.h"
#include "compiler/ir/ir_hash.h"
#include "compiler/ir/modules.h"
#include "system/text.h"
#include "tests/compiler/fixture.h"

namespace optswarm {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The sum of an array, whose additions have `flags`.
std::string summing(const std::string& type, const std::string& add) {
  return fmt::format(R"(
target triple = "x86_64-unknown-linux-gnu"
define {0} @sum(ptr %v, i64 %n, {0} %start) {{
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %s = phi {0} [%start, %entry], [%t, %loop]
  %p = getelementptr inbounds {0}, ptr %v, i64 %i
  %x = load {0}, ptr %p
  %t = {1} {0} %s, %x
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret {0} %t
}})",
                     type, add);
}

/// The program after a pipeline, with a tweak for the loop of its function `sum`.
std::string tweaked(const std::string& program, const std::string& choice,
                    const std::string& pipeline = "default<O3>") {
  Opened opened(Opened::ir(program));
  Context context;
  Toolchain tools(*opened.environment, opened.monitor);
  const auto module = parse_bitcode(opened.environment->program().content(), context);
  simplify_for_speed(tools, *module, /*keeps_functions=*/false);
  pb::Recipe recipe;
  recipe.set_objective("runtime");
  recipe.set_pipeline(pipeline);
  recipe.set_unguarded(true);
  pb::Tweak& tweak = *recipe.add_tweaks();
  tweak.set_choice(choice);
  tweak.set_function("sum");
  IrHasher hasher;
  tweak.set_digest(source_digest(hasher, *module->getFunction("sum")));
  tweak.set_loop(1);
  return text_of(*parse_bitcode(opened.environment->build(recipe, false).bitcode(), context));
}

TEST(SpeedBuild, ReordersAFloatingPointSumOnlyWhereTheSourceAllowsIt) {
  EXPECT_THAT(tweaked(summing("i32", "add"), "width=16"), HasSubstr("add <16 x i32>"));
  EXPECT_THAT(tweaked(summing("float", "fadd fast"), "width=16"), HasSubstr("<16 x float>"));
  for (const SpeedOption& option : loop_options()) {
    const std::string text = tweaked(summing("float", "fadd"), std::string(option.text));
    EXPECT_THAT(text, Not(HasSubstr("x float>"))) << option.text;
    // With partial sums, some addition would not take a value that was just loaded.
    EXPECT_EQ(split(replace_all(text, " = fadd float", "\1"), '\1').size(),
              split(replace_all(text, " = load float", "\1"), '\1').size())
        << option.text;
  }
}

TEST(SpeedBuild, RunsTwoPipelinesOnAProgramWithAProfile) {
  const std::string program = R"(
declare void @work()
define void @sum() !prof !0 {
  call void @work()
  ret void
}
!0 = !{!"function_entry_count", i64 100})";
  EXPECT_THAT(tweaked(program, "unroll=2", "default<O3>,lto<O3>"), HasSubstr(kCallCounts));
}

}  // namespace
}  // namespace optswarm
