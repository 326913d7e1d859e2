// Finds the one choice of a recipe that makes it fail a check.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "proto/recipe.pb.h"
#include "proto/versions.h"

namespace optswarm {

struct Culprit {
  /// A pass, an attribute, a flag or an inlining choice; and its function, if it has one.
  std::string choice;
  std::string function;
  /// The recipe without it, and the recipe's choices that come before it.
  pb::Recipe without;
  pb::Recipe before;
};

/// Halves the recipe's choices, in the order that they apply, until it has the first with which
/// `fails` holds. The recipe itself must fail. Nothing if one without any choice fails too.
std::optional<Culprit> find_culprit(const pb::Recipe& recipe,
                                    const std::vector<std::string>& searched_flags,
                                    const std::function<bool(const pb::Recipe&)>& fails);

}  // namespace optswarm
