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
  std::string function{};
  /// The recipe without it, and the recipe's choices that come before it.
  pb::Recipe without;
  pb::Recipe before{};
};

/// Halves the recipe's choices, in the order that they apply, until it has the first with which
/// `fails` holds. The recipe itself must fail. Nothing if one without any choice fails too.
std::optional<Culprit> find_culprit(const pb::Recipe& recipe,
                                    const std::vector<std::string>& searched_flags,
                                    const std::function<bool(const pb::Recipe&)>& fails);

/// For machine code in which `function` is wrong, though its IR is right. It suspects only the
/// choices for the code generator and the linker, and the function's own first. Once `has_time`
/// says no, it blames the likeliest of those that it has not cleared, which may be several.
std::optional<Culprit> find_culprit_in_code(const pb::Recipe& recipe,
                                            const std::vector<std::string>& searched_flags,
                                            const std::string& function,
                                            const std::function<bool(const pb::Recipe&)>& fails,
                                            const std::function<bool()>& has_time);

/// For a recipe whose `functions` break a guard, which part of a recipe may break too. So it tries
/// whole recipes, each of which gives up more: the functions' own choices, what the ending has
/// beyond `first_ending`, both, and the choices for their calls. Nothing if none `builds`.
std::optional<Culprit> find_culprit_near(const pb::Recipe& recipe,
                                         const std::vector<std::string>& functions,
                                         const std::string& first_ending,
                                         const std::function<bool(const pb::Recipe&)>& builds);

}  // namespace optswarm
