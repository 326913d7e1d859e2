// Learns from the stock link what its script places by name.
//
// The stock link's map says where each function and variable is. A second link, with blank sections
// of no particular name, says where they would be if the script did not single them out. Blank
// sections with their own names show which of them it takes out of turn. So no script is ever
// parsed, and any pattern counts.
#pragma once

#include <set>

#include "check/audit/layout.h"
#include "compiler/link/linker.h"

namespace optswarm {

struct Placement {
  /// For each of Link.objects: what has to stay where it is.
  std::vector<std::vector<pb::Placed>> placed;
  /// The objects that are linked as they are, such as those that the script picks by their name.
  std::set<size_t> staying;
  /// Constants lie in another place than code does.
  bool has_constants_apart = false;
  /// The script takes `.text` or its like, and not `.text.NAME`. Only GCC's objects can be such.
  bool has_only_plain_names = false;
};

/// `names` are what the linker calls each of Link.objects. Those in `staying` stay in any case.
Placement learn_placement(const pb::Link& link, const Linker& linker, const audit::Layout& stock,
                          const std::vector<std::string>& names, const std::set<size_t>& staying);

}  // namespace optswarm
