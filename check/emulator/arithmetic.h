// Operations on Values: their bits as micro_ops.h has them, and all that goes with the bits.
#pragma once

#include "check/emulator/run.h"

namespace optswarm::emulator {

class Arithmetic {
 public:
  Arithmetic(const Pairing& pairing, int side, const World& world, Run& run)
      : pairing_(pairing),
        side_(side),
        image_(pairing.image(side)),
        world_(world),
        spaces_(world.spaces()),
        run_(run),
        width_(word_bits(pairing.isa())) {}

  /// For an operation before Op::kAddress. It notes comparisons in Run::hints. `result` must be
  /// none of the operands. It is built in place, since copying a value that was just built stalls
  /// the host.
  void apply(const MicroOp& op, const Value& a, const Value& b, const Value& c, Value& result);
  /// Gives the last comparison the branch that it has decided.
  void note_branch(const Site& site, bool taken);
  void note_comparison(const Value& a, const Value& b);

 private:
  void add(const MicroOp& op, const Value& a, const Value& b, Value& result) const;
  void offset(const Value& pointer, bool by_constant, Value& result) const;
  void with_address(Op op, const Value& a, const Value& b, Value& result) const;
  [[nodiscard]] bool are_in_one_object(const Value& a, const Value& b) const;
  [[nodiscard]] uint64_t unset_bits(Op op, const Value& a, const Value& b) const;
  const Pairing& pairing_;
  int side_;
  const Image& image_;
  const World& world_;
  const Spaces& spaces_;
  Run& run_;
  int width_;
  uint64_t last_mask_ = 0;
  bool undecided_ = false;
};

}  // namespace optswarm::emulator
