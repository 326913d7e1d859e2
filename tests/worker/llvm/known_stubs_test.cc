#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/worker/llvm/fixture.h"
#include "worker/llvm/codegen.h"
#include "worker/llvm/modules.h"
#include "worker/llvm/object_size.h"

namespace optswarm {
namespace {

struct Compiled {
  int64_t first_function;
  std::vector<uint32_t> stubs;
};

/// Functions that each make the same long call, and then one of their own.
Compiled compile(const std::string& target, const std::string& features, int functions,
                 const std::vector<uint32_t>& known = {}) {
  std::string text = "declare void @same(i32, i32, i32, i32)\ndeclare void @own(i32)\n";
  for (int i = 0; i < functions; ++i) {
    text += fmt::format(R"(
define void @f{0}() minsize optsize nounwind "optswarm-outline" "target-features"="{1}" {{
  call void @own(i32 {0})
  call void @same(i32 1001, i32 1002, i32 1003, i32 1004)
  call void @own(i32 {0})
  ret void
}})",
                        i, features);
  }
  pb::Source source = Opened::ir(text);
  source.set_target(target);
  Opened opened(source);
  Context context;
  const auto module = parse_bitcode(opened.environment->program().content(), context);
  CodeGenerator generator(opened.monitor);
  const ObjectSize size =
      measure_object(generator.compile(*module, {}, known), profile_for(llvm::Triple(target)));
  return {.first_function = size.functions.at("f0"), .stubs = generator.stubs()};
}

TEST(KnownStubs, AFunctionAloneMeasuresWhatItDoesAmongOthers) {
  for (const auto& [target, features] :
       {std::pair("x86_64-linux-gnu", ""), std::pair("thumbv7m-none-eabi", "+thumb-mode"),
        std::pair("riscv32-unknown-elf", "+c,+relax")}) {
    SCOPED_TRACE(target);
    const Compiled all = compile(target, features, 6);
    const Compiled alone = compile(target, features, 1);
    ASSERT_FALSE(all.stubs.empty());
    EXPECT_TRUE(alone.stubs.empty());
    EXPECT_GT(alone.first_function, all.first_function + 4);
    // Among others it also has RISC-V's shortest stubs, whose calls only the linker makes short.
    EXPECT_NEAR(compile(target, features, 1, all.stubs).first_function, all.first_function,
                std::string_view(target).starts_with("riscv") ? 4 : 0);
    EXPECT_EQ(compile(target, features, 1, {7}).first_function, alone.first_function);
  }
}

}  // namespace
}  // namespace optswarm
