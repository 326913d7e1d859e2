// Operations on Values: their bits as micro_ops.h has them, and all that goes with the bits.
#pragma once

#include "check/emulator/run.h"

namespace optswarm::emulator {

class Arithmetic {
 public:
  Arithmetic(const Pairing& pairing, int side, const Spaces& spaces, Run& run)
      : image_(pairing.image(side)),
        spaces_(spaces),
        run_(run),
        width_(word_bits(pairing.isa())),
        notes_habits_(pairing.kinship() == Kinship::kSource) {}

  /// For an operation before Op::kAddress. It notes comparisons in Run::hints. `result` must be none of
  /// the operands. It is built in place, since copying a value that was just built stalls the host.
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
  void note_habit(Op op, const Value& input, const Value& other);

  const Image& image_;
  const Spaces& spaces_;
  Run& run_;
  int width_;
  bool notes_habits_;
  uint64_t last_mask_ = 0;
  bool undecided_ = false;
};

}  // namespace optswarm::emulator
