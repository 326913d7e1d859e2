// Runs both versions of a function on one input, and tells a difference from what only looks like
// one.
#pragma once

#include <functional>

#include "check/ir/machine.h"

namespace optswarm::check {

/// What one input showed.
struct Trial {
  enum Result : uint8_t { kDropped, kSame, kDiffers };

  Result result = kDropped;
  /// The first version returned, or came to a call that never does.
  bool ended = false;
  bool out_of_fuel = false;
  /// It read through an argument that the second version is taken to lack.
  bool has_read_sealed = false;
  /// In instructions run: by the first version, and with all that the trial cost.
  uint64_t steps = 0;
  uint64_t work = 0;
  std::vector<Draw> draws{};
  Tape tape{};
  Path path{};
  Trace trace{};
  /// What the check could not run, if it came to such a thing.
  std::string unsupported{};
  /// For a difference.
  std::string input{};
  Difference difference{};
  size_t parted_at = 0;
  /// The internal variables that it depends on, by name.
  std::vector<std::string> assumed{};
};

/// Says from the first version's run whether the second's is worth its cost.
using Interest = std::function<bool(const Path&)>;

/// `root` has to be able to start. A difference may still come from a call that should not be cut.
Trial try_input(Pairing& pairing, const Counterpart& root, const Cuts& cuts, const Input& input,
                uint64_t fuel, const Interest& interest = {});

/// The trials of one function. It learns which calls it must not cut, and has the pairing learn
/// from the calls that both versions make.
///
/// A generated answer may be one that the callee never gives. That shows as a difference only where
/// passes knew better, which they do in three ways. An attribute says so, and the answer keeps to
/// it. The result is a constant, and the second version no longer uses it. Or the call was inlined,
/// and the second version lacks it. On a sign of the last two the callee is entered, and the input
/// is tried again.
class Trials {
 public:
  Trials(Pairing& pairing, Counterpart& root, Cuts cuts)
      : pairing_(pairing), root_(root), cuts_(std::move(cuts)) {}

  /// A difference stands under each signature that `root` may have, and whatever was inlined.
  Trial run(const Input& input, uint64_t fuel, const Interest& interest = {});

  [[nodiscard]] const Cuts& cuts() const { return cuts_; }
  [[nodiscard]] Pairing& pairing() const { return pairing_; }
  [[nodiscard]] const Counterpart& root() const { return root_; }

 private:
  Trial attempt(const Cuts& cuts, const Input& input, uint64_t fuel, const Interest& interest = {});
  void learn(const Trial& trial);
  /// Each returns whether it has changed the cuts or the signature.
  bool open_foreseen(const Trial& trial);
  bool open_inlined(const Trial& trial, const Input& input, uint64_t fuel);
  bool open_misaligned(const Trial& trial);
  bool change_signature(const Input& input, uint64_t fuel);
  /// Whether the second version is known to have kept the call, or the pair of calls, at `sites`.
  bool is_kept(const Counterpart& callee, uint64_t sites);

  Pairing& pairing_;
  Counterpart& root_;
  Cuts cuts_;
  /// The cut calls, and the pairs of them, that matched in runs without a difference.
  llvm::DenseSet<uint64_t> matched_;
  uint64_t work_ = 0;
};

}  // namespace optswarm::check
