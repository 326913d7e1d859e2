#include "compiler/emit/guards.h"

#include <fmt/format.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/DebugInfo.h>

#include "compiler/choices/catalog.h"
#include "compiler/guards/kept.h"
#include "compiler/guards/shield.h"
#include "compiler/guards/wrapping.h"
#include "compiler/ir/compat.h"
#include "compiler/ir/extract.h"
#include "system/error.h"
#include "system/text.h"
#include "worker/session/failed_audit.h"

namespace optswarm {
namespace {

template <class List, class Unwanted>
void erase_from(List& list, const Unwanted& unwanted) {
  list.erase(std::remove_if(list.begin(), list.end(), unwanted), list.end());
}

/// C symbols that the input refers to and the baseline does not. Code that only optimising removes
/// may call what exists nowhere, as with C99's `inline` and with link-time assertions.
std::vector<std::string> vanished_imports(const llvm::Module& input, const llvm::Module& baseline) {
  const llvm::TargetLibraryInfoImpl known(triple_of(input));
  std::vector<std::string> names;
  for (const llvm::GlobalValue& global : input.global_values()) {
    const llvm::StringRef name = global.getName();
    const llvm::GlobalValue* kept = baseline.getNamedValue(name);
    llvm::LibFunc unused{};
    if (!global.isDeclarationForLinker() || (kept != nullptr && !kept->use_empty()) ||
        known.getLibFunc(name, unused))
      continue;
    if (llvm::none_of(std::array{"llvm.", "_Z", "_R", "__"},
                      [&](const char* start) { return name.starts_with(start); }) ||
        name.contains("compiletime") || name.contains("_chk")) {
      names.push_back(valid_utf8(name));
    }
  }
  return names;
}

}  // namespace

Guards::Guards(Toolchain& tools, const pb::Build& baseline)
    : tools_(tools), baseline_(parse_bitcode(baseline.bitcode(), context_)) {
  // In a context of its own, so that the names of types are as in any other build.
  Context other;
  const auto input = parse_bitcode(tools.environment.program().content(), other);
  forbidden_imports_ = vanished_imports(*input, *baseline_);
  if (!tools.guards) return;
  note_stack_use(*input, *baseline_, baseline.frames(), functions_);
  const KeptFunctions kept(*input);
  IrHasher hasher;
  for (const auto& [name, promise] : kept.in(*baseline_)) {
    const llvm::Function* function = baseline_->getFunction(name);
    if (function == nullptr) continue;
    pb::BaselineFunction& known = functions_[valid_utf8(name)];
    known.set_kept_because(promise.reason);
    known.set_digest(hasher.source_digest(*function));
    if (promise.level == Promise::kExact) exact_.push_back(function);
  }
  neighbours_ = kept.neighbours(*baseline_);
  exact_code_ = exact_code(tools.flags());
}

std::string Guards::exact_code(const CodeGenerator::Flags& flags) const {
  if (exact_.empty()) return "";
  const Extractor extractor(*baseline_);
  std::string code;
  for (const llvm::Function* function : exact_) {
    const LoneFunction alone = extractor.extract(*function);
    llvm::StripDebugInfo(*alone.module);
    alone.function->addFnAttr("nooutline");
    try {
      code += tools_.generator.compile(*alone.module, flags);
    } catch (const Error&) {
      // Its assembly needs the rest of the module, so no flag can be shown to leave it alone.
      code += fmt::format("{}", fmt::join(flags, " "));
    }
  }
  return code;
}

bool Guards::allow_flag(const std::string& flag) const {
  if (is_withdrawn_flag(flag)) return false;
  // The user's own model may have absolute addresses for a reason.
  if (flag.starts_with("-code-model=") && baseline_->getCodeModel()) return false;
  CodeGenerator::Flags flags = tools_.flags();
  flags.push_back(flag);
  return exact_code(flags) == exact_code_;
}

void Guards::trim(pb::Recipe& recipe, std::vector<std::string>& notes) const {
  const pb::Program& program = tools_.environment.program();
  const bool moves = moves_code(recipe.pipeline() + recipe.final_pipeline()) ||
                     llvm::is_contained(recipe.llc_flags(), kOutlineEverywhere);
  const Promises promises(*baseline_);
  // Later recipes were searched under these guards, and lose nothing by them.
  const bool early = recipe.version() < 2;
  for (const llvm::Function& function : *baseline_) {
    const std::string name = valid_utf8(function.getName());
    const auto known = functions_.find(name);
    if (known != functions_.end() && !known->second.kept_because().empty()) {
      if (early || !recipe.keeps_functions()) {
        notes.push_back(fmt::format("{} stays as the baseline has it, because {}", name,
                                    known->second.kept_because()));
      }
    } else if (const Promise promise = promises.of(function);
               early && moves && promise.level != Promise::kNone) {
      notes.push_back(
          fmt::format("{} is not outlined or merged, because {}", name, promise.reason));
    }
  }
  recipe.set_keeps_functions(llvm::any_of(
      functions_, [](const auto& entry) { return !entry.second.kept_because().empty(); }));
  if (early && recipe.scope() == "module" && forgets_wrapping(recipe.pipeline()))
    notes.emplace_back("slsr and its like are left out where an index may wrap");
  erase_from(*recipe.mutable_calls(), [&](const pb::CallChoice& choice) {
    return !allow_choices_for(choice.caller()) || !allow_choices_for(choice.callee());
  });
  std::set<std::string> dropped;
  erase_from(*recipe.mutable_llc_flags(), [&](const std::string& flag) {
    if (!is_offered_flag(flag) || llvm::is_contained(program.llc_flags(), flag) ||
        (!is_fixed(flag, program) && allow_flag(flag)))
      return false;
    dropped.insert(flag);
    return true;
  });
  for (pb::FunctionRecipe& function : *recipe.mutable_functions()) {
    erase_from(*function.mutable_attributes(), [&](const std::string& attribute) {
      if (!is_fixed(attribute, program)) return false;
      dropped.insert(attribute);
      return true;
    });
  }
  if (!dropped.empty()) {
    notes.push_back(fmt::format("left out for your own flags, for kept functions, or as unsafe: {}",
                                fmt::join(dropped, " ")));
  }
}

pb::Build Guards::build_within(pb::Recipe recipe, bool with_object, RecipeBuilder& builder) const {
  std::vector<std::string> notes;
  if (tools_.guards) trim(recipe, notes);
  // Each step back gives up more of the recipe; after the last, it is the baseline.
  const std::vector<std::pair<const char*, std::function<void()>>> retreats{
      {"its choices for calls",
       [&] {
         recipe.clear_calls();
         recipe.clear_final_pipeline();
       }},
      {"its passes",
       [&] {
         recipe.set_scope("module");
         recipe.clear_tweaks();
         recipe.set_pipeline(tools_.baseline);
       }},
      {"its code-generator flags",
       [&] { erase_from(*recipe.mutable_llc_flags(), is_offered_flag); }}};
  for (auto retreat = retreats.begin();; ++retreat) {
    try {
      pb::Build build = builder.build(recipe, with_object, functions_);
      build.mutable_overruled()->Add(notes.begin(), notes.end());
      return build;
    } catch (const Error& error) {
      if (retreat == retreats.end() || (dynamic_cast<const BrokenPromise*>(&error) == nullptr &&
                                        dynamic_cast<const FailedAudit*>(&error) == nullptr))
        throw;
      notes.push_back(fmt::format("{} were left out: {}", retreat->first, error.what()));
      retreat->second();
    }
  }
}

}  // namespace optswarm
