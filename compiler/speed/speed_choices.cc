#include "compiler/speed/speed_choices.h"

#include <llvm/Analysis/BlockFrequencyInfo.h>
#include <llvm/Analysis/BranchProbabilityInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>

#include "compiler/choices/catalog.h"
#include "compiler/choices/tweaks.h"
#include "compiler/emit/speed_build.h"
#include "compiler/guards/kept.h"
#include "compiler/passes/profile.h"
#include "compiler/speed/profiling.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

/// The least share of the work that makes a loop or a call worth its choices.
constexpr double kHotLoop = 0.025;
constexpr double kHotCall = 0.004;
/// What a call costs, in instructions, with what it hides from the passes.
constexpr double kCallCost = 15;
constexpr unsigned kLargestInlined = 2500;

/// The instructions that a function and its parts run: by its profile, or else by LLVM's guess for
/// one call.
struct Work {
  explicit Work(llvm::Function& function) : dominators(function), loops(dominators) {
    const llvm::BranchProbabilityInfo odds(function, loops);
    const llvm::BlockFrequencyInfo frequencies(function, odds, loops);
    const auto entries = function.getEntryCount();
    const double scale = static_cast<double>(entries ? entries->getCount() : 1) /
                         static_cast<double>(frequencies.getEntryFreq().getFrequency());
    for (const llvm::BasicBlock& block : function) {
      const double runs =
          scale * static_cast<double>(frequencies.getBlockFreq(&block).getFrequency());
      const double work = runs * static_cast<double>(block.size());
      total += work;
      for (const llvm::Loop* loop = loops.getLoopFor(&block); loop != nullptr;
           loop = loop->getParentLoop())
        of_loops[loop] += work;
      for (const llvm::Instruction& instruction : block) {
        const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
        if (callee != nullptr && callee != &function && is_searchable(*callee))
          of_calls[callee->getName().str()] += runs * kCallCost;
      }
    }
  }

  llvm::DominatorTree dominators;
  llvm::LoopInfo loops;
  double total = 0;
  llvm::DenseMap<const llvm::Loop*, double> of_loops;
  std::map<std::string, double> of_calls;
};

void note_heat(llvm::Module& module, pb::Survey& survey, double& total) {
  std::map<std::string, double> work;
  for (llvm::Function& function : module) {
    if (is_searchable(function)) total += work[function.getName().str()] = Work(function).total;
  }
  for (const auto& [name, own] : work) {
    if (own > total * 1e-4) (*survey.mutable_heat())[name] = own / total;
  }
}

class ChoiceMaker {
 public:
  ChoiceMaker(Toolchain& tools, pb::Prepared& prepared)
      : tools_(tools),
        guards_(tools, prepared.baseline().build()),
        catalog_(*prepared.mutable_catalog()),
        survey_(*prepared.mutable_survey()) {}

  void make(const Environment::Workloads& run) {
    Context context;
    const auto module = parse_bitcode(tools_.environment.program().content(), context);
    simplify_for_speed(tools_, *module, !survey_.kept().empty());
    IrHasher hasher;
    for (const llvm::Function& function : *module) {
      if (is_searchable(function) && !is_kept(function))
        digests_[function.getName().str()] = source_digest(hasher, function);
    }
    add_profile(*module, run);
    note_heat(*module, survey_, total_);
    for (llvm::Function& function : *module) {
      const std::string name = function.getName().str();
      if (digests_.contains(name) && survey_.heat().contains(name) && !function.hasOptNone())
        add_choices_in(function);
    }
    add_options();
    add_pipelines();
  }

 private:
  pb::SpeedChoice& add(const SpeedOption& option, const std::string& place, double share = 1) {
    pb::SpeedChoice& choice = *catalog_.add_speed_choices();
    choice.set_group(place + " " + std::string(option.group));
    choice.set_hope(option.hope * share);
    choice.set_spread(option.spread * share);
    choice.set_preset(option.preset);
    return choice;
  }

  pb::Tweak& add_tweak(const SpeedOption& option, const std::string& place, double share = 1) {
    pb::Tweak& tweak = *add(option, place, share).mutable_tweak();
    tweak.set_choice(std::string(option.text));
    return tweak;
  }

  void add_profile(llvm::Module& module, const Environment::Workloads& run) {
    if (llvm::is_contained(tools_.environment.options().without(), "profile")) return;
    try {
      catalog_.set_profile(take_profile(tools_, bitcode_of(module), run));
    } catch (const Error& error) {
      survey_.add_notes(valid_utf8(
          fmt::format("it is searched without a profile: {}", first_line(error.what()))));
      return;
    }
    PassRunner runner(*tools_.machine);
    use_profile(module, catalog_.profile(), runner);
    for (const auto& [name, digest] : digests_) {
      const auto entries = module.getFunction(name)->getEntryCount();
      if (entries && entries->getCount() > 0)
        *catalog_.mutable_profile() += profile_note(name, digest);
    }
    add_tweak(
        {.text = kUseProfile, .group = kUseProfile, .hope = 0.07, .spread = 0.06, .preset = true},
        "");
  }

