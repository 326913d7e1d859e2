#include "coordinator/parts.h"

#include "search/chains.h"

namespace optswarm {
namespace {

constexpr size_t kMostBytes = size_t{128} << 20;

}  // namespace

void PartCache::take(pb::Outcome& outcome) {
  for (auto& [key, content] : *outcome.mutable_parts()) {
    const size_t size = content.size();
    if (bytes_ + size <= kMostBytes && parts_.try_emplace(key, std::move(content)).second)
      bytes_ += size;
  }
  outcome.clear_parts();
}

void PartCache::supply(pb::Episodes& episodes) const {
  for (const pb::Track& track : episodes.tracks()) {
    for (const uint64_t key : parts_for(track)) {
      if (const auto part = parts_.find(key); part != parts_.end())
        (*episodes.mutable_parts())[key] = part->second;
    }
  }
}

void PartCache::keep_for(const pb::Round& round, const pb::Candidate& incumbent) {
  std::map<uint64_t, std::string> all = std::exchange(parts_, {});
  for (const pb::Track& track : round.tracks()) {
    for (const uint64_t key : parts_for(track)) parts_.insert(all.extract(key));
  }
  for (const pb::FunctionPlan& function : incumbent.functions())
    parts_.insert(all.extract(function.start_hash()));
  parts_.insert(all.extract(incumbent.executable()));
  for (const auto& [key, content] : all) bytes_ -= content.size();
}

}  // namespace optswarm
