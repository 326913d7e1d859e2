// What the proof and the runs of machine code cover, for people and for programs.
#pragma once

#include <string>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Sums over linked winners.
class MachineChecks {
 public:
  /// `runs` is Verdict.machine_comparison.
  void add(const pb::Proof& proof, const pb::Comparison& runs);

  /// The part of the bytes that we compiled which is proved, and the part which ran. From 0 to 1.
  [[nodiscard]] double proved_share() const;
  [[nodiscard]] double run_share() const;
  /// Three sentences: what is proved, what was run, and what neither covers. Empty without a link.
  [[nodiscard]] std::string verdict() const;

 private:
  int links_ = 0;
  int without_rewrites_ = 0;
  int taken_back_ = 0;
  int after_wasm_opt_ = 0;
  int with_wasm_stubs_ = 0;
  uint64_t compiled_ = 0;
  uint64_t proved_ = 0;
  uint64_t runnable_ = 0;
  uint64_t run_ = 0;
};

/// Notes that wasm-opt has run passes of our choice on a link, and whether it has stubs of ours,
/// which are proved.
void note_wasm_opt(pb::Proof& proof, bool has_stubs);

/// A sentence for the user on a function that was taken back.
std::string describe(const pb::Doubt& doubt);

}  // namespace optswarm
