#include "compiler/emit/object_size.h"

#include <gtest/gtest.h>

#include "compiler/link/shipping.h"
#include "tests/compiler/fixture.h"

namespace optswarm {
namespace {

ObjectSize size_of(const std::string& target, const std::string& text) {
  pb::Source source = Opened::ir(text + "\ndefine i32 @f() nounwind { ret i32 0 }");
  source.set_target(target);
  return measure_object(Opened(source).environment->prepare().baseline().build().object(),
                        profile_for(llvm::Triple(target)));
}

TEST(ObjectSize, CountsCodeAndInitialisedDataButNoZeros) {
  for (const char* target :
       {"x86_64-linux-gnu", "thumbv7m-none-eabi", "riscv32-unknown-elf", "wasm32-wasi"}) {
    SCOPED_TRACE(target);
    const int64_t bare = size_of(target, "@a = global i8 1").total;
    const int64_t zeros =
        size_of(target, "@a = global i8 1 @b = global [4000 x i8] zeroinitializer").total;
    // A segment of WebAssembly has a short header.
    EXPECT_NEAR(zeros, bare, 8);
    EXPECT_EQ(size_of(target, "@a = global i64 1").total, bare + 7);
  }
  // xor eax, eax; ret
  EXPECT_EQ(size_of("x86_64-linux-gnu", "").functions.at("f"), 3);
}

TEST(ObjectSize, RefusesWhatIsNoObject) {
  EXPECT_THAT([] { measure_object("text", profile_for(llvm::Triple("x86_64-linux-gnu"))); },
              fails_with("cannot read the object file"));
}

TEST(ShippedSize, TakesWebAssemblyWhoseContentLlvmDoesNotKnow) {
  using namespace std::string_literals;
  pb::LinkedFile file;
  file.set_content("\0asm\1\0\0\0"s + "\1\2\5\x60" + "\0\4\2idx"s + "\x0a\x7f");
  EXPECT_EQ(ship(file, {}, ""), 20);
  EXPECT_EQ(file.sections().at("TYPE"), 2);
  EXPECT_EQ(file.sections().at("id"), 4);
}

}  // namespace
}  // namespace optswarm
