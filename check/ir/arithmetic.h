// LLVM's operations on single cells, with their rules for poison.
#pragma once

#include <llvm/ADT/APFloat.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Intrinsics.h>

#include <optional>

#include "check/ir/cell.h"

namespace optswarm::check {

/// Each gives the bits that a machine would, even where the result is poison. Division by zero is
/// for the caller to find.
Cell integer_operation(const llvm::User& operation, const Cell& left, const Cell& right,
                       unsigned width);
Cell integer_comparison(const llvm::CmpInst& comparison, const Cell& left, const Cell& right,
                        unsigned width);
/// Arithmetic, negation or a comparison.
Cell float_operation(const llvm::Instruction& operation, const Cell& left, const Cell& right);
/// Any cast but a bitcast.
Cell conversion(const llvm::Instruction& cast, const Cell& value, unsigned from, unsigned to);

/// An intrinsic on integers; nothing for one that it does not know. `overflow` is for those with
/// it.
std::optional<Cell> integer_intrinsic(llvm::Intrinsic::ID intrinsic, llvm::ArrayRef<Cell> operands,
                                      unsigned width, Cell& overflow);

/// A function of the maths library, or the intrinsic for it, by its name without a suffix.
std::optional<Cell> float_function(llvm::StringRef name, const llvm::CallBase& call,
                                   llvm::ArrayRef<Cell> operands);

}  // namespace optswarm::check
