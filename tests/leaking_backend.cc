// A backend that leaks on purpose, to show that the leak checks can fail. The program's text says
// what it leaks: "memory", "session" or "nothing".

#include "cli/command_line.h"

namespace optswarm {
namespace {

struct LeakingSession final : CompilationSession {
  bool apply(uint32_t /*action*/) override { return false; }
  pb::Observation observe(const std::string& /*space*/) override { return scalar_observation(1); }
};

struct LeakingEnvironment final : Environment {
  using Environment::Environment;

  std::unique_ptr<CompilationSession> start() override {
    // Still reachable, so that only the count of sessions can find it.
    static auto& hoard = *new std::vector<std::unique_ptr<LeakingSession>>;
    if (program().content() == "session") hoard.push_back(std::make_unique<LeakingSession>());
    for (int i = 0; program().content() == "memory" && i < 4; ++i) {
      [[maybe_unused]] char* volatile lost = new char[1234];
    }
    // This one is no leak.
    kept = std::make_unique<LeakingSession>();
    return std::make_unique<LeakingSession>();
  }

  std::unique_ptr<LeakingSession> kept;
};

struct LeakingBackend final : Backend {
  pb::Catalog catalog(const pb::Program& /*program*/,
                      const pb::SearchOptions& /*options*/) override {
    pb::Catalog catalog;
    catalog.add_actions()->set_name("nothing");
    catalog.mutable_actions(0)->set_pipeline("nothing");
    catalog.set_space(1);
    return catalog;
  }
  std::vector<pb::ObservationSpace> observation_spaces() override {
    return {observation_space("value", "scalar")};
  }
  std::unique_ptr<Environment> open(Subject subject, Monitor& /*monitor*/) override {
    return std::make_unique<LeakingEnvironment>(std::move(subject));
  }
};

}  // namespace
}  // namespace optswarm

int main(int argc, char** argv) {
  return optswarm::run_command_line(
      argc, argv, {.compiler = "leaking 1", .objectives = {"value"}, .extensions = {}, .make = [] {
                     return std::make_unique<optswarm::LeakingBackend>();
                   }});
}
