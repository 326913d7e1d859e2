#include "coordinator/session_router.h"

#include <gtest/gtest.h>

namespace optswarm {
namespace {

TEST(SessionRouter, AsksAgainWhenTheLastWorkerAnswersAfterLeaving) {
  std::vector<pb::HostCall> calls;
  SessionRouter router(
      {}, [&](SessionRouter::Host, pb::HostCall call) { calls.push_back(std::move(call)); });
  pb::SessionRequest request;
  request.set_client("client");
  request.mutable_add_program()->mutable_source()->set_content("program");
  std::vector<pb::Response::Code> answers;
  router.add_worker(1, 1);
  router.on_request(request, [&](const pb::Response& answer) { answers.push_back(answer.code()); });
  router.remove_worker(1);
  router.on_reply(1, calls.at(0));
  router.tick(1s);
  router.add_worker(2, 1);
  router.on_reply(2, calls.at(1));
  EXPECT_EQ(answers, std::vector{pb::Response::OK});
}

}  // namespace
}  // namespace optswarm
