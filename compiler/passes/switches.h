// Makes a jump table short where many cases lead to the same block: a table of bytes numbers the
// blocks, and the jump table has each only once.
//
//   switch (c) {                                 static const uint8_t block[] = {0, 0, 0, 1, 0,
//   ...};
//     case 'a': case 'b': case 'c': ...    ->    if (c - 'a' < sizeof block)
//     case 'd': ...                                switch (block[c - 'a']) { case 0: ... case 1:
//     ... }
#pragma once

#include <llvm/IR/Function.h>

namespace optswarm {

void index_switches(llvm::Function& function);

}  // namespace optswarm
