#include "compiler/passes/pass_runner.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Passes/StandardInstrumentations.h>
#include <llvm/Transforms/Instrumentation/CGProfile.h>

#include "compiler/guards/ask_for.h"
#include "compiler/ir/compat.h"
#include "compiler/ir/modules.h"
#include "compiler/passes/nudges.h"
#include "compiler/passes/run_loops.h"
#include "compiler/passes/tables.h"
#include "system/error.h"
#include "system/text.h"

namespace polly {
/// Null where LLVM was built without Polly. Debian installs no header for it.
[[gnu::weak]] void registerPollyPasses(llvm::PassBuilder& builder);
}  // namespace polly

namespace optswarm {

struct PassRunner::Managers {
  Managers(llvm::TargetMachine& target, bool with_polly)
      : builder(&target, {}, std::nullopt, &callbacks) {
    optnone.registerCallbacks(callbacks);
    hold_to_run_loops(builder, callbacks, with_polly ? polly::registerPollyPasses : nullptr);
    builder.registerPipelineParsingCallback([](llvm::StringRef name,
                                               llvm::ModulePassManager& passes,
                                               llvm::ArrayRef<llvm::PassBuilder::PipelineElement>) {
      const std::optional<AskFor> ours = AskFor::named(name);
      if (ours) passes.addPass(AskFor(*ours));
      if (name == kShrinkTables) passes.addPass(ShrinkTables());
      return ours.has_value() || name == kShrinkTables;
    });
    builder.registerPipelineParsingCallback([](llvm::StringRef name,
                                               llvm::FunctionPassManager& passes,
                                               llvm::ArrayRef<llvm::PassBuilder::PipelineElement>) {
      const std::optional<Nudge> nudge = Nudge::named(name);
      if (nudge) passes.addPass(Nudge(*nudge));
      return nudge.has_value();
    });
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);
  }

  template <class Passes>
  Passes parse(const std::string& pipeline) {
    Passes passes;
    if (llvm::Error error = builder.parsePassPipeline(passes, pipeline)) {
      refuse("{}", trim(toString(std::move(error))));
    }
    return passes;
  }

  llvm::PassInstrumentationCallbacks callbacks;
  llvm::OptNoneInstrumentation optnone{/*DebugLogging=*/false};
  llvm::PassBuilder builder;
  // In this order, because each one's results point into the one before.
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
};

PassRunner::PassRunner(llvm::TargetMachine& machine, bool polly)
    : managers_(std::make_unique<Managers>(machine, polly)) {}

void PassRunner::run(llvm::ModulePassManager& passes, llvm::Module& module) {
  passes.run(module, managers_->modules);
}

PassRunner::~PassRunner() = default;

void PassRunner::count_calls_anew() {
  managers_->callbacks.registerBeforeNonSkippedPassCallback(
      [](llvm::StringRef pass, const llvm::Any& unit) {
        if (pass == llvm::CGProfilePass::name())
          forget_call_counts(*const_cast<llvm::Module*>(llvm::any_cast<const llvm::Module*>(unit)));
      });
}

bool PassRunner::run(const std::string& pipeline, llvm::Module& module) {
  if (pipeline.empty()) return false;
  auto passes = managers_->parse<llvm::ModulePassManager>(pipeline);
  return !passes.run(module, managers_->modules).areAllPreserved();
}

void PassRunner::run(const std::string& pipeline, llvm::ArrayRef<llvm::Function*> functions,
                     llvm::function_ref<void(llvm::Function&)> before,
                     llvm::function_ref<void(llvm::Function&, bool)> after) {
  if (functions.empty()) return;
  llvm::Module& module = *functions.front()->getParent();
  auto passes = managers_->parse<llvm::FunctionPassManager>(pipeline);
  // Only through this proxy does a later module pass invalidate the functions' analyses.
  managers_->modules.getResult<llvm::FunctionAnalysisManagerModuleProxy>(module);
  llvm::PreservedAnalyses kept = llvm::PreservedAnalyses::all();
  for (llvm::Function* function : functions) {
    before(*function);
    llvm::PreservedAnalyses preserved = passes.run(*function, managers_->functions);
    after(*function, !preserved.areAllPreserved());
    kept.intersect(std::move(preserved));
  }
  kept.preserveSet<llvm::AllAnalysesOn<llvm::Function>>();
  kept.preserve<llvm::FunctionAnalysisManagerModuleProxy>();
  managers_->modules.invalidate(module, kept);
}

void PassRunner::run_alone(const std::string& pipeline, llvm::Function& function) {
  managers_->parse<llvm::FunctionPassManager>(pipeline).run(function, managers_->functions);
  managers_->loops.clear();
  managers_->functions.clear();
}

void PassRunner::forget() {
  managers_->loops.clear();
  managers_->functions.clear();
  managers_->components.clear();
  managers_->modules.clear();
}

std::optional<std::string> PassRunner::objection(const std::string& pipeline, Level level) {
  try {
    if (level == Level::kModule) {
      managers_->parse<llvm::ModulePassManager>(pipeline);
    } else {
      managers_->parse<llvm::FunctionPassManager>(pipeline);
    }
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

std::string PassRunner::expand(const std::string& pipeline) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  managers_->parse<llvm::ModulePassManager>(pipeline).printPipeline(
      stream, [&](llvm::StringRef type) {
        const llvm::StringRef name = managers_->callbacks.getPassNameForClassName(type);
        return name.empty() ? type : name;
      });
  return text;
}

std::string PassRunner::pass_listing() {
  std::string text;
  llvm::raw_string_ostream stream(text);
  managers_->builder.printPassNames(stream);
  return text;
}

std::string opt_command(const std::string& pipeline) {
  return fmt::format("opt-{} -passes={} input.bc -disable-output", LLVM_VERSION_MAJOR,
                     shell_quote(pipeline));
}

}  // namespace optswarm
