#include <gmock/gmock.h>
#include <llvm/CodeGen/LiveIntervals.h>
#include <llvm/CodeGen/LiveRegMatrix.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineFunctionPass.h>

#include "machine/arguments.h"
#include "machine/atomic_loops.h"
#include "machine/block_order.h"
#include "machine/conventions.h"
#include "machine/function_order.h"
#include "machine/packing.h"
#include "machine/prologues.h"
#include "machine/shared_frames.h"
#include "tests/machine/writer.h"

namespace optswarm::machine {
namespace {

using testing::ElementsAre;
using testing::Not;

struct OnEach : testing::TestWithParam<InstructionSet>, Writer {
  OnEach() : Writer(GetParam()) {}
};
INSTANTIATE_TEST_SUITE_P(Passes, OnEach, testing::Values(kX86, kThumb, kRiscV, kAArch64),
                         testing::PrintToStringParamName());

TEST_P(OnEach, ArgumentsComeInOneOrderBeforeEachCall) {
  Mir mir(set.target,
          {{"f", entry({first, second, call("put"), set.leave})},
           {"g", entry({second, first, call("put"), set.leave})}},
          kPut);
  line_up_arguments(mir.functions());
  EXPECT_EQ(mir.lines("f"), mir.lines("g"));
  EXPECT_THAT(mir.lines("f"), testing::UnorderedElementsAre(first, second, put, set.leave));
}

TEST_P(OnEach, AnArgumentDoesNotPassWhatReadsItsRegister) {
  const std::string reads = fill(set.load, a1, a0);
  Mir mir(set.target,
          {{"f", entry({first, reads, call("put"), set.leave})},
           {"g", entry({reads, first, call("put"), set.leave})}},
          kPut);
  line_up_arguments(mir.functions());
  EXPECT_THAT(mir.lines("f"), ElementsAre(first, reads, put, set.leave));
  EXPECT_THAT(mir.lines("g"), ElementsAre(reads, first, put, set.leave));
}

TEST_P(OnEach, ARepeatThatEndsInACallBecomesAStubThatJumps) {
  Mir mir = copies(4, entry({first, second, call("put"), set.leave}));
  EXPECT_TRUE(outline(mir));
  EXPECT_THAT(mir.lines("f0"), ElementsAre(set.stub_call, set.leave));
  EXPECT_EQ(mir.lines("f3"), mir.lines("f0"));
  EXPECT_THAT(mir.lines(kStub), ElementsAre(first, second, fill(set.tail_call, "put")));
}

TEST_P(OnEach, WhatDoesNotRepeatStays) {
  Mir mir = copies(1, entry({first, second, call("put"), set.leave}));
  EXPECT_FALSE(outline(mir));
  EXPECT_THAT(mir.lines("f0"), ElementsAre(first, second, put, set.leave));
}

/// Four functions that call nothing, and share all but their last instruction.
Mir leaves(const Writer& in) {
  std::vector<Mir::Function> functions;
  for (const int i : {0, 1, 2, 3}) {
    functions.push_back(
        {fill("f{}", i), in.entry({in.first, in.second, fill(in.set.load, in.a0, in.a0),
                                   fill(in.set.load, in.a1, in.a1), fill(in.set.constant, in.a0, i),
                                   in.set.leave})});
  }
  return {in.set.target, functions};
}

TEST(Outliner, LeavesAThumbFunctionsReturnAddressAlone) {
  Mir mir = leaves(Writer(kThumb));
  EXPECT_FALSE(outline(mir));
}

TEST(Outliner, CallsThroughT0WhereRaHoldsTheReturnAddress) {
  Mir mir = leaves(Writer(kRiscV));
  EXPECT_TRUE(outline(mir));
  EXPECT_THAT(mir.lines("f2"), ElementsAre("$x5 = PseudoCALLReg @OUTLINED_CODE_0",
                                           "$x10 = ADDI $x0, 2", "PseudoRET"));
  EXPECT_EQ(mir.lines(kStub).back(), "$x0 = JALR $x5, 0");
}

TEST(Outliner, TakesNothingThatReadsTheStackPointerUnderAPushedReturnAddress) {
  const Writer in(kX86);
  const std::string reads = fill(kX86.load, "$rdi", "$rsp");
  Mir mir = in.copies(4, in.entry({reads, in.first, in.second, in.call("put"), "RET64"}));
  EXPECT_TRUE(outline(mir));
  EXPECT_THAT(mir.lines("f0"), ElementsAre(reads, kX86.stub_call, "RET64"));
}

TEST(AtomicLoops, ReachFromTheLoadToTheStore) {
  for (const auto& [set, load, store] :
       {std::tuple(kRiscV, "$x11 = LR_W $x8", "early-clobber $x10 = SC_W $x8, $x11"),
        std::tuple(kAArch64, "$x1 = LDXRX $x19",
                   "early-clobber $w0 = STXRX $x1, $x19, implicit-def $x0"),
        std::tuple(kThumb, "$r1 = t2LDREX $r4, 0, 14, $noreg",
                   "early-clobber $r0 = t2STREX $r1, $r4, 0, 14, $noreg")}) {
    const Writer in(set);
    const std::string live = fill("liveins: {}, {}", in.a1, in.s0);
    Mir mir =
        in.copies(4, in.entry({"bb.1:", live, load, "bb.2:", live, in.filler(8), "bb.3:", live,
                               store, fill(set.if_zero, 1), "bb.4:", set.leave}));
    std::set<int> numbers;
    for (const auto* block : blocks_of_atomic_loops(mir["f0"])) numbers.insert(block->getNumber());
    EXPECT_THAT(numbers, ElementsAre(1, 2, 3)) << set;
    EXPECT_FALSE(outline(mir)) << set;
  }
}

TEST_P(OnEach, AShortBlockMovesToWhereItsBranchIsNear) {
  // AArch64's shortest reach is that of a test of one bit.
  const bool is_far = set.name == std::string("AArch64");
  const char* if_zero = is_far ? "TBZX $x0, 40, %bb.{}" : set.if_zero;
  const char* unless_zero = is_far ? "TBNZX $x0, 40, %bb.{}" : set.unless_zero;
  Mir mir = copies(1, entry({fill(if_zero, 2), "bb.1:", filler(is_far ? 8200 : 100), set.leave,
                             "bb.2:", second, set.leave}));
  EXPECT_TRUE(order_blocks(mir["f0"]));
  Lines lines = mir.lines("f0");
  const auto label = std::ranges::find(lines, "bb.2:");
  ASSERT_NE(label, lines.begin());
  EXPECT_THAT(Lines(label - 1, label + 4),
              ElementsAre(fill(unless_zero, 1), "bb.2:", second, set.leave, "bb.1:"));
  EXPECT_FALSE(order_blocks(mir["f0"]));
}

TEST_P(OnEach, ValuesThatOutliveACallGetTheRegistersOfTheirArguments) {
  // The two differ only in which value the allocator meets first.
  const auto body = [&](int one, int other) {
    const auto value = [&](int number) { return fill("%{}:{}", number, set.register_class); };
    const std::string pass = fill("{} = COPY %0\n{} = COPY %1\n", a0, a1) + call("put");
    return entry({value(one) + " = COPY " + set.arguments.at(one),
                  value(other) + " = COPY " + set.arguments.at(other), pass,
                  fill("{} = COPY %{}", set.arguments.at(other), other),
                  fill("{} = COPY %{}", set.arguments.at(one), one), call("put"), set.leave});
  };
  const auto allocated = [&](const std::string& attributes) {
    Mir mir(set.target, {{"f", body(0, 1), attributes}, {"g", body(1, 0), attributes}}, kPut);
    mir.run({"greedy", "virtregrewriter"});
    return std::array{mir.lines("f"), mir.lines("g")};
  };
  const auto as_hinted = testing::Each(
      testing::IsSupersetOf({fill("{} = COPY {}", a0, s0), fill("{} = COPY {}", a1, s1)}));
  EXPECT_THAT(allocated(""), Not(as_hinted));
  EXPECT_THAT(allocated("\"optswarm-choose-registers\""), as_hinted);
}

/// As LLVM does for a few values when it hoists spills, it leaves them out of the matrix.
struct EmptyMatrix final : llvm::MachineFunctionPass {
  static inline char ID = 0;  // NOLINT(readability-identifier-naming): LLVM asks for it so.
  EmptyMatrix() : MachineFunctionPass(ID) {}
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.addRequired<Matrix>().setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    for (const unsigned unit :
         llvm::seq(function.getSubtarget().getRegisterInfo()->getNumRegUnits()))
      matrix().getLiveUnions()[unit].clear();
    return false;
  }
#if LLVM_VERSION_MAJOR >= 20
  using Matrix = llvm::LiveRegMatrixWrapperLegacy;
  llvm::LiveRegMatrix& matrix() { return getAnalysis<Matrix>().getLRM(); }
#else
  using Matrix = llvm::LiveRegMatrix;
  Matrix& matrix() { return getAnalysis<Matrix>(); }
#endif
};

TEST_P(OnEach, RegistersAreChosenForValuesThatTheAllocatorHasLostTrackOf) {
  static const llvm::RegisterPass<EmptyMatrix> registered("empty-matrix", "");
  const std::string body =
      entry({fill("%0:{} = COPY {}", set.register_class, a0), call("put"),
             fill("{} = COPY %0\n{} = COPY %0", a0, a1), call("put"), set.leave});
  Mir mir(set.target, {{"f", body, "\"optswarm-choose-registers\""}}, kPut);
  mir.run({"greedy", "empty-matrix", "virtregrewriter"});
  EXPECT_THAT(mir.lines("f"), testing::Contains(fill("{} = COPY {}", a0, s0)));
}

TEST_P(OnEach, ACallPassesItsArgumentsWhereTheConventionSays) {
  const std::string body =
      entry({fill("%0:{} = COPY {}", set.register_class, a0), fill("{} = COPY %0", a0),
             fill("{} = COPY %0", a1), call("put"), set.leave});
  Mir mir(set.target, {{.name = "f", .body = body, .source = "call void @put() ret void"}},
          R"(declare void @put() "optswarm-convention"="A0")");
  follow_conventions(mir["f"]);
  throw_reported_errors(mir.module().getContext());
  EXPECT_THAT(mir.lines("f"), ElementsAre(fill("%0 = COPY {}", a0), fill("{} = COPY %0", s0),
                                          fill("{} = COPY %0", a0), put, set.leave));
}

TEST_P(OnEach, AnArgumentThatCannotBeMovedIsAnError) {
  Mir mir(set.target,
          {{.name = "f",
            .body = entry({first, second, call("put"), set.leave}),
            .source = "call void @put() ret void"}},
          R"(declare void @put() "optswarm-convention"="A0")");
  follow_conventions(mir["f"]);
  EXPECT_THROW(throw_reported_errors(mir.module().getContext()), Error);
}

TEST_P(OnEach, ACalleeMovesNearItsCallerOnlyWhereTheLinkerShortensCalls) {
  Mir mir(set.target, {{"caller", entry({call("callee"), set.leave})},
                       {"other", entry({filler(800), set.leave})},
                       {"callee", entry({set.leave})}});
  order_functions(mir.functions());
  EXPECT_EQ(names_of(mir.functions())[1] != "other", set.name == std::string("RiscV"));
  EXPECT_THAT(mir.lines("caller"), ElementsAre(fill(set.call, "callee"), set.leave));
}

TEST(Packing, HasOneFunctionRunOnIntoItsCalleeAndAnotherJumpShort) {
  const Writer in(kThumb);
  const std::string jump = fill(kThumb.tail_call, "h");
  const std::string packed = R"("optswarm-outline" "optswarm-order-functions"="packed")";
  Mir mir(kThumb.target, {{"h", in.entry({kThumb.leave}), packed},
                          {"f", in.entry({in.first, jump}), packed},
                          {"g", in.entry({in.second, jump}), packed},
                          {"apart", in.entry({in.second, jump})}});
  const Lines order = names_of(pack(mir.functions()));
  EXPECT_EQ(*std::next(std::ranges::find(order, "f")), "h");
  EXPECT_THAT(mir.lines("f"), ElementsAre(in.first));
  EXPECT_THAT(mir.lines("g"), ElementsAre(in.second, "tB @h, 14, $noreg"));
  EXPECT_THAT(mir.lines("apart"), ElementsAre(in.second, jump));
}

/// Whether a prologue stays in a later block, into which `live` brings a value.
bool prologue_stays_late(const InstructionSet& set, const char* live, const char* attributes) {
  const Writer in(set);
  Mir mir(
      set.target,
      {{"f", in.entry({fill(set.move, live, in.a0), "bb.1:", fill("liveins: {}", live), set.leave}),
        attributes}});
  llvm::MachineFrameInfo& frame = mir["f"].getFrameInfo();
#if LLVM_VERSION_MAJOR >= 22
  frame.setSavePoints({{&mir["f"].back(), {}}});
  place_prologue_safely(mir["f"]);
  return !frame.getSavePoints().empty();
#else
  frame.setSavePoint(&mir["f"].back());
  place_prologue_safely(mir["f"]);
  return frame.getSavePoint() != nullptr;
#endif
}

TEST(Prologues, GoBackToTheEntryIfTheyWouldOverwriteAValue) {
  const char* probes = R"("probe-stack"="inline-asm")";
  EXPECT_FALSE(prologue_stays_late(kX86, "$r11", probes));
  EXPECT_TRUE(prologue_stays_late(kX86, "$r11", ""));
  EXPECT_FALSE(prologue_stays_late(kRiscV, "$x7", probes));
  InstructionSet shared = kRiscV;
  shared.target.features = "+c,+save-restore";
  EXPECT_FALSE(prologue_stays_late(shared, "$x6", ""));
  EXPECT_TRUE(prologue_stays_late(shared, "$x7", ""));
  EXPECT_TRUE(prologue_stays_late(kThumb, "$r12", ""));
}

TEST(SharedFrames, TakeTheProloguesOfX86) {
  const std::string body = R"(bb.0:
    liveins: $rbp, $rbx, $r14, $r15
    frame-setup PUSH64r $rbp, implicit-def $rsp, implicit $rsp
    $rbp = frame-setup MOV64rr $rsp
    frame-setup PUSH64r $r15, implicit-def $rsp, implicit $rsp
    frame-setup PUSH64r $r14, implicit-def $rsp, implicit $rsp
    frame-setup PUSH64r $rbx, implicit-def $rsp, implicit $rsp
    TRAP)";
  std::vector<Mir::Function> functions(12, {"", body, R"("frame-pointer"="all")"});
  for (auto [i, function] : llvm::enumerate(functions)) function.name = fill("f{}", i);
  Mir mir(kX86.target, functions);
  Stubs stubs(mir.module(), mir.code());
  share_frames(mir.functions(), stubs);
  EXPECT_THAT(mir.lines("f7"), ElementsAre(kX86.stub_call, "TRAP"));
  Lines stub = mir.lines(kStub);
  std::erase_if(stub, [](const std::string& line) { return line.starts_with("CFI"); });
  EXPECT_THAT(stub,
              ElementsAre("$r11 = POP64r", "PUSH64r $rbp", "$rbp = MOV64rr $rsp", "PUSH64r $r15",
                          "PUSH64r $r14", "PUSH64r $rbx", "PUSH64r $r11", "RETI64 0"));
}

TEST(ReservedRegisters, BindEachFunctionWithAChoiceThoughAnotherUnitReservedThem) {
  const std::string body = Writer(kRiscV).entry({kRiscV.leave});
  Mir mir(kRiscV.target, {{"chosen", body, "\"optswarm-outline\""}, {"plain", body}},
          R"(declare void @put() "target-features"="+reserve-x18")");
  settle_features(mir.module());
  const auto features = [&](const char* name) {
    return features_of(mir[name].getFunction()).str();
  };
  EXPECT_THAT(features("chosen"), testing::EndsWith(",+reserve-x18"));
  EXPECT_EQ(features("plain"), kRiscV.target.features);
}

}  // namespace
}  // namespace optswarm::machine
