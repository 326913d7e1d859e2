#include "project/linker_call.h"

#include <gmock/gmock.h>

namespace optswarm {
namespace {

using testing::ElementsAre;

TEST(LinkerCall, SetsReportsAndOptimisationApart) {
  const LinkerCall call = LinkerCall::of(
      {"ld.lld", "a.o", "-Map", "a.map", "-o", "app", "-plugin-opt=O2", "-mllvm", "-x", "-lc"}, ".",
      ".");
  EXPECT_EQ(call.output, "app");
  EXPECT_THAT(call.arguments, ElementsAre("a.o", "-lc"));
  EXPECT_THAT(call.reports, ElementsAre("-Map=a.map"));
  EXPECT_THAT(call.lto, ElementsAre("-plugin-opt=O2", "-mllvm=-x"));
}

TEST(LinkerCall, TakesNoLibraryForAnOption) {
  const LinkerCall call = LinkerCall::of({"ld.lld", "-ltools", "-lto-do", "--lto-O1"}, ".", ".");
  EXPECT_THAT(call.arguments, ElementsAre("-ltools", "-lto-do"));
  EXPECT_THAT(call.lto, ElementsAre("--lto-O1"));
}

TEST(LinkerCall, LeavesThePathsThatEndUpInTheFile) {
  LinkerCall call = LinkerCall::of(
      {"ld.lld", "/a.o", "-L/lib", "-rpath", "/opt", "--script=/s.ld", "--soname=/x"}, ".", ".");
  call.map_paths([](const std::string& path) { return "root" + path; });
  EXPECT_THAT(call.arguments, ElementsAre("root/a.o", "-Lroot/lib", "-rpath", "/opt",
                                          "--script=root/s.ld", "--soname=/x"));
}

TEST(LinkerCall, KnowsWhatCouldRunCodeOrWriteFiles) {
  for (const char* argument :
       {"--load-pass-plugin=x.so", "-Map=/x", "--error-handling-script=x", "--error-h=x", "@more"})
    EXPECT_TRUE(has_side_effects(argument)) << argument;
  EXPECT_FALSE(has_side_effects("--gc-sections"));
}

}  // namespace
}  // namespace optswarm
