#include "compiler/checks/link_audit.h"

#include <llvm/Bitcode/BitcodeReader.h>

#include "check/audit/checked.h"
#include "check/audit/compiled.h"
#include "compiler/guards/placement.h"
#include "compiler/ir/modules.h"
#include "compiler/link/link_packing.h"
#include "system/text.h"

namespace optswarm {

audit::Layout stock_layout(const pb::Program& program) {
  const pb::LinkedFile& file = program.compiler_build().linked();
  audit::Layout layout =
      audit::Layout::of(file.content(), file.map(), stock_objects(program.link()));
  layout.is_by_gcc = program.link().has_gcc();
  return layout;
}

LinkAudit::LinkAudit(const pb::Program& program) : stock_(stock_layout(program)) {
  Context context;
  const auto module =
      audit::checked(llvm::getLazyBitcodeModule({program.content(), "input"}, context.llvm()));
  for (const pb::Placed& placed : placed_in(*module)) must_stay_.insert(placed.symbol());
}

std::vector<audit::Difference> LinkAudit::differences(pb::LinkedFile& file, const Linker& linker,
                                                      const std::string& object) const {
  const audit::Layout result =
      audit::Layout::of(file.content(), file.map(), linker.objects_with(object));
  std::vector<audit::Difference> found = audit::compare_links(stock_, result, must_stay_);
  file.set_audited(found.empty() && stock_.has_map && result.has_map);
  file.clear_map();
  return found;
}

bool LinkAudit::fence(const std::vector<audit::Difference>& differences, pb::Recipe& recipe) const {
  const int before = recipe.placed_size();
  for (const audit::Difference& difference : differences) {
    const std::string name = valid_utf8(difference.symbol);
    if (name.empty() || std::ranges::count(recipe.placed(), name, &pb::Placed::symbol) != 0)
      continue;
    pb::Placed& placed = *recipe.add_placed();
    placed.set_symbol(name);
    placed.set_reason("otherwise " + difference.what);
    auto stock = std::ranges::find(stock_.symbols, name, &audit::Symbol::name);
    if (stock == stock_.symbols.end()) {
      stock = std::ranges::find(stock_.symbols, audit::stem_of(name),
                                [](const audit::Symbol& one) { return audit::stem_of(one.name); });
    }
    if (stock != stock_.symbols.end()) placed.set_section(valid_utf8(stock->section));
  }
  return recipe.placed_size() > before;
}

}  // namespace optswarm
