#include "proto/recipe_text.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "proto/checked.h"
#include "proto/recipe_json.h"
#include "system/text.h"
#include "tests/errors.h"

namespace optswarm {
namespace {

using testing::HasSubstr;

pb::Recipe plain_recipe(int functions) {
  pb::Recipe recipe;
  recipe.set_version(kRecipeVersion);
  recipe.set_scope("function");
  for (int i = 0; i < functions; ++i) {
    pb::FunctionRecipe& function = *recipe.add_functions();
    function.set_name(fmt::format("f{}", i));
    function.set_digest("0123456789abcdef");
    if (i % 3 == 0) function.set_pipeline("sroa<modify-cfg>,gvn,function(dse,adce)");
    function.add_attributes("optswarm-skip-early-machinelicm");
    if (i % 5 == 0) function.add_attributes("-minsize");
  }
  return recipe;
}

/// With names, steps and orders that the short forms do not fit.
pb::Recipe odd_recipe(std::mt19937& chance) {
  const auto pick = [&](std::initializer_list<const char*> texts) {
    return std::string(texts.begin()[chance() % texts.size()]);
  };
  const auto name = [&] {
    return pick({"f", "g", "h.1", "a b", "", "[x]", "#", "+k", "{", "é", "\n"});
  };
  pb::Recipe recipe = plain_recipe(static_cast<int>(chance() % 5));
  recipe.set_profile("main\n# \"counts\"\n1\n");
  recipe.add_placed()->set_symbol(name());
  recipe.add_llc_flags("-mcpu=x");
  recipe.set_max_stack_growth(0);
  for (int i = 0; i < 8; ++i) {
    pb::FunctionRecipe& function = *recipe.add_functions();
    function.set_name(name());
    function.set_digest(pick({"", "abc", "0123456789abcdef", "?"}));
    for (unsigned step = chance() % 5; step > 0; --step) {
      *function.mutable_pipeline() +=
          pick({"dse", "dce", "x<1>", "x<1", "<2>", "a(b,c)", "@", ")", "", "a b"}) +
          (step > 1 ? "," : "");
    }
    for (unsigned count = chance() % 4; count > 0; --count)
      function.add_attributes(pick({"a", "-a", "b=1", "usual", "ab", "a-b"}));
    pb::CallChoice& call = *recipe.add_calls();
    call.set_callee(name());
    call.set_convention(pick({"", "", "A1", "0", "a b"}));
    if (chance() % 3 == 0) call.set_caller(name());
    if (chance() % 3 == 0) call.set_ordinal(chance() % 3);
    call.set_inlined(chance() % 3 == 0);
  }
  return recipe;
}

TEST(RecipeText, GivesBackWhateverItGot) {
  std::mt19937 chance(1);  // NOLINT(bugprone-random-generator-seed): the test has to repeat.
  for (int i = 0; i < 300; ++i) {
    const pb::Recipe recipe = odd_recipe(chance);
    ASSERT_EQ(parse_recipe(to_text(recipe)).DebugString(), as_written(recipe).DebugString())
        << to_text(recipe);
    ASSERT_EQ(parse_recipe(to_json(recipe)).DebugString(), recipe.DebugString());
  }
}

TEST(RecipeText, HasNoDefaultsAndNamesASharedPipelineOnce) {
  const std::string text = to_text(plain_recipe(20));
  EXPECT_THAT(text, HasSubstr("\nf1 012345\n"));
  EXPECT_THAT(text, testing::ContainsRegex("\nf3 012345 @..\n"));
  EXPECT_THAT(text, HasSubstr("\nf5 012345 +m\n"));
  EXPECT_EQ(text.find("modify-cfg"), text.rfind("modify-cfg"));
}

TEST(RecipeText, ChangesFewLinesWithOneFunction) {
  pb::Recipe recipe = plain_recipe(100);
  const std::vector<std::string> lines = split(to_text(recipe), '\n');
  // Their initials are those of a pass and of an attribute that others have.
  recipe.mutable_functions(3)->set_pipeline("gvx,gvn");
  recipe.mutable_functions(3)->add_attributes("a-e-m");
  recipe.mutable_functions(3)->add_attributes("skip-every-move");
  std::vector<std::string> added = split(to_text(recipe), '\n');
  std::erase_if(added, [&](const auto& line) { return std::ranges::count(lines, line) != 0; });
  EXPECT_THAT(added, testing::SizeIs(4));
}

TEST(RecipeText, OutlivesAnEditor) {
  const pb::Recipe recipe = plain_recipe(20);
  const std::string text = to_text(recipe);
  const size_t second = text.find('\n');
  const std::string edited = "\xEF\xBB\xBF# \xA9 A licence\n\n" + text.substr(0, second) +
                             replace_all(text.substr(second), " ", "\t ");
  EXPECT_EQ(parse_recipe(replace_all(edited, "\n", "\r\n\r\n")).DebugString(),
            as_written(recipe).DebugString());
}

TEST(RecipeText, NamesTheLineAtFault) {
  const auto refused = [](const std::string& lines, const std::string& why) {
    EXPECT_THAT([&] { parse_recipe("optswarm recipe 4\r\nscope \"function\"\r\n" + lines); },
                fails_with(why));
  };
  refused("pipelin \"x\"", "no field \"pipelin\" (line 3)");
  refused("link 3", "(line 3)");
  refused("[functions]\n\nf 12 zz", "\"zz\" is not among its [passes] (line 5)");
  refused("[functions]\nf 12 +zz", "\"zz\" is not among its [attributes] (line 4)");
  refused("[functions]\nf", "f has no digest (line 4)");
  refused("[passes]\na b\n@c a\n@d @c,@c", "(line 6)");
  refused("[inlining]\n+f g x", "\"x\" is not a number (line 4)");
  refused("[functions]\n<<<<<<< HEAD", "a merge conflict (line 4)");
  EXPECT_THAT([] { parse_recipe("optswarm recipe 99\nnovelty 1"); },
              fails_with("version 99 recipe"));
}

TEST(CheckedCode, HasDriftedOnlyIfProgramAndRecipeAreTheSame) {
  pb::Program program;
  program.set_content("input");
  pb::Build checked;
  checked.set_bitcode("result");
  pb::Recipe recipe = plain_recipe(3);
  note_checked(program, checked, recipe);
  recipe = parse_recipe(to_text(recipe));
  EXPECT_EQ(drift_of(program, recipe, checked), "");
  const pb::Build other;
  EXPECT_THAT(drift_of(program, recipe, other), HasSubstr("no longer gives the code"));
  recipe.set_passes_version(0);
  EXPECT_THAT(drift_of(program, recipe, other), HasSubstr("version 0 of optswarm's passes"));
  EXPECT_EQ(drift_of(pb::Program(), recipe, other), "");
  recipe.mutable_functions(0)->clear_pipeline();
  EXPECT_EQ(drift_of(program, recipe, other), "");
}

}  // namespace
}  // namespace optswarm
