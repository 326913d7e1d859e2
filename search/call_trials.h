// Many inlining choices in one trial, told apart by the functions that each can change.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "search/inlining.h"

namespace optswarm {

using CallList = google::protobuf::RepeatedPtrField<pb::CallChoice>;

/// Takes choices whose footprints do not meet from the first `reach` of `queue`. Adds those
/// footprints to `touched`.
CallList take_batch(const CallGraph& graph, CallList& queue, int reach,
                    std::set<std::string>& touched);

struct CallGain {
  pb::CallChoice choice;
  int64_t gain = 0;
  std::set<std::string> footprint;
};

/// The choices of a batch that made smaller the functions that they changed.
std::vector<CallGain> gains_of(const CallList& batch, const CallGraph& before,
                               const CallGraph& after);

/// From the last of `gains` to the first, those whose footprints do not meet.
CallList best_apart(const std::vector<CallGain>& gains);

CallList choices_added(const pb::ModulePlan& before, const pb::ModulePlan& after);

/// Many small gains are luck, and together they lose. So these plans have only the best part of the
/// inlining choices that `merged` adds to `before`, and of its conventions; it lists the best last.
/// They all differ, and the likeliest come first.
std::vector<pb::ModulePlan> parts_of_merge(const pb::ModulePlan& before,
                                           const pb::ModulePlan& merged, size_t most);

}  // namespace optswarm
