// Code before and after a pass, written out by hand, and what the proof says of it.

#include <gmock/gmock.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>

#include <list>

#include "check/proof/conventions.h"
#include "check/proof/frames.h"
#include "check/proof/order.h"
#include "check/proof/registers.h"
#include "check/proof/sharing.h"
#include "tests/machine/instruction_sets.h"

namespace optswarm::proof {
namespace {

using machine::InstructionSet;
using machine::Mir;
using testing::HasSubstr;
using Lines = std::vector<std::string>;

constexpr const char* kProved = "";

std::string fill(const char* text, const auto&... values) {
  return fmt::format(fmt::runtime(text), values...);
}

std::string objection(const std::function<void()>& prove) {
  try {
    prove();
  } catch (const Error& error) {
    return error.what();
  }
  return kProved;
}

/// Makes copies of functions that need not be valid.
struct Bench {
  explicit Bench(const InstructionSet& chosen) : set(chosen) {}

  Code code(const Lines& lines, const char* name = "f", const std::string& attributes = "") {
    const std::string rest = fill("declare void @put()  declare void @get()  declare void @{}()",
                                  name == std::string("f") ? "stub" : "f");
    const std::string body = fill("bb.0:\nliveins: {}, {}\n{}\n", a0, s0, fmt::join(lines, "\n"));
    Mir& mir = modules.emplace_back(set.target, std::vector{Mir::Function{name, body, attributes}},
                                    rest, Mir::Verify::kNever);
    mir[name].getRegInfo().freezeReservedRegs();
    return reader.read(mir[name]);
  }

  /// Its frame has room for the register `saved` alone.
  Code framed(const Lines& lines, const char* saved, const std::string& attributes = "") {
    const unsigned number = code(lines, "f", attributes).target->named(saved + 1);
    llvm::MachineFunction& function = modules.back()["f"];
    function.getFrameInfo().setCalleeSavedInfo({llvm::CalleeSavedInfo(number)});
    function.getFrameInfo().setCalleeSavedInfoValid(true);
    return reader.read(function);
  }

  /// What the last step's proof says of it.
  std::string finished(const Lines& lines, const char* saved, const std::string& attributes = "") {
    return objection([&] { prove_rows_follow_branches(framed(lines, saved, attributes)); });
  }

  [[nodiscard]] std::string call(const char* callee) const {
    return fill(set.call, callee) + fill(", {}, implicit {}, implicit {}", set.clobbers, a0, a1);
  }

  std::string sharing(const Lines& before, const Lines& after, const Lines& stub = {},
                      const std::string& attributes = "") {
    const Code shared = code(stub.empty() ? Lines{set.leave} : stub, "stub", attributes);
    Stubs stubs;
    stubs.add(shared);
    return objection([&] {
      prove_sharing(code(before, "f", attributes), code(after, "f", attributes), stubs, {});
    });
  }

