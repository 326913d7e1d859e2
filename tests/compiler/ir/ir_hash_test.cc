#include "compiler/ir/ir_hash.h"

#include "compiler/ir/modules.h"
#include "system/text.h"
#include "tests/compiler/fixture.h"

namespace optswarm {
namespace {

constexpr std::string_view kModule = R"(
@table = internal constant [2 x i32] [i32 7, i32 8], align 8
declare i32 @callee(i32) nounwind
define i32 @f(ptr noundef %p, i32 %x) minsize {
  %a = load i32, ptr %p, align 4, !range !0
  %b = add nsw i32 %a, %x
  %q = getelementptr inbounds i32, ptr @table, i32 %b
  %c = load volatile i32, ptr %q
  %d = tail call i32 @callee(i32 %c)
  %e = icmp slt i32 %d, 3
  switch i1 %e, label %out [i1 true, label %other]
other:
  ret i32 0
out:
  ret i32 %d
}
!0 = !{i32 0, i32 10}
)";

uint64_t hash_with(std::string_view from, std::string_view to) {
  EXPECT_NE(kModule.find(from), std::string_view::npos) << from;
  const Opened opened(Opened::ir(replace_all(kModule, from, to)));
  Context context;
  return IrHasher().hash(
      *parse_bitcode(opened.environment->program().content(), context)->getFunction("f"));
}

TEST(IrHash, SeesAllThatAPassSees) {
  const uint64_t original = hash_with("%x", "%x");
  for (const auto& [from, to] :
       std::vector<std::pair<std::string, std::string>>{{" nsw", ""},
                                                        {"align 4", "align 2"},
                                                        {" volatile", ""},
                                                        {" noundef", ""},
                                                        {" minsize", ""},
                                                        {" nounwind", ""},
                                                        {"i32 10}", "i32 11}"},
                                                        {"i32 8]", "i32 9]"},
                                                        {"align 8", "align 16"},
                                                        {" inbounds", ""},
                                                        {"tail ", ""},
                                                        {"slt", "ult"},
                                                        {"i1 true", "i1 false"},
                                                        {"%a, %x", "%x, %a"},
                                                        {"constant [", "global ["}}) {
    EXPECT_NE(hash_with(from, to), original) << from;
  }
}

TEST(IrHash, IgnoresTheNamesOfValues) { EXPECT_EQ(hash_with("%x", "%y"), hash_with("%x", "%x")); }

}  // namespace
}  // namespace optswarm
