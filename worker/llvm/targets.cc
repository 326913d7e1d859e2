#include "worker/llvm/targets.h"

#include <fmt/format.h>
#include <llvm/CodeGen/CommandFlags.h>
#include <llvm/InitializePasses.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <set>

#include "system/error.h"
#include "worker/llvm/compat.h"
#include "worker/llvm/features.h"
#include "worker/llvm/tweaks.h"
#include "worker/machine/late_passes.h"

namespace optswarm {
namespace {

using llvm::Triple;
using Knobs = std::vector<TargetProfile::Knob>;

Knobs operator+(Knobs first, const Knobs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Flags are tried in this order, so the likeliest come first. A flag that turns an IR pass off
/// leaves it to each function's pipeline. -enable-ipra is no choice: it trusts that a call through
/// the PLT spares registers that the dynamic linker may use.
std::vector<TargetProfile> make_profiles() {
  const TargetProfile::Knob no_tables{.text = "no-jump-tables=true", .features = kBranch};
  const Knobs cpu_attributes{
      {"-minsize"}, no_tables, {.text = "disable-tail-calls=true", .features = kCall}};
  const Knobs cpu_flags{{"-disable-machine-licm"},
                        {"-disable-phi-elim-edge-splitting"},
                        {"-disable-block-placement"},
                        {"-disable-machine-cse"},
                        {"-disable-machine-sink"},
                        {"-disable-constant-hoisting"},
                        {"-greedy-reverse-local-assignment"},
                        {"-misched-prera-direction=topdown", "scheduler"},
                        {"-enable-misched=false", "scheduler"},
                        {"-split-spill-mode=size"},
                        {"-disable-early-taildup"},
                        {"-machine-sink-split=false"},
                        {"-jump-is-expensive"},
                        {"-enable-shrink-wrap=false"},
                        {"-tail-merge-size=2"},
                        {"-twoaddr-reschedule=false"},
                        {"-disable-preheader-prot"}};
  const Knobs lsr{{"-disable-lsr"}};
  const Knobs placement{{"-apply-ext-tsp-for-size", "", true}};
  const Knobs outliner{{kOutlineEverywhere, "", false, true},
                       {"-outliner-benefit-threshold=3", "threshold", false, true}};
  // From bench/mine.py. Each leaves out a pass that -O0 does without, or moves a heuristic's
  // threshold, and is read anew for each function.
  const auto in_loops = [](std::string_view text, bool preset = false) {
    return TargetProfile::Knob{.text = text, .preset = preset, .features = kLoop};
  };
  const auto at_branches = [](std::string_view text, bool preset = false,
                              std::string_view group = "") {
    return TargetProfile::Knob{.text = text, .group = group, .preset = preset, .features = kBranch};
  };
  const auto for_any = [&](bool few_registers) {
    return Knobs{in_loops("optswarm-skip-loop-reduce"),
                 in_loops("optswarm-skip-early-machinelicm", true),
                 at_branches("optswarm-set-apply-ext-tsp-for-size=true", true, "placement"),
                 at_branches("optswarm-skip-machine-sink"),
                 {"optswarm-set-aggressive-machine-cse=true", "cse", few_registers},
                 at_branches("optswarm-set-use-mbpi=false"),
                 {"optswarm-skip-codegenprepare"},
                 {"optswarm-set-greedy-reverse-local-assignment=true"},
                 at_branches("optswarm-set-grow-region-complexity-budget=0", few_registers),
                 at_branches("optswarm-set-disable-phi-elim-edge-splitting=true", few_registers),
                 {"optswarm-skip-machine-cse", "cse"},
                 at_branches("optswarm-skip-block-placement", false, "placement"),
                 at_branches("optswarm-set-machine-sink-split=false"),
                 in_loops("optswarm-set-huge-size-for-split=0"),
                 {"optswarm-set-csuses-threshold=0"},
                 at_branches("optswarm-set-join-splitedges=true"),
                 in_loops("optswarm-set-sink-insts-to-avoid-spills=true"),
                 {"optswarm-skip-peephole-opt"}};
  };
  const Knobs own_passes{
      {.text = machine::kOrderBlocks, .preset = true, .features = kBranch, .part = "blocks"},
      {.text = machine::kChooseRegisters, .preset = true, .part = "registers"}};
  const TargetProfile::Knob outline{.text = machine::kOutline, .part = "sharing"};
  const TargetProfile::Knob order{.text = machine::kOrderFunctions, .part = "order"};
  // Splitting a function would part a kernel from its barriers; control flow must stay structured.
  const std::vector<std::string_view> not_on_gpus{"iroutliner", "hotcoldsplit", "partial-inliner",
                                                  "mergefunc", "dfa-jump-threading"};
  return {
      {.name = "x86",
       .architectures = {Triple::x86_64, Triple::x86},
       // With a frame pointer, pushes and pops need no unwind entries.
       .attributes = Knobs{{"frame-pointer=all", "", true}, {"tune-cpu=btver2", "tuning"}} +
                     cpu_attributes +
                     Knobs{{"tune-cpu=znver3", "tuning"}, {"tune-cpu=atom", "tuning"}},
       .flags = cpu_flags + Knobs{{"-disable-lsr", "", true}} + placement +
                Knobs{{"-x86-br-merging-base-cost=-1"}},
       .link_attributes =
           Knobs{{"optswarm-skip-x86-fixup-leas", "", true}, {"optswarm-skip-machine-scheduler"}} +
           for_any(false) + Knobs{at_branches("optswarm-set-x86-br-merging-base-cost=-1")} +
           own_passes,
       .link_steps = {{.text = machine::kShareFrames, .part = "sharing"}, outline}},
      {.name = "aarch64",
       .architectures = {Triple::aarch64, Triple::aarch64_be},
       .attributes = cpu_attributes,
       .flags = lsr + cpu_flags + placement + outliner,
       .link_attributes = for_any(false)},
      {.name = "arm",
       .architectures = {Triple::thumb, Triple::arm, Triple::thumbeb, Triple::armeb},
       .needs_cpu_flag = true,
       .attributes = cpu_attributes,
       .flags = Knobs{{kPromoteAllConstants, "", true}} + lsr + cpu_flags + placement + outliner +
                Knobs{{"-disable-post-ra"}},
       .link_attributes = Knobs{{"optswarm-skip-post-RA-sched"}} + for_any(true) +
                          Knobs{{kPromoteConstants, "", true},
                                {"optswarm-set-enable-misched=true"},
                                in_loops("optswarm-set-lsr-insns-cost=true"),
                                {"optswarm-set-disable-shifter-op=true"}} +
                          own_passes,
       .link_steps = {order, outline}},
      {.name = "riscv",
       .architectures = {Triple::riscv32, Triple::riscv64},
       .attributes = cpu_attributes,
       .flags = lsr + cpu_flags + placement + outliner,
       .link_attributes = Knobs{{"optswarm-use-save-restore", "", true, false, "__riscv_save_12"},
                                {"optswarm-skip-machine-scheduler", "", true}} +
                          for_any(true) + Knobs{in_loops("optswarm-set-lsr-drop-solution=true")} +
                          own_passes,
       .link_steps = {order, outline}},
      {.name = "wasm",
       .architectures = {Triple::wasm32, Triple::wasm64},
       .attributes = {{"-minsize"}, no_tables},
       .flags = {{"-disable-lsr"},
                 {"-disable-machine-licm"},
                 {"-disable-machine-cse"},
                 {"-disable-machine-sink"},
                 {"-disable-cgp"},
                 {"-disable-early-taildup"},
                 {"-jump-is-expensive"},
                 {"-machine-sink-split=false"},
                 {"-disable-phi-elim-edge-splitting"}}},
      {.name = "nvptx",
       .architectures = {Triple::nvptx64, Triple::nvptx},
       .default_cpu = "sm_75",
       .needs_cpu_flag = true,
       // Without a CUDA toolkit, clang takes a PTX version too old for that CPU. The higher holds.
       .compiler_flags = {"-nogpulib", "-Xclang", "-target-feature", "-Xclang", "+ptx80"},
       .measure = TargetProfile::Measure::kPtxInstructions,
       .passes = {"infer-address-spaces", "nvvm-intr-range", "nvptx-copy-byval-args"},
       .without = not_on_gpus,
       .flags = {{"-disable-lsr"}, {"-disable-machine-sink"}}},
      {.name = "amdgpu",
       .architectures = {Triple::amdgcn},
       .default_cpu = "gfx90a",
       .needs_cpu_flag = true,
       .compiler_flags = {"-nogpulib"},
       .passes = {"infer-address-spaces", "amdgpu-promote-alloca-to-vector",
                  "amdgpu-promote-kernel-arguments", "amdgpu-lower-kernel-attributes"},
       .without = not_on_gpus,
       .flags = {{"-disable-lsr"}, {"-disable-machine-licm"}, {"-disable-machine-sink"}}},
      {.name = "generic",
       .architectures = {},
       .needs_cpu_flag = true,
       .attributes = {{"-minsize"}}},
  };
}

const std::vector<TargetProfile>& profiles() {
  static const std::vector<TargetProfile> all = make_profiles();
  return all;
}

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

const TargetProfile& profile_for(const Triple& triple) {
  for (const TargetProfile& profile : profiles()) {
    if (llvm::is_contained(profile.architectures, triple.getArch())) return profile;
  }
  return profiles().back();
}

// Outlining what was outlined before gives wrong code on Thumb: Duktape then crashes.
bool is_withdrawn_flag(std::string_view flag) { return flag == "-machine-outliner-reruns=2"; }

bool is_offered_flag(std::string_view flag) {
  return is_withdrawn_flag(flag) ||
         std::ranges::count(speed_flags(), flag, &SpeedOption::text) != 0 ||
         std::ranges::any_of(profiles(), [&](const TargetProfile& profile) {
           return std::ranges::find(profile.flags, flag, &TargetProfile::Knob::text) !=
                  profile.flags.end();
         });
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
