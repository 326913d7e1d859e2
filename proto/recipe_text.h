// NAME.recipe: the form of a recipe that is meant to be committed and reviewed.
//
//   optswarm recipe 4
//   scope "function"                       any field, with its value as JSON
//   [attributes]
//   cr optswarm-choose-registers usual     a function has it unless its line says -cr
//   slr optswarm-skip-loop-reduce
//   [passes]
//   gh gvn-hoist
//   nu optswarm-nudge                      a short parameter stays where it is used
//   @k7 gh,nu<12>,gh                       a pipeline of several functions
//   [inlining]
//   +put_text                              every call is inlined
//   -put_hex main 2                        the third call in main is not
//   [functions]
//   put_hex 1f4340 =A1 @k7 +slr-cr         its digest, convention, passes and attributes
//
// Short names come from what they stand for, so a change to one function leaves the other lines.
#pragma once

#include <string>
#include <string_view>

#include "proto/recipe.pb.h"
#include "proto/versions.h"

namespace optswarm {

inline constexpr std::string_view kRecipeTextStart = "optswarm recipe ";
/// Of a function's digest. An edit that goes unnoticed only keeps the passes that were found for
/// the old code, under the same guards, so one in 16 million is rare enough.
inline constexpr size_t kWrittenDigits = 6;

std::string to_text(const pb::Recipe& recipe);

/// Whether it begins as this form does. Blank lines and comments, such as a licence, may come
/// first.
bool is_recipe_text(std::string_view text);

/// Gives back `as_written` of what to_text got. Throws a usage Error that names the line.
pb::Recipe parse_recipe_text(std::string_view text);

/// The same choices, with short digests, and with the conventions last and by name.
pb::Recipe as_written(pb::Recipe recipe);

}  // namespace optswarm
