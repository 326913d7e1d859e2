// LLVM's targets, and the machines that generate code for them.
#pragma once

#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Triple.h>

#include <memory>
#include <string>

namespace optswarm {

/// Registers LLVM's targets and the code generator's options, once.
void initialize_llvm();

/// Normalises a triple; empty is this machine's. Throws a usage Error that lists the valid
/// targets or CPUs if the triple or `cpu`, which may be empty, is unknown.
llvm::Triple checked_triple(const std::string& triple, const std::string& cpu);

/// A machine as the stock tools make it, under the code-generator flags now set.
std::unique_ptr<llvm::TargetMachine> make_machine(
    const llvm::Triple& triple, llvm::CodeGenOptLevel level,
    std::optional<llvm::Reloc::Model> relocation = {},
    std::optional<llvm::CodeModel::Model> code_model = {});

}  // namespace optswarm
