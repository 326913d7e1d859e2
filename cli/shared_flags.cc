#include "cli/shared_flags.h"

#include <fmt/format.h>

#include "coordinator/memory.h"
#include "search/strategies.h"
#include "system/resources.h"
#include "telemetry/log.h"

namespace optswarm {

void TrustFlags::add_to(Flags& flags) {
  flags.text("--keys", "DIR", "Keys from `optswarm keygen`", keys);
  flags.toggle("--insecure", "Go without keys, even off loopback", insecure);
}

Trust TrustFlags::trust() const {
  if (!keys.empty() && insecure) refuse("give --keys or --insecure, not both");
  return {.keys = keys.empty() ? std::nullopt : std::optional(Keys(keys)), .insecure = insecure};
}

void ClientFlags::add_to(Flags& flags) {
  flags.address("--coordinator", "A coordinator's --listen address", coordinator);
  trust.add_to(flags);
}

std::unique_ptr<Client> ClientFlags::connect(Millis patience) const {
  if (!coordinator) refuse("--coordinator is required");
  return connect_client(*coordinator, trust.trust().keys, patience);
}

void SandboxFlags::add_to(Flags& flags, const std::string& count_flag) {
  flags.number(count_flag, "Sandboxes at once (default: the cores that cgroups and affinity allow)",
               1, 4096, sandboxes);
  flags.value("--sandbox-memory", "SIZE",
              "Limit for each sandbox (default: 80% of the memory, up to 8G)",
              [this](const std::string& given) { memory = parse_bytes(given); });
}

unsigned SandboxFlags::count() const {
  // A sandbox needs about this much, so little memory means fewer of them.
  constexpr uint64_t kUsualMemory = uint64_t{384} << 20;
  return sandboxes.value_or(
      std::clamp<uint64_t>(usable_memory() / kUsualMemory, 1, usable_cores()));
}

SlotOptions SandboxFlags::slot_options() const {
  // Not a share, or the number of workers would decide which episodes fail.
  return {.memory_limit = memory.value_or(default_memory_limit(1))};
}

WorkerOptions SandboxFlags::worker_options(const BackendInfo& backend, bool allow_exec) const {
  return {.compiler = backend.compiler,
          .slots = count(),
          .memory_limit = slot_options().memory_limit,
          .allow_exec = allow_exec};
}

void SessionFlags::add_to(Flags& flags) {
  flags.number("--max-sessions", "Clients' sessions at once (default 1024)", 1, 1'000'000, most);
  flags.duration("--session-timeout",
                 "Reap the sessions of a client that is silent this long (default 60s)", idle);
}

SessionLimits SessionFlags::limits() const {
  SessionLimits limits;
  limits.sessions = most.value_or(limits.sessions);
  limits.idle = idle.value_or(limits.idle);
  return limits;
}

void MemoryFlags::add_to(Flags& flags, const std::string& help) {
  flags.text("--memory", "DIR", help, folder);
  flags.value("--memory-limit", "SIZE", "Beyond it, the memory drops its oldest (default 1G)",
              [this](const std::string& given) { limit = parse_bytes(given); });
}

uint64_t MemoryFlags::checked_limit() const {
  if (limit && *limit < Memory::kLeastLimit)
    refuse("--memory-limit: it must be at least {}K", Memory::kLeastLimit >> 10);
  return limit.value_or(Memory::kUsualLimit);
}

void MetricsFlag::add_to(Flags& flags) {
  flags.address("--metrics", "Serve /metrics, /healthz and /readyz", address);
}

std::unique_ptr<Endpoint> MetricsFlag::serve(Registry& registry, Endpoint::Probes probes) const {
  if (!address) return nullptr;
  auto endpoint = std::make_unique<Endpoint>(*address, registry, std::move(probes));
  log::write(address->port == 0 && !log::enabled(log::Level::kInfo) ? log::Level::kWarning
                                                                    : log::Level::kInfo,
             fmt::format("metrics on http://{}/metrics", endpoint->address().str()));
  return endpoint;
}

JobRules rules_for(const BackendInfo& backend) {
  return {
      .compiler = backend.compiler, .objectives = backend.objectives, .planner_for = planner_for};
}

int leak_check(const std::vector<std::string>& leaks, int status) {
  if (leaks.empty()) {
    log::info("stopped with 0 sessions open");
    return status;
  }
  log::error("a sandbox leaked: {}", fmt::join(leaks, "; "));
  return static_cast<int>(Exit::kLeaked);
}

}  // namespace optswarm
