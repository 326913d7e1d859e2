#include "compiler/ir/llvm_options.h"

#include <llvm/Support/CommandLine.h>

#include "compiler/ir/machines.h"

namespace optswarm {
namespace {

llvm::cl::Option* option_for(llvm::StringRef flag) {
  initialize_llvm();
  return llvm::cl::getRegisteredOptions().lookup(flag.ltrim('-').split('=').first);
}

}  // namespace

bool llvm_has_flag(const std::string& flag) { return option_for(flag) != nullptr; }

bool ScopedFlags::set(const std::string& flag) {
  llvm::cl::Option* option = option_for(flag);
  if (option == nullptr) return false;
  set_.push_back(option);
  return !option->addOccurrence(0, option->ArgStr, llvm::StringRef(flag).split('=').second);
}

void ScopedFlags::reset() {
  for (llvm::cl::Option* option : set_) option->reset();
  set_.clear();
}

}  // namespace optswarm
