#include "compiler/link/wasm_rewriting.h"

#include <llvm/ADT/STLExtras.h>

#include "check/audit/audit.h"
#include "check/wasm/proof.h"
#include "compiler/choices/catalog.h"
#include "compiler/choices/wasm_steps.h"
#include "compiler/link/link_packing.h"
#include "compiler/link/shipping.h"
#include "compiler/wasm/likeness.h"
#include "compiler/wasm/outliner.h"
#include "proto/machine_checks.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

bool has_debug_information(const std::string& content) {
  pb::LinkedFile file;
  file.set_content(content);
  ship(file, {}, "");
  return llvm::any_of(file.sections(), [](const auto& section) {
    return section.first.starts_with(".debug_") || section.first == "sourceMappingURL" ||
           section.first == "external_debug_info";
  });
}

/// Why this module has to stay as it was linked; or empty.
std::string objection(const std::optional<UsersWasmOpt>& use, const pb::Recipe& recipe,
                      const std::string& content) {
  if (!use) return "the build does not run wasm-opt";
  if (recipe.keeps_functions()) return "it has functions that have to stay as they are";
  if (!use->strips_debug_information && has_debug_information(content))
    return "it ships with debug information; link with -s to leave that out";
  return "";
}

std::string left_as_linked(const std::string& reason) {
  return "the linked module is not rewritten, because " + reason;
}

bool makes_stubs(std::string_view step) {
  return step == kOutlineWasm || step == kOutlineWasmLoops;
}

std::string with_stubs(const pb::Program& program, const std::string& content, wasm::Loops loops) {
  if (forbids_outlining(program)) fail("its flags forbid outlining");
  const wasm::Module before = wasm::Module::read(content);
  std::string after = wasm::outlined(before, loops).write();
  with_context("the proof failed", [&] { wasm::prove_stubs(before, wasm::Module::read(after)); });
  return after;
}

/// Without passes it only validates the module, and writes it again.
std::string with_passes(const UsersWasmOpt& use, const std::string& content,
                        const std::vector<std::string>& passes) {
  std::vector<std::string> flags = use.features;
  // Without a level, it would write longer code than it has read.
  llvm::append_values(flags, "--shrink-level", "2", "--strip-debug");
  llvm::append_range(flags, passes);
  return run_wasm_opt(content, flags);
}

std::string after_step(const pb::Program& program, const UsersWasmOpt& use, std::string_view step,
                       const std::string& content) {
  if (step == kOutlineWasm) return with_stubs(program, content, wasm::Loops::kSpared);
  if (step == kOutlineWasmLoops) return with_stubs(program, content, wasm::Loops::kIncluded);
  if (step == kOrderWasmByLikeness) {
    const wasm::Module module = wasm::Module::read(content);
    return with_passes(use, wasm::named_in_order(module, wasm::order_by_likeness(module)).write(),
                       {"--reorder-functions-by-name"});
  }
  return with_passes(use, content, split(step.substr(kWasmOptStep.size()), ','));
}

void require_same_interface(const std::string& before, const std::string& after) {
  const auto differences =
      audit::compare_links(audit::Layout::of(before, "", {}), audit::Layout::of(after, "", {}));
  if (!differences.empty()) fail("after wasm-opt, {}", differences[0].what);
}

}  // namespace

void rewrite_wasm(const pb::Program& program, const pb::Recipe& recipe, pb::Build& build) {
  const auto is_named = [&](std::string_view step) {
    return llvm::is_contained(recipe.link_flags(), step);
  };
  if (llvm::none_of(kWasmSteps, is_named)) return;
  const std::optional<UsersWasmOpt> use = users_wasm_opt(program.link(), recipe.shipping());
  std::string content = build.linked().content();
  if (const std::string reason = objection(use, recipe, content); !use || !reason.empty())
    return build.add_overruled(left_as_linked(reason));
  bool is_validated = false;
  bool has_stubs = false;
  for (const std::string_view step : llvm::make_filter_range(kWasmSteps, is_named)) {
    try {
      content = after_step(program, *use, step, content);
      is_validated = !makes_stubs(step);
      has_stubs |= makes_stubs(step);
    } catch (const Error& error) {
      if (!makes_stubs(step)) throw;
      build.add_overruled(fmt::format("the linked module goes without stubs: {}", error.what()));
    }
  }
  if (!is_validated) content = with_passes(*use, content, {});
  require_same_interface(build.linked().content(), content);
  build.mutable_linked()->set_content(std::move(content));
  note_wasm_opt(*build.mutable_proof(), has_stubs);
}

void try_wasm_steps(const pb::Program& program, const pb::Recipe& baseline, pb::Catalog& catalog,
                    pb::Survey& survey) {
  const std::optional<UsersWasmOpt> use = users_wasm_opt(program.link(), baseline.shipping());
  if (!use) return;
  std::string content = users_file(program).content();
  const std::string reason = objection(use, baseline, content);
  if (!reason.empty()) survey.add_notes(left_as_linked(reason));
  for (pb::Knob& knob : *catalog.mutable_flags()) {
    if (!llvm::is_contained(kWasmSteps, knob.text())) continue;
    if (!reason.empty()) knob.clear_text();
    try {
      if (knob.preset() && reason.empty())
        content = after_step(program, *use, knob.text(), content);
    } catch (const Error& error) {
      survey.add_notes(valid_utf8(fmt::format("the search goes without {}: {}", knob.text(),
                                              replace_all(error.what(), "\n", ": "))));
      knob.clear_text();
    }
  }
}

}  // namespace optswarm
