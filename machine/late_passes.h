// Our own passes on machine code. `llc` lacks them, so only links have them. Each acts on the
// functions that carry its name as an attribute.
#pragma once

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

#include "machine/arch/attributes.h"
#include "machine/observer.h"

namespace optswarm::machine {

/// Takes the code generator's passes, and puts those that `module` asks for between them.
class LatePasses final : public llvm::legacy::PassManager {
 public:
  /// `observer` may be null. It changes no code.
  explicit LatePasses(const llvm::Module& module, Observer* observer = nullptr);
  void add(llvm::Pass* pass) override;
  /// Comes after the last `add`. Throws Error if a pass that ours must stand beside has not come.
  void require_places(const llvm::Triple& triple) const;

 private:
  [[nodiscard]] bool wants(llvm::StringRef name) const;

  const llvm::Module& module_;
  Observer* observer_;
  /// See Architecture::fixing_pass.
  llvm::StringRef fixing_pass_;
  bool has_choices_;
  /// Which of LLVM's passes have come.
  bool selected_ = false;
  bool has_prologues_ = false;
  bool is_fixed_ = false;
  bool has_printer_ = false;
};

}  // namespace optswarm::machine
