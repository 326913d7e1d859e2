#include "actors/gateway.h"
#include "cli/command_line.h"
#include "cli/shared_flags.h"
#include "coordinator/memory.h"
#include "system/resources.h"
#include "system/signals.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

class CoordinatorCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.address("--listen", "For clients (default 127.0.0.1:7400)", listen_);
    flags.address("--workers-listen", "For workers (default 127.0.0.1:7401)", workers_listen_);
    flags.text("--state", "DIR", "Where jobs are kept (default optswarm-state)", state_);
    flags.duration("--retention", "How long a finished job is kept (default 30d)", retention_);
    flags.duration("--lease-timeout",
                   "A worker that is silent this long loses its work (default 10s)",
                   lease_timeout_);
    flags.number("--max-jobs", "Running jobs at once (default 256)", 1, 100'000, most_jobs_);
    flags.text("--clients-allow", "FILE",
               "The clients' keys, read for each connection (default: clients.allow of --keys)",
               allowed_);
    memory_.add_to(flags, "Where it keeps what jobs have found (default: memory in --state)");
    flags.toggle("--no-memory", "Start every job from nothing", no_memory_);
    sessions_.add_to(flags);
    metrics_.add_to(flags);
    trust_.add_to(flags);
  }

  int run(const Invocation& invocation) override {
    Trust trust = trust_.trust();
    if (!allowed_.empty() && !trust.keys) refuse("--clients-allow needs --keys");
    if (!allowed_.empty()) trust.keys->read_clients_from(allowed_);
    const Address for_clients = listen_.value_or(Address{.host = "127.0.0.1", .port = 7400});
    Address for_workers = workers_listen_.value_or(Address{.host = "127.0.0.1", .port = 7401});
    trust.check(for_clients);
    trust.check(for_workers);
    const auto tls =
        trust.keys ? std::optional(trust.keys->tls(Keys::Role::kCoordinator)) : std::nullopt;
    if (lease_timeout_.value_or(10s) < 500ms) refuse("--lease-timeout: it must be at least 500ms");
    const uint64_t memory_limit = memory_.checked_limit();
    allow_many_sockets();
    const Fd lock = lock_folder(state_);

    CoordinatorOptions options{.store = fs::path(state_) / "state.db",
                               .rules = rules_for(invocation.backend),
                               .lease_timeout = lease_timeout_.value_or(10s),
                               .sessions = sessions_.limits()};
    options.rules.retention = retention_.value_or(30 * 24h);
    options.rules.most_running_jobs = most_jobs_.value_or(options.rules.most_running_jobs);
    if (!no_memory_) {
      options.rules.memory = std::make_shared<Memory>(
          memory_.folder.empty() ? fs::path(state_) / "memory" : fs::path(memory_.folder),
          memory_limit);
      try {
        options.rules.memory->open();
      } catch (const Error& error) {
        log::warning("jobs go without the memory until this is mended: {}", error.what());
      }
    }
    Registry registry(invocation.backend.compiler);
    Node node(registry, /*networked=*/true, tls);
    node.start_coordinator(std::move(options));
    node.accept_workers(listen_on(for_workers));
    Gateway gateway(for_clients, trust, [&](pb::Request request, Gateway::Reply reply) {
      node.post(std::move(request), std::move(reply));
    });
    const auto endpoint = metrics_.serve(registry, {.healthy = [&] { return node.is_healthy(); },
                                                    .ready = [] { return stop_signal() == 0; }});
    log::info("listening for clients on {} and for workers on {}", gateway.address().str(),
              for_workers.str());
    while (stop_signal() == 0) gateway.poll(250ms);
    const std::vector<std::string> leaks = node.stop();
    if (node.state().unsaved)
      fail("{}: stopped without saving; the work since the last save will be done again", state_);
    return leak_check(leaks, 0);
  }

 private:
  std::optional<Address> listen_, workers_listen_;
  std::string state_ = "optswarm-state";
  std::string allowed_;
  std::optional<Millis> retention_, lease_timeout_;
  std::optional<uint64_t> most_jobs_;
  MemoryFlags memory_;
  bool no_memory_ = false;
  SessionFlags sessions_;
  MetricsFlag metrics_;
  TrustFlags trust_;
};

}  // namespace

SubcommandInfo coordinator_command() {
  return {.name = "coordinator",
          .summary = "Run a cluster's coordinator",
          .examples =
              "  optswarm coordinator --listen 0.0.0.0:7400 --workers-listen 0.0.0.0:7401 --state "
              "state --keys keys",
          .kind = SubcommandInfo::Kind::kDaemon,
          .make = make_subcommand<CoordinatorCommand>};
}

}  // namespace optswarm
