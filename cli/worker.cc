#include <random>

#include "cli/command_line.h"
#include "cli/shared_flags.h"
#include "system/signals.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

constexpr Millis kFirstPause = 100ms;
constexpr Millis kLongestPause = 3s;

void throw_if_refused(NodeState& state, const Address& coordinator) {
  const std::scoped_lock lock(state.mutex);
  if (state.refusal)
    fail("the coordinator at {} refused this worker: {}", coordinator.str(), *state.refusal);
}

/// Holds one connection until it ends or a stop is asked for. Returns whether it was accepted.
bool stay_joined(Node& node, Fd socket, const Address& coordinator) {
  NodeState& state = node.state();
  const uint64_t welcomes = state.welcomes;
  node.join(std::move(socket));
  bool welcome = false;
  while (state.connected && !wait_for_stop(welcome ? 200ms : 20ms)) {
    if (!welcome && state.welcomes != welcomes)
      log::info("joined the coordinator at {}", coordinator.str());
    welcome = state.welcomes != welcomes;
  }
  return state.welcomes != welcomes;
}

class WorkerCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.address("--join", "The coordinator's --workers-listen address", join_);
    flags.require("--join");
    sandboxes_.add_to(flags, "--slots");
    flags.toggle("--allow-exec", "Run the --check and --run commands of whoever submits jobs",
                 allow_exec_);
    metrics_.add_to(flags);
    trust_.add_to(flags);
  }

  int run(const Invocation& invocation) override {
    const Trust trust = trust_.trust();
    const Address coordinator = join_.value_or(Address{});
    Registry registry(invocation.backend.compiler);
    Node node(registry, /*networked=*/true,
              trust.keys ? std::optional(trust.keys->tls(Keys::Role::kWorker)) : std::nullopt);
    const WorkerOptions options = sandboxes_.worker_options(invocation.backend, allow_exec_);
    node.start_worker(options);
    const auto endpoint = metrics_.serve(
        registry, {.healthy = [&] { return node.is_healthy(); },
                   .ready = [&] { return node.state().welcome && stop_signal() == 0; }});
    log::info("{} slots of up to {} MiB, for the coordinator at {}", options.slots,
              options.memory_limit >> 20, coordinator.str());

    std::random_device chance;
    std::string last_trouble;
    for (Millis pause = kFirstPause; stop_signal() == 0;
         pause = std::min(2 * pause, kLongestPause)) {
      std::string trouble = "lost the coordinator";
      try {
        trust.check(coordinator);
        Fd socket = connect_to(coordinator, 3s, [] { return stop_signal() != 0; });
        if (stay_joined(node, std::move(socket), coordinator)) {
          pause = kFirstPause;
          last_trouble.clear();
        } else {
          trouble = coordinator.str() +
                    " did not accept this worker: check that it is the --workers-listen address, "
                    "and that both have the same --keys";
        }
      } catch (const Error& error) {
        if (error.status() == Exit::kUsage) throw;
        trouble = error.what();
      }
      throw_if_refused(node.state(), coordinator);
      if (stop_signal() == 0 && trouble != std::exchange(last_trouble, trouble))
        log::warning("{}; trying again", trouble);
      // At random, so that a fleet does not come back all at once.
      wait_for_stop(pause / 2 + Millis(chance() % (pause.count() / 2)));
    }
    return leak_check(node.stop(), 0);
  }

 private:
  std::optional<Address> join_;
  SandboxFlags sandboxes_;
  bool allow_exec_ = false;
  MetricsFlag metrics_;
  TrustFlags trust_;
};

}  // namespace

SubcommandInfo worker_command() {
  return {.name = "worker",
          .summary = "Lend this machine's cores to a coordinator",
          .examples = "  optswarm worker --join build-farm:7401 --keys keys",
          .kind = SubcommandInfo::Kind::kDaemon,
          .make = make_subcommand<WorkerCommand>};
}

}  // namespace optswarm
