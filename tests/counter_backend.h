#pragma once

#include <iostream>

#include "worker/session/backend.h"

namespace optswarm {

/// A backend whose program is a number, without a fork, and with actions that misbehave.
enum CounterAction : uint8_t { kHalve, kNothing, kCrash, kHang, kHog };

class CounterSession final : public CompilationSession {
 public:
  explicit CounterSession(int64_t value) : value_(value) {}

  bool apply(uint32_t action) override {
    if (action == kCrash) {
      std::cerr << "last words\n";
      std::abort();
    }
    std::vector<std::string> hoard;
    for (volatile bool spin = action == kHang || action == kHog; spin;) {
      // Never more than 1 GiB, whatever becomes of the limit under test.
      if (action == kHog && hoard.size() < 1024) hoard.emplace_back(size_t{1} << 20, 'x');
    }
    const int64_t before = value_;
    if (action == kHalve) value_ /= 2;
    return value_ != before;
  }

  pb::Observation observe(const std::string& /*space*/) override {
    return scalar_observation(value_);
  }

  std::string parameter(const std::string& /*key*/, const std::string& value) override {
    value_ += std::stoi(value);
    return std::to_string(value_);
  }

 private:
  int64_t value_;
};

struct CounterEnvironment final : Environment {
  using Environment::Environment;
  std::unique_ptr<CompilationSession> start() override {
    return std::make_unique<CounterSession>(std::stol(program().content()));
  }
};

struct CounterBackend final : Backend {
  pb::Catalog catalog(const pb::Program& /*program*/,
                      const pb::SearchOptions& /*options*/) override {
    pb::Catalog catalog;
    for (const char* name : {"halve", "nothing", "crash", "hang", "hog"}) {
      pb::Action& action = *catalog.add_actions();
      action.set_name(name);
      action.set_pipeline(name);
    }
    catalog.set_space(catalog.actions_size());
    return catalog;
  }
  std::vector<pb::ObservationSpace> observation_spaces() override {
    return {observation_space("value", "scalar")};
  }
  std::unique_ptr<Environment> open(Subject subject, Monitor& /*monitor*/) override {
    return std::make_unique<CounterEnvironment>(std::move(subject));
  }
};

inline BackendInfo counter_backend() {
  return {.compiler = "counter 1", .objectives = {"value"}, .extensions = {}, .make = [] {
            return std::make_unique<CounterBackend>();
          }};
}

}  // namespace optswarm
