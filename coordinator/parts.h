#pragma once

#include <map>
#include <string>

#include "proto/cluster.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// What a search's episodes made for later ones: see Episodes.parts. It is never saved, since an
/// episode that lacks a part makes it anew and hands it in.
class PartCache {
 public:
  /// Takes the parts out of an outcome.
  void take(pb::Outcome& outcome);
  /// Adds what the tracks of `episodes` need.
  void supply(pb::Episodes& episodes) const;
  /// Drops what neither `round` nor the incumbent's functions need.
  void keep_for(const pb::Round& round, const pb::Candidate& incumbent);

 private:
  std::map<uint64_t, std::string> parts_;
  size_t bytes_ = 0;
};

}  // namespace optswarm
