#include "coordinator/lasting_ids.h"

#include <algorithm>
#include <set>

#include "proto/call_kinds.h"
#include "proto/digest.h"

namespace optswarm {
namespace {

/// Sets a knob, in place of any other of its group.
void set_knob(Indexes& set, uint32_t knob, const Knobs& knobs) {
  if (std::ranges::count(set, knob) == 0) toggle(set, knob, knobs);
}

}  // namespace

void LastingIds::Table::add(const std::string& text) {
  const auto id = static_cast<uint32_t>(hash_of(text));
  if (!text.empty()) indexes.try_emplace(id, ids.size());
  ids.push_back(id);
}

Indexes LastingIds::Table::to_ids(const Indexes& list) const {
  Indexes result;
  for (const uint32_t index : list) result.Add(ids.at(index));
  return result;
}

Indexes LastingIds::Table::to_indexes(const Indexes& list) const {
  Indexes result;
  for (const uint32_t id : list) {
    if (const auto index = indexes.find(id); index != indexes.end()) result.Add(index->second);
  }
  return result;
}

LastingIds::LastingIds(const Brief& brief) : brief_(brief) {
  for (const pb::Action& action : brief.catalog.actions())
    actions_.add(action.pipeline() + "\n" + action.function_pipeline());
  for (const uint32_t action : brief.set_aside) actions_.indexes.erase(actions_.ids.at(action));
  for (const pb::Knob& knob : brief.catalog.attributes()) attributes_.add(knob.text());
  for (const pb::Knob& knob : brief.catalog.flags()) flags_.add(knob.text());
}

pb::Genome LastingIds::to_ids(const pb::Genome& genome) const {
  pb::Genome result;
  *result.mutable_actions() = actions_.to_ids(genome.actions());
  *result.mutable_attributes() = attributes_.to_ids(genome.attributes());
  return result;
}

pb::ModulePlan LastingIds::to_ids(const pb::ModulePlan& plan) const {
  pb::ModulePlan result;
  *result.mutable_calls() = plan.calls();
  *result.mutable_head() = actions_.to_ids(plan.head());
  *result.mutable_tail() = actions_.to_ids(plan.tail());
  *result.mutable_flags() = flags_.to_ids(plan.flags());
  *result.mutable_whole_module_flags() = flags_.to_ids(plan.whole_module_flags());
  *result.mutable_fallback() = to_ids(plan.fallback());
  return result;
}

pb::Genome LastingIds::to_indexes(const pb::Genome& genome) const {
  pb::Genome result;
  for (const uint32_t action : actions_.to_indexes(genome.actions())) {
    if (!brief_.catalog.actions(static_cast<int>(action)).function_pipeline().empty())
      result.add_actions(action);
  }
  for (const uint32_t attribute : attributes_.to_indexes(genome.attributes()))
    set_knob(*result.mutable_attributes(), attribute, brief_.catalog.attributes());
  return result;
}

Indexes LastingIds::steps_of(const Indexes& ids) const {
  Indexes steps = actions_.to_indexes(ids);
  drop_unvetted(steps, brief_.catalog, brief_.options);
  return steps;
}

pb::ModulePlan LastingIds::to_indexes(const pb::ModulePlan& plan) const {
  pb::ModulePlan result;
  // The survey lists only the calls that the guards leave to a search.
  std::set<std::pair<std::string_view, std::string_view>> free_calls;
  for (const pb::CallEdge& edge : brief_.survey.calls()) {
    free_calls.emplace(edge.callee(), edge.caller());
    free_calls.emplace(edge.callee(), "");
  }
  for (const pb::CallChoice& choice : plan.calls()) {
    if (kind_of(choice) == CallKind::kInlining
            ? free_calls.contains({choice.callee(), choice.caller()})
            : !brief_.survey.kept().contains(choice.callee()))
      *result.add_calls() = choice;
  }
  *result.mutable_head() = steps_of(plan.head());
  *result.mutable_tail() = steps_of(plan.tail());
  const Knobs& knobs = brief_.catalog.flags();
  for (const Indexes* ids : {&plan.flags(), &plan.whole_module_flags()}) {
    for (const uint32_t flag : flags_.to_indexes(*ids)) {
      const bool whole = knobs[static_cast<int>(flag)].whole_module();
      set_knob(whole ? *result.mutable_whole_module_flags() : *result.mutable_flags(), flag, knobs);
    }
  }
  *result.mutable_fallback() = to_indexes(plan.fallback());
  drop_unvetted(*result.mutable_fallback()->mutable_actions(), brief_.catalog, brief_.options);
  return result;
}

}  // namespace optswarm
