#include "worker/host/session_slot.h"

#include "system/trouble.h"

namespace optswarm {

void SessionSlot::submit(pb::HostCall call) {
  calls_.push_back(std::move(call));
  if (calls_.size() == 1) start_next();
}

void SessionSlot::start_next() {
  try {
    if (!sandbox_) {
      sandbox_ = std::make_unique<Sandbox>(options_.memory_limit);
      if (options_.metrics) options_.metrics->sandbox_starts.Increment();
    }
    pb::Task task;
    task.mutable_session()->Swap(calls_.front().mutable_request());
    sandbox_->send(task, pass_limit_);
  } catch (const std::runtime_error& error) {
    start_error_ = error.what();
  }
}

std::optional<pb::HostCall> SessionSlot::poll(Millis wait) {
  if (calls_.empty()) return std::nullopt;
  pb::HostReply answer;
  met_trouble_ = false;
  try {
    if (sandbox_) {
      std::optional<pb::Reply> reply = sandbox_->receive(wait);
      if (!reply) return std::nullopt;
      answer.Swap(reply->mutable_session());
      if (reply->usage().sessions_open() == 0 && sandbox_->has_scratch_files()) {
        if (auto leak = sandbox_->close()) leak_ = std::move(leak);
        sandbox_.reset();
      }
      reply->mutable_usage()->clear_sessions_open();
      if (options_.metrics) options_.metrics->record(reply->usage());
    } else {
      answer.set_error(start_error_);
      met_trouble_ = true;
    }
  } catch (const Trouble& trouble) {
    met_trouble_ = !sandbox_->is_used();
    sandbox_.reset();
    answer.set_missing(!met_trouble_);
    if (met_trouble_) answer.set_error(trouble.what());
  } catch (const SandboxDied& death) {
    if (options_.metrics) options_.metrics->count_death(death.crash, death.outside);
    sandbox_.reset();
    if (death.outside) {
      answer.set_missing(true);
    } else {
      *answer.mutable_crash() = death.crash;
      answer.set_error(describe(death.crash));
    }
  }
  pb::HostCall done = std::move(calls_.front());
  calls_.pop_front();
  done.clear_request();
  *done.mutable_reply() = std::move(answer);
  if (!calls_.empty()) start_next();
  return done;
}

std::optional<std::string> SessionSlot::close() {
  const bool idle = sandbox_ && calls_.empty();
  auto leak = idle ? sandbox_->close() : std::nullopt;
  sandbox_.reset();
  calls_.clear();
  return leak ? leak : std::exchange(leak_, {});
}

}  // namespace optswarm
