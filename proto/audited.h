// What the audit of a link leaves in a recipe.
#pragma once

#include <fmt/format.h>

#include "proto/digest.h"
#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Recipe.audited_digest. It begins with Link.inputs_digest.
inline std::string audited_digest(const pb::Link& link, const pb::Recipe& recipe,
                                  const pb::Build& build) {
  return fmt::format(
      "{}-{}", link.inputs_digest(),
      digest_of(fmt::format("{}{}", fmt::join(recipe.link_flags(), " "), build.object())));
}

/// A sentence for the user.
inline std::string describe(const pb::Placed& placed) {
  return fmt::format("{} stays as the stock link has it, because {}", placed.symbol(),
                     placed.reason());
}

inline std::string describe(const pb::KeptUnit& unit) {
  return fmt::format("{} stays GCC's, because {}", unit.name(), unit.reason());
}

}  // namespace optswarm
