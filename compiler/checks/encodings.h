// Whether the bytes of an instruction say what the machine IR did. LLVM's encoder does not check
// its operands: given r8 where only r0 to r7 fit, it writes r0. So they are read back with LLVM's
// disassembler.
#pragma once

#include <map>
#include <memory>

#include "check/bytes/listing.h"

namespace llvm {
class MachineInstr;
}  // namespace llvm

namespace optswarm {

/// The opcodes and the explicit operands of a function's instructions.
struct Operations {
  struct Operand {
    enum class Kind : uint8_t { kRegister, kNumber, kOther };
    Kind kind;
    int64_t value;
  };
  struct Operation {
    unsigned opcode;
    /// Its range of `operands`.
    uint32_t first;
    uint32_t count;
  };

  void add(const llvm::MachineInstr& instruction);

  std::string cpu;
  std::string features;
  std::vector<Operation> all;
  std::vector<Operand> operands;
};

class Encodings {
 public:
  explicit Encodings(std::string triple);
  ~Encodings();

  /// Each instruction must be whole instructions that name its registers. One that has kept its
  /// opcode must have the same operands, but for the numbers of a few vector instructions. `code`
  /// is the function's section in the object.
  std::string doubt(const bytes::Function& function, const Operations& operations,
                    std::string_view code);

 private:
  class Decoder;

  std::string triple_;
  /// By processor and features.
  std::map<std::pair<std::string, std::string>, std::unique_ptr<Decoder>> decoders_;
};

}  // namespace optswarm
