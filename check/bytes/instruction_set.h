// What the proof knows of an instruction set and its ABI. It is written from their manuals, and
// takes nothing from LLVM's assembler or from a linker.
#pragma once

#include "check/bytes/walk.h"

namespace optswarm::bytes {

/// Where a veneer or an entry of the PLT leads.
struct Hop {
  uint64_t address = 0;
  /// `address` is that of a word which holds the destination.
  bool is_indirect = false;
};

/// How a jump finds and reads a table whose entries count from a place in the code.
struct Dispatch {
  /// Absent if a register gives it.
  std::optional<uint64_t> table{};
  /// What the entries count from.
  uint64_t origin = 0;
  uint32_t entry_size = 0;
};

struct InstructionSet {
  /// Is set in the address of a function.
  uint64_t code_bit = 0;
  uint32_t copy_relocation = 0;
  /// Is taken off an offset in a module's thread-local variables.
  uint64_t module_bias = 0;

  /// The addend of a relocation whose place begins with `bytes`.
  int64_t (*addend)(const Relocation& relocation, std::string_view bytes);
  /// What the addend lacks of the operand's, so many bytes before the instruction's end. Absent
  /// for a relocation that only marks a place.
  std::optional<int64_t> (*addend_bias)(uint32_t type, uint64_t bytes_left);
  /// Reads what the linker made of each relocation.
  void (*follow)(Walk& walk, std::span<const Relocation> relocations);
  Slot::Kind (*slot_kind)(uint32_t type);
  /// The offset from the thread pointer of an executable's first thread-local variable.
  uint64_t (*thread_offset)(const Segment& segment);

  /// The address that an instruction gives by its distance, if it does.
  std::optional<uint64_t> (*destination)(std::string_view instruction, uint64_t address,
                                         uint32_t word);
  bool (*is_padding)(std::string_view bytes);
  /// If the code at `address` only jumps on, and changes no register that the ABI keeps from it.
  std::optional<Hop> (*hop)(const Image& image, uint64_t address);
  /// Null if there are no such tables.
  std::optional<Dispatch> (*dispatch)(std::string_view instructions, uint64_t address);
};

extern const InstructionSet kThumb;
extern const InstructionSet kAArch64;
extern const InstructionSet kRiscV;
extern const InstructionSet kX86;

}  // namespace optswarm::bytes
