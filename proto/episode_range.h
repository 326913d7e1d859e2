#pragma once

#include <cstdint>

#include "proto/cluster.pb.h"
#include "proto/versions.h"

namespace optswarm {

using Tracks = google::protobuf::RepeatedPtrField<pb::Track>;

uint64_t episode_count(const Tracks& tracks);

/// The tracks of episodes [begin, end), counted from the first of `tracks`.
Tracks slice(const Tracks& tracks, uint64_t begin, uint64_t end);

}  // namespace optswarm
