// Touches: the last changes to a function's IR. They only lead the code generator to shorter code,
// and any later pass would undo them, so a function asks for each by an attribute.
#pragma once

#include <llvm/IR/Module.h>

namespace optswarm {

/// Does order_frame.
inline constexpr llvm::StringLiteral kOrderFrame = "optswarm-order-frame";
/// Aligns each variable to a word, so that its bytes can be loaded and stored together.
inline constexpr llvm::StringLiteral kAlignFrame = "optswarm-align-frame";
/// Where several branches bring one constant to a join, as each `return -1` does, they go through
/// one block that makes it. Otherwise it is made early, and takes a register or a slot till then.
inline constexpr llvm::StringLiteral kGatherConstants = "optswarm-gather-constants";

/// Makes the touches that the functions ask for, and takes those attributes off.
void touch_up(llvm::Module& module);

/// Puts the variables with the fewest bytes for each use last, which is near the stack pointer,
/// where short instructions reach. Returns them all.
std::vector<llvm::AllocaInst*> order_frame(llvm::Function& function);

}  // namespace optswarm
