// A search brings LLVM's machine outliner to functions that the baseline does not outline from,
// through `minsize` or a flag. That outliner puts calls between Arm's exclusive loads and stores,
// and gives its Arm stubs frames that no exception can pass. On RISC-V its calls and jumps go
// through t0 and t1 even where those are reserved.
#pragma once

#include <llvm/IR/Module.h>

#include <vector>

namespace optswarm {

/// The functions that it could break.
std::vector<const llvm::Function*> unfit_for_stock_outliner(const llvm::Module& module);

/// Closes them to it. Our own outliner still takes them.
void restrain_stock_outliner(llvm::Module& module);

}  // namespace optswarm
