// The attributes by which a function asks for our passes on machine code.
#pragma once

#include <llvm/IR/Function.h>

namespace optswarm::machine {

/// A function's own choices: see block_order.h and registers.h.
inline constexpr llvm::StringLiteral kOrderBlocks = "optswarm-order-blocks";
inline constexpr llvm::StringLiteral kChooseRegisters = "optswarm-choose-registers";
/// Its value is the function's Convention as text: see conventions.h.
inline constexpr llvm::StringLiteral kConvention = "optswarm-convention";
/// Steps of a recipe's final pipeline: see outliner.h, shared_frames.h, function_order.h,
/// literals.h, likeness.h, rewriting.h and joining.h.
inline constexpr llvm::StringLiteral kOutline = "optswarm-outline";
inline constexpr llvm::StringLiteral kShareFrames = "optswarm-share-frames";
inline constexpr llvm::StringLiteral kOrderFunctions = "optswarm-order-functions";
inline constexpr llvm::StringLiteral kShareLiterals = "optswarm-share-literals";
inline constexpr llvm::StringLiteral kMakeAlike = "optswarm-make-alike";
inline constexpr llvm::StringLiteral kRewrite = "optswarm-rewrite";
inline constexpr llvm::StringLiteral kJoinUnwinding = "optswarm-join-unwinding";
/// The value of kOrderFunctions on a function that is admitted to packing.
inline constexpr llvm::StringLiteral kAdmitted = "packed";

/// How the attributes begin that steer LLVM's own code generator: see compiler/choices/knobs.h.
inline constexpr llvm::StringLiteral kSkip = "optswarm-skip-";
inline constexpr llvm::StringLiteral kSet = "optswarm-set-";
inline constexpr llvm::StringLiteral kUse = "optswarm-use-";

/// A module flag. It takes the guards off our passes, which shows what the proof finds by itself.
inline constexpr llvm::StringLiteral kUnguarded = "optswarm-unguarded";
bool is_guarded(const llvm::Function& function);

/// Whether a search has made any choice for its machine code. The baseline has no such function.
bool has_choices(const llvm::Function& function);
/// Makes it one without.
void drop_choices(llvm::Function& function);

/// Whether it goes into the section of packing.h. Null does not.
bool is_packed(const llvm::Function* function);

}  // namespace optswarm::machine
