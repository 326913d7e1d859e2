// Each test compiles a program, links it with a stock linker, and perhaps plants a fault: in the
// linked file, or in the machine IR after the proof has seen it.

#include <gmock/gmock.h>
#include <llvm/CodeGen/MachineConstantPool.h>
#include <llvm/CodeGen/MachineJumpTableInfo.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/IR/Constants.h>

#include <random>

#include "compiler/ir/llvm_options.h"
#include "tests/check/bytes/links.h"

namespace optswarm::bytes {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

const std::string kM4 = "--target=thumbv7em-none-eabi -mcpu=cortex-m4";
const std::string kM0 = "--target=thumbv6m-none-eabi";
const std::string kArmLinux = "--target=thumbv7-linux-gnueabihf -mthumb -fPIC";
const std::string kRv32 = "--target=riscv32-unknown-elf -march=rv32imc";
const std::string kRv64 = "--target=riscv64-linux-gnu -march=rv64imac -mabi=lp64";
const std::string kArm64 = "--target=aarch64-linux-gnu -fasynchronous-unwind-tables";
const std::string kX86 = "--target=x86_64-linux-gnu";
const std::string kLld = "ld.lld --icf=all -O2 --eh-frame-hdr";
const std::string kFar = " -T far.ld";
const std::string kGp = " --defsym='__global_pointer$=ticks+64'";

const Platform kThumb{"m4", kM4, kLld + kFar};
const Platform kRiscV{"rv32", kRv32, kLld + " --relax-gp" + kGp};
const Platform kAArch64{"aarch64", kArm64 + " -fno-pic", kLld + kFar};
const Platform kPie{"x86_pie", kX86 + " -fPIC", kLld + " -pie"};
const std::vector<Platform> kPlatforms{
    kThumb,
    {"m4_gnu", kM4, "arm-none-eabi-ld" + kFar},
    {"m0", kM0, kLld + kFar},
    {"m0_gnu", kM0, "arm-none-eabi-ld" + kFar},
    {"thumb_shared", kArmLinux, kLld + " -shared"},
    kRiscV,
    {"rv32_gnu", kRv32, "riscv64-unknown-elf-ld -melf32lriscv"},
    {"rv64_gnu", kRv64 + " -fno-pic -mcmodel=medany", "riscv64-unknown-elf-ld"},
    {"rv64_shared", kRv64 + " -fPIC", kLld + " -shared"},
    {"x86", kX86 + " -fno-pic", kLld + " -s"},
    {"x86_gnu", kX86 + " -fPIC -fno-plt", "ld.bfd --eh-frame-hdr"},
    kPie,
    {"x86_shared", kX86 + " -fPIC", kLld + " -shared --pack-dyn-relocs=relr"},
    {"x86_shared_gnu", kX86 + " -fPIC", "ld.bfd -shared"},
    kAArch64,
    {"aarch64_gnu", kArm64 + " -fno-pic", "aarch64-linux-gnu-ld" + kFar},
    {"aarch64_pie", kArm64 + " -fPIC", kLld + " -pie"},
    {"aarch64_pie_gnu", kArm64 + " -fPIC", "aarch64-linux-gnu-ld -pie"},
    {"aarch64_shared", kArm64 + " -fPIC -mbranch-protection=standard",
     kLld + " -shared -z pac-plt"},
    {"aarch64_shared_gnu", kArm64 + " -fPIC", "aarch64-linux-gnu-ld -shared"}};

llvm::MachineInstr& first_with(llvm::MachineFunction& function,
                               const std::function<bool(const llvm::MachineInstr&)>& property) {
  for (llvm::MachineBasicBlock& block : function) {
    if (const auto found = llvm::find_if(block, property); found != block.end()) return *found;
  }
  llvm::report_fatal_error("the test's function lacks the instruction");
}

Change in(const char* name, const Change& change) {
  return [=](llvm::MachineFunction& function) {
    if (function.getName() == name) change(function);
  };
}

class EachPlatform : public ByteProofTest, public testing::WithParamInterface<size_t> {};
INSTANTIATE_TEST_SUITE_P(ByteProof, EachPlatform, testing::Range<size_t>(0, kPlatforms.size()),
                         [](const auto& one) { return kPlatforms[one.param].name; });

TEST_P(EachPlatform, ProvesRightLinksAndDoubtsEachFlippedByte) {
  const Platform& platform = kPlatforms[GetParam()];
  std::mt19937 random(GetParam());
  for (const auto& [source, name] :
       {std::pair(kPlainProgram, "choose"), std::pair(kThrowingProgram, "guarded"),
        std::pair(kThreadProgram, "start")}) {
    SCOPED_TRACE(name);
    Platform fitting = platform;
    if (source != kPlainProgram) fitting.link = replace_all(platform.link, kGp, "");
    build(fitting, source);
    EXPECT_TRUE(object_ == generate(nullptr, {})) << "the labels have changed the object";
    EXPECT_THAT(doubts(), IsEmpty());
    const uint64_t size = bytes_of(name);
    ASSERT_GT(size, 20);
    if (platform.link.ends_with(" -s")) continue;
    for (size_t i = 0, start = offset_of(name); i < size; ++i) {
      const auto bit = static_cast<int>(random() % 8);
      // On x86, a low address is the same in a register and in its lower half.
      if (bit == 3 && linked_.substr(start + i, 2) == "\x48\xC7") continue;
      EXPECT_THAT(doubts_with_flip(start + i, bit), Contains(StartsWith(name))) << i << ":" << bit;
    }
  }
}

TEST_F(ByteProofTest, CountsNoBytesForWhatIsFoldedOrDropped) {
  build(kThumb, kPlainProgram);
  EXPECT_EQ(bytes_of("dropped"), 0);
  EXPECT_EQ(std::min(bytes_of("twin_a"), bytes_of("twin_b")), 0);
  EXPECT_THAT(doubts_with_flip(offset_of("twin_b"), 0),
              AllOf(Contains(StartsWith("twin_a")), Contains(StartsWith("twin_b"))));
}

TEST_F(ByteProofTest, FindsAScriptsSymbolsInTheMapOfAStrippedFile) {
  write_scratch(folder_ / "script",
                "SECTIONS { .text : { *(.text*) } .data : { mark = .; *(.data*) } }");
  for (const char* linker : {"ld.lld", "arm-none-eabi-ld"}) {
    build({"m4", kM4, std::string(linker) + " -s -T script"}, kMarkingProgram);
    EXPECT_THAT(doubts(), IsEmpty()) << linker;
    map_ = replace_all(map_, "mark = ", "other = ");
    EXPECT_THAT(doubts(), Contains(HasSubstr("does not lead to mark"))) << linker;
  }
}

TEST_F(ByteProofTest, TellsSectionsOfOneNameApart) {
  for (const Platform& platform : {kThumb, kPlatforms[1], kRiscV}) {
    compile(platform, kPlainProgram);
    link({.has_unique_names = false});
    EXPECT_THAT(doubts(), IsEmpty()) << platform.name;
    EXPECT_THAT(doubts_with_flip(offset_of("choose"), 0), Contains(StartsWith("choose")));
  }
}

TEST_F(ByteProofTest, FollowsAVeneerToItsEnd) {
  build(kThumb, kPlainProgram);
  // The constants of movw and of movt, the register of the first, and that of bx.
  for (const auto& [offset, bit] : {std::pair(2, 2), {6, 0}, {3, 2}, {8, 3}}) {
    EXPECT_THAT(doubts_with_flip(offset_of("Thunk_far") + offset, bit),
                Contains(AllOf(StartsWith("choose"), HasSubstr("does not lead to far"))));
  }
}

TEST_F(ByteProofTest, ComparesAMergedStringAndATableOfPointers) {
  for (const Platform& platform : {kThumb, kRiscV}) {
    build(platform, kPlainProgram);
    EXPECT_THAT(doubts_with_flip(linked_.find("not zero"), 0), Contains(StartsWith("choose: ")));
    EXPECT_THAT(doubts_with_flip(offset_of("hook"), 2), Contains(StartsWith("start: ")));
  }
}

TEST_F(ByteProofTest, ReadsTheLoadersTables) {
  build({"shared", kX86 + " -fPIC", kLld + " -shared"}, kPlainProgram);
  // The symbol of the first entry, and its address.
  EXPECT_THAT(doubts_with_flip(offset_of_section(".rela.plt") + 12, 0), Not(IsEmpty()));
  EXPECT_THAT(doubts_with_flip(offset_of_section(".rela.plt"), 3), Not(IsEmpty()));
}

TEST_F(ByteProofTest, DoubtsWhatIsPrintedOtherwiseThanItWasMeant) {
  const Change branch = [](llvm::MachineFunction& function) {
    for (auto& operand : first_with(function, [](auto& one) {
                           return one.isConditionalBranch();
                         }).explicit_operands()) {
      if (operand.isMBB()) operand.setMBB(function.getJumpTableInfo()->getJumpTables()[0].MBBs[2]);
    }
  };
  const Change callee = [](llvm::MachineFunction& function) {
    for (auto& operand :
         first_with(function, [](auto& one) { return one.isCall(); }).explicit_operands()) {
      if (operand.isGlobal()) operand.ChangeToES("__muldf3", operand.getTargetFlags());
    }
  };
  const Change table = [](llvm::MachineFunction& function) {
    const auto blocks = function.getJumpTableInfo()->getJumpTables()[0].MBBs;
    function.getJumpTableInfo()->ReplaceMBBInJumpTable(0, blocks[1], blocks[2]);
    blocks[1]->setLabelMustBeEmitted();
  };
  // Where a switch is so short, AArch64 has a table only if it is told to.
  ScopedFlags flags;
  ASSERT_TRUE(flags.set("-aarch64-min-jump-table-entries=4"));
  for (const Platform& platform : {kThumb, kRiscV, kPie, kAArch64}) {
    compile(platform, kPlainProgram);
    for (const auto& [change, words] :
         {std::pair(branch, "operand"), {callee, "another target"}, {table, "jump table"}}) {
      link({.unseen = in("choose", change)});
      EXPECT_THAT(doubts(), Contains(AllOf(StartsWith("choose"), HasSubstr(words))))
          << platform.name;
    }
  }
}

TEST_F(ByteProofTest, DoubtsAnotherLiteral) {
  compile(kThumb, kPlainProgram);
  link({.unseen = in("choose", [](llvm::MachineFunction& function) {
          const auto* type = llvm::Type::getInt32Ty(function.getFunction().getContext());
          for (const auto& entry : function.getConstantPool()->getConstants()) {
            if (!entry.isMachineConstantPoolEntry() && entry.Val.ConstVal->getType() == type)
              const_cast<llvm::MachineConstantPoolEntry&>(entry).Val.ConstVal =
                  llvm::ConstantInt::get(entry.Val.ConstVal->getType(), 7);
          }
        })});
  EXPECT_THAT(doubts(), Contains(HasSubstr("a literal has another value")));
}

TEST_F(ByteProofTest, DoubtsARegisterThatTheEncodingCannotHold) {
  compile(kThumb, kPlainProgram);
  link({.seen = in("choose", [](llvm::MachineFunction& function) {
          const llvm::TargetSubtargetInfo& target = function.getSubtarget();
          unsigned r12 = 0;
          while (llvm::StringRef(target.getRegisterInfo()->getName(r12)) != "R12") ++r12;
          first_with(function,
                     [&](auto& one) {
                       return target.getInstrInfo()->getName(one.getOpcode()) == "tMOVi8";
                     })
              .getOperand(0)
              .setReg(r12);
        })});
  EXPECT_THAT(doubts(), Contains(HasSubstr("tMOVi8 is encoded as")));
}

TEST_F(ByteProofTest, AllowsOnlyNoOpsBeforeAFunctionThatIsRunOnInto) {
  const Change run_on = in("first", [](auto& function) {
    first_with(function, [](auto& one) { return one.isCall(); }).eraseFromParent();
  });
  for (const Platform& platform : {kRiscV, kPie, kThumb}) {
    compile(platform, kPlainProgram);
    link({.seen = run_on,
          .unseen = in("second", [](auto& function) { function.setAlignment(llvm::Align(64)); })});
    EXPECT_THAT(doubts(), IsEmpty()) << platform.name;
    link({.seen = run_on, .unseen = in("second", [](llvm::MachineFunction& function) {
                            llvm::Function& source = function.getFunction();
                            source.setPrefixData(llvm::ConstantInt::get(
                                llvm::Type::getInt32Ty(source.getContext()), 7));
                          })});
    EXPECT_THAT(doubts(), Contains(AllOf(StartsWith("first"), HasSubstr("runs on into"))));
  }
}

TEST_F(ByteProofTest, HoldsEachCallToItsLandingPad) {
  const Change swap_pads = [](llvm::MachineFunction& function) {
    auto& pads = const_cast<std::vector<llvm::LandingPadInfo>&>(function.getLandingPads());
    std::swap(pads[0].LandingPadLabel, pads[1].LandingPadLabel);
  };
  const Change hide_call = [](llvm::MachineFunction& function) {
    function.getFunction().getParent()->getFunction("say")->setDoesNotThrow();
  };
  for (const Platform& platform : {kThumb, {"rv32_plain", kRv32, kLld}, kPie}) {
    compile(platform, kThrowingProgram);
    link({.unseen = in("guarded", swap_pads)});
    EXPECT_THAT(doubts(), Contains(HasSubstr("another landing pad"))) << platform.name;
    link({.unseen = in("guarded", hide_call)});
    EXPECT_THAT(doubts(), Contains(HasSubstr("no entry in the call-site"))) << platform.name;
  }
}

TEST_F(ByteProofTest, DoubtsADamagedUnwindTable) {
  build(kPie, kThrowingProgram);
  // The first CIE's factor for data, and the first entry of the index.
  EXPECT_THAT(doubts_with_flip(offset_of_section(".eh_frame") + 15, 1),
              Contains(HasSubstr(".eh_frame")));
  EXPECT_THAT(doubts_with_flip(offset_of_section(".eh_frame_hdr") + 16, 2),
              Contains(HasSubstr(".eh_frame_hdr")));
  EXPECT_THAT(doubts_with_flip(offset_of_section(".gcc_except_table") + 7, 0),
              Contains(StartsWith("guarded")));
  // A map that does not list the table hides nothing.
  map_ = replace_all(map_, ":(.eh_frame+", ":(.other+");
  EXPECT_THAT(doubts(), IsEmpty());
  EXPECT_THAT(doubts_with_flip(offset_of_section(".eh_frame") + 15, 1), Not(IsEmpty()));
  build(kThumb, kThrowingProgram);
  EXPECT_THAT(doubts_with_flip(offset_of_section(".ARM.exidx") + 4, 2),
              Contains(HasSubstr(".ARM.exidx")));
}

TEST_F(ByteProofTest, DoubtsAllThatItCannotRead) {
  build(kThumb, kPlainProgram);
  const size_t count = proof_.check(linked_, map_, object_).size();
  const auto expect_all = [&](const char* words) {
    EXPECT_THAT(doubts(), AllOf(testing::SizeIs(count), Each(HasSubstr(words))));
  };
  map_ = replace_all(map_, "<compiled 0>", "own.o");
  expect_all("does not name the compiled object");
  map_.clear();
  expect_all("no map");
  linked_.resize(linked_.size() / 2);
  expect_all("cut short");
  build({"loongarch", "--target=loongarch64-linux-gnu", kLld}, kPlainProgram);
  EXPECT_THAT(doubts(), AllOf(Not(IsEmpty()), Each(HasSubstr("instruction set"))));
}

TEST_F(ByteProofTest, SurvivesAnyDamageToTheLinkedFile) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (const Platform& platform : {{"thumb_shared", kArmLinux, kLld + " -shared"}, kRiscV, kPie}) {
    build({platform.name, platform.compile, replace_all(platform.link, kGp, "") + " -N"},
          kThrowingProgram);
    const std::string whole = linked_;
    int doubted = 0;
    for (int round = 0; round < 300; ++round, linked_ = whole) {
      for (int i = 0; i < 8; ++i) linked_[random() % linked_.size()] = static_cast<char>(random());
      doubted += doubts().empty() ? 0 : 1;
    }
    EXPECT_GT(doubted, 0);
  }
}

}  // namespace
}  // namespace optswarm::bytes
