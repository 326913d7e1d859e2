// What the audit of a link leaves in a recipe.
#pragma once

#include <fmt/format.h>

#include <map>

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

/// A sentence for each reason why units stay GCC's.
inline std::vector<std::string> describe(const pb::GccLink& link) {
  std::map<std::string, std::vector<std::string>> units;
  for (const pb::KeptUnit& unit : link.kept()) units[unit.reason()].push_back(unit.name());
  std::vector<std::string> sentences;
  sentences.reserve(units.size());
  for (const auto& [reason, names] : units) {
    sentences.push_back(fmt::format("{}{} stays GCC's, because {}",
                                    names.size() > 1 ? "each of " : "", fmt::join(names, ", "),
                                    reason));
  }
  return sentences;
}

}  // namespace optswarm
