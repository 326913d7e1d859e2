#include "compiler/emit/codegen.h"

#include <fmt/format.h>
#include <llvm/CodeGen/CommandFlags.h>
#include <llvm/Support/CommandLine.h>

#include "compiler/choices/function_choices.h"
#include "compiler/emit/back_end_options.h"
#include "compiler/ir/compat.h"
#include "compiler/ir/modules.h"
#include "compiler/passes/touches.h"
#include "machine/conventions.h"
#include "machine/late_passes.h"
#include "machine/names.h"
#include "machine/reserved.h"
#include "system/error.h"

namespace optswarm {
namespace {

bool is_pic(const llvm::Module& module) { return module.getPICLevel() != llvm::PICLevel::NotPIC; }

bool emits_text(const llvm::Module& module) {
  return profile_for(triple_of(module)).measure == TargetProfile::Measure::kPtxInstructions;
}

}  // namespace

std::string CodeGenerator::compile(llvm::Module& module, const Flags& flags,
                                   machine::Observer* observer) {
  monitor_.enter("code generation");
  touch_up(module);
  if (monitor_.capturing())
    monitor_.capture(bitcode_of(module), llc_command(module, flags, "input.bc"));
  const TimePoint begin = Clock::now();
  ScopedFlags scope;
  auto level = llvm::CodeGenOptLevel::Default;
  std::optional<std::pair<int, int>> binutils;
  // `llc` keeps these two to itself.
  for (llvm::StringRef flag : flags) {
    if (flag == "-O3" || flag == "-O1") {
      level = flag == "-O3" ? llvm::CodeGenOptLevel::Aggressive : llvm::CodeGenOptLevel::Less;
    } else if (flag.consume_front("-binutils-version=")) {
      binutils = llvm::TargetMachine::parseBinutilsVersion(flag);
    } else if ((!is_offered_flag(flag) && !is_implied_flag(flag.str())) ||
               !llvm_has_flag(flag.str())) {
      refuse("\"{}\" is not a code-generator flag that optswarm uses", flag.str());
    } else if (!scope.set(flag.str())) {
      refuse("the code-generator flag \"{}\" has a wrong value", flag.str());
    }
  }

  const std::string key = fmt::format("{}", fmt::join(flags, " "));
  const auto* cached = machines_.find(key);
  if (cached == nullptr) {
    const auto relocation = is_pic(module) ? std::optional(llvm::Reloc::PIC_) : std::nullopt;
    cached = &machines_.put(
        key, make_machine(triple_of(module), level, relocation, module.getCodeModel()));
    if (const auto threshold = module.getLargeDataThreshold())
      (*cached)->setLargeDataThreshold(*threshold);
    if (binutils) (*cached)->Options.BinutilsVersion = *binutils;
    (*cached)->Options.MCOptions.MCUseDwarfDirectory = llvm::MCTargetOptions::DefaultDwarfDirectory;
  }
  llvm::TargetMachine& machine = **cached;
  llvm::codegen::setFunctionAttributes(llvm::codegen::getCPUStr(), llvm::codegen::getFeaturesStr(),
                                       module);

  // The warning is the one way to learn a frame's size on every target. It changes no code.
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) function.addFnAttr("warn-stack-size", "0");
  }
  if (llvm::any_of(module, machine::has_choices)) machine::require_names(machine);
  llvm::SmallString<0> object;
  {
    llvm::raw_svector_ostream stream(object);
    machine::LatePasses passes(module, observer);
    add_library_info(passes, machine);
    const auto type = emits_text(module) ? llvm::CodeGenFileType::AssemblyFile
                                         : llvm::CodeGenFileType::ObjectFile;
    if (machine.addPassesToEmitFile(passes, observer != nullptr ? observer->watch(stream) : stream,
                                    nullptr, type)) {
      fail("LLVM cannot write object files for {}", triple_of(module).str());
    }
    passes.require_places(machine.getTargetTriple());
    const FunctionChoices choices(module);
    machine::settle_features(module);
    machine::settle_conventions(module, machine);
    passes.run(module);
  }
  // WebAssembly's back end writes the module's features into its machine. ELF's never forgets the
  // addresses of what `llvm.used` lists, which other functions may have in a later module.
  if (triple_of(module).isWasm() || module.getNamedValue("llvm.used") != nullptr)
    machines_.erase(key);
  monitor_.count_run("code generation", Clock::now() - begin);
  frames_ = take_reported_frames(module.getContext());
  with_context("code generation failed", [&] { throw_reported_errors(module.getContext()); });
  return std::string(object);
}

std::string llc_command(const llvm::Module& module, const CodeGenerator::Flags& flags,
                        const std::string& file) {
  std::string command = fmt::format("llc-{} -O2 -filetype={}", LLVM_VERSION_MAJOR,
                                    emits_text(module) ? "asm" : "obj");
  if (is_pic(module)) command += " --relocation-model=pic";
  for (const std::string& flag : flags) command += " " + flag;
  return command + " " + file;
}

}  // namespace optswarm
