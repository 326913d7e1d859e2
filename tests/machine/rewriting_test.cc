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

std::string arranged(Mir& mir) {
  return objection(mir, Step::kArranging, [](Scene& scene) { make_alike(scene.functions); });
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

TEST(Rewriting, BorrowsNoReservedRegister) {
  for (const bool is_reserved : {false, true}) {
    Mir mir({kRiscV.target.triple, is_reserved ? "+c,+relax,+reserve-x9" : "+c,+relax"},
            {{.name = "f",
              .body = "bb.0:\nliveins: $x9, $x10\nSW $x10, $x9, -8 :: (store (s32))\n"
                      "SW $x10, $x9, -4 :: (store (s32))\n$x10 = ORI $x10, 0\nPseudoRET",
              .attributes = R"("optswarm-rewrite"="optswarm-rewrite<unaided>")"}});
    add_rules(mir.module(),
              {"rv32: sw a, x(b); sw a, y(b); ori a, a, z => addi b, b, x; sw a, 0(b); sw a, "
               "y-x(b); addi b, b, -x | a=x8 b=x9 x=-8 y=-4 z=0 | dead nothing"});
    mir["f"].getRegInfo().freezeReservedRegs();
    Rewriting rewriting(mir.functions());
    rewriting.gather();
    EXPECT_EQ(rewriting.rewrite().empty(), is_reserved);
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
  EXPECT_EQ(arranged(mir), "");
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

TEST(Likeness, AVariableIsNowhereUntilTheInstructionThatSetsItHasRun) {
  Mir::Function moved = bumping("g", "$x12", "$x11 = ADDI $x11, 1");
  moved.attributes = "!dbg !2";
  moved.body.insert(moved.body.find("SW"),
                    "DBG_VALUE $x12, $noreg, !3, !DIExpression(), debug-location !4\n");
  Mir mir(kRiscV.target, {bumping("f", "$x12"), moved}, R"(!llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!5}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: "g.c", directory: "")
    !2 = distinct !DISubprogram(name: "g", unit: !0, spFlags: DISPFlagDefinition)
    !3 = !DILocalVariable(name: "sum", scope: !2)
    !4 = !DILocation(line: 1, scope: !2)
    !5 = !{i32 2, !"Debug Info Version", i32 3})");
  EXPECT_EQ(arranged(mir), "");
  Lines lines = mir.lines("g");
  lines.resize(6);
  EXPECT_THAT(lines,
              ElementsAre(HasSubstr("DBG_VALUE $noreg"), "$x11 = ADDI $x11, 1", HasSubstr("LW"),
                          "$x12 = ADDI $x12, 16", HasSubstr("DBG_VALUE $x12"), HasSubstr("SW")));
}

TEST(Likeness, KeepsAResultThatAReturnDoesNotList) {
  std::vector<Mir::Function> both{bumping("f", "$x11"), bumping("g", "$x12")};
  for (Mir::Function& one : both)
    one.body.replace(one.body.find("PseudoRET"), std::string::npos,
                     "CM_POPRET 4, 0, implicit-def $x2, implicit $x2");
  Mir mir({kRiscV.target.triple, "+c,+relax,+zcmp"}, both, "", Mir::Verify::kNever);
  EXPECT_EQ(arranged(mir), "");
}

TEST(Likeness, LeavesAHighRegisterInAComparisonThatNeedsOne) {
  const auto comparing = [](const char* name, const char* other, const char* via) {
    const std::string text = fill(
        "{0} = t2LDRi12 $r0, 0, 14, $noreg :: (load (s32))\n"
        "{0} = t2ADDri {0}, 300, 14, $noreg, $noreg\n{0} = t2EORri {0}, 9, 14, $noreg, $noreg\n"
        "t2STRi12 {0}, $r0, 0, 14, $noreg :: (store (s32))\n",
        via);
    return Mir::Function{
        .name = name,
        .body = fill("bb.0:\nliveins: $r0, $r1\n{}{} {}, $r1, 14, $noreg, implicit-def $cpsr\n"
                     "tTAILJMPdND @put, 14, $noreg, implicit $r0",
                     text, other, via)};
  };
  Mir mir(kThumb.target,
          {comparing("f", "tCMPr", "$r2"), comparing("g", "tCMPr", "$r2"),
           comparing("h", "tCMPhir", "$r12")},
          kPut);
  EXPECT_EQ(arranged(mir), "");
  EXPECT_THAT(mir.lines("h"), Contains(HasSubstr("tCMPhir $r12")));
}

/// The same for AArch64, with `last` after it.
Mir::Function bumping_words(const char* name, const char* via, const std::string& last) {
  std::string body = "bb.0:\nliveins: $x0, $x1\n";
  for (const int offset : {0, 1, 2}) {
    body += fill(
        "{0} = LDRXui $x0, {1} :: (load (s64))\n{0} = ADDXri {0}, 16, 0\nSTRXui {0}, $x0, {1} :: "
        "(store (s64))\n",
        via, offset);
  }
  return {.name = name, .body = body + last + "\nRET undef $lr, implicit $x0, implicit $x1"};
}

TEST(Likeness, BringsNoAccessNextToAProductThatAnEarlyCortexA53WouldGetWrong) {
  const std::string sum = "$x3 = ADDXri $x1, 1, 0\n";
  const std::string product = "$x1 = MADDXrrr $x1, $x3, $x1\n";
  const std::string call = Writer(kAArch64).call("put");
  std::vector<Mir::Function> all;
  for (const char* name : {"f", "g"}) {
    all.push_back(bumping_words(name, "$x2", "$x1 = ORRXrs $xzr, $x3, 0\n" + call));
    all.back().body.insert(all.back().body.rfind("STRXui"), sum);
  }
  all.push_back(bumping_words("h", "$x2", sum + product + call));
  for (const bool is_early : {false, true}) {
    Mir mir({kAArch64.target.triple, is_early ? "+fix-cortex-a53-835769" : ""}, all, kPut,
            Mir::Verify::kNever);
    EXPECT_EQ(arranged(mir), "");
    EXPECT_EQ(joined(mir.lines("h")).find(sum + product) != std::string::npos, is_early);
  }
}

TEST(Likeness, TheProofKnowsThatAWriteOfHalfARegisterClearsTheRest) {
  const char* last = "$w2 = MOVZWi 1, 0\n$x2 = KILL $w2\n$x1 = ADDXri $x2, 1, 0";
  Mir mir(kAArch64.target, {bumping_words("f", "$x2", last)});
  const auto swap = [](Scene& scene) {
    llvm::MachineFunction& function = *scene.functions[0];
    for (llvm::MachineInstr& one :
         llvm::make_range(function.front().begin(), std::next(function.front().begin(), 9)))
      one.substituteRegister(register_named(function, "X2"), register_named(function, "X4"), 0,
                             *function.getSubtarget().getRegisterInfo());
  };
  EXPECT_EQ(objection(mir, Step::kArranging, swap), "");
}

TEST(Likeness, TheProofRejectsRegistersThatChangeWhatAnInstructionMeans) {
  for (const auto& [set, text, operand, name] :
       {std::tuple(kX86, "$eax = XOR32rr undef $eax, undef $eax, implicit-def $eflags", 2, "ECX"),
        {kAArch64, "$x2, $x3 = LDPXi $x0, 0", 0, "X3"}}) {
    Mir mir(set.target, {{.name = "f", .body = fill("bb.0:\n{}\n{}", text, set.leave)}}, "",
            Mir::Verify::kNever);
    const auto rename = [&](Scene& scene) {
      llvm::MachineFunction& function = *scene.functions[0];
      for (llvm::MachineInstr& one : llvm::drop_end(function.front()))
        one.getOperand(operand).setReg(register_named(function, name));
    };
    EXPECT_THAT(objection(mir, Step::kArranging, rename), HasSubstr("is new")) << text;
  }
}

}  // namespace
}  // namespace optswarm::machine
