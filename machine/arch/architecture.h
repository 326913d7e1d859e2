// All that our passes on machine code know of an instruction set. A pass asks the architecture, and
// never which one it is. Every hook is pure, so a new architecture inherits no other's answers.
//
// LLVM installs no header of a back end, so opcodes, registers and features are known by name.
#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>

#include "machine/arch/attributes.h"
#include "machine/arch/instructions.h"
#include "machine/arch/short_forms.h"
#include "machine/arch/sizes.h"
#include "machine/arch/stub_parts.h"

namespace optswarm::machine {

/// Each is a list with spaces between the names. `a|b` stands for either.
struct Names {
  llvm::StringRef opcodes{};
  llvm::StringRef registers{};
  llvm::StringRef features{};
  /// As `llc -debug-pass=Arguments` prints them.
  llvm::StringRef passes{};
};

/// A branch takes `near` bytes if its target is within `back` and `ahead`, and else `far`.
struct BranchRange {
  int back = 0;
  int ahead = 0;
  int near = 0;
  int far = 0;
  /// Up to so far ahead, it merges with the comparison before it and takes no bytes.
  int free_ahead = 0;
};

/// The registers that the allocator deals out. Numbers are those of the machine code.
struct GeneralRegisters {
  /// A value that outlives calls and is passed in `argument` should live in `saved`. Calls then
  /// look alike from function to function, and the outliner can share more of them.
  struct Hint {
    int argument;
    int saved;
    /// In quarters of a byte.
    int weight;
  };
  llvm::StringRef class_name;
  /// A bit for each that short instructions can name.
  uint32_t short_ones;
  std::array<Hint, 3> hints;
  /// To use any of these makes the prologue and the epilogue longer by `dear_bytes` in all.
  uint32_t dear_to_save = 0;
  int dear_bytes = 0;
  /// The register that has the condition flags, if there is one.
  llvm::StringRef flags{};
};

/// A convention's places: four usual argument registers, then three that callees preserve.
using ArgumentRegisters = std::array<llvm::StringRef, 7>;
inline constexpr unsigned kPlaceA = 1U << 4;
inline constexpr unsigned kPlaceB = 1U << 5;
inline constexpr unsigned kPlaceC = 1U << 6;
inline constexpr unsigned kAllPlaces = (1U << 7) - 1;

/// By the assembler's names, such as "x18" and "r9".
using RegisterNames = std::set<std::string, std::less<>>;

/// How the opcodes of load-reserved and of store-conditional begin.
struct AtomicOpcodes {
  std::vector<llvm::StringRef> loads;
  std::vector<llvm::StringRef> stores;
};

/// For a target whose assembler can shorten a jump between functions, and whose linker cannot.
struct Packing {
  /// Whether a module for this triple has only functions that can jump to each other.
  bool (*admits)(const llvm::Triple&);
  /// The opcodes of a constant among the code, and of tables that need their alignment.
  llvm::StringRef literal;
  std::vector<llvm::StringRef> aligned_tables;
  /// It takes the operands of a tail call.
  llvm::StringRef short_jump;
  /// Empty if the assembler widens a short jump that does not reach. Otherwise it is the tail call
  /// that the processor lacks, and that has to become a short jump: see machine/near_jumps.h.
  llvm::StringRef near_only{};
  /// The opcodes that load one word of a pool, and how many bytes ahead all of them reach.
  std::vector<llvm::StringRef> literal_loads{};
  int literal_reach = 0;
};

class Architecture {
 public:
  using Block = llvm::MachineBasicBlock;
  using Instruction = llvm::MachineInstr;
  using Target = llvm::TargetSubtargetInfo;

  virtual ~Architecture() = default;

  /// All the names that its hooks rely on to be right.
  [[nodiscard]] virtual Names names() const = 0;
  /// Whether our passes work on code for this variant of it.
  [[nodiscard]] virtual bool takes(const llvm::Triple& triple, const Target& target) const = 0;
  /// The pass of LLVM's after which nothing in a function may move; empty if there is none.
  [[nodiscard]] virtual llvm::StringRef fixing_pass() const = 0;

  // Sizes: see Sizes, which asks these.
  [[nodiscard]] virtual int bytes(const Instruction& instruction, const Sizes& sizes) const = 0;
  [[nodiscard]] virtual bool shrinks(const Instruction& call) const = 0;

  // Branches.
  [[nodiscard]] virtual BranchRange jump_range() const = 0;
  /// Of the conditional branch that ends `block`. `condition` is what analyzeBranch gave.
  [[nodiscard]] virtual BranchRange branch_range(
      const Block& block, llvm::ArrayRef<llvm::MachineOperand> condition) const = 0;
  /// How far a jump table of one-byte offsets reaches; 0 if tables are not among the code.
  [[nodiscard]] virtual int byte_table_range() const = 0;
  /// What the unwind table spends if other code follows this block.
  [[nodiscard]] virtual int bytes_unless_last(const Block& block) const = 0;
  /// Whether this branch relies on the order of the blocks.
  [[nodiscard]] virtual bool pins_blocks(const Instruction& terminator) const = 0;

