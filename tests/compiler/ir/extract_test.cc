#include "compiler/ir/extract.h"

#include <gtest/gtest.h>

#include "compiler/ir/modules.h"
#include "tests/compiler/fixture.h"

namespace optswarm {
namespace {

constexpr const char* kProgram = R"(
%pair = type { i32, i32 }
@own = internal global i32 1
@shared = internal global [3 x i32] [i32 1, i32 2, i32 3]
@unrelated = global i64 0
define i32 @helper() noinline {
  store volatile i32 0, ptr @shared
  ret i32 0
}
define i32 @f(ptr %p, i64 %i) {
  %field = getelementptr %pair, ptr %p, i64 %i, i32 1
  %a = load volatile i32, ptr @own
  %b = load volatile i32, ptr @shared
  %c = call i32 @helper()
  store volatile i32 %a, ptr %field
  ret i32 %b
}
define i32 @g(ptr byval(%pair) %p, i64 %i) {
  %field = getelementptr %pair, ptr %p, i64 %i
  %a = load i32, ptr %field
  ret i32 %a
})";

TEST(Extraction, TakesWhatAFunctionRefersToAndCountsSharedBytesOnce) {
  Context context;
  const auto module =
      parse_bitcode(Opened(Opened::ir(kProgram)).environment->program().content(), context);
  const Extractor extractor(*module);
  const LoneFunction alone = extractor.extract(*module->getFunction("f"));
  EXPECT_EQ(verifier_complaint(*alone.module), std::nullopt);
  EXPECT_TRUE(alone.module->getFunction("helper")->isDeclaration());
  EXPECT_EQ(alone.module->getNamedValue("unrelated"), nullptr);
  alone.disown_shared_variables();
  EXPECT_TRUE(alone.module->getNamedGlobal("own")->hasInitializer());
  EXPECT_FALSE(alone.module->getNamedGlobal("shared")->hasInitializer());
  EXPECT_EQ(extractor.shared_bytes(), 12);
  EXPECT_EQ(extractor.own_bytes(*module->getFunction("f")), 4);
}

TEST(Extraction, AFunctionMeasuresTheSameInAProcessThatNeverHadItsProgram) {
  for (const pb::Source& source : {Opened::ir(kProgram), Opened::sample()}) {
    const Opened whole(source);
    const Opened elsewhere(source);
    const pb::Catalog& catalog = whole.environment->catalog();
    pb::ModulePlan plan;
    *plan.mutable_head() = catalog.heads(0).actions();
    pb::Genome genome;
    *genome.mutable_actions() = catalog.function_seeds(0).actions();
    FunctionLab& lab = *whole.environment->function_lab();
    FunctionLab& other = *elsewhere.environment->function_lab();
    const std::vector<pb::FunctionPlan> functions = lab.select(plan).functions;
    ASSERT_GE(functions.size(), 2);
    for (const pb::FunctionPlan& function : functions) {
      ASSERT_TRUE(other.select_alone(plan, function, lab.code_of(function.name())))
          << function.name();
      EXPECT_EQ(other.run(function.name(), genome).hash, lab.run(function.name(), genome).hash);
      EXPECT_EQ(other.measure(function.name(), genome), lab.measure(function.name(), genome));
    }
    pb::FunctionPlan changed = functions[0];
    changed.set_start_hash(1);
    EXPECT_FALSE(other.select_alone(plan, changed, lab.code_of(changed.name())));
  }
}

}  // namespace
}  // namespace optswarm
