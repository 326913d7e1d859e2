// Rules and likeness on machine IR, and the proofs of both.
#include "machine/rewriting.h"

#include <gmock/gmock.h>

#include "compiler/checks/proof.h"
#include "machine/likeness.h"
#include "tests/machine/writer.h"

namespace optswarm::machine {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Spoil = std::function<void(Mir&)>;

/// What the proof has against `work`, with `spoil` after it.
std::string objection(Mir& mir, Step step, const std::function<void(Scene&)>& work,
                      const Spoil& spoil = nullptr) {
  Scene scene{step, mir.functions()};
  for (llvm::MachineFunction* function : scene.functions)
    function->getRegInfo().freezeReservedRegs();
  Proof proof;
  proof.before(scene);
  work(scene);
  if (spoil) spoil(mir);
  const std::vector<proof::Doubt> doubts = proof.try_out(scene, proof);
  return doubts.empty() ? "" : doubts[0].reason;
}

class Rewritten : public testing::Test {
 protected:
  /// Two sums with a load between them, and then `rest`.
  static Lines lines_after(const std::string& rest, const char* memory = "(load (s32))",
                           const Spoil& spoil = nullptr, std::string* reason = nullptr) {
    const std::string body = machine::fill(
        "bb.0:\nliveins: $r0, $r1\n$r2, dead $cpsr = tADDi3 $r0, 4, 14, $noreg\n"
        "$r1, dead $cpsr = tADDi8 $r1, 9, 14, $noreg\n$r0 = tLDRi $r2, 1, 14, $noreg :: {}\n{}\n"
        "tBX_RET 14, $noreg, implicit $r0, implicit $r1",
        memory, rest);
    Mir mir(kThumb1.target, {{.name = "f",
                              .body = body,
                              .attributes = R"("optswarm-rewrite"="optswarm-rewrite<unaided>")"}});
    add_rules(mir.module(), {"thumb1: adds a, b, #x; ldr c, [a, #y] => ldr c, [b, #x+y] | a=r0 "
                             "b=r1 c=r2 x=4 y=0 | dead a flags"});
    mir["f"].getRegInfo().freezeReservedRegs();
    Rewriting rewriting(mir.functions());
    EXPECT_EQ(objection(mir, Step::kArranging, [&](Scene& /*scene*/) { rewriting.gather(); }), "");
    const std::string found = objection(
        mir, Step::kRewriting, [&](Scene& scene) { scene.replacements = rewriting.rewrite(); },
        spoil);
    if (reason != nullptr) *reason = found;
    EXPECT_EQ(found.empty(), !spoil) << found;
    return mir.lines("f");
  }
};

TEST_F(Rewritten, InstructionsAreBroughtTogetherForARule) {
  EXPECT_THAT(lines_after(""), ElementsAre(HasSubstr("tADDi8"), "$r0 = tLDRi $r0, 2, 14, $noreg",
                                           HasSubstr("tBX_RET")));
}

TEST_F(Rewritten, NotIfTheSumIsReadAgainOrTheLoadIsVolatile) {
  EXPECT_THAT(lines_after("$r1 = tMOVr $r2, 14, $noreg"), Contains(HasSubstr("tADDi3")));
  EXPECT_THAT(lines_after("", "(volatile load (s32))"), Contains(HasSubstr("tADDi3")));
}

TEST_F(Rewritten, TheProofRejectsOtherCodeInAReplacementOrBesideIt) {
  for (const auto& [place, operand, cause] :
       {std::tuple(1, 2, "not proved"), {0, 3, "has changed"}}) {
    std::string reason;
    lines_after(
        "", "(load (s32))",
        [&](Mir& mir) {
          std::next(mir["f"].front().begin(), place)->getOperand(operand).setImm(3);
        },
        &reason);
    EXPECT_THAT(reason, HasSubstr(cause));
  }
}

/// Adds 16 to three words, by way of a register.
Mir::Function bumping(const char* name, const char* via, const char* between = "") {
  std::string body = "bb.0:\nliveins: $x10, $x11\n";
  for (const int offset : {0, 4, 8}) {
    body += fill(
        "{0} = LW $x10, {1} :: (load (s32))\n{0} = ADDI {0}, 16\nSW {0}, $x10, {1} :: (store "
        "(s32))\n{2}\n",
        via, offset, offset == 0 ? between : "");
  }
  return {.name = name, .body = body + "PseudoRET implicit $x10, implicit $x11"};
}

TEST(Likeness, GivesCodeThatDoesTheSameOneOrderAndOneChoiceOfRegisters) {
  Mir mir(kRiscV.target, {bumping("f", "$x12"), bumping("g", "$x13", "$x11 = ADDI $x11, 1")});
  EXPECT_EQ(objection(mir, Step::kArranging, [](Scene& scene) { make_alike(scene.functions); }),
            "");
  Lines other = mir.lines("g");
  EXPECT_EQ(std::erase(other, "$x11 = ADDI $x11, 1"), 1);
  EXPECT_EQ(other, mir.lines("f"));
}

TEST(Likeness, TheProofRejectsARegisterThatIsStillNeeded) {
  Mir mir(kRiscV.target, {bumping("f", "$x12")});
  const auto take_result = [](Scene& scene) {
    llvm::MachineFunction& function = *scene.functions[0];
    function.getRegInfo().replaceRegWith(register_named(function, "X12"),
                                         register_named(function, "X11"));
  };
  EXPECT_THAT(objection(mir, Step::kArranging, take_result), HasSubstr("x11 holds another value"));
}

}  // namespace
}  // namespace optswarm::machine
