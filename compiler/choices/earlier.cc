#include "compiler/choices/earlier.h"

#include <algorithm>

#include "worker/session/backend.h"

namespace optswarm {
namespace {

using Indexes = google::protobuf::RepeatedField<uint32_t>;

/// The places in `entries` of those whose `field` is one of `texts`.
template <class Texts, class Entries, class Field>
Indexes places_of(const Texts& texts, const Entries& entries, Field field) {
  Indexes places;
  for (const std::string& text : texts) {
    const auto entry = std::ranges::find(entries, text, field);
    if (entry != entries.end()) places.Add(entry - entries.begin());
  }
  return places;
}

}  // namespace

std::optional<pb::Candidate> candidate_of(const pb::Recipe& recipe, const pb::Catalog& catalog) {
  if (recipe.scope() != "function") return std::nullopt;
  pb::Candidate candidate;
  candidate.set_function_scope(true);
  for (const pb::Rule& rule : recipe.rules()) candidate.add_rules(rule.text());
  pb::ModulePlan& plan = *candidate.mutable_module();
  *plan.mutable_calls() = recipe.calls();
  *plan.mutable_head() =
      places_of(pipeline_steps(recipe.pipeline()), catalog.actions(), &pb::Action::pipeline);
  *plan.mutable_tail() =
      places_of(pipeline_steps(recipe.final_pipeline()), catalog.actions(), &pb::Action::pipeline);
  // An earlier release may have lacked some of our passes, and no search would come upon them.
  for (const uint32_t action : catalog.tails(0).actions()) {
    if (recipe.version() < kRecipeVersion && std::ranges::count(plan.tail(), action) == 0 &&
        catalog.actions(static_cast<int>(action)).pipeline().starts_with("optswarm-"))
      plan.add_tail(action);
  }
  for (int flag = 0; flag < catalog.flags_size(); ++flag) {
    const pb::Knob& knob = catalog.flags(flag);
    if (std::ranges::count(recipe.llc_flags(), knob.text()) +
            std::ranges::count(recipe.link_flags(), knob.text()) >
        0)
      (knob.whole_module() ? plan.mutable_whole_module_flags() : plan.mutable_flags())->Add(flag);
  }
  *plan.mutable_fallback()->mutable_actions() = catalog.function_seeds(0).actions();
  for (int attribute = 0; attribute < catalog.attributes_size(); ++attribute) {
    if (catalog.attributes(attribute).preset()) plan.mutable_fallback()->add_attributes(attribute);
  }
  for (const pb::FunctionRecipe& entry : recipe.functions()) {
    pb::FunctionPlan& function = *candidate.add_functions();
    function.set_name(entry.name());
    pb::Genome& genome = *function.mutable_genome();
    *genome.mutable_actions() = places_of(pipeline_steps(entry.pipeline()), catalog.actions(),
                                          &pb::Action::function_pipeline);
    *genome.mutable_attributes() =
        places_of(entry.attributes(), catalog.attributes(), &pb::Knob::text);
    std::ranges::sort(*genome.mutable_attributes());
  }
  return candidate;
}

}  // namespace optswarm
