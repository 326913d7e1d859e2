#pragma once

#include <cstdint>

#include "proto/recipe.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The two kinds of choice that a recipe's `calls` hold. Stored recipes do not name the kind.
enum class CallKind : uint8_t { kInlining, kConvention };

inline CallKind kind_of(const pb::CallChoice& choice) {
  return choice.convention().empty() ? CallKind::kInlining : CallKind::kConvention;
}

}  // namespace optswarm
