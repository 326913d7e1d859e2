#include "search/edits.h"

#include <algorithm>

namespace optswarm {

void splice(Indexes& list, int position, int erase, const Indexes& insert) {
  position = std::clamp(position, 0, list.size());
  erase = std::clamp(erase, 0, list.size() - position);
  Indexes result(list.begin(), list.begin() + position);
  result.MergeFrom(insert);
  result.Add(list.begin() + position + erase, list.end());
  list.Swap(&result);
}

void toggle(Indexes& set, uint32_t knob, const Knobs& knobs) {
  const std::string& group = knobs[static_cast<int>(knob)].group();
  Indexes result;
  if (std::ranges::find(set, knob) == set.end()) result.Add(knob);
  for (const uint32_t other : set) {
    if (knobs[static_cast<int>(other)].group() != group) result.Add(other);
  }
  std::sort(result.begin(), result.end());
  set.Swap(&result);
}

Indexes presets(const Knobs& knobs) {
  Indexes set;
  for (int knob = 0; knob < knobs.size(); ++knob) {
    if (knobs[knob].preset()) set.Add(knob);
  }
  return set;
}

std::vector<uint32_t> knobs_where(const Knobs& knobs, bool whole_module) {
  std::vector<uint32_t> found;
  for (int knob = 0; knob < knobs.size(); ++knob) {
    if (knobs[knob].whole_module() == whole_module && !knobs[knob].text().empty())
      found.push_back(knob);
  }
  return found;
}

pb::Genome edited(pb::Genome genome, const pb::Edit& edit, const pb::Catalog& catalog) {
  splice(*genome.mutable_actions(), static_cast<int>(edit.position()),
         static_cast<int>(edit.erase()), edit.insert());
  for (const uint32_t attribute : edit.toggle_attributes())
    toggle(*genome.mutable_attributes(), attribute, catalog.attributes());
  return genome;
}

Indexes random_stretch(const pb::Catalog& catalog, int most, Rng& rng) {
  Indexes stretch;
  const bool module_passes = rng.chance(0.5);
  const int moves = module_passes ? rng.below(most + 1) : 1 + rng.below(most);
  for (int i = 0; i < moves && !catalog.moves().empty(); ++i)
    stretch.MergeFrom(catalog.moves(rng.weighted(catalog.moves())).actions());
  if (module_passes) stretch.MergeFrom(rng.pick(catalog.tails()).actions());
  if (rng.chance(0.45) && !catalog.cleanups().empty())
    stretch.MergeFrom(rng.pick(catalog.cleanups()).actions());
  return stretch;
}

bool drop_unvetted(Indexes& actions, const pb::Catalog& catalog, const pb::SearchOptions& options) {
  const auto end = std::remove_if(actions.begin(), actions.end(), [&](uint32_t action) {
    return needs_vetting(catalog.actions(static_cast<int>(action)), options);
  });
  const bool any = end != actions.end();
  actions.erase(end, actions.end());
  return any;
}

Indexes only(uint32_t index) {
  Indexes list;
  list.Add(index);
  return list;
}

}  // namespace optswarm
