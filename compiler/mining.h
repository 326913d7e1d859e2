// The LLVM backend's part in the search for rules: see search/mining.h.
#pragma once

#include "compiler/emit/recipe_build.h"

namespace optswarm {

/// Adds those of the lines that are rules for the recipe's target.
void add_usable_rules(const google::protobuf::RepeatedPtrField<std::string>& lines,
                      pb::Recipe& recipe);

/// The new windows of the recipe's code, and those of the offered rules that are proved and shorten
/// any of it. Throws Error if it does not build.
pb::Mining harvest_windows(Toolchain& tools, RecipeBuilder& builder, pb::Recipe recipe,
                           const pb::ModuleEpisode& spec);

/// The rules that it finds, and at the next level the windows whose search was cut short.
pb::Mining mine_windows(const pb::Mining& windows, Monitor& monitor);

}  // namespace optswarm
