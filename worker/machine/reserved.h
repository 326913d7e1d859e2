// Registers that the user keeps for a purpose of their own, as with -ffixed-x18.
//
// The flag belongs to one unit, but the register to the program. A unit without the flag may never
// touch the register in the stock link, so no choice of ours may make it do so.
#pragma once

#include <llvm/IR/Module.h>

#include <set>
#include <string>

namespace optswarm::machine {

/// By the assembler's names, such as "x18" and "r9".
using RegisterNames = std::set<std::string, std::less<>>;

/// Those that any function of the module reserves. With Zcmp, whose `cm.pop` reloads all from s0 to
/// the last one in use, also the saved registers after such a one.
RegisterNames reserved_registers(const llvm::Module& module);

/// Comes before the code generator. Reserves them in each function that carries a choice of ours,
/// and takes libgcc's shared prologues from those that they would break.
void settle_features(llvm::Module& module);

/// Whether a search has made any choice for its machine code. The baseline has no such function.
bool has_choices(const llvm::Function& function);

}  // namespace optswarm::machine
