#include "worker/llvm/llvm_backend.h"

#include <fmt/format.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Demangle/Demangle.h>

#include "system/error.h"
#include "system/text.h"
#include "worker/llvm/catalog.h"
#include "worker/llvm/clang.h"
#include "worker/llvm/compat.h"
#include "worker/llvm/llvm_lab.h"
#include "worker/llvm/llvm_session.h"
#include "worker/llvm/loader.h"
#include "worker/llvm/object_size.h"
#include "worker/llvm/recipe_build.h"

namespace optswarm {
namespace {

constexpr size_t kCopiesPerContext = 32;
constexpr const char* kCompiler = "LLVM " LLVM_VERSION_STRING;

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

class LlvmEnvironment final : public Environment {
 public:
  LlvmEnvironment(Subject subject, Monitor& monitor)
      : Environment(std::move(subject)), tools_(*this, monitor), builder_(tools_) {}

  std::unique_ptr<CompilationSession> start() override {
    if (origin_ && origin_->copies >= kCopiesPerContext) origin_.reset();
    return std::make_unique<LlvmSession>(tools_, memory_, origin(), *origin()->input);
  }

  [[nodiscard]] std::string guide() const override {
    return options().objective() == "size" ? "size_estimate" : "instructions";
  }

  pb::Recipe recipe(const pb::Candidate& candidate) override {
    pb::Recipe recipe = Environment::recipe(candidate);
    recipe.set_compiler(kCompiler);
    const pb::ModulePlan& plan = candidate.module();
    auto chosen = plan.flags();
    chosen.MergeFrom(plan.whole_module_flags());
    for (const std::string& flag : tools_.flags(chosen)) recipe.add_llc_flags(flag);
    // `opt` takes no empty pipeline.
    if (recipe.pipeline().empty()) recipe.set_pipeline("no-op-module");
    if (!candidate.function_scope()) return recipe;

    recipe.add_attributes("minsize");
    if (merges_exits(options())) recipe.add_attributes(std::string(kHideNoreturn));
    *recipe.mutable_calls() = plan.calls();
    recipe.set_final_pipeline(joined(plan.tail(), &pb::Action::pipeline));
    for (const pb::FunctionPlan& function : candidate.functions()) {
      pb::FunctionRecipe& entry = *recipe.add_functions();
      entry.set_name(function.name());
      if (const llvm::Function* source = origin()->input->getFunction(function.name())) {
        entry.set_digest(source_digest(origin()->hasher, *source));
      }
      entry.set_pipeline(joined(function.genome().actions(), &pb::Action::function_pipeline));
      for (const uint32_t attribute : function.genome().attributes()) {
        entry.add_attributes(catalog().attributes(static_cast<int>(attribute)).text());
      }
    }
    return recipe;
  }

  pb::Build build(const pb::Recipe& recipe, bool with_object) override {
    return builder_.build(recipe, with_object);
  }

  pb::Prepared prepare() override {
    pb::Prepared prepared = Environment::prepare();
    pb::Verdict& baseline = *prepared.mutable_baseline();
    if (!program().compiler_pipeline().empty()) prefer_compiler(baseline);
    Context context;
    for (const std::string& name :
         vanished_imports(*origin()->input, *parse_bitcode(baseline.build().bitcode(), context))) {
      prepared.mutable_catalog()->add_forbidden_imports(name);
    }
    pb::Survey& survey = *prepared.mutable_survey();
    survey.set_has_function_scope(options().objective() != "runtime");
    if (options().scope() != "module") {
      for (pb::CallEdge& edge : free_calls(*origin()->input, *tools_.machine))
        *survey.add_calls() = std::move(edge);
    }
    return prepared;
  }

  FunctionLab* function_lab() override {
    if (!lab_) lab_ = std::make_unique<LlvmLab>(tools_);
    return lab_.get();
  }

  void link(const std::string& object, const std::string& executable) override {
    std::error_code unused;
    link_program(object, {program().link_flags().begin(), program().link_flags().end()}, executable,
                 fs::is_directory(options().directory(), unused) ? options().directory() : "");
  }

