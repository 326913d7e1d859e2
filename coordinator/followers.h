#pragma once

#include <map>
#include <memory>
#include <vector>

#include "coordinator/search.h"

namespace optswarm {

/// Keeps a job's links that are much alike from doing the same work side by side. One of them
/// leads, and has their time too. The others wait, and then start from what it has found.
class Followers {
 public:
  using Searches = std::vector<std::unique_ptr<Search>>;

  /// Call it as time passes, always with the same searches. `slots` are the job's.
  void advance(const Searches& searches, Millis budget, uint64_t slots);

 private:
  void choose_leaders(const Searches& searches);

  /// Each search that waits, and its leader.
  std::map<Search*, Search*> leaders_;
};

}  // namespace optswarm
