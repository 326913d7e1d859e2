#include "compiler/replay.h"

#include <fmt/format.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "compiler/choices/catalog.h"
#include "compiler/emit/object_size.h"
#include "compiler/inspect/stack.h"
#include "compiler/ir/modules.h"
#include "compiler/link/link_packing.h"
#include "compiler/link/linker.h"
#include "compiler/link/shipping.h"
#include "compiler/llvm_environment.h"
#include "compiler/load/link_loader.h"
#include "proto/audited.h"
#include "proto/checked.h"
#include "search/objective.h"
#include "system/error.h"

namespace optswarm {

pb::Build rebuild(const pb::Program& program, const pb::Recipe& recipe) {
  if (program.target() != recipe.target())
    fail("its recipe is for {}, not {}", recipe.target(), program.target());
  Subject subject{.program = program, .catalog = {}, .options = {}};
  // Counting instructions needs no object, but the guards of other inputs need real stack frames.
  const bool bitcode_is_enough = !program.has_link() && !objective_of(recipe).is_timed() &&
                                 program.fixed_attributes().empty() &&
                                 !forbids_outlining(program) &&
                                 recipe.input_digest() == digest_of(program.content());
  subject.options.set_objective(bitcode_is_enough ? "instructions" : recipe.objective());
  if (recipe.unguarded()) subject.options.add_without("guards");
  Monitor monitor;
  const auto environment = open_llvm(std::move(subject), monitor);
  pb::Build build = program.has_link() ? environment->build_to_ship(recipe)
                                       : environment->build(recipe, /*with_object=*/false);
  build.set_drift(drift_of(program, recipe, build));
  add_reports(program.link(), recipe, build);
  return build;
}

void add_reports(const pb::Link& link, const pb::Recipe& recipe, pb::Build& build) {
  if (link.reports().empty()) return;
  const pb::LinkedFile reported = Linker(link).link(
      build.object(), {recipe.link_flags().begin(), recipe.link_flags().end()}, /*reports=*/true);
  build.mutable_linked()->set_printed(reported.printed());
  *build.mutable_linked()->mutable_by_products() = reported.by_products();
}

Relinked relink(pb::Source source, const pb::Recipe& recipe) {
  source.set_without_baseline(true);
  pb::Program program = load_link(source, &recipe).program();
  Relinked result{.build = rebuild(program, recipe), .stock = std::nullopt};
  if (!program.compiler_build().has_linked()) {
    if (audited_digest(program.link(), recipe, result.build) == recipe.audited_digest())
      return result;
    source.set_without_baseline(false);
    program = load_link(source, &recipe).program();
    result.build = rebuild(program, recipe);
  }
  result.stock = users_file(program);
  pb::GccLink news;
  for (const pb::KeptUnit& unit : program.link().gcc().kept()) {
    if (!llvm::is_contained(recipe.gcc_units(), unit.name())) *news.add_kept() = unit;
  }
  for (const std::string& note : describe(news)) result.build.add_overruled(note);
  return result;
}

std::string stack_usage(const pb::Build& build) {
  Context context;
  const auto module = parse_bitcode(build.bitcode(), context);
  std::string lines;
  for (const llvm::Function& function : *module) {
    if (function.isDeclarationForLinker()) continue;
    const llvm::DISubprogram* place = function.getSubprogram();
    const auto frame = build.frames().find(function.getName().str());
    const bool grows = llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& one) {
      const auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&one);
      return slot != nullptr && !slot->isStaticAlloca();
    });
    lines += fmt::format(
        "{}:{}\t{}\t{}\n",
        place != nullptr ? fmt::format("{}:{}", place->getFilename().str(), place->getLine())
                         : module->getSourceFileName(),
        function.getName().str(), frame != build.frames().end() ? frame->second : 0,
        grows ? "dynamic" : "static");
  }
  if (const auto file = inspect::CodeFile::if_readable(build.linked().content()))
    lines += inspect::stack_usage(*file, module->getSourceFileName(), /*only_shared=*/true);
  return lines;
}

std::string linked_stack_usage(std::string_view content, const std::string& name) {
  return inspect::stack_usage(inspect::CodeFile(content), name, /*only_shared=*/false);
}

int64_t linked_score(std::string content) {
  pb::LinkedFile file;
  file.set_content(std::move(content));
  return ship(file, {}, "");
}

int64_t object_score(std::string_view object, const std::string& target) {
  return measure_object(object, profile_for(llvm::Triple(target))).total;
}

}  // namespace optswarm
