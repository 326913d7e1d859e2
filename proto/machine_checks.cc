#include "proto/machine_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace optswarm {
namespace {

/// It stands for a function in Proof.unproved.
constexpr const char* kWasmOpt = "wasm-opt";
constexpr const char* kOnlyValidated =
    "its result is only validated, and held to the stock link's imports and exports";

double share(uint64_t part, uint64_t all) {
  return all == 0 ? 0 : static_cast<double>(part) / static_cast<double>(all);
}

/// Rounded down, so that 100 means all.
double percent(double share) { return std::floor(share * 1000) / 10; }

}  // namespace

void MachineChecks::add(const pb::Proof& proof, const pb::Comparison& runs) {
  ++links_;
  without_rewrites_ += static_cast<int>(proof.has_no_rewrites());
  taken_back_ += proof.taken_back_size();
  if (std::ranges::count(proof.unproved(), kWasmOpt, &pb::Doubt::function) != 0) {
    ++after_wasm_opt_;
    with_wasm_stubs_ += static_cast<int>(!proof.has_no_rewrites());
  }
  compiled_ += proof.compiled_bytes();
  proved_ += proof.proved_bytes();
  if (runs.functions().empty()) runnable_ += proof.compiled_bytes();
  for (const pb::FunctionComparison& function : runs.functions()) {
    runnable_ += function.bytes();
    run_ += function.bytes_run();
  }
}

double MachineChecks::proved_share() const { return share(proved_, compiled_); }

double MachineChecks::run_share() const { return share(run_, runnable_); }

std::string MachineChecks::verdict() const {
  if (links_ == 0) return "";
  std::string proved = fmt::format(
      "our passes and the linked bytes, for all inputs, in {:g}% of the {} bytes that we compiled",
      percent(proved_share()), compiled_);
  if (taken_back_ > 0) proved += fmt::format(" (taken back: {})", taken_back_);
  if (compiled_ == 0 && with_wasm_stubs_ > 0) {
    proved = "that our stubs do what the code in their place did, for all inputs";
  } else if (compiled_ == 0 && after_wasm_opt_ > 0) {
    proved = "nothing, since the module has no stubs of ours";
  } else if (compiled_ == 0) {
    proved = without_rewrites_ == links_ ? "nothing, since none of our passes works on this target"
                                         : "nothing";
  } else if (without_rewrites_ > 0) {
    proved += fmt::format(", for {} of the {} links", links_ - without_rewrites_, links_);
  }
  const bool ran = run_ > 0;
  std::string rest = ran ? fmt::format(
                               "LLVM's own code generator, in the {:g}% that did not run "
                               "and for other inputs",
                               100 - percent(run_share()))
                         : "LLVM's own code generator";
  if (proved_ < compiled_)
    rest += fmt::format("; the linking of the {} bytes that are not proved", compiled_ - proved_);
  if (after_wasm_opt_ > 0) rest += fmt::format("; {} ({})", kWasmOpt, kOnlyValidated);
  return fmt::format(
      "Proved: {}. Run: {}. Neither covers: {}.", proved,
      ran ? fmt::format("{:g}% of the machine code, on generated inputs", percent(run_share()))
          : "none of the machine code",
      rest);
}

void note_wasm_opt(pb::Proof& proof, bool has_stubs) {
  proof.set_has_no_rewrites(!has_stubs);
  pb::Doubt& doubt = *proof.add_unproved();
  doubt.set_function(kWasmOpt);
  doubt.set_reason(kOnlyValidated);
}

std::string describe(const pb::Doubt& doubt) {
  return fmt::format("{} goes without our passes on machine code, after the proof failed for {}",
                     doubt.function() == "*" ? "each function" : doubt.function(), doubt.reason());
}

}  // namespace optswarm