  void add_choices_in(llvm::Function& function) {
    const std::string name = function.getName().str();
    const auto locate = [&](pb::Tweak& tweak) -> pb::Tweak& {
      tweak.set_function(name);
      tweak.set_digest(digests_[name]);
      return tweak;
    };
    const Work work(function);
    uint32_t number = 0;
    for (const llvm::Loop* loop : work.loops.getLoopsInPreorder()) {
      const double share = work.of_loops.lookup(loop) / total_;
      ++number;
      if (share < kHotLoop) continue;
      if (loop->isInnermost() && !loop->isOutermost() && suits(*loop, kDistribute)) nests_ += share;
      for (const SpeedOption& option : loop_options()) {
        if (option.text == kDistribute && catalog_.profile().empty()) continue;
        // An outer loop's choice also reaches its inner ones, so it stands for less.
        if (suits(*loop, option.text))
          locate(add_tweak(option, fmt::format("{} {}", name, number),
                           loop->isInnermost() ? share : share / 3))
              .set_loop(number);
      }
    }
    for (const auto& [callee, cost] : work.of_calls) {
      if (cost / total_ < kHotCall || !digests_.contains(callee) ||
          function.getParent()->getFunction(callee)->getInstructionCount() > kLargestInlined)
        continue;
      const SpeedOption option{.text = kInline, .group = callee, .hope = 0.05, .spread = 0.2};
      locate(add_tweak(option, name, std::min(cost / total_, 0.15))).set_callee(callee);
    }
  }

  void add_options() {
    const auto is_open = [&](const SpeedOption& option) {
      const std::string flag(option.text);
      return llvm_has_flag(flag) && !is_fixed(flag, tools_.environment.program()) &&
             (option.only_for.empty() || option.only_for == tools_.profile.name);
    };
    for (SpeedOption option : pass_options()) {
      // These two pay only in nests of plain loops, and there by far.
      const bool for_nests = option.text == kUsePolly || option.text == kInterchange;
      if (for_nests && (nests_ == 0 || catalog_.profile().empty())) continue;
      if (for_nests) option.spread += 0.12 * nests_;
      if (for_nests) option.hope += 0.06 * nests_;
      if (is_open(option)) add_tweak(option, "passes");
    }
    for (const SpeedOption& option : speed_flags()) {
      const std::string flag(option.text);
      if (is_open(option) && guards_.allow_flag(flag)) add(option, "code").set_llc_flag(flag);
    }
  }

  void add_pipelines() {
    const auto offer = [&](const char* pipeline, double hope, bool preset = false) {
      add({.text = "", .group = "pipeline", .hope = hope, .spread = 0.015, .preset = preset}, "")
          .set_pipeline(pipeline);
    };
    if (tools_.environment.program().has_link()) {
      // Its objects were optimised without a profile, and the linker's own passes redo little.
      offer("default<O3>", 0.01, /*preset=*/true);
      offer("default<O3>,lto<O3>", 0.01);
    } else {
      offer("lto-pre-link<O3>,lto<O3>", 0.005);
      offer("thinlto-pre-link<O3>,default<O3>", 0.005);
    }
    for (const pb::Action& action : catalog_.actions()) {
      if (action.extra())
        add({.text = "", .group = action.name(), .hope = 0.02, .spread = 0.03}, "extra")
            .set_last_passes(action.pipeline());
    }
  }

  Toolchain& tools_;
  const Guards guards_;
  pb::Catalog& catalog_;
  pb::Survey& survey_;
  /// Of the functions that may be tweaked, before the profile changes them.
  std::map<std::string, std::string> digests_;
  double total_ = 1;
  /// The share of the work that is in nests of loops without calls.
  double nests_ = 0;
};

}  // namespace

void find_heat(Toolchain& tools, const Environment::Workloads& run, pb::Prepared& prepared) {
  const std::string& bitcode = prepared.baseline().build().bitcode();
  const std::string profile = take_profile(tools, bitcode, run);
  Context context;
  const auto module = parse_bitcode(bitcode, context);
  PassRunner runner(*tools.machine);
  use_profile(*module, profile, runner);
  double total = 1;
  note_heat(*module, *prepared.mutable_survey(), total);
}

void add_speed_choices(Toolchain& tools, const Environment::Workloads& run,
                       pb::Prepared& prepared) {
  ChoiceMaker(tools, prepared).make(run);
}

void spell_speed_choices(const pb::ModulePlan& plan, const pb::Catalog& catalog,
                         pb::Recipe& recipe) {
  std::string last;
  for (const uint32_t index : plan.speed_choices()) {
    const pb::SpeedChoice& choice = catalog.speed_choices(static_cast<int>(index));
    if (choice.has_tweak()) *recipe.add_tweaks() = choice.tweak();
    if (choice.tweak().choice() == kUseProfile) recipe.set_profile(catalog.profile());
    if (choice.has_pipeline()) recipe.set_pipeline(choice.pipeline());
    if (choice.has_last_passes()) last += "," + choice.last_passes();
    if (choice.has_llc_flag()) recipe.add_llc_flags(choice.llc_flag());
  }
  *recipe.mutable_pipeline() += last;
  if (!needs_run_loops(recipe) || plan.speed_choices().empty()) return;
  recipe.set_profile(catalog.profile());
  if (recipe.tweaks().empty()) recipe.add_tweaks()->set_choice(std::string(kRunLoopsOnly));
}

}  // namespace optswarm