 private:
  const std::shared_ptr<SessionOrigin>& origin() {
    if (!origin_) {
      auto fresh = std::make_shared<SessionOrigin>();
      fresh->context.llvm().setDiscardValueNames(tools_.searches);
      fresh->input = parse_bitcode(program().content(), fresh->context);
      origin_ = std::move(fresh);
    }
    return origin_;
  }

  template <class Field>
  std::string joined(const google::protobuf::RepeatedField<uint32_t>& actions, Field field) const {
    std::string text;
    for (const uint32_t index : actions)
      text += (text.empty() ? "" : ",") + (tools_.action(index).*field)();
    return text;
  }

  /// Makes clang's own result the baseline where it is the better one.
  void prefer_compiler(pb::Verdict& baseline) {
    const pb::Build& own = program().compiler_build();
    pb::Build target;
    if (options().objective() == "instructions") {
      target = builder_.finish(own.bitcode(), tools_.flags(), /*with_object=*/false);
    } else if (options().objective() == "size") {
      target.set_score(measure_object(own.object(), tools_.profile).total);
    }
    if (options().objective() != "runtime" && target.score() >= baseline.build().score()) return;
    if (PassRunner(*tools_.machine)
            .objection(program().compiler_pipeline(), PassRunner::Level::kModule)) {
      if (options().objective() == "runtime") return;
    } else {
      baseline.mutable_recipe()->set_pipeline(program().compiler_pipeline());
      *baseline.mutable_build() = build(baseline.recipe(), /*with_object=*/true);
    }
    if (options().objective() == "runtime" || baseline.build().score() <= target.score()) return;
    // The stock tools fall short of clang here, so the baseline is clang's very output.
    if (options().objective() == "instructions") {
      *baseline.mutable_build() =
          builder_.finish(own.bitcode(), tools_.flags(), /*with_object=*/true);
    } else {
      baseline.mutable_build()->set_object(own.object());
      baseline.mutable_build()->set_score(target.score());
    }
    baseline.mutable_recipe()->set_compilers_own(true);
  }

  Toolchain tools_;
  RecipeBuilder builder_;
  SessionMemory memory_;
  std::shared_ptr<SessionOrigin> origin_;
  std::unique_ptr<LlvmLab> lab_;
};

class LlvmBackend final : public Backend {
 public:
  pb::LoadedProgram load(const pb::Source& source) override { return load_program(source); }

  pb::Catalog catalog(const pb::Program& program, const pb::SearchOptions& options) override {
    const llvm::Triple triple = checked_triple(program.target(), "");
    const auto machine = make_machine(triple, llvm::CodeGenOptLevel::None);
    PassRunner runner(*machine);
    return make_catalog(runner, profile_for(triple), options);
  }

  std::vector<pb::ObservationSpace> observation_spaces() override { return LlvmSession::spaces(); }

  std::unique_ptr<Environment> open(Subject subject, Monitor& monitor) override {
    return std::make_unique<LlvmEnvironment>(std::move(subject), monitor);
  }
};

std::string llc_command_for(std::string_view bitcode, const pb::Recipe& recipe,
                            const std::string& file) {
  Context context;
  auto module = llvm::getLazyBitcodeModule({bitcode, "best.bc"}, context.llvm());
  if (!module) fail("cannot read the result's bitcode: {}", toString(module.takeError()));
  return llc_command(**module, {recipe.llc_flags().begin(), recipe.llc_flags().end()}, file);
}

}  // namespace

BackendInfo llvm_backend() {
  return {.compiler = kCompiler,
          .objectives = {"size", "instructions", "runtime"},
          .extensions = input_extensions(),
          .make = [] { return std::make_unique<LlvmBackend>(); },
          .demangle = [](const std::string& symbol) { return llvm::demangle(symbol); },
          .compile_command = llc_command_for};
}

int llvm_major() { return LLVM_VERSION_MAJOR; }

std::string matching_clang() { return llvm_tool("clang"); }

bool is_searched_flag(const std::string& flag) { return is_offered_flag(flag); }

std::string disassemble(std::string_view bitcode) {
  Context context;
  return text_of(*parse_bitcode(bitcode, context));
}

int64_t object_score(std::string_view object, const std::string& target) {
  return measure_object(object, profile_for(llvm::Triple(target))).total;
}

}  // namespace optswarm
