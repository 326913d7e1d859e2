// What the passes have to mind on Thumb-1, on AArch64, and with RISC-V's further short forms.
#include <gmock/gmock.h>
#include <llvm/CodeGen/MachineConstantPool.h>

#include "machine/packing.h"
#include "tests/machine/writer.h"

namespace optswarm::machine {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kPacked = R"("optswarm-outline" "optswarm-order-functions"="packed")";
constexpr const char* kPop = "tPOP_RET 14, $noreg, def $r4, def $pc";

/// So many packed functions for each body.
std::vector<Mir::Function> packed(int count, const Lines& bodies) {
  std::vector<Mir::Function> functions;
  for (const std::string& body : bodies) {
    for (int i = 0; i < count; ++i)
      functions.push_back({fill("f{}", functions.size()), body, kPacked});
  }
  return functions;
}

Lines all_lines(Mir& mir) {
  Lines all;
  for (const llvm::MachineFunction* one : mir.functions())
    llvm::append_range(all, mir.lines(one->getName()));
  return all;
}

struct CortexM0 : testing::Test, Writer {
  CortexM0() : Writer(kThumb1) {}
  std::string third = fill(set.load, a1, a1);
};

TEST_F(CortexM0, AStubEndsInAJumpOnlyToAFunctionThatItCanLieBefore) {
  const std::string body = entry({first, second, third, call("put"), "tTRAP"});
  Mir native(set.target, packed(8, {body}), kPut);
  EXPECT_TRUE(outline(native));
  EXPECT_THAT(native.lines(kStub), ElementsAre(first, second, third, set.leave));

  const auto ending = [&](const std::string& attributes, const char* rest) {
    std::vector<Mir::Function> functions = packed(8, {body});
    for (Mir::Function& one : functions) one.attributes += attributes;
    functions.push_back({"put", entry({set.leave}), kPacked});
    Mir mir(set.target, functions, rest);
    outline(mir);
    return mir.lines(kStub).back();
  };
  EXPECT_EQ(ending("", ""), fill(set.tail_call, "put"));
  const char* retained =
      R"(@llvm.used = appending global [1 x ptr] [ptr @put], section "llvm.metadata")";
  EXPECT_EQ(ending("", retained), set.leave);
}

TEST_F(CortexM0, NoMoreStubsJumpToAFunctionThanCanReachIt) {
  // Each of these would be a stub of 50 bytes.
  Lines bodies;
  for (int i = 0; i < 60; ++i) {
    Lines lines;
    for (int step = 0; step < 24; ++step)
      lines.push_back(fill(set.constant, a0, (i + step * (2 * i + 1)) % 256));
    bodies.push_back(entry({joined(lines), call("put"), "tTRAP"}));
  }
  std::vector<Mir::Function> functions = packed(3, bodies);
  for (Mir::Function& one : functions)
    one.body.replace(one.body.find(", implicit $r1"), strlen(", implicit $r1"), "");
  functions.push_back({"put", entry({set.leave}), kPacked});
  Mir mir(set.target, functions);
  EXPECT_TRUE(outline(mir));
  const Sizes sizes(mir["put"]);
  int offset = 0;
  std::optional<int> furthest;
  for (const llvm::MachineFunction* function : pack(mir.functions())) {
    if (function->getName() == "put") break;
    for (const llvm::MachineInstr& one : function->front()) {
      if (!furthest && name_of(one) == "tB" && callee_of(one)->getName() == "put")
        furthest = offset;
      offset += sizes.bytes(one);
    }
  }
  ASSERT_TRUE(furthest);
  EXPECT_THAT(offset - *furthest, testing::AllOf(testing::Gt(1500), testing::Lt(2046)));
  EXPECT_THAT(all_lines(mir), Not(Contains(HasSubstr("tTAILJMPdND"))));
}

TEST_F(CortexM0, ASharedEndingIsReachedByBlUnlessItIsNear) {
  const std::string body = entry({first, second, third, kPop});
  std::vector<Mir::Function> functions = packed(4, {body});
  // Nothing repeats in it, since the link register is in use.
  functions.push_back({"far",
                       entry({fill(set.if_zero, 2), "bb.1:", fill("liveins: {}, {}", s0, a1), first,
                              second, third, kPop, "bb.2:", filler(1100), set.leave}),
                       kPacked});
  functions.back().body.insert(functions.back().body.find("tCMPi8"), filler(1100));
  functions.push_back({"leaf", entry({first, second, third, set.leave}), kPacked});
  Mir mir(set.target, functions);
  EXPECT_TRUE(outline(mir));
  pack(mir.functions());
  EXPECT_THAT(mir.lines("f2"), ElementsAre("tB @OUTLINED_CODE_0, 14, $noreg"));
  EXPECT_THAT(mir.lines("far"), Contains("tBfar @OUTLINED_CODE_0, 14, $noreg"));
  EXPECT_THAT(mir.lines("leaf"), ElementsAre(first, second, third, set.leave));
}

TEST_F(CortexM0, AStubHasItsOwnCopyOfALiteral) {
  std::vector<Mir::Function> functions =
      packed(7, {entry({"$r1 = tLDRpci %const.1, 14, $noreg", first, call("put"), "tTRAP"})});
  for (auto [i, one] : llvm::enumerate(functions)) {
    one.fields = fill("constants: [{{id: 0, value: i32 {}}}, {{id: 1, value: i32 {}}}]", 1000 + i,
                      i == 6 ? 70001 : 70000);
  }
  Mir mir(set.target, functions, kPut);
  EXPECT_TRUE(outline(mir));
  EXPECT_THAT(mir.lines("f0"), ElementsAre(set.stub_call, put, "tTRAP"));
  EXPECT_THAT(mir.lines("f6"), Not(Contains(set.stub_call)));
  const llvm::Constant* literal = constant_of(mir[kStub].front().front().getOperand(1));
  EXPECT_EQ(literal->getUniqueInteger(), 70000);
}

TEST_F(CortexM0, NoArgumentGoesWhereALargeFrameOrCallNeedsARegister) {
  const auto places = [&](const char* source) {
    Mir mir(set.target, {{.name = "f", .body = entry({set.leave}), .source = source}}, kPut);
    return thumb_v6m().spare_places(mir["f"].getFunction(), mir["f"].getSubtarget());
  };
  EXPECT_EQ(places("alloca [600 x i8] ret void"), kAllPlaces);
  EXPECT_EQ(places("alloca [1600 x i8] ret void"), kPlaceA - 1);
  EXPECT_EQ(places("call void @put(ptr byval([560 x i8]) null) ret void"), kAllPlaces & ~kPlaceC);
}

TEST(Outliner, StartsNoStubWhereAVeneerWouldOverwriteAValue) {
  const auto outlines = [](const InstructionSet& set, const char* live) {
    const Writer in(set);
    const std::string load = fill(set.load, in.a0, in.a0);
    return [&] {
      Mir mir = in.copies(
          8, fill("bb.0:\nliveins: {}, {}, {}\n", in.a0, in.a1, live) +
                 joined({load, load, load, in.call("put") + ", implicit " + live, set.leave}));
      return outline(mir);
    }();
  };
  EXPECT_TRUE(outlines(kThumb1, "$r3"));
  for (const char* live : {"$r12", "$cpsr"}) EXPECT_FALSE(outlines(kThumb1, live)) << live;
  EXPECT_TRUE(outlines(kAArch64, "$x15"));
  for (const char* live : {"$x16", "$w17", "$nzcv"}) EXPECT_FALSE(outlines(kAArch64, live)) << live;
}

TEST(Outliner, LeavesBothHalvesOfALoadFromAArch64sOffsetTable) {
  const Writer in(kAArch64);
  const auto outlines = [&](const char* flag) {
    const std::string page = fill("$x0 = ADRP target-flags(aarch64-page{}) @put", flag);
    const std::string load =
        fill("$x0 = LDRXui $x0, target-flags(aarch64-pageoff{}, aarch64-nc) @put", flag);
    Mir mir = in.copies(8, in.entry({page, load, in.call("put"), "BRK 1"}));
    return outline(mir);
  };
  EXPECT_TRUE(outlines(""));
  EXPECT_FALSE(outlines(", aarch64-got"));
}

TEST(Outliner, MakesNoStubInAProgramWhoseBranchesAreChecked) {
  const Writer in(kAArch64);
  for (const uint32_t checked : {0, 1}) {
    Mir mir = in.copies(4, in.entry({in.first, in.second, in.call("put"), kAArch64.leave}));
    mir.module().addModuleFlag(llvm::Module::Min, "branch-target-enforcement", checked);
    EXPECT_EQ(outline(mir), checked == 0);
  }
}

TEST(Outliner, SharesAArch64sEpiloguesOnlyWhereTheUnwindTableLeavesThemOut) {
  const Writer in(kAArch64);
  const std::string body = in.entry({"$x20, $x19 = frame-destroy LDPXi $sp, 2",
                                     "$sp = frame-destroy ADDXri $sp, 32, 0", kAArch64.leave});
  for (const bool for_size : {true, false}) {
    Mir mir = in.copies(4, body);
    for (llvm::MachineFunction* one : mir.functions()) {
      one->getFunction().setUWTableKind(llvm::UWTableKind::Async);
      if (!for_size) one->getFunction().removeFnAttr(llvm::Attribute::MinSize);
    }
    EXPECT_EQ(outline(mir), for_size);
  }
}

TEST(Sizes, CountWhatZcbAndZcmpShorten) {
  const Lines lines{"$x10 = LBU $x8, 3",     "SH $x10, $x9, 2",      "$x10 = MUL $x10, $x11",
                    "$x10 = ANDI $x10, 255", "$x10 = XORI $x10, -1", "$x10 = LBU $x8, 4"};
  const auto facts = [&](const char* features) {
    Mir mir({"riscv32-unknown-elf", features},
            {{"f", Writer(kRiscV).entry({joined(lines), "PseudoRET"})}});
    std::vector<std::pair<int, bool>> all;
    for (const llvm::MachineInstr& one : llvm::drop_end(mir["f"].front()))
      all.emplace_back(Sizes(mir["f"]).bytes(one), riscv().short_form(one).has_value());
    return all;
  };
  const std::pair wide(4, false);
  const std::pair narrow(2, true);
  EXPECT_THAT(facts("+m,+c"), testing::Each(wide));
  EXPECT_THAT(facts("+m,+c,+zcb"), ElementsAre(narrow, narrow, narrow, narrow, narrow, wide));

  Mir mir({"riscv32-unknown-elf", "+zca,+zcmp"},
          {{"f", Writer(kRiscV).entry({"CM_MVA01S $x8, $x9, implicit-def $x10, implicit-def $x11",
                                       "CM_POPRET 6, 0, implicit-def $x2, implicit $x2"})}});
  for (const llvm::MachineInstr& one : mir["f"].front()) EXPECT_EQ(Sizes(mir["f"]).bytes(one), 2);
  EXPECT_EQ(Liveness(mir["f"]).before(mir["f"].front().front()) & kLink, 0);
}

}  // namespace
}  // namespace optswarm::machine
