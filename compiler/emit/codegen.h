#pragma once

#include <llvm/IR/Module.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/choices/targets.h"
#include "compiler/ir/llvm_options.h"
#include "system/lru_cache.h"
#include "worker/session/monitor.h"

namespace optswarm {
namespace machine {
class Observer;
}  // namespace machine

/// Does what `llc -O2 -filetype=obj` does, for the modules of one program.
class CodeGenerator {
 public:
  using Flags = std::vector<std::string>;

  explicit CodeGenerator(Monitor& monitor) : monitor_(monitor) {}

  /// The object file, or the PTX text. It spoils `module`. Throws Error with LLVM's words.
  std::string compile(llvm::Module& module, const Flags& flags,
                      machine::Observer* observer = nullptr);
  /// The stack frames of the last module, in bytes. Functions that have none are left out.
  [[nodiscard]] const std::map<std::string, int64_t>& frames() const { return frames_; }

 private:
  Monitor& monitor_;
  std::map<std::string, int64_t> frames_;
  /// A machine reads some flags only once, so each set of flags has its own.
  LruCache<std::string, std::unique_ptr<llvm::TargetMachine>> machines_{6};
};

/// The stock command that compiles `module`, saved as `file`, as CodeGenerator does.
std::string llc_command(const llvm::Module& module, const CodeGenerator::Flags& flags,
                        const std::string& file);

}  // namespace optswarm