  const InstructionSet& set;
  std::list<Mir> modules;
  CodeReader reader;
  const char* a0 = set.arguments[0];
  const char* a1 = set.arguments[1];
  const char* s0 = set.saved[0];
  std::string first = fill(set.move, a0, s0);
  std::string second = fill(set.constant, a1, 200);
  /// On Thumb it has to list what the stub touches.
  std::string to_stub =
      fill(set.call, "stub") + fill(", implicit {}, implicit-def {}, implicit-def {}", s0, a0, a1);
  /// Nothing is live after it.
  std::string last = call("get");
};

struct OnEachSet : testing::TestWithParam<InstructionSet>, Bench {
  OnEachSet() : Bench(GetParam()) {}
};
INSTANTIATE_TEST_SUITE_P(Proof, OnEachSet,
                         testing::Values(machine::kX86, machine::kThumb, machine::kRiscV,
                                         machine::kAArch64),
                         testing::PrintToStringParamName());

TEST_P(OnEachSet, AStubHasToDoWhatItStandsFor) {
  const Lines before{first, second, last};
  EXPECT_EQ(sharing(before, {to_stub, last}, {second, first, set.leave}), kProved);
  EXPECT_NE(sharing(before, {to_stub, last}, {first, set.leave}), kProved);
  EXPECT_NE(sharing(before, {to_stub, last}, {first, fill(set.constant, a1, 201), set.leave}),
            kProved);
  EXPECT_THAT(sharing(before, {to_stub, last}, {first, second}), HasSubstr("end of a stub"));
}

TEST_P(OnEachSet, AStubMayEndInTheCallThatItStandsFor) {
  const Lines before{first, second, call("put"), last};
  const auto ending_in = [&](const char* callee) {
    return sharing(before, {to_stub, last}, {first, second, fill(set.tail_call, callee)});
  };
  EXPECT_EQ(ending_in("put"), kProved);
  EXPECT_THAT(ending_in("get"), HasSubstr("cannot stand for"));
}

TEST_P(OnEachSet, AnInstructionMayNotPassWhatReadsItsResult) {
  const std::string load = fill(set.load, a1, a0);
  EXPECT_THAT(sharing({first, load, last}, {load, first, last}), HasSubstr("other values"));
}

TEST_P(OnEachSet, LoadsThatMayBeVolatileKeepTheirOrder) {
  const auto swapped = [&](const char* access) {
    const std::string one = fill(set.load, a0, s0) + access;
    const std::string other = fill(set.load, a1, s0) + access;
    return sharing({one, other, last}, {other, one, last});
  };
  EXPECT_EQ(swapped(" :: (load (s32))"), kProved);
  EXPECT_NE(swapped(" :: (volatile load (s32))"), kProved);
}

TEST_P(OnEachSet, AHardenedFunctionHasNoStubs) {
  EXPECT_THAT(sharing({first, last}, {to_stub, last}, {first, set.leave}, "fn_ret_thunk_extern"),
              HasSubstr("hardened"));
}

TEST_P(OnEachSet, BlocksMayMoveIfTheyStillLeadToEachOther) {
  const auto start = [](const std::string& branch) {
    return "successors: %bb.1, %bb.2\n" + branch;
  };
  const std::string one = fill("bb.1:\n{}", set.leave);
  const std::string two = fill("bb.2:\n{}\n{}", first, set.leave);
  const Code before = code({start(fill(set.if_zero, 2)), one, two});
  Code after = before;
  std::swap(after.blocks[1], after.blocks[2]);
  const auto verdict = [&] { return objection([&] { prove_block_order(before, after); }); };
  EXPECT_THAT(verdict(), HasSubstr("block 0 has changed, or leads elsewhere"));
  const auto branch = [&](int target) {
    const std::string flags = set.name == std::string("X86") ? ", implicit $eflags" : "";
    const Lines lines{start(fill(set.unless_zero, target) + flags), target == 1 ? two : one,
                      target == 1 ? one : two};
    // Machine IR numbers its blocks as they come.
    Instruction made = code(lines).blocks[0].instructions[0];
    std::ranges::find(made.operands, Operand::Kind::kBlock, &Operand::kind)->number = target;
    return made;
  };
  after.blocks[0].instructions.back() = branch(1);
  EXPECT_EQ(verdict(), kProved);
  after.blocks[0].instructions.back() = branch(2);
  EXPECT_NE(verdict(), kProved);
}

TEST_P(OnEachSet, NoRegisterHoldsTwoLiveValues) {
  const auto verdict = [&](const char* one, const char* other, const std::string& between) {
    const Code both = code({fill("%0:{} = COPY {}", set.register_class, a0),
                            fill("%1:{} = COPY {}", set.register_class, s0), between,
                            fill("{} = COPY %1", a1), fill("{} = COPY %0", a0), last});
    Assignment assignment;
    assignment.entries[llvm::Register::index2VirtReg(0)] = {both.target->named(one + 1)};
    assignment.entries[llvm::Register::index2VirtReg(1)] = {both.target->named(other + 1)};
    return objection([&] { prove_registers(both, both, assignment); });
  };
  EXPECT_EQ(verdict(a0, s0, ""), kProved);
  EXPECT_THAT(verdict(s0, a0, ""), HasSubstr("overwritten"));
  EXPECT_THAT(verdict(a1, s0, ""), HasSubstr("overwritten"));
  const std::string other_call = fill(set.call, "put") + ", " + set.clobbers;
  EXPECT_EQ(verdict(set.saved[1], s0, other_call), kProved);
  EXPECT_THAT(verdict(a0, s0, other_call), HasSubstr("overwritten"));
}

TEST_P(OnEachSet, ACallPassesItsArgumentWhereTheCalleeLooks) {
  const auto passing = [&](const char* written, const char* passed) {
    return code({fill("%0:{} = IMPLICIT_DEF", set.register_class), fill("{} = COPY %0", written),
                 fill(set.call, "put") + fill(", {}, implicit {}", set.clobbers, passed)});
  };
  const Code usual = passing(a0, a0);
  EXPECT_THAT(objection([&] { prove_conventions(usual, passing(a0, s0)); }),
              HasSubstr("reads another value"));
  const Passing caller = prove_conventions(usual, passing(s0, s0));
  const unsigned from = usual.target->named(a0 + 1);
  const unsigned to = usual.target->named(s0 + 1);
  const auto doubts = [&](bool is_private, unsigned place) {
    return match_conventions({caller, {"put", is_private, {{from, place}}}}).size();
  };
  EXPECT_EQ(doubts(true, to), 0U);
  EXPECT_GT(doubts(true, from), 0U);
  EXPECT_GT(doubts(false, to), 0U);
  EXPECT_EQ(match_conventions({caller}).size(), 1U);
}

TEST_P(OnEachSet, AFunctionWritesOnlyThePreservedRegistersThatItSaves) {
  const Lines lines{fill(set.move, s0, a0), set.leave};
  EXPECT_EQ(finished(lines, s0), kProved);
  EXPECT_THAT(finished(lines, set.saved[1]), HasSubstr("does not save"));
  EXPECT_EQ(finished(lines, set.saved[1], "noreturn"), kProved);
}

constexpr const char* kStepping = "$r4 = tSTMIA_UPD $r4, 14, $noreg, $r0, $r1";

TEST(Proof, ASteppingStoreHasToBeUndoneBeforeAnotherFunctionRuns) {
  Bench in(machine::kThumb1);
  const auto back = [](int bytes) {
    return fill("$r4, $cpsr = tSUBi8 $r4, {}, 14, $noreg", bytes);
  };
  const auto is_proved = [&](const Lines& lines) { return in.finished(lines, "$r5").empty(); };
  EXPECT_TRUE(is_proved({kStepping, back(8), in.last, in.set.leave}));
  EXPECT_TRUE(is_proved({kStepping, "bb.1:", back(8), in.set.leave}));
  EXPECT_FALSE(is_proved({kStepping, in.set.leave}));
  EXPECT_FALSE(is_proved({kStepping, back(4), in.set.leave}));
  EXPECT_FALSE(is_proved({kStepping, in.last, back(8), in.set.leave}));
  EXPECT_FALSE(is_proved({fill(in.set.if_zero, 2), "bb.1:", kStepping, "bb.2:", in.set.leave}));
}

TEST(Proof, NeitherAStubNorPackingHidesASteppingStore) {
  Bench in(machine::kThumb1);
  const Code stub = in.code({kStepping, in.set.leave}, "stub");
  Stubs stubs;
  stubs.add(stub);
  const std::string jump = fill(in.set.tail_call, "stub");
  EXPECT_THAT(objection([&] {
                prove_sharing(in.framed({kStepping, in.set.leave}, "$r5"), in.framed({jump}, "$r5"),
                              stubs, {});
              }),
              HasSubstr("does not save r4"));
  EXPECT_THAT(objection([&] {
                prove_packing(in.framed({kStepping, jump}, "$r5"), in.framed({kStepping}, "$r5"),
                              &stub);
              }),
              HasSubstr("does not save r4"));
}

TEST(Proof, AJumpThroughAShortTableOverwritesItsIndexOnThumb1) {
  Bench in(machine::kThumb1);
  EXPECT_EQ(in.finished({"tTBB_JT $pc, $r0, 0, 0"}, "$r5"), kProved);
  EXPECT_THAT(in.finished({"tTBB_JT $pc, $r4, 0, 0"}, "$r5"), HasSubstr("does not save r4"));
}

TEST(Proof, APrologueEndsWhereAnArgumentIsStored) {
  Bench in(machine::kThumb1);
  const std::string push = "frame-setup tPUSH 14, $noreg, $r7, $lr";
  const std::string store = "tSTRi $r0, $r7, 2, 14, $noreg";
  const std::string address = "$r0, $cpsr = tADDi3 $r7, 4, 14, $noreg";
  const auto verdict = [&](const Lines& after) {
    const Code before = in.code({"tSTRspi $r0, $sp, 0, 14, $noreg", in.set.leave});
    return objection([&] { prove_frame(before, in.code(after), before.target->no_units()); });
  };
  EXPECT_EQ(verdict({push, store, address, in.set.leave}), kProved);
  EXPECT_THAT(verdict({push, address, store, in.set.leave}), HasSubstr("overwrites r0"));
}

TEST(Proof, TheWayToAStubOverwritesTheLinkRegisterAndAVeneersScratch) {
  Bench thumb(machine::kThumb);
  const Lines stub{thumb.first, thumb.set.leave};
  EXPECT_THAT(thumb.sharing({thumb.first, thumb.set.leave}, {thumb.to_stub, thumb.set.leave}, stub),
              HasSubstr("lr holds another value"));
  EXPECT_THAT(thumb.sharing({thumb.first, thumb.last + ", implicit $r12"},
                            {thumb.to_stub, thumb.last}, stub),
              HasSubstr("r12 holds another value"));
}

TEST(Proof, AVeneerMayOverwriteTheFlagsOnThumb1AndAArch64) {
  const auto verdict = [](const InstructionSet& set, const char* live) {
    Bench in(set);
    return in.sharing({in.first, in.last + ", implicit " + live}, {in.to_stub, in.last},
                      {in.first, set.leave});
  };
  EXPECT_EQ(verdict(machine::kThumb1, "$r2"), kProved);
  EXPECT_THAT(verdict(machine::kThumb1, "$cpsr"), HasSubstr("cpsr holds another value"));
  EXPECT_EQ(verdict(machine::kAArch64, "$x15"), kProved);
  for (const char* lost : {"$x16", "$w17", "$nzcv"})
    EXPECT_THAT(verdict(machine::kAArch64, lost), HasSubstr("holds another value")) << lost;
}

TEST(Proof, AFarJumpOverwritesTheLinkRegister) {
  Bench in(machine::kThumb1);
  const auto verdict = [&](const char* leave) {
    return in.sharing({in.first, leave},
                      {"tBfar @stub, 14, $noreg, implicit-def $lr, implicit $r4, implicit-def $r0"},
                      {in.first, leave});
  };
  EXPECT_EQ(verdict("tPOP_RET 14, $noreg, def $r4, def $pc, implicit-def $sp, implicit $sp"),
            kProved);
  EXPECT_THAT(verdict(in.set.leave), HasSubstr("lr holds another value"));
}

TEST(Proof, AnAArch64StubReturnsByTheLinkRegisterAndIsNotForHardenedCode) {
  Bench in(machine::kAArch64);
  const auto verdict = [&](const char* leave, const char* attributes) {
    return in.sharing({in.first, in.last}, {in.to_stub, in.last}, {in.first, leave}, attributes);
  };
  EXPECT_EQ(verdict(in.set.leave, ""), kProved);
  EXPECT_THAT(verdict("RET $x5", ""), HasSubstr("does not return to where"));
  for (const char* hardened : {R"("branch-target-enforcement")", R"("sign-return-address"="all")"})
    EXPECT_THAT(verdict(in.set.leave, hardened), HasSubstr("hardened"));
}

TEST(Proof, AnAArch64AddressMayMoveOnlyIfItNamesASymbol) {
  Bench in(machine::kAArch64);
  const auto verdict = [&](const std::string& address) {
    return in.sharing({address, in.last}, {in.to_stub, in.last}, {address, in.set.leave});
  };
  EXPECT_EQ(verdict("$x0 = ADRP target-flags(aarch64-page) @put"), kProved);
  EXPECT_NE(verdict("$x0 = ADR 0"), kProved);
}

TEST(Proof, AnUnwinderCannotFollowACallThroughAnotherRegister) {
  Bench riscv(machine::kRiscV);
  const auto verdict = [&](const char* attributes) {
    return riscv.sharing({riscv.first, "PseudoRET"}, {"$x5 = PseudoCALLReg @stub", "PseudoRET"},
                         {riscv.first, "$x0 = JALR $x5, 0"}, attributes);
  };
  EXPECT_EQ(verdict(""), kProved);
  EXPECT_THAT(verdict("uwtable"), HasSubstr("unwinder"));
}

TEST(Proof, AStubMayNotWriteOverTheRedZoneOrReadTheStackPointer) {
  Bench x86(machine::kX86);
  const auto verdict = [&](int offset, bool in_stub) {
    const std::string load = fill("$rax = MOV64rm $rsp, 1, $noreg, {}, $noreg", offset);
    const std::string leave = "RET64 $rax";
    return in_stub ? x86.sharing({load, leave}, {x86.to_stub, leave}, {load, "RET64"})
                   : x86.sharing({x86.first, load, leave}, {x86.to_stub, load, leave},
                                 {x86.first, "RET64"});
  };
  EXPECT_EQ(verdict(8, false), kProved);
  EXPECT_THAT(verdict(-8, false), HasSubstr("below the stack pointer"));
  EXPECT_THAT(verdict(8, true), HasSubstr("other values"));
}

TEST(Proof, AStubsReturnMayFreeNothing) {
  Bench x86(machine::kX86);
  const auto verdict = [&](const char* back) {
    return x86.sharing({x86.first, x86.last}, {x86.to_stub, x86.last}, {x86.first, back});
  };
  EXPECT_EQ(verdict("RETI64 0"), kProved);
  EXPECT_THAT(verdict("RETI64 8"), HasSubstr("cannot stand for"));
}

TEST(Proof, AStubThatPushesHasToTellTheUnwinder) {
  Bench x86(machine::kX86);
  const auto verdict = [&](const char* grown, const char* shrunk) {
    return x86.sharing({"$rsi = MOV64ri32 5", x86.last}, {x86.to_stub, x86.last},
                       {"PUSH64i32 5, implicit-def $rsp, implicit $rsp", grown,
                        "$rsi = POP64r implicit-def $rsp, implicit $rsp", shrunk, "RET64"},
                       "uwtable");
  };
  EXPECT_EQ(verdict("CFI_INSTRUCTION adjust_cfa_offset 8", "CFI_INSTRUCTION adjust_cfa_offset -8"),
            kProved);
  EXPECT_THAT(verdict("", ""), HasSubstr("unwinder"));
}

TEST(Proof, AFunctionRunsOnOnlyIntoTheOneThatItJumpedTo) {
  Bench thumb(machine::kThumb);
  const Code stub = thumb.code({thumb.set.leave}, "stub");
  const auto verdict = [&](const char* callee, const Code* next) {
    return objection([&] {
      prove_packing(thumb.code({thumb.first, fill(thumb.set.tail_call, callee)}),
                    thumb.code({thumb.first}), next);
    });
  };
  EXPECT_EQ(verdict("stub", &stub), kProved);
  EXPECT_THAT(verdict("stub", nullptr), HasSubstr("runs on into another"));
  EXPECT_THAT(verdict("put", &stub), HasSubstr("runs on into another"));
}

}  // namespace
}  // namespace optswarm::proof
