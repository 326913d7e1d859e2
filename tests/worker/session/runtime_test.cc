#include "worker/session/runtime.h"

#include "tests/counter_backend.h"
#include "tests/errors.h"

namespace optswarm {
namespace {

struct Sessions : testing::Test {
  Session start() {
    Subject subject;
    subject.program.set_content("100");
    subject.catalog = backend.catalog({}, {});
    return runtime.start(backend.open(subject, monitor));
  }

  CounterBackend backend;
  Monitor monitor;
  SessionRuntime runtime{monitor};
};

TEST_F(Sessions, SayWhetherAnActionChangedAnything) {
  Session session = start();
  EXPECT_TRUE(session.apply(kHalve));
  EXPECT_FALSE(session.apply(kNothing));
  EXPECT_THAT(session.effective(), testing::ElementsAre(kHalve));
  EXPECT_THAT([&] { session.apply(99); }, fails_with("no action 99"));
}

TEST_F(Sessions, ForkByReplayWhereTheBackendCannot) {
  Session session = start();
  session.apply(kHalve);
  session.parameter("add", "10");
  Session fork = session.fork();
  EXPECT_EQ(fork.score(), 60);
  fork.apply(kHalve);
  EXPECT_EQ(fork.score(), 30);
  EXPECT_EQ(session.score(), 60);
}

TEST_F(Sessions, ThatAreOpenAtShutdownAreListedInOneMessage) {
  {
    const Session first = start();
    Session second = start();
    second.apply(kHalve);
    EXPECT_EQ(runtime.leaks(),
              "2 still open at shutdown: session 1 (0 actions), session 2 (1 actions)");
  }
  EXPECT_EQ(runtime.leaks(), std::nullopt);
}

}  // namespace
}  // namespace optswarm
