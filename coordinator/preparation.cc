#include "coordinator/preparation.h"

#include <utility>

namespace optswarm {
namespace {

/// So many of the first round's surveys may run beside the baseline.
constexpr uint32_t kHeadStarts = 2;

}  // namespace

void Preparation::plan(bool with_head_starts, TaskQueue& tasks) {
  head_starts_.emplace();
  for (uint32_t task = 1; with_head_starts && task <= kHeadStarts; ++task) tasks.add(task);
}

void Preparation::describe(uint64_t task, const pb::ProgramEntry* entry, TaskQueue& tasks,
                           pb::Lease& lease) {
  lease.mutable_prepare()->set_head_start(task);
  // Nothing waits for a head start, so it is never handed out again.
  if (task != kBaseline) tasks.finish(task);
  if (entry != nullptr && entry->has_earlier())
    *lease.mutable_prepare()->mutable_earlier() = entry->earlier();
}

void Preparation::keep_head_start(const pb::LeaseResult& result) {
  if (head_starts_ && head_starts_->size() < kHeadStarts) head_starts_->push_back(result);
}

std::vector<pb::LeaseResult> Preparation::take_head_starts() {
  return std::exchange(head_starts_, {}).value_or(std::vector<pb::LeaseResult>());
}

}  // namespace optswarm
