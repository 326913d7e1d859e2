#include "compiler/gcc/trial_link.h"

#include <llvm/IR/DebugInfo.h>

#include "compiler/checks/link_audit.h"
#include "compiler/choices/targets.h"
#include "compiler/gcc/comparison.h"
#include "compiler/gcc/helpers.h"
#include "compiler/gcc/merging.h"
#include "compiler/guards/handlers.h"
#include "compiler/guards/placement.h"
#include "compiler/ir/compat.h"
#include "compiler/link/link_command.h"
#include "compiler/link/link_packing.h"
#include "compiler/link/placement_probe.h"
#include "compiler/link/shipping.h"
#include "compiler/passes/pass_runner.h"
#include "system/error.h"

namespace optswarm::gcc {
namespace {

constexpr const char* kPlainNames = "-unique-section-names=false";

const Unit& first_searched(const std::vector<Unit>& units) {
  return *llvm::find_if_not(units, std::mem_fn(&Unit::stays));
}

Placement placement_of(pb::Program& program) {
  const Linker linker(program.link());
  const audit::Layout stock = stock_layout(program);
  std::vector<std::string> names;
  for (const pb::CompiledObject& object : program.link().objects()) names.push_back(object.name());
  Placement placement = learn_placement(program.link(), linker, stock, names, {});
  // A script for objects without -ffunction-sections may know only `.text` and the like.
  if (placement.has_only_plain_names) program.add_llc_flags(kPlainNames);
  if (placement.has_constants_apart) {
    program.add_fixed_attributes(std::string(kPromoteConstants));
    program.add_fixed_attributes(std::string(kPromoteAllConstants));
  }
  return placement;
}

std::map<std::string, uint64_t> new_helpers(const audit::Layout& before,
                                            const audit::Layout& after) {
  std::map<std::string, uint64_t> bytes;
  for (const audit::MapRow& row : after.native) bytes[row.file] += row.size;
  for (const audit::MapRow& row : before.native) bytes.erase(row.file);
  std::map<std::string, uint64_t> helpers;
  for (const auto& [symbol, file] : after.origins) {
    if (bytes.contains(file)) helpers[symbol] = bytes[file];
  }
  return helpers;
}

void build(const StockLink& stock, const std::vector<Unit>& units, TrialLink& trial) {
  pb::Program& program = trial.program;
  Placement placement = placement_of(program);
  auto placed = placement.placed.begin();
  for (const Unit& unit : units) {
    if (!unit.stays()) llvm::append_range(*placed++, unit.pinned);
  }
  Context context;
  auto module = merge_units(units, stock.around, placement.placed, context, stock.fence);
  if (stock.spares_handlers) mark_handlers(*module);
  const llvm::Triple triple = triple_of(*module);
  const bool is_pic = module->getPICLevel() != llvm::PICLevel::NotPIC;
  for (const std::string& flag : llc_flags_of(first_searched(units).known(), *module))
    program.add_llc_flags(flag);
  program.add_llc_flags(is_pic ? "-relocation-model=pic" : "-relocation-model=static");
  program.set_target(triple.str());
  const auto machine = make_machine(triple, llvm::CodeGenOptLevel::None,
                                    is_pic ? std::optional(llvm::Reloc::PIC_) : std::nullopt);
  PassRunner(*machine).run("globaldce", *module);
  program.set_content(bitcode_of(*module));

  module = parse_bitcode(program.content(), context);
  llvm::StripDebugInfo(*module);
  PassRunner(*machine).run(program.link().pipeline(), *module);
  Monitor monitor;
  const std::string object = CodeGenerator(monitor).compile(
      *module, {program.llc_flags().begin(), program.llc_flags().end()});
  const Linker linker(program.link());
  pb::LinkedFile file = linker.link(object, {});
  trial.new_helpers =
      new_helpers(stock_layout(program),
                  audit::Layout::of(file.content(), file.map(), linker.objects_with(object)));
  trial.differences = LinkAudit(program).differences(file, linker, object);
  program.mutable_compiler_build()->set_score(ship(file, {}, ""));
}

}  // namespace

pb::Program program_of(const StockLink& stock, const std::vector<Unit>& units) {
  pb::Program program = stock.program;
  pb::Link& link = *program.mutable_link();
  pb::GccLink& gcc = *link.mutable_gcc();
  const bool any_searched = !llvm::all_of(units, std::mem_fn(&Unit::stays));
  if (!any_searched) gcc.set_own_place(link.arguments_size());
  std::set<std::string> fixed;
  std::set<std::string> unwanted{".ARM.exidx", ".note.GNU-stack"};
  for (const Unit& unit : units) {
    if (!unit.stays() || !any_searched) {
      std::erase_if(unwanted, [&](const std::string& start) {
        const auto section = unit.gccs.sections.lower_bound(start);
        return section != unit.gccs.sections.end() && section->starts_with(start);
      });
    }
    if (unit.stays()) {
      pb::KeptUnit& kept = *gcc.add_kept();
      kept.set_name(unit.object.name());
      kept.set_reason(unit.reason);
      continue;
    }
    if (link.objects().empty()) gcc.set_own_place(unit.argument);
    *link.add_objects() = unit.object;
    fixed.insert(unit.known().fixed_attributes().begin(), unit.known().fixed_attributes().end());
  }
  program.mutable_fixed_attributes()->Add(fixed.begin(), fixed.end());
  gcc.mutable_unwanted_sections()->Add(unwanted.begin(), unwanted.end());
  pb::LinkedFile& file = *program.mutable_compiler_build()->mutable_linked();
  file.set_map(with_compiled_names(file.map(), link, {}));
  return program;
}

TrialLink link_for_trial(const StockLink& stock, const std::vector<Unit>& units) {
  TrialLink trial{.program = program_of(stock, units)};
  try {
    build(stock, units, trial);
  } catch (const Error& error) {
    trial.failure = error.what();
  }
  return trial;
}

std::pair<std::string, std::string> link_unit_by_unit(const StockLink& stock,
                                                      const std::vector<Unit>& units) {
  std::vector<std::string> objects;
  for (const Unit& unit : units) {
    if (!unit.stays()) objects.push_back(unit.known().clang_object());
  }
  Context context;
  const auto any = llvm::find_if(units, [](const Unit& unit) {
    return !unit.stays() &&
           llvm::any_of(unit.clangs.symbols, std::mem_fn(&ObjectSymbol::is_function));
  });
  if (any != units.end()) {
    const auto model = parse_bitcode(any->known().bitcode(), context);
    Monitor monitor;
    if (const auto helpers = helpers_for(*model, missing_symbols(units, stock.around)))
      objects.push_back(
          CodeGenerator(monitor).compile(*helpers, llc_flags_of(any->known(), *model)));
  }
  const pb::Program program = program_of(stock, units);
  const Linker linker(program.link());
  return {linker.with_symbols({}), linker.with_symbols(objects)};
}

}  // namespace optswarm::gcc
