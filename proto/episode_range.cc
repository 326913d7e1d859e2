#include "proto/episode_range.h"

#include <algorithm>

namespace optswarm {

uint64_t episode_count(const Tracks& tracks) {
  uint64_t count = 0;
  for (const pb::Track& track : tracks) count += track.count();
  return count;
}

Tracks slice(const Tracks& tracks, uint64_t begin, uint64_t end) {
  Tracks part;
  uint64_t at = 0;
  for (const pb::Track& track : tracks) {
    const uint64_t from = std::max(at, begin);
    at += track.count();
    const uint64_t to = std::min(at, end);
    if (from >= to) continue;
    *part.Add() = track;
    part.rbegin()->set_count(static_cast<uint32_t>(to - from));
  }
  return part;
}

}  // namespace optswarm