  // Registers.
  [[nodiscard]] virtual GeneralRegisters general_registers() const = 0;
  /// For an instruction whose registers are still to be put in.
  [[nodiscard]] virtual std::optional<ShortForm> short_form(
      const Instruction& instruction) const = 0;
  [[nodiscard]] virtual llvm::StringRef stack_pointer() const = 0;
  [[nodiscard]] virtual std::vector<ScratchRegister> scratch_registers() const = 0;
  /// Those that the function's prologue overwrites without asking.
  [[nodiscard]] virtual std::vector<llvm::StringRef> prologue_scratch(
      const llvm::MachineFunction& function) const = 0;
  /// Adds those that cannot be used without touching a reserved one, given a module's features.
  virtual void widen_reserved(llvm::ArrayRef<llvm::StringRef> features,
                              RegisterNames& reserved) const = 0;
  /// The target features, each after a comma, that keep a function from these registers.
  [[nodiscard]] virtual std::string features_to_spare(const llvm::Function& function,
                                                      const RegisterNames& reserved) const = 0;

  // Calls.
  [[nodiscard]] virtual ArgumentRegisters argument_registers() const = 0;
  /// A bit for each of those that the function's frame and calls do not need.
  [[nodiscard]] virtual unsigned spare_places(const llvm::Function& function,
                                              const Target& target) const = 0;
  /// Whether the address of a large result has a register of its own, and not the first of those.
  [[nodiscard]] virtual bool passes_result_apart() const = 0;
  /// Whether a prologue takes a preserved place to align a frame that does not need it.
  [[nodiscard]] virtual bool realigns_needlessly(const Target& target) const = 0;
  /// Whether LLVM's unwind table is right for a prologue that only some paths run, in any order of
  /// the blocks.
  [[nodiscard]] virtual bool unwinds_late_prologue() const = 0;
  /// Whether LLVM gives it an unwind table that is right in prologues and epilogues too.
  [[nodiscard]] virtual bool unwinds_anywhere(const llvm::Function& function) const = 0;
  /// Whether the return address has to stay in its register to the end of the prologue.
  [[nodiscard]] virtual bool prologue_keeps_link(const llvm::Function& function) const = 0;
  /// Whether a call puts its return address on the stack, and not into a register.
  [[nodiscard]] virtual bool calls_push() const = 0;
  /// Whether this return or tail call takes the return address from the stack by itself.
  [[nodiscard]] virtual bool restores_link(const Instruction& exit) const = 0;
  /// Whether it is a library's shared prologue or epilogue.
  [[nodiscard]] virtual bool is_frame_helper(llvm::StringRef symbol) const = 0;
  /// The opcode of the tail call that does what `call` does; empty if there is none.
  [[nodiscard]] virtual llvm::StringRef tail_call_for(const Instruction& call) const = 0;

  // Barriers.
  [[nodiscard]] virtual AtomicOpcodes atomic_opcodes() const = 0;
  /// Whether any of the function's code may go into stubs.
  [[nodiscard]] virtual bool can_outline(llvm::MachineFunction& function) const = 0;
  /// Whether it would not work in a stub, though nothing that all targets share says so.
  [[nodiscard]] virtual bool is_tied_to_place(const Instruction& instruction) const = 0;
  /// Whether it uses state that its operands do not name, so that it may not pass another.
  [[nodiscard]] virtual bool has_hidden_state(const Instruction& instruction) const = 0;
  /// Whether it loads a word from among the code, of which a stub can have its own copy.
  [[nodiscard]] virtual bool loads_literal(const Instruction& instruction) const = 0;
  /// What begins here, if it is a few instructions that a stub has as one.
  [[nodiscard]] virtual std::optional<Idiom> idiom_at(Instruction& first,
                                                      const Sizes& sizes) const = 0;

  // Stubs.
  /// Whether all stubs are in one function, and so share one entry of the unwind table.
  [[nodiscard]] virtual bool pools_stubs() const = 0;
  [[nodiscard]] virtual std::vector<Route> routes(const llvm::MachineFunction& function) const = 0;
  /// Adds the call of a stub, or the jump to it, that will stand for `replaced`.
  virtual llvm::MachineInstrBuilder add_way_in(
      StubKind kind, llvm::MachineOperand stub, const Spot& spot,
      llvm::ArrayRef<const Instruction*> replaced) const = 0;
  /// Adds the return of a stub of kind kCall or kOtherCall.
  virtual void add_way_back(StubKind kind, const Spot& spot) const = 0;
  /// Adds the tail call that does what `call` does.
  virtual void add_as_tail_call(const Instruction& call, const Spot& spot) const = 0;
  /// Adds the one instruction for an Idiom.
  virtual void add_idiom(const Instruction& first, const Instruction& result,
                         const Spot& spot) const = 0;
  /// See machine/shared_frames.h. It may do nothing.
  virtual void share_frames(const Functions& functions, StubPool& stubs) const = 0;
  /// Nothing if functions are not packed.
  [[nodiscard]] virtual std::optional<Packing> packing() const = 0;
};

/// Null if there is none for the triple.
const Architecture* architecture_for(const llvm::Triple& triple);
/// Null if our passes leave code for this variant alone.
const Architecture* architecture_for(const llvm::TargetMachine& machine,
                                     const llvm::TargetSubtargetInfo& target);
bool has_architecture(const llvm::MachineFunction& function);
/// Ends the process if there is none for the function's triple.
const Architecture& architecture_of(const llvm::MachineFunction& function);

/// The rows of the table, each in the file that its name begins with.
const Architecture& x86();
const Architecture& thumb();
const Architecture& thumb_v6m();
const Architecture& thumb_v8m_baseline();
const Architecture& aarch64();
const Architecture& riscv();

/// "+reserve-NAME" for each of these, each after a comma.
std::string reserving(const RegisterNames& names);

}  // namespace optswarm::machine
