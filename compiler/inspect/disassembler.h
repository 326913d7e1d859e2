#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "compiler/inspect/instruction.h"

namespace optswarm::inspect {

/// LLVM's disassembler, with an InstructionSet to read what it prints.
class Disassembler {
 public:
  /// Throws a usage Error if LLVM lacks the target.
  Disassembler(const std::string& triple, const std::string& features, const InstructionSet& set);
  ~Disassembler();

  /// Fills in an instruction that has only its address. If `bytes` begin with none, it gets only
  /// a size to skip. Thumb's have to come in their order, because of IT blocks.
  bool decode(std::string_view bytes, Instruction& instruction);
  [[nodiscard]] std::string register_name(int number) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace optswarm::inspect
