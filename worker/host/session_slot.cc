#include "worker/host/session_slot.h"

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
  } catch (const Error& error) {
    start_error_ = error.what();
  }
}

std::optional<pb::HostCall> SessionSlot::poll(Millis wait) {
  if (calls_.empty()) return std::nullopt;
  pb::HostReply answer;
  try {
    if (sandbox_) {
      std::optional<pb::Reply> reply = sandbox_->receive(wait);
      if (!reply) return std::nullopt;
      answer.Swap(reply->mutable_session());
      reply->mutable_usage()->clear_sessions_open();
      if (options_.metrics) options_.metrics->record(reply->usage());
    } else {
      answer.set_error(start_error_);
    }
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
  return leak;
}

}  // namespace optswarm
