#include <gmock/gmock.h>

#include "check/emulator/value.h"
#include "rules/book.h"
#include "rules/harvest.h"
#include "rules/miner.h"
#include "system/files.h"
#include "system/text.h"
#include "tests/errors.h"

namespace optswarm::rules {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kBranchRule =
    "rv32: addi a, zero, x; bne b, a => addi b, b, -x; bne b, zero | a=x8 b=x9 x=3 | dead a b";

std::string mined(const char* window) {
  const std::optional<Rule> rule = mine(Window::parse(window)).rule;
  return rule ? rule->text() : "";
}

TEST(Forms, EachDecodesToWhatItEncodesAndHasAMeaning) {
  for (const InstructionSet* set : {&thumb1(), &thumb2(), &rv32()}) {
    for (const Form& form : set->forms) {
      int encoded = 0;
      for (uint64_t seed = 0; seed < 4000 && encoded < 3; ++seed) {
        Instance one{&form};
        for (size_t i = 0; i < form.fields.size(); ++i) {
          const auto number = static_cast<int64_t>(emulator::mix(seed, i) % 16);
          one.operands.at(i) = form.fields[i].most < 0 ? -number : number;
        }
        const std::optional<uint32_t> code = one.code();
        if (!code) continue;
        ++encoded;
        EXPECT_EQ(set->decode(*code), one) << form.text;
        EXPECT_NE(equivalence::meaning_of(set->isa, *code), nullptr) << form.text;
      }
      EXPECT_GT(encoded, 0) << form.text;
    }
  }
}

TEST(Formula, WorksOnWordsFromTheLeft) {
  const std::array<int64_t, 2> numbers{1, -16};
  EXPECT_EQ(Formula("32-x-y", 2).value(numbers), 47);
  EXPECT_EQ(Formula("clz((x<<12)+y)", 2).value(numbers), 20);
  EXPECT_EQ(Formula("~y&255", 2).value(numbers), 15);
  EXPECT_EQ(Formula("x<<40", 2).value(numbers), 0);
  for (const char* wrong : {"z", "x+", "(x", "x y", ""})
    EXPECT_THAT([&] { Formula(wrong, 2); }, fails_with(fmt::format("\"{}\"", wrong)));
}

TEST(Miner, FindsARuleForOtherRegistersAndNumbers) {
  EXPECT_EQ(mined("rv32: addi a, zero, x; bne b, a | a=x8 b=x9 x=3 | dead a b"), kBranchRule);
  EXPECT_THAT(mined("thumb1: adds a, #x; adds a, #y | a=r0 x=1 y=1 | dead flags"),
              HasSubstr("=> adds a, a, #x+y |"));
}

TEST(Miner, LeavesOutWhatTheRuleDoesNotNeed) {
  EXPECT_THAT(mined("thumb2: ldr a, [b, #x]; cmp.w a, #y | a=r0 b=r1 x=4 y=-1 | dead a"),
              testing::StartsWith("thumb2: cmp.w a, #x => adds a,"));
}

TEST(Miner, SaysWhetherMoreEffortMightHelp) {
  const Window window =
      Window::parse("thumb2: and.w a, b, #x; eor.w a, a, c | a=r0 b=r1 c=r2 x=60 | dead flags");
  EXPECT_TRUE(mine(window, 100).was_cut_short);
  const Find none =
      mine(Window::parse("thumb1: adds a, #x; adds a, #y | a=r0 x=1 y=1 | dead nothing"));
  EXPECT_FALSE(none.rule || none.was_cut_short);
}

TEST(Book, ProvesEachUseForItsOwnNumbersAndLiveRegisters) {
  Book book;
  book.add(Rule::parse(kBranchRule));
  book.add(Rule::parse("thumb2: cmp.w a, #x => adds a, a, #1 | a=r0 x=-1 | dead a"));
  const auto shortens = [&](const std::string& text) {
    return book.shorten(Window::parse(text)).has_value();
  };
  const std::string branch = "rv32: addi a, zero, x; bne b, a | ";
  EXPECT_TRUE(shortens(branch + "a=x28 b=x15 x=-7 | dead a b"));
  EXPECT_FALSE(shortens(branch + "a=x28 b=x15 x=-7 | dead a"));
  EXPECT_FALSE(shortens(branch + "a=x8 b=x18 x=3 | dead a b"));
  EXPECT_TRUE(shortens("thumb2: cmp.w a, #x | a=r3 x=-1 | dead a"));
  EXPECT_FALSE(shortens("thumb2: cmp.w a, #x | a=r3 x=256 | dead a"));
}

TEST(Book, AFileIsProvedLineByLine) {
  const std::string rule = kBranchRule;
  EXPECT_THAT(proved_lines("# mine\r\n\r\n  " + rule + " \r\n", 1), ElementsAre(rule));
  for (const auto& [from, to, cause] : {std::array{"-x", "x", "does the same"},
                                        {"dead a b", "dead a", "does the same"},
                                        {"rv32", "z80", "no rules for"},
                                        {"bne b, zero", "jal b", "no instruction"},
                                        {"b, b, -x", "c, b, -x", "no register"},
                                        {"x=3", "x=9999", "no encoding"},
                                        {" x=3", "", "says nothing of"},
                                        {"b=x9", "b=x99", "gives no letter"},
                                        {" => ", " ", "not of the form"}}) {
    const std::string text = "\n" + replace_all(rule, from, to);
    EXPECT_THAT([&] { proved_lines(text, 1); },
                testing::AllOf(fails_with("line 2: "), fails_with(cause)));
  }
  EXPECT_THAT([&] { proved_lines(rule + "\n" + rule, 1); }, fails_with("more than 1"));
}

TEST(Book, EachBuiltInRuleIsProved) {
  const std::string text = read_file(OPTSWARM_SOURCE_DIR "/rules/built_in.txt", SIZE_MAX);
  EXPECT_GT(proved_lines(text, SIZE_MAX).size(), 100);
}

TEST(Harvest, RanksByTheBytesAtStakeWhicheverTheRegisters) {
  Harvest harvest;
  harvest.add(Window::parse("thumb2: orr.w a, a, #x | a=r0 x=4 | dead flags"));
  for (const char* example : {"a=r3", "a=r5"})
    harvest.add(
        Window::parse(fmt::format("thumb2: and.w a, a, #x | {} x=4 | dead flags", example)));
  const std::vector<const Window*> ranked = harvest.ranked();
  ASSERT_EQ(ranked.size(), 2);
  EXPECT_EQ(ranked[0]->text(), "thumb2: and.w a, a, #x | a=r0 x=4 | dead flags");
}

}  // namespace
}  // namespace optswarm::rules
