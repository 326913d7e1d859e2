// The instructions that rules can name: how each is written, and how it is encoded. A mistake here
// costs a rule and no more, since the proof reads only encodings.
#pragma once

#include <string>
#include <string_view>

#include "check/equivalence/claim.h"

namespace optswarm::rules {

using equivalence::Registers;

inline constexpr size_t kMostOperands = 4;
using Operands = std::array<int64_t, kMostOperands>;

/// Where an encoding keeps one operand.
struct Field {
  enum class Kind : uint8_t {
    kRegister,
    kNumber,
    /// A number of bits to shift by, or of a bit field.
    kCount,
  };
  enum class Coding : uint8_t {
    kPlain,
    /// Thumb's byte that is rotated or repeated.
    kModified,
    /// The magnitude, and above its eight bits one that is set unless it is negative.
    kWithSign,
    /// A width, as one less; or as the last bit of a field that begins at the operand before.
    kWidth,
    kLastBit,
  };
  /// So many bits of the value, from one on, lie at a place of the encoding.
  struct Piece {
    int from;
    int count;
    int at;
  };

  Kind kind;
  std::vector<Piece> pieces;
  /// The registers that it can name; or the range of its numbers.
  uint32_t registers = 0;
  int64_t least = 0;
  int64_t most = 0;
  Coding coding = Coding::kPlain;
};

struct Form {
  /// Assembly with R for each register and N for each number, such as "ldr R, [R, #N]".
  std::string text;
  uint32_t bits;
  std::vector<Field> fields;
  /// For RISC-V, the most.
  int bytes;
  /// Whether the operands suit it beyond their own ranges, and whether they give it a short form.
  bool (*suits)(const Operands&) = nullptr;
  bool (*is_short)(const Operands&) = nullptr;
};

/// An instruction. A branch has no operand for its target.
struct Instance {
  const Form* form = nullptr;
  Operands operands{};

  [[nodiscard]] int bytes() const {
    return form->is_short != nullptr && form->is_short(operands) ? 2 : form->bytes;
  }
  /// Nothing if its form cannot have these operands. The first halfword of Thumb is the upper one
  /// in a Form, and here the lower.
  [[nodiscard]] std::optional<uint32_t> code() const;
  bool operator==(const Instance&) const = default;
};
using Sequence = std::vector<Instance>;

int bytes_of(const Sequence& sequence);
std::optional<equivalence::Code> code_of(const Sequence& sequence);

struct InstructionSet {
  /// As rules name it.
  std::string_view name;
  emulator::Isa isa;
  std::vector<Form> forms;
  /// Registers of one group can stand for each other in any form. The others stand alone.
  std::vector<uint32_t> groups;
  /// How the name of a register begins.
  char prefix;
  /// The register that reads as zero, or -1.
  int zero = -1;

  /// Nothing if no form has this encoding.
  [[nodiscard]] std::optional<Instance> decode(uint32_t code) const;
  [[nodiscard]] Registers flags() const {
    return isa == emulator::Isa::kThumb ? equivalence::kThumbFlags : 0;
  }
};

const InstructionSet& thumb1();
const InstructionSet& thumb2();
const InstructionSet& rv32();
/// Null if there is none.
const InstructionSet* instruction_set_named(std::string_view name);

}  // namespace optswarm::rules
