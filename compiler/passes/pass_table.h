#pragma once

// What is known of LLVM's passes. The list of passes itself comes from the linked LLVM.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace optswarm {

/// How far a pass of the action space can be trusted.
enum class PassTrust : uint8_t {
  /// Clang's own pipelines or the code generator run it, so it has met much of the world's code.
  kStock,
  /// They do not. A search keeps it only in code that the behaviour check has run.
  kLightlyTested,
  /// It is known to go wrong, so only sessions have it, where the agent answers for the result.
  kNotSearched,
};

struct PassReview {
  /// Why it stays out of the action space; empty if it is in.
  std::string_view reason;
  /// The Features that a function must have for it to do anything.
  uint32_t needs = 0;
  PassTrust trust = PassTrust::kStock;
};

/// Nothing for a pass that nobody has reviewed. Such a pass joins the space, and fails a test.
std::optional<PassReview> review_of(std::string_view pass);

/// Whether it adds checks, counters or the like, which a pipeline without it would lose.
bool instruments(std::string_view pass);

/// Loop passes that work only with MemorySSA.
bool needs_memory_ssa(std::string_view pass);

/// Passes that may change a function and still claim to have kept every analysis.
bool changes_silently(std::string_view pipeline);

struct PassVariant {
  std::string_view pass;
  /// The action's name. One with the pass's own name replaces the plain pass.
  std::string_view name;
  std::string_view parameters;
};

const std::vector<PassVariant>& pass_variants();

}  // namespace optswarm
