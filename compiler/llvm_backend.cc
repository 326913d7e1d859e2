#include "compiler/llvm_backend.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Demangle/Demangle.h>

#include "compiler/checks/comparing.h"
#include "compiler/checks/stack_bound.h"
#include "compiler/choices/catalog.h"
#include "compiler/gym/llvm_session.h"
#include "compiler/llvm_environment.h"
#include "compiler/load/link_loader.h"
#include "compiler/load/loader.h"
#include "compiler/machine_runs.h"
#include "compiler/source_files.h"
#include "project/compilers.h"
#include "proto/digest.h"
#include "system/error.h"
#include "system/lru_cache.h"

namespace optswarm {
namespace {

constexpr size_t kCatalogs = 8;

pb::Catalog catalog_of(const pb::Program& program, const pb::SearchOptions& options,
                       Promise::Level strictest) {
  const llvm::Triple triple = checked_triple(program.target(), "");
  const auto machine = make_machine(triple, llvm::CodeGenOptLevel::None);
  PassRunner runner(*machine);
  return make_catalog(runner, profile_for(triple), options, program, strictest);
}

class LlvmBackend final : public Backend {
 public:
  /// So that the forks of a sandbox need not each do it.
  LlvmBackend() { initialize_llvm(); }

  pb::LoadedProgram load(const pb::Source& source) override {
    return source.link_command().empty() ? load_program(source) : load_link(source);
  }

  pb::Catalog catalog(const pb::Program& program, const pb::SearchOptions& options) override {
    Promise::Level strictest = Promise::kNone;
    if (!program.content().empty() && options.scope() == "module" &&
        !llvm::is_contained(options.without(), "guards")) {
      Context context;
      strictest = Promises(*parse_bitcode(program.content(), context)).strictest();
    }
    if (program.has_link()) return catalog_of(program, options, strictest);
    // A build's units mostly have the same settings, and a catalog takes as long as a small one.
    pb::Program settings = program;
    settings.clear_content();
    settings.clear_compiler_build();
    const std::string key =
        fmt::format("{} {} {}", static_cast<int>(strictest), digest_of(canonical_bytes(settings)),
                    digest_of(canonical_bytes(options)));
    const pb::Catalog* known = catalogs_.find(key);
    return known != nullptr ? *known : catalogs_.put(key, catalog_of(settings, options, strictest));
  }

  std::vector<pb::ObservationSpace> observation_spaces() override { return LlvmSession::spaces(); }

  pb::Comparison compare(const pb::Compare& task, Monitor& monitor) override {
    if (task.linked()) return compare_linked(task, monitor);
    return compare_bitcode(
        task.first().content(), task.second().content(),
        task.time_ms() != 0 ? std::optional(Millis(task.time_ms())) : std::nullopt, monitor);
  }

  std::unique_ptr<Environment> open(Subject subject, Monitor& monitor) override {
    return open_llvm(std::move(subject), monitor);
  }

 private:
  LruCache<std::string, pb::Catalog> catalogs_{kCatalogs};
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
          .compile_command = llc_command_for,
          .source_files = source_files_of,
          .stack = stack_report};
}

int llvm_major() { return LLVM_VERSION_MAJOR; }

std::string matching_clang() { return llvm_tool("clang"); }

std::string disassemble(std::string_view bitcode) {
  Context context;
  return text_of(*parse_bitcode(bitcode, context));
}

}  // namespace optswarm
