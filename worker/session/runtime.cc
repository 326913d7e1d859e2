#include "worker/session/runtime.h"

#include <fmt/format.h>

#include "system/error.h"

namespace optswarm {

Session::Session(SessionRuntime& runtime, std::shared_ptr<Environment> environment,
                 std::unique_ptr<CompilationSession> backend)
    : runtime_(&runtime),
      id_(runtime.next_id_++),
      environment_(std::move(environment)),
      backend_(std::move(backend)) {
  runtime.open_[id_] = 0;
}

Session::Session(Session&& other) noexcept : runtime_(other.runtime_), id_(0) {
  *this = std::move(other);
}

Session& Session::operator=(Session&& other) noexcept {
  std::swap(runtime_, other.runtime_);
  std::swap(id_, other.id_);
  environment_.swap(other.environment_);
  backend_.swap(other.backend_);
  history_.swap(other.history_);
  effective_.swap(other.effective_);
  return *this;
}

Session::~Session() { runtime_->open_.erase(id_); }

bool Session::apply(uint32_t action) {
  const auto& actions = environment_->catalog().actions();
  if (action >= static_cast<uint32_t>(actions.size())) {
    refuse("there is no action {}: the last is {}", action, actions.size() - 1);
  }
  Monitor& monitor = runtime_->monitor();
  const std::string& name = actions[static_cast<int>(action)].name();
  monitor.enter(name, static_cast<int>(action));
  const TimePoint begin = Clock::now();
  const uint64_t steps = monitor.steps();
  const bool changed = backend_->apply(action);
  if (monitor.steps() == steps) monitor.count_step(/*remembered=*/false);
  monitor.count_run(name, Clock::now() - begin);
  history_.emplace_back(action);
  if (changed) effective_.push_back(action);
  ++runtime_->open_[id_];
  return changed;
}

pb::Observation Session::observe(const std::string& space) {
  runtime_->monitor().enter("observing " + space);
  return backend_->observe(space);
}

int64_t Session::score() { return observe(environment_->guide()).scalar(); }

std::string Session::parameter(const std::string& key, const std::string& value) {
  runtime_->monitor().enter("the parameter " + key);
  std::string answer = backend_->parameter(key, value);
  history_.emplace_back(std::pair{key, value});
  return answer;
}

Session Session::fork() {
  runtime_->monitor().enter("fork");
  if (auto copy = backend_->fork()) {
    Session forked(*runtime_, environment_, std::move(copy));
    forked.history_ = history_;
    forked.effective_ = effective_;
    runtime_->open_[forked.id_] = runtime_->open_[id_];
    return forked;
  }
  Session forked = runtime_->start(environment_);
  for (const Event& event : history_) {
    if (const auto* action = std::get_if<uint32_t>(&event)) {
      forked.apply(*action);
    } else {
      const auto& [key, value] = std::get<1>(event);
      forked.parameter(key, value);
    }
  }
  return forked;
}

Session SessionRuntime::start(const std::shared_ptr<Environment>& environment) {
  monitor_.enter("starting a session");
  return {*this, environment, environment->start()};
}

std::optional<std::string> SessionRuntime::leaks() const {
  if (open_.empty()) return std::nullopt;
  std::vector<std::string> sessions;
  sessions.reserve(open_.size());
  for (const auto& [id, actions] : open_) {
    sessions.push_back(fmt::format("session {} ({} actions)", id, actions));
  }
  return fmt::format("{} still open at shutdown: {}", open_.size(), fmt::join(sessions, ", "));
}

}  // namespace optswarm
