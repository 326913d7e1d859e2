// The terms in which the outliner and an architecture talk about stubs.
#pragma once

#include "machine/arch/instructions.h"

namespace optswarm::machine {

/// A set of the few registers that the way to a stub may overwrite.
using Scratch = uint8_t;
/// Where a call leaves its return address, where another kind of call does, and what a far jump or
/// the linker's veneer may overwrite.
inline constexpr Scratch kLink = 1;
inline constexpr Scratch kOtherLink = 2;
inline constexpr Scratch kTemporary = 4;
/// Some veneers overwrite these too.
inline constexpr Scratch kOtherTemporary = 8;
inline constexpr Scratch kFlags = 16;
inline constexpr Scratch kVeneers = kTemporary | kOtherTemporary | kFlags;

struct ScratchRegister {
  Scratch role;
  llvm::StringRef name;
};

/// How a place gets to a stub and back.
enum class StubKind : uint8_t {
  /// A call, and a return at the stub's end.
  kCall,
  /// The same through kOtherLink, where kLink is in use.
  kOtherCall,
  /// A call. The stub ends with a jump to a function, which returns for it.
  kThunk,
  /// A jump. The stub ends as the function did.
  kJump
};

/// What a kind of stub needs and costs.
struct Route {
  StubKind kind;
  /// The registers that it overwrites on the way in, and those that the stub must leave alone.
  Scratch overwrites;
  Scratch keeps;
  /// The bytes of a place that is near the stub, of one that is not, and of the stub's own end.
  int near;
  int far;
  int end;
};

/// A few instructions that only set one register.
struct Idiom {
  llvm::MachineInstr* last;
  /// The one that sets it.
  llvm::MachineInstr* result;
  /// What they take where they are, and in a stub.
  int bytes;
  int stub_bytes;
};

/// Where a new instruction goes, and its line of the source.
struct Spot {
  llvm::MachineBasicBlock& block;
  llvm::MachineBasicBlock::iterator before;
  llvm::DebugLoc line{};

  [[nodiscard]] llvm::MachineInstrBuilder add(llvm::StringRef opcode) const {
    return machine::add(block, before, opcode, line);
  }
};

/// The one function that has all stubs, where Architecture::pools_stubs.
class StubPool {
 public:
  virtual ~StubPool() = default;
  /// Its code, made fit for `user` to call.
  virtual llvm::MachineBasicBlock& pool(const llvm::MachineFunction& user) = 0;
  /// Makes a stub of the pool begin here, and returns its name as an operand.
  virtual llvm::MachineOperand label(llvm::MachineInstr& first) = 0;
};

}  // namespace optswarm::machine
