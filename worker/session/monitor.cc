#include "worker/session/monitor.h"

#include <unistd.h>

#include "system/files.h"

namespace optswarm {
namespace {

/// Our own passes come in many numbered forms, which count as one.
std::string series_of(const std::string& action) {
  return action.starts_with("optswarm-") ? action.substr(0, action.find('<')) : action;
}

}  // namespace
namespace {

void store(std::array<char, 512>& field, std::string_view text) {
  field.at(text.copy(field.data(), field.size() - 1)) = '\0';
}

}  // namespace

void Monitor::enter(std::string_view action, int index) {
  store(trail_->action, action);
  trail_->action_index = index;
  trail_->function[0] = '\0';
  trail_->stages.fetch_add(1, std::memory_order_relaxed);
  capturing_ = !capture_stage_.empty() && capture_stage_ == trail_->action.data();
}

void Monitor::enter_function(std::string_view name) { store(trail_->function, name); }

void Monitor::capture(std::string_view input, std::string_view command) const {
  pb::Crash crash;
  crash.set_reproducer(std::string(input));
  crash.set_command(std::string(command));
  if (ftruncate(capture_fd_, 0) == 0 && lseek(capture_fd_, 0, SEEK_SET) == 0) {
    write_all(capture_fd_, crash.SerializeAsString());
  }
}

void Monitor::count_run(const std::string& action, Clock::duration time) {
  pb::ActionUse& use = actions_[series_of(action)];
  use.set_runs(use.runs() + 1);
  use.set_seconds(use.seconds() + to_seconds(time));
}

void Monitor::count_gain(const std::string& action, int64_t gain) {
  if (gain <= 0) return;
  pb::ActionUse& use = actions_[series_of(action)];
  use.set_gain(use.gain() + gain);
}

void Monitor::count_cache(const char* cache, bool hit) { ++caches_[cache].at(hit ? 1 : 0); }

pb::Usage Monitor::take_usage() {
  pb::Usage usage;
  for (auto& [action, use] : std::exchange(actions_, {})) {
    use.set_action(action);
    *usage.add_actions() = std::move(use);
  }
  for (const auto& [cache, counts] : std::exchange(caches_, {})) {
    (*usage.mutable_cache_misses())[cache] += counts[0];
    (*usage.mutable_cache_hits())[cache] += counts[1];
  }
  return usage;
}

void abandon(std::string_view why) {
  write_all(STDERR_FILENO, why);
  _exit(kAbandonedStatus);
}

}  // namespace optswarm
