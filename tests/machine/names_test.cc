#include "machine/names.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>

#include <set>

#include "compiler/ir/machines.h"
#include "machine/late_passes.h"
#include "system/files.h"
#include "tests/errors.h"

namespace optswarm::machine {
namespace {

constexpr std::array kTriples{"x86_64-linux-gnu", "thumbv7em-none-eabi", "riscv32-unknown-elf",
                              "aarch64-linux-gnu"};

std::unique_ptr<llvm::TargetMachine> machine_for(const char* triple) {
  initialize_llvm();
  return make_machine(llvm::Triple(triple), llvm::CodeGenOptLevel::Default);
}

TEST(Names, AreAllKnownToThisLlvm) {
  for (const char* triple : kTriples) EXPECT_NO_THROW(require_names(*machine_for(triple)));
}

TEST(Names, ThatLlvmLacksAreAnError) {
  const auto riscv = machine_for("riscv32-unknown-elf");
  EXPECT_THAT([&] { require_names(*riscv, {.opcodes = "LR_W LR_X"}); },
              fails_with("no opcode \"LR_X\" for riscv32"));
  EXPECT_THAT([&] { require_names(*riscv, {.registers = "X32"}); },
              fails_with("no register \"X32\""));
  EXPECT_THAT([&] { require_names(*riscv, {.features = "gone|relax lost"}); },
              fails_with("no feature \"lost\""));
  EXPECT_THAT([&] { require_names(*riscv, {.passes = "gone"}); }, fails_with("no pass \"gone\""));
}

TEST(Names, IncludeEachOpcodeAndRegisterThatAPassSpells) {
  std::set<std::string> unlisted;
  std::string listed = " ";
  for (const char* triple : kTriples) {
    const auto machine = machine_for(triple);
    for (unsigned i = 0; i < machine->getMCInstrInfo()->getNumOpcodes(); ++i)
      unlisted.insert(machine->getMCInstrInfo()->getName(i).str());
    for (unsigned i = 1; i < machine->getMCRegisterInfo()->getNumRegs(); ++i)
      unlisted.insert(machine->getMCRegisterInfo()->getName(i));
    const Names names = architecture_for(machine->getTargetTriple())->names();
    listed += (names.opcodes + " " + names.registers + " ").str();
  }
  for (const llvm::StringRef name : llvm::split(listed, ' ')) unlisted.erase(name.str());
  for (const fs::path& file : fs::recursive_directory_iterator(OPTSWARM_SOURCE_DIR "/machine")) {
    if (fs::is_directory(file)) continue;
    const std::string text = read_file(file, SIZE_MAX);
    for (const llvm::StringRef quoted : llvm::split(text, '"'))
      EXPECT_FALSE(unlisted.contains(quoted.str())) << quoted.str() << " in " << file;
  }
}

TEST(LatePasses, FailWhereAPassThatTheyStandBesideIsMissing) {
  llvm::LLVMContext context;
  llvm::Module module("test", context);
  module.getOrInsertFunction("f", llvm::Type::getVoidTy(context));
  module.getFunction("f")->addFnAttr(kOutline);
  const LatePasses passes(module);
  EXPECT_THAT([&] { passes.require_places(llvm::Triple("thumbv7em-none-eabi")); },
              fails_with("runs no pass \"finalize-isel\""));
}

}  // namespace
}  // namespace optswarm::machine
