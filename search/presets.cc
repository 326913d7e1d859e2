#include "search/presets.h"

#include "search/edits.h"

namespace optswarm {

pb::ModulePlan preset_plan(const pb::Catalog& catalog, int seed) {
  pb::ModulePlan plan;
  *plan.mutable_head() = catalog.heads(seed).actions();
  for (const uint32_t flag : presets(catalog.flags())) {
    const bool whole = catalog.flags(static_cast<int>(flag)).whole_module();
    (whole ? plan.mutable_whole_module_flags() : plan.mutable_flags())->Add(flag);
  }
  *plan.mutable_tail() = catalog.tails(0).actions();
  *plan.mutable_fallback()->mutable_actions() = catalog.function_seeds(seed).actions();
  *plan.mutable_fallback()->mutable_attributes() = presets(catalog.attributes());
  return plan;
}

}  // namespace optswarm
