// Functions that take their arguments in registers of their own choice.
//
// An argument in a register that callees preserve need not be saved on entry, nor fetched again
// for each call. That suits a context pointer which a whole program hands down.
//
//   f: mov r4, r0             f: bl g
//      bl  g            ->       bl h
//      mov r0, r4
//      bl  h                  f, g and h all take their argument in r4.
//
// That is right if every call of the function is direct, and ours to change.
#pragma once

#include <llvm/IR/InstrTypes.h>

#include <optional>
#include <string>

#include "machine/arch/instructions.h"
#include "machine/reserved.h"

namespace optswarm::machine {

/// Where a function's first arguments go. In the text, "0" to "3" are the usual registers of the
/// first four arguments, and "A" to "C" are preserved ones. So "012" is the usual way for three.
struct Convention {
  static constexpr int kUsual = 4;
  static constexpr int kPlaces = 7;

  static Convention usual(size_t arguments);
  /// Nothing unless it puts each argument in a place of its own, which no later one uses.
  static std::optional<Convention> parse(llvm::StringRef text);
  [[nodiscard]] std::string text() const;
  bool operator==(const Convention&) const = default;

  llvm::SmallVector<uint8_t, kUsual> places;
};

/// What a function may choose.
struct ConventionLimits {
  /// How many of its first arguments may move; 0 if code that is not ours could call it.
  size_t arguments = 0;
  /// A bit for each place that it and all its callers have to spare.
  unsigned places = 0;

  [[nodiscard]] bool allows(const Convention& convention) const;
};

class ConventionAnalysis {
 public:
  explicit ConventionAnalysis(const llvm::TargetMachine& machine) : machine_(machine) {}
  ConventionLimits of(const llvm::Function& function);

 private:
  unsigned places_in(const llvm::Function& function);

  const llvm::TargetMachine& machine_;
  llvm::DenseMap<const llvm::Function*, unsigned> places_;
  std::optional<RegisterNames> reserved_;
};

/// Comes before the code generator. It withdraws each convention that passes have since made unfit,
/// and keeps a call from being a tail call where the epilogue would overwrite its argument. It
/// also has frames do without the alignment that only the code generator would like.
void settle_conventions(llvm::Module& module, const llvm::TargetMachine& machine);

/// Comes right after instructions are selected, and moves the arguments on entry and at each call.
void follow_conventions(llvm::MachineFunction& function);

/// Comes before the prologue is made, and reports an error if that would overwrite an argument.
void check_frame_spares_arguments(const llvm::MachineFunction& function);

}  // namespace optswarm::machine
