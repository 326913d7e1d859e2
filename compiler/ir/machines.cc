#include "compiler/ir/machines.h"

#include <fmt/format.h>
#include <llvm/CodeGen/CommandFlags.h>
#include <llvm/InitializePasses.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <set>

#include "compiler/ir/compat.h"
#include "system/error.h"

namespace optswarm {
namespace {

using llvm::Triple;

const llvm::Target& target_for(const Triple& triple) {
  initialize_llvm();
  std::string unused;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple_argument(triple), unused);
  if (target != nullptr) return *target;
  std::set<std::string> names;
  for (const llvm::Target& known : llvm::TargetRegistry::targets()) {
    const Triple::ArchType architecture = Triple::getArchTypeForLLVMName(known.getName());
    names.insert(Triple::getArchTypeName(architecture).str());
  }
  names.erase("unknown");
  refuse(
      "unknown target \"{}\"\n  give a triple such as x86_64-linux-gnu, aarch64-linux-gnu, "
      "thumbv7em-none-eabi, riscv32-unknown-elf, wasm32-wasi, nvptx64-nvidia-cuda or "
      "amdgcn-amd-amdhsa\n  valid architectures: {}",
      triple.str(), fmt::join(names, ", "));
}

}  // namespace

void initialize_llvm() {
  [[maybe_unused]] static const llvm::codegen::RegisterCodeGenFlags flags = [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
    llvm::PassRegistry& registry = *llvm::PassRegistry::getPassRegistry();
    llvm::initializeCore(registry);
    llvm::initializeCodeGen(registry);
    llvm::initializeScalarOpts(registry);
    llvm::initializeVectorization(registry);
    llvm::initializeTransformUtils(registry);
    return llvm::codegen::RegisterCodeGenFlags();
  }();
}

Triple checked_triple(const std::string& triple, const std::string& cpu) {
  const Triple given(triple.empty() ? llvm::sys::getDefaultTargetTriple() : triple);
  Triple normal(given.getArch() == Triple::UnknownArch ? given.str() : given.normalize());
  const std::unique_ptr<llvm::MCSubtargetInfo> info(
      target_for(normal).createMCSubtargetInfo(triple_argument(normal), "", ""));
  if (!cpu.empty() && info && !info->isCPUStringValid(cpu)) {
    std::vector<std::string> names;
    for (const auto& processor : info->getAllProcessorDescriptions())
      names.emplace_back(processor.Key);
    refuse("unknown CPU \"{}\" for {}\n  valid CPUs: {}", cpu, normal.str(),
           fmt::join(names, ", "));
  }
  return normal;
}

std::unique_ptr<llvm::TargetMachine> make_machine(
    const Triple& triple, llvm::CodeGenOptLevel level, std::optional<llvm::Reloc::Model> relocation,
    std::optional<llvm::CodeModel::Model> code_model) {
  const llvm::Target& target = target_for(triple);
  if (const auto chosen = llvm::codegen::getExplicitRelocModel()) relocation = chosen;
  if (const auto chosen = llvm::codegen::getExplicitCodeModel()) code_model = chosen;
  std::unique_ptr<llvm::TargetMachine> machine(target.createTargetMachine(
      triple_argument(triple), llvm::codegen::getCPUStr(), llvm::codegen::getFeaturesStr(),
      llvm::codegen::InitTargetOptionsFromCodeGenFlags(triple), relocation, code_model, level));
  if (!machine) refuse("LLVM cannot generate code for {}", triple.str());
  return machine;
}

}  // namespace optswarm
