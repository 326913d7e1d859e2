// Whole modules go through the code generator, with LLVM's machine verifier after every pass.
#include "machine/late_passes.h"

#include <gmock/gmock.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/Passes.h>

#include "compiler/llvm_backend.h"
#include "compiler/passes/pass_runner.h"
#include "machine/conventions.h"
#include "tests/machine/mir.h"

namespace optswarm::machine {
namespace {

struct Findings {
  /// The first that the verifier has.
  std::string fault;
  std::set<std::string> verified;
};

class Verify final : public llvm::MachineFunctionPass {
 public:
  Verify(std::string after, Findings& findings)
      : MachineFunctionPass(id), after_(std::move(after)), findings_(findings) {}

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    findings_.verified.emplace(function.getName());
    if (!findings_.fault.empty()) return false;
    if (const std::string fault = faults_of(function); !fault.empty())
      findings_.fault = "after " + after_ + ": " + fault;
    return false;
  }

 private:
  static inline char id = 0;
  std::string after_;
  Findings& findings_;
};

/// Stands before LatePasses, and so adds the verifier after each of ours too.
struct VerifiedPasses final : llvm::legacy::PassManagerBase {
  explicit VerifiedPasses(const llvm::Module& module) : passes(module) {}

  void add(llvm::Pass* pass) override {
    const llvm::StringRef name = pass->getPassName();
    has_code |= pass->getPassID() == &llvm::FinalizeISelID;
    const bool verifies = has_code && pass->getPassKind() == llvm::PT_Function;
    has_code &= !name.ends_with("Assembly Printer");
    passes.add(pass);
    if (verifies) passes.add(new Verify(name.str(), findings));
  }

  Findings findings;
  LatePasses passes;
  bool has_code = false;
};

struct Build {
  const char* name;
  const char* triple;
  std::vector<std::string> flags;

  friend std::ostream& operator<<(std::ostream& stream, const Build& build) {
    return stream << build.name;
  }
};

void ask_for_everything(llvm::Module& module, llvm::TargetMachine& machine) {
  PassRunner(machine).run(
      "default<Oz>,optswarm-share-frames,optswarm-order-functions,optswarm-outline", module);
  ConventionAnalysis analysis(machine);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.addFnAttr(kOrderBlocks);
    function.addFnAttr(kChooseRegisters);
    if (analysis.of(function).arguments >= 2) function.addFnAttr(kConvention, "B0");
  }
  settle_features(module);
  settle_conventions(module, machine);
}

using WholeModule = testing::TestWithParam<Build>;

TEST_P(WholeModule, IsValidMachineCodeAfterEveryPass) {
  pb::Source source;
  source.set_path(OPTSWARM_SOURCE_DIR "/tests/machine/sample.c");
  source.set_target(GetParam().triple);
  source.set_without_baseline(true);
  for (const char* flag : {"-Oz", "-ffreestanding", "-fno-pic"}) source.add_flags(flag);
  for (const std::string& flag : GetParam().flags) source.add_flags(flag);
  Context context;
  const auto module =
      parse_bitcode(llvm_backend().make()->load(source).program().content(), context);
  const auto machine = make_machine(triple_of(*module), llvm::CodeGenOptLevel::Default);
  ask_for_everything(*module, *machine);
  ASSERT_TRUE(module->getFunction("get")->hasFnAttribute(kConvention));

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  VerifiedPasses verified(*module);
  add_library_info(verified.passes, *machine);
  ASSERT_FALSE(
      machine->addPassesToEmitFile(verified, stream, nullptr, llvm::CodeGenFileType::ObjectFile));
  verified.passes.run(*module);
  throw_reported_errors(context.llvm());
  EXPECT_TRUE(verified.findings.fault.empty()) << verified.findings.fault;
  EXPECT_THAT(verified.findings.verified, testing::Contains(kStubName.str() + "0"));
}

INSTANTIATE_TEST_SUITE_P(
    LatePasses, WholeModule,
    testing::Values(Build{"X86", "x86_64-linux-gnu", {}},
                    Build{"X86WithFrames",
                          "x86_64-linux-gnu",
                          {"-g", "-fno-omit-frame-pointer", "-fasynchronous-unwind-tables"}},
                    Build{"Thumb", "thumbv7em-none-eabi", {"-mcpu=cortex-m4"}},
                    Build{"ThumbWithLines", "thumbv7m-none-eabi", {"-mcpu=cortex-m3", "-g"}},
                    Build{"CortexM0", "thumbv6m-none-eabi", {"-mcpu=cortex-m0", "-g"}},
                    Build{"CortexM23", "thumbv8m.base-none-eabi", {"-mcpu=cortex-m23"}},
                    Build{"AArch64", "aarch64-linux-gnu", {"-g", "-fasynchronous-unwind-tables"}},
                    Build{"RiscV32", "riscv32-unknown-elf", {"-march=rv32imc", "-msave-restore"}},
                    Build{"RiscV64", "riscv64-unknown-elf", {"-march=rv64imc", "-g"}}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace optswarm::machine
