#pragma once

// Changes to lists of actions and to sets of knobs.

#include <cstdint>
#include <vector>

#include "proto/search.pb.h"
#include "proto/versions.h"
#include "search/rng.h"

namespace optswarm {

using Indexes = google::protobuf::RepeatedField<uint32_t>;
using Knobs = google::protobuf::RepeatedPtrField<pb::Knob>;

/// Replaces `erase` entries from `position` on. Both are cut to fit the list.
void splice(Indexes& list, int position, int erase, const Indexes& insert = {});

/// Unsets a knob, or sets it and unsets the others of its group. `set` stays sorted.
void toggle(Indexes& set, uint32_t knob, const Knobs& knobs);

Indexes presets(const Knobs& knobs);

/// The knobs that act across functions, or the others.
std::vector<uint32_t> knobs_where(const Knobs& knobs, bool whole_module);

pb::Genome edited(pb::Genome genome, const pb::Edit& edit, const pb::Catalog& catalog);

Indexes only(uint32_t index);

/// Up to `most` moves, then perhaps some module passes and a clean-up.
Indexes random_stretch(const pb::Catalog& catalog, int most, Rng& rng);

/// No code generator runs, so module passes are tried as freely as a function's.
inline bool builds_are_cheap(const pb::Catalog& catalog) {
  return catalog.flags().empty() && catalog.attributes().empty();
}

template <class List, class Banned>
bool uses_any(const List& actions, const Banned& banned) {
  for (const uint32_t action : actions) {
    for (const uint32_t other : banned) {
      if (action == other) return true;
    }
  }
  return false;
}

/// Whether a search may use the action only where the behaviour check has run its changes, which
/// it does for single functions.
inline bool needs_vetting(const pb::Action& action, const pb::SearchOptions& options) {
  return action.lightly_tested() && !action.extra() && !options.trust_untested() &&
         !options.no_compare();
}

/// Takes those actions out of a list. Returns whether there was any.
bool drop_unvetted(Indexes& actions, const pb::Catalog& catalog, const pb::SearchOptions& options);

/// The action space without what was set aside.
template <class Banned>
std::vector<uint32_t> usable_actions(const pb::Catalog& catalog, const Banned& set_aside) {
  std::vector<uint32_t> actions;
  for (uint32_t action = 0; action < catalog.space(); ++action) {
    if (!uses_any(only(action), set_aside)) actions.push_back(action);
  }
  return actions;
}

}  // namespace optswarm
