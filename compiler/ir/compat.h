#pragma once

// Calls whose form differs between versions of LLVM.

#include <llvm/Analysis/InlineCost.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Triple.h>
#if LLVM_VERSION_MAJOR >= 22
#include <llvm/Analysis/RuntimeLibcallInfo.h>
#endif

namespace optswarm {

/// A triple as LLVM's functions take it.
inline auto triple_argument(const llvm::Triple& triple) {
#if LLVM_VERSION_MAJOR >= 21
  return triple;
#else
  return triple.str();
#endif
}

inline llvm::Triple triple_of(const llvm::Module& module) {
  return llvm::Triple(module.getTargetTriple());
}

/// Tells the code generator about the target's libraries, as `llc` does.
inline void add_library_info(llvm::legacy::PassManager& passes,
                             const llvm::TargetMachine& machine) {
  const llvm::Triple& triple = machine.getTargetTriple();
  passes.add(new llvm::TargetLibraryInfoWrapperPass(triple));
#if LLVM_VERSION_MAJOR >= 22
  const llvm::TargetOptions& options = machine.Options;
  passes.add(new llvm::RuntimeLibraryInfoWrapper(triple, options.ExceptionModel,
                                                 options.FloatABIType, options.EABIVersion,
                                                 options.MCOptions.ABIName, options.VecLib));
#endif
}

}  // namespace optswarm
