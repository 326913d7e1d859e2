// Stand-in workers, each on a socket of its own, whose episodes cost nothing and find nothing. They
// load a coordinator as a fleet would; they say nothing about the speed of a search.
//
//   stand_ins HOST:PORT COUNT COMPILER SECONDS

#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <iostream>

#include "proto/cluster.pb.h"
#include "proto/episode_range.h"
#include "proto/frame.h"
#include "system/network.h"
#include "system/resources.h"

namespace optswarm {
namespace {

/// What a stand-in says that an episode took, so that leases are sized as for real ones.
constexpr uint64_t kClaimedMicroseconds = 16'000;

struct StandIn {
  Fd socket;
  FrameReader reader{};

  void send(const pb::ToCoordinator& message) const { write_all(socket.get(), frame(message)); }
};

pb::ToCoordinator result_of(const pb::Lease& lease) {
  pb::ToCoordinator message;
  pb::LeaseResult& result = *message.mutable_result();
  result.set_lease(lease.id());
  *result.mutable_work() = lease.work();
  if (lease.has_prepare()) {
    result.mutable_prepared()->mutable_survey()->set_baseline(1000);
    result.mutable_prepared()->mutable_catalog()->set_space(0);
  }
  for (uint64_t i = 0; i < episode_count(lease.episodes().tracks()); ++i) {
    pb::Outcome& outcome = *result.add_outcomes();
    outcome.set_episode(lease.episodes().first() + i);
    outcome.set_steps(500);
    outcome.set_remembered(200);
  }
  result.set_busy_us(kClaimedMicroseconds * result.outcomes_size());
  return message;
}

void serve(StandIn& stand_in) {
  std::array<char, 16384> chunk{};
  const ssize_t got = read(stand_in.socket.get(), chunk.data(), chunk.size());
  if (got <= 0) throw std::runtime_error("the coordinator dropped a stand-in");
  stand_in.reader.feed({chunk.data(), static_cast<size_t>(got)});
  while (const auto payload = stand_in.reader.next(kMaxMessageBytes)) {
    pb::ToWorker message;
    message.ParseFromArray(payload->data(), static_cast<int>(payload->size()));
    if (message.has_lease()) stand_in.send(result_of(message.lease()));
  }
}

void run(const std::vector<std::string>& words) {
  allow_many_sockets();
  const Fd events(epoll_create1(EPOLL_CLOEXEC));
  std::deque<StandIn> fleet;
  pb::ToCoordinator hello;
  hello.mutable_hello()->set_protocol(kProtocolVersion);
  hello.mutable_hello()->set_compiler(words.at(3));
  hello.mutable_hello()->set_name("stand-in");
  hello.mutable_hello()->set_slots(1);
  while (fleet.size() < std::stoul(words.at(2))) {
    StandIn& stand_in = fleet.emplace_back(StandIn{connect_to(Address::parse(words.at(1)), 5s)});
    fcntl(stand_in.socket.get(), F_SETFL, 0);
    epoll_event wanted{.events = EPOLLIN, .data = {.ptr = &stand_in}};
    epoll_ctl(events.get(), EPOLL_CTL_ADD, stand_in.socket.get(), &wanted);
    stand_in.send(hello);
  }
  pb::ToCoordinator heartbeat;
  heartbeat.mutable_heartbeat();
  const TimePoint end = Clock::now() + parse_duration(words.at(4));
  for (TimePoint beat = Clock::now(); Clock::now() < end;) {
    std::array<epoll_event, 256> ready{};
    const int count = epoll_wait(events.get(), ready.data(), ready.size(), 100);
    for (int i = 0; i < count; ++i) serve(*static_cast<StandIn*>(ready.at(i).data.ptr));
    if (Clock::now() - beat < 2s) continue;
    beat = Clock::now();
    for (const StandIn& stand_in : fleet) stand_in.send(heartbeat);
  }
}

}  // namespace
}  // namespace optswarm

int main(int argc, char** argv) try {
  optswarm::run({argv, argv + argc});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
