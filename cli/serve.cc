#include <unistd.h>

#include <deque>
#include <iostream>

#include "actors/gateway.h"
#include "cli/command_line.h"
#include "cli/shared_flags.h"
#include "system/resources.h"
#include "system/signals.h"
#include "telemetry/log.h"
#include "worker/host/session_slot.h"

namespace optswarm {
namespace {

/// The session service on one thread: a step's way to its sandbox crosses no other.
class Service {
 public:
  Service(const SessionLimits& limits, unsigned count, const SlotOptions& options,
          Millis pass_limit)
      : router(limits, [this](SessionRouter::Host host, pb::HostCall call) {
          slots_[host.second].submit(std::move(call));
        }) {
    while (slots_.size() < count) slots_.emplace_back(options, pass_limit);
    router.add_worker(0, count);
  }

  /// The sandboxes that owe an answer.
  [[nodiscard]] std::vector<pollfd> awaited() const {
    std::vector<pollfd> events;
    for (const SessionSlot& slot : slots_) {
      const Channel* channel = slot.is_busy() ? slot.channel() : nullptr;
      if (channel == nullptr) continue;
      events.push_back(
          {.fd = channel->fd(),
           .events = static_cast<int16_t>(channel->is_sending() ? POLLIN | POLLOUT : POLLIN),
           .revents = 0});
    }
    return events;
  }

  void collect() {
    for (SessionSlot& slot : slots_) {
      while (const auto call = slot.poll(0ms)) {
        if (slot.met_trouble()) {
          router.give_up(call->id(), call->reply().error());
        } else {
          router.on_reply(0, *call);
        }
      }
    }
  }

  std::vector<std::string> close() {
    if (const auto open = router.leaks()) log::warning("closing clients' sessions, {}", *open);
    std::vector<std::string> leaks;
    for (SessionSlot& slot : slots_) {
      if (auto leak = slot.close()) leaks.push_back(std::move(*leak));
    }
    return leaks;
  }

  SessionRouter router;

 private:
  std::deque<SessionSlot> slots_;
};

class ServeCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.address("--listen",
                  "For clients (default 127.0.0.1:7400); it is printed, with the port that 0 gave",
                  listen_);
    sandboxes_.add_to(flags, "--slots");
    sessions_.add_to(flags);
    flags.duration("--pass-timeout", "CPU time for one pass (default 60s)", pass_timeout_);
    flags.toggle("--with-parent", "Stop when the process that started it has gone", with_parent_);
    metrics_.add_to(flags);
    trust_.add_to(flags);
  }

  int run(const Invocation& invocation) override {
    const pid_t parent = getppid();
    allow_many_sockets();
    Registry registry(invocation.backend.compiler);
    CoordinatorMetrics metrics(registry);
    SlotOptions options = sandboxes_.slot_options();
    options.metrics = std::make_shared<WorkerMetrics>(registry, /*alone=*/false);
    Service service(sessions_.limits(), sandboxes_.count(), options, pass_timeout_.value_or(60s));
    Gateway gateway(
        listen_.value_or(Address{.host = "127.0.0.1", .port = 7400}), trust_.trust(),
        [&](const pb::Request& request, Gateway::Reply reply) {
          pb::Response response;
          response.set_version(release());
          response.set_compiler(invocation.backend.compiler);
          if (request.has_session()) {
            service.router.on_request(request.session(), std::move(reply));
          } else {
            reply(request.has_version()
                      ? response
                      : response_for(
                            Error(Exit::kUsage,
                                  "this is `optswarm serve`, which has sessions but no jobs")));
          }
        });
    const auto endpoint = metrics_.serve(
        registry, {.healthy = [] { return true; }, .ready = [] { return stop_signal() == 0; }});
    std::cout << "listening on " << gateway.address().str() << '\n' << std::flush;

    for (TimePoint ticked = Clock::now(); stop_signal() == 0;) {
      const std::vector<pollfd> awaited = service.awaited();
      gateway.poll(awaited.empty() ? 200ms : 25ms, awaited);
      service.collect();
      const auto elapsed = std::chrono::duration_cast<Millis>(Clock::now() - ticked);
      if (elapsed < 200ms) continue;
      ticked += elapsed;
      service.router.tick(elapsed);
      ClusterStats stats;
      stats.sessions = service.router.stats();
      metrics.show(stats);
      if (with_parent_ && getppid() != parent) break;
    }
    return leak_check(service.close(), 0);
  }

 private:
  std::optional<Address> listen_;
  std::optional<Millis> pass_timeout_;
  bool with_parent_ = false;
  SandboxFlags sandboxes_;
  SessionFlags sessions_;
  MetricsFlag metrics_;
  TrustFlags trust_;
};

}  // namespace

SubcommandInfo serve_command() {
  return {.name = "serve",
          .summary = "Serve sessions to learning agents, without a cluster",
          .examples = "  optswarm serve --listen 127.0.0.1:7400",
          .kind = SubcommandInfo::Kind::kDaemon,
          .make = make_subcommand<ServeCommand>};
}

}  // namespace optswarm
