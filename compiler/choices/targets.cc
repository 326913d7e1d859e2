#include "compiler/choices/targets.h"

#include <algorithm>

#include "compiler/choices/tweaks.h"
#include "compiler/ir/features.h"
#include "compiler/passes/touches.h"
#include "machine/arch/attributes.h"

namespace optswarm {
namespace {

using namespace knobs;
using llvm::Triple;
using Knobs = std::vector<Knob>;

/// The profile of Cortex-M0, M0+ and M23.
constexpr std::string_view kThumb1 = "thumb1";

Knobs operator+(Knobs first, const Knobs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The same knobs, of which only those about these subjects are set at first.
Knobs starting_with(Knobs all, std::initializer_list<std::string_view> subjects) {
  for (Knob& knob : all) knob.preset = llvm::is_contained(subjects, knob.subject);
  return all;
}

/// Flags are tried in this order, so the likeliest come first. A flag that turns an IR pass off
/// leaves it to each function's pipeline. -enable-ipra is no choice: it trusts that a call through
/// the PLT spares registers that the dynamic linker may use.
std::vector<TargetProfile> make_profiles() {
  const Knob no_minsize = attribute("-minsize").changing_frames();
  const Knob no_tables = attribute("no-jump-tables=true").needing(kBranch);
  const Knobs cpu_attributes{no_minsize, no_tables,
                             attribute("disable-tail-calls=true").needing(kCall)};
  const Knobs cpu_flags{flag("-disable-machine-licm"),
                        flag("-disable-phi-elim-edge-splitting"),
                        flag("-disable-block-placement"),
                        flag("-disable-machine-cse"),
                        flag("-disable-machine-sink"),
                        flag("-disable-constant-hoisting"),
                        flag("-greedy-reverse-local-assignment"),
                        flag("-misched-prera-direction=topdown").in_group("scheduler"),
                        flag("-enable-misched=false").in_group("scheduler"),
                        flag("-split-spill-mode=size"),
                        flag("-disable-early-taildup"),
                        flag("-machine-sink-split=false"),
                        flag("-jump-is-expensive"),
                        flag("-enable-shrink-wrap=false"),
                        flag("-tail-merge-size=2"),
                        flag("-twoaddr-reschedule=false"),
                        flag("-disable-preheader-prot")};
  const Knobs lsr{flag("-disable-lsr")};
  const Knobs placement{flag("-apply-ext-tsp-for-size").set_at_first()};
  const Knobs outliner{flag(kOutlineEverywhere).outlining(),
                       flag("-outliner-benefit-threshold=3").in_group("threshold").outlining()};
  // From bench/mine.py. Each leaves out a pass that -O0 does without, or moves a heuristic's
  // threshold, and is read anew for each function.
  const auto for_any = [&](bool few_registers) {
    return Knobs{
        skip("loop-reduce").needing(kLoop),
        skip("early-machinelicm").needing(kLoop).set_at_first().changing_frames(),
        option("apply-ext-tsp-for-size=true").needing(kBranch).set_at_first().in_group("placement"),
        skip("machine-sink").needing(kBranch),
        option("aggressive-machine-cse=true").in_group("cse").set_at_first(few_registers),
        option("use-mbpi=false").needing(kBranch),
        skip("codegenprepare"),
        option("greedy-reverse-local-assignment=true"),
        option("grow-region-complexity-budget=0").needing(kBranch).set_at_first(few_registers),
        option("disable-phi-elim-edge-splitting=true").needing(kBranch).set_at_first(few_registers),
        skip("machine-cse").in_group("cse"),
        skip("block-placement").needing(kBranch).in_group("placement"),
        option("machine-sink-split=false").needing(kBranch),
        option("huge-size-for-split=0").needing(kLoop),
        option("csuses-threshold=0"),
        option("join-splitedges=true").needing(kBranch),
        option("sink-insts-to-avoid-spills=true").needing(kLoop),
        skip("peephole-opt")};
  };
  const Knobs touches{
      own_pass(kOrderFrame, "touches").needing(kAlloca).set_at_first(),
      own_pass(kAlignFrame, "touches").needing(kAlloca).set_at_first().changing_frames(),
      own_pass(kGatherConstants, "touches").needing(kBranch).set_at_first()};
  const Knobs own_passes =
      touches + Knobs{own_pass(machine::kOrderBlocks, "blocks").needing(kBranch).set_at_first(),
                      own_pass(machine::kChooseRegisters, "registers").set_at_first()};
  const Knob outline = own_pass(machine::kOutline, "sharing").outlining();
  const Knob alike = own_pass(machine::kMakeAlike, "likeness");
  const Knob rewrite = own_pass(machine::kRewrite, "rules");
  const Knob join = own_pass(machine::kJoinUnwinding, "unwinding");
  const Knob order = own_pass(machine::kOrderFunctions, "order");
  // Splitting a function would part a kernel from its barriers; control flow must stay structured.
  const std::vector<std::string_view> not_on_gpus{"iroutliner", "hotcoldsplit", "partial-inliner",
                                                  "mergefunc", "dfa-jump-threading"};
  const Knobs arm_attributes =
      Knobs{skip("post-RA-sched")} + for_any(true) +
      Knobs{option(kPromoteConstants).set_at_first(), option("enable-misched=true"),
            option("lsr-insns-cost=true").needing(kLoop), option("disable-shifter-op=true")};
  const TargetProfile arm{
      .name = "arm",
      .architectures = {Triple::thumb, Triple::arm, Triple::thumbeb, Triple::armeb},
      .needs_cpu_flag = true,
      .attributes = cpu_attributes,
      .flags = Knobs{flag(kPromoteAllConstants).set_at_first()} + lsr + cpu_flags + placement +
               outliner + Knobs{flag("-disable-post-ra")},
      .link_attributes = arm_attributes + own_passes,
      .link_steps = {order, outline, alike, rewrite,
                     own_pass(machine::kShareLiterals, "literals")}};
  // With eight registers, what keeps values for later mostly spills them. The presets here and for
  // AArch64 are those that saved most over bench/mine.py's programs and Ubertooth's firmware.
  TargetProfile thumb1 = arm;
  thumb1.name = kThumb1;
  thumb1.link_attributes =
      starting_with(
          arm_attributes + Knobs{option("pre-RA-sched=source"), skip("consthoist"),
                                 option("min-jump-table-entries=8").needing(kBranch),
                                 option("consthoist-gep=true"), option("twoaddr-reschedule=false")},
          {"apply-ext-tsp-for-size=true", "loop-reduce", "disable-phi-elim-edge-splitting=true",
           "csuses-threshold=0", "min-jump-table-entries=8", kPromoteConstants}) +
      own_passes;
  return {
      {.name = "x86",
       .architectures = {Triple::x86_64, Triple::x86},
       // With a frame pointer, pushes and pops need no unwind entries.
       .attributes = Knobs{attribute("frame-pointer=all").set_at_first(),
                           attribute("tune-cpu=btver2").in_group("tuning")} +
                     cpu_attributes +
                     Knobs{attribute("tune-cpu=znver3").in_group("tuning"),
                           attribute("tune-cpu=atom").in_group("tuning")},
       .flags = cpu_flags + Knobs{flag("-disable-lsr").set_at_first()} + placement +
                Knobs{flag("-x86-br-merging-base-cost=-1")},
       .link_attributes = Knobs{skip("x86-fixup-leas").set_at_first(), skip("machine-scheduler")} +
                          for_any(false) +
                          Knobs{option("x86-br-merging-base-cost=-1").needing(kBranch)} +
                          own_passes,
       .link_steps = {own_pass(machine::kShareFrames, "sharing").outlining(), outline, alike,
                      join}},
      {.name = "aarch64",
       .architectures = {Triple::aarch64, Triple::aarch64_be},
       .attributes = cpu_attributes,
       .flags = lsr + cpu_flags + placement + outliner + Knobs{flag(kTinyModel).outlining()},
       .link_attributes =
           starting_with(
               for_any(false) + Knobs{option("consthoist-gep=true"), skip("machine-scheduler"),
                                      option("lsr-drop-solution=true").needing(kLoop)},
               {"early-machinelicm", "apply-ext-tsp-for-size=true", "consthoist-gep=true",
                "loop-reduce", "machine-scheduler", "aggressive-machine-cse=true",
                "grow-region-complexity-budget=0"}) +
           own_passes,
       .link_steps = {outline, alike, join}},
      arm,
      thumb1,
      {.name = "riscv",
       .architectures = {Triple::riscv32, Triple::riscv64},
       .attributes = cpu_attributes,
       .flags = lsr + cpu_flags + placement + outliner,
       .link_attributes = Knobs{feature("save-restore", "__riscv_save_12").set_at_first(),
                                skip("machine-scheduler").set_at_first()} +
                          for_any(true) + Knobs{option("lsr-drop-solution=true").needing(kLoop)} +
                          own_passes,
       .link_steps = {order, outline, alike, rewrite}},
      {.name = "wasm",
       .architectures = {Triple::wasm32, Triple::wasm64},
       .attributes = {no_minsize, no_tables},
       .flags = {flag("-disable-lsr"), flag("-disable-machine-licm"), flag("-disable-machine-cse"),
                 flag("-disable-machine-sink"), flag("-disable-cgp"),
                 flag("-disable-early-taildup"), flag("-jump-is-expensive"),
                 flag("-machine-sink-split=false"), flag("-disable-phi-elim-edge-splitting")}},
      {.name = "nvptx",
       .architectures = {Triple::nvptx64, Triple::nvptx},
       .default_cpu = "sm_75",
       .needs_cpu_flag = true,
       // Without a CUDA toolkit, clang takes a PTX version too old for that CPU. The higher holds.
       .compiler_flags = {"-nogpulib", "-Xclang", "-target-feature", "-Xclang", "+ptx80"},
       .measure = TargetProfile::Measure::kPtxInstructions,
       .passes = {"infer-address-spaces", "nvvm-intr-range", "nvptx-copy-byval-args"},
       .without = not_on_gpus,
       .flags = {flag("-disable-lsr"), flag("-disable-machine-sink")}},
      {.name = "amdgpu",
       .architectures = {Triple::amdgcn},
       .default_cpu = "gfx90a",
       .needs_cpu_flag = true,
       .compiler_flags = {"-nogpulib"},
       .passes = {"infer-address-spaces", "amdgpu-promote-alloca-to-vector",
                  "amdgpu-promote-kernel-arguments", "amdgpu-lower-kernel-attributes"},
       .without = not_on_gpus,
       .flags = {flag("-disable-lsr"), flag("-disable-machine-licm"),
                 flag("-disable-machine-sink")}},
      {.name = "generic", .architectures = {}, .needs_cpu_flag = true, .attributes = {no_minsize}},
  };
}

const std::vector<TargetProfile>& profiles() {
  static const std::vector<TargetProfile> all = make_profiles();
  return all;
}

}  // namespace

const TargetProfile& profile_for(const Triple& triple) {
  const bool is_thumb1 = triple.getSubArch() == Triple::ARMSubArch_v6m ||
                         triple.getSubArch() == Triple::ARMSubArch_v8m_baseline;
  for (const TargetProfile& profile : profiles()) {
    if (llvm::is_contained(profile.architectures, triple.getArch()) &&
        (profile.name == kThumb1) == is_thumb1)
      return profile;
  }
  return profiles().back();
}

const Knob* find_knob(std::string_view text) {
  for (const TargetProfile& profile : profiles()) {
    for (const Knob& knob :
         llvm::concat<const Knob>(profile.attributes, profile.flags, profile.link_attributes)) {
      if (knob.text == text) return &knob;
    }
  }
  return nullptr;
}

// Outlining what was outlined before gives wrong code on Thumb: Duktape then crashes.
bool is_withdrawn_flag(std::string_view flag) { return flag == "-machine-outliner-reruns=2"; }

bool is_offered_flag(std::string_view flag) {
  const Knob* knob = find_knob(flag);
  return is_withdrawn_flag(flag) ||
         std::ranges::count(speed_flags(), flag, &SpeedOption::text) != 0 ||
         (knob != nullptr && knob->kind == Knob::Kind::kFlag);
}

}  // namespace optswarm
