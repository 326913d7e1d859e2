#pragma once

// Groups of flags that several commands have.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/node.h"
#include "cli/flags.h"
#include "telemetry/endpoint.h"

namespace optswarm {

struct TrustFlags {
  void add_to(Flags& flags);
  [[nodiscard]] Trust trust() const;

  std::string keys;
  bool insecure = false;
};

struct ClientFlags {
  void add_to(Flags& flags);
  [[nodiscard]] std::unique_ptr<Client> connect(Millis patience = 10s) const;

  std::optional<Address> coordinator;
  TrustFlags trust;
};

struct SandboxFlags {
  /// `count_flag` is the command's name for the number of sandboxes.
  void add_to(Flags& flags, const std::string& count_flag);
  [[nodiscard]] unsigned count() const;
  [[nodiscard]] SlotOptions slot_options() const;
  [[nodiscard]] WorkerOptions worker_options(const BackendInfo& backend, bool allow_exec) const;

  std::optional<uint64_t> sandboxes;
  std::optional<uint64_t> memory;
};

struct SessionFlags {
  void add_to(Flags& flags);
  [[nodiscard]] SessionLimits limits() const;

  std::optional<uint64_t> most;
  std::optional<Millis> idle;
};

struct MemoryFlags {
  /// `help` is that of --memory.
  void add_to(Flags& flags, const std::string& help);
  /// Throws a usage Error for one that is too small to hold anything.
  [[nodiscard]] uint64_t checked_limit() const;

  std::string folder;
  std::optional<uint64_t> limit;
};

struct MetricsFlag {
  void add_to(Flags& flags);
  /// Null without the flag.
  [[nodiscard]] std::unique_ptr<Endpoint> serve(Registry& registry, Endpoint::Probes probes) const;

  std::optional<Address> address;
};

JobRules rules_for(const BackendInfo& backend);

/// Logs what leaked, as one error, and returns the exit status for it; or else `status`.
int leak_check(const std::vector<std::string>& leaks, int status);

}  // namespace optswarm
