// Constants that functions share, and the proof of that.
#include "machine/literals.h"

#include <gmock/gmock.h>

#include "check/proof/literals.h"
#include "tests/machine/writer.h"

namespace optswarm::machine {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr const char* kPacked = R"("optswarm-outline" "optswarm-order-functions"="packed")";
constexpr const char* kLoad = "$r0 = tLDRpci %const.0, 14, $noreg";

/// It names `value`, runs so many bytes more, and has the constant at its end.
Mir::Function user(const char* name, int value, int bytes = 0, const char* use = kLoad,
                   const char* attributes = kPacked) {
  return {.name = name,
          .body = fill("bb.0:\n{}\n$r1 = SPACE {}, undef $r1\n{}\nbb.1 (align 4):\n"
                       "CONSTPOOL_ENTRY 0, %const.0, 4",
                       use, bytes, kThumb1.leave),
          .attributes = attributes,
          .fields = fill("constants: [{{id: 0, value: i32 {}, alignment: 4}}]", value)};
}

Lines without_pool(const std::vector<Mir::Function>& functions) {
  Mir mir(kThumb1.target, functions, "", Mir::Verify::kNever);
  share_literals(mir.functions());
  Lines names;
  for (const Mir::Function& one : functions) {
    if (mir[one.name].back().empty()) names.push_back(one.name);
  }
  return names;
}

TEST(Literals, OnlyTheLastCopyInReachStays) {
  EXPECT_EQ(without_pool({user("f", 7), user("g", 8), user("h", 7), user("i", 7)}),
            (Lines{"f", "h"}));
  EXPECT_EQ(without_pool({user("f", 7), user("g", 7, 990)}), Lines{"f"});
  EXPECT_EQ(without_pool({user("f", 7), user("g", 7, 1010)}), Lines{});
  EXPECT_EQ(without_pool({user("f", 7, 600), user("g", 7), user("h", 7, 600)}), Lines{"g"});
}

TEST(Literals, ACopyStaysIfItsAddressIsTakenOrTheLinkerMayMoveIt) {
  EXPECT_EQ(without_pool({user("f", 7, 0, "$r0 = tLEApcrel %const.0, 14, $noreg"), user("g", 7)}),
            Lines{});
  EXPECT_EQ(without_pool({user("f", 7, 0, kLoad, ""), user("g", 7)}), Lines{});
  EXPECT_EQ(without_pool({user("f", 7), user("g", 7, 0, kLoad, "")}), Lines{});
}

TEST(Literals, AProloguesLoadKeepsItsOwnCopy) {
  const char* of_frame = "$r0 = frame-setup tLDRpci %const.0, 14, $noreg";
  EXPECT_EQ(without_pool({user("f", 7), user("g", 7, 0, of_frame), user("h", 7)}), Lines{"f"});
}

TEST(Literals, ACopyStaysIfPaddingAfterItWouldGrow) {
  Mir::Function with_double = user("f", 7);
  with_double.body += "\nbb.2 (align 8):\nCONSTPOOL_ENTRY 1, %const.0, 8";
  Mir mir(kThumb1.target, {with_double, user("g", 7)}, "", Mir::Verify::kNever);
  share_literals(mir.functions());
  EXPECT_FALSE(mir["f"].getBlockNumbered(1)->empty());
}

/// What the proof has against `f`, when `spoil` has followed the pass.
std::string objection(const std::function<void(Mir&)>& spoil) {
  Mir mir(kThumb1.target, {user("f", 7), user("g", 7), user("h", 8), user("i", 8)}, "",
          Mir::Verify::kNever);
  mir["f"].getRegInfo().freezeReservedRegs();
  proof::CodeReader reader;
  const proof::Code before = reader.read(mir["f"]);
  const proof::Literals old(mir.functions());
  share_literals(mir.functions());
  EXPECT_THAT(mir.lines("f"), Not(Contains(StartsWith("CONSTPOOL_ENTRY"))));
  spoil(mir);
  try {
    proof::prove_literals(before, old, reader.read(mir["f"]), proof::Literals(mir.functions()));
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Literals, TheProofHoldsEachLoadToItsValue) {
  const auto load = [](Mir& mir, const char* name) -> auto& { return mir[name].front().front(); };
  EXPECT_EQ(objection([](Mir& /*mir*/) {}), "");
  EXPECT_THAT(
      objection([&](Mir& mir) {
        load(mir, "f").getOperand(1).ChangeToES(load(mir, "h").getOperand(1).getSymbolName());
      }),
      HasSubstr("another value"));
  EXPECT_THAT(objection([](Mir& mir) { mir["g"].back().clear(); }), HasSubstr("another value"));
  EXPECT_THAT(objection([&](Mir& mir) {
                load(mir, "f").getOperand(0).setReg(register_named(mir["f"], "R2"));
              }),
              HasSubstr("has changed"));
}

}  // namespace
}  // namespace optswarm::machine
