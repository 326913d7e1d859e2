#include "coordinator/preparation.h"

namespace optswarm {
namespace {

/// So many of the first round's surveys may run beside the baseline.
constexpr uint32_t kHeadStarts = 2;

}  // namespace

void Preparation::plan(bool with_head_starts, TaskQueue& tasks) {
  has_planned_ = true;
  for (uint32_t task = 1; with_head_starts && task <= kHeadStarts; ++task) tasks.add(task);
}

void Preparation::describe(uint64_t task, const pb::ProgramEntry* entry, pb::Lease& lease) {
  lease.mutable_prepare()->set_head_start(task);
  if (entry != nullptr && entry->has_earlier())
    *lease.mutable_prepare()->mutable_earlier() = entry->earlier();
}

void Preparation::keep_baseline(const pb::LeaseResult& result, TaskQueue& tasks) {
  baseline_ = result;
  tasks.finish(kBaseline);
  // Module passes treat kept functions otherwise, and only the baseline could tell which are.
  const bool are_of_use = result.prepared().survey().kept().empty();
  if (!are_of_use) head_starts_.clear();
  for (uint32_t task = 1; task <= kHeadStarts; ++task) {
    if (!are_of_use || tasks.is_ready(task)) tasks.finish(task);
  }
}

void Preparation::keep_head_start(const pb::LeaseResult& result, TaskQueue& tasks) {
  if (!tasks.is_due(result.work().task())) return;
  tasks.finish(result.work().task());
  head_starts_.push_back(result);
}

}  // namespace optswarm
