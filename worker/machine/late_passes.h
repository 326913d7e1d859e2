// Our own passes on machine code. `llc` lacks them, so only links have them. Each acts on the
// functions that carry its name as an attribute.
#pragma once

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

namespace optswarm::machine {

/// A function's own choices: see block_order.h and registers.h.
inline constexpr llvm::StringLiteral kOrderBlocks = "optswarm-order-blocks";
inline constexpr llvm::StringLiteral kChooseRegisters = "optswarm-choose-registers";
/// Steps of a recipe's final pipeline: see outliner.h, shared_frames.h and function_order.h.
inline constexpr llvm::StringLiteral kOutline = "optswarm-outline";
inline constexpr llvm::StringLiteral kShareFrames = "optswarm-share-frames";
inline constexpr llvm::StringLiteral kOrderFunctions = "optswarm-order-functions";

/// Takes the code generator's passes, and puts those that `module` asks for between them.
class LatePasses final : public llvm::legacy::PassManager {
 public:
  explicit LatePasses(const llvm::Module& module);
  void add(llvm::Pass* pass) override;
  /// Comes after the last `add`. Throws Error if a pass that ours must stand beside has not come.
  void require_places(const llvm::Triple& triple) const;

 private:
  [[nodiscard]] bool wants(llvm::StringRef name) const;

  const llvm::Module& module_;
  bool has_choices_;
  /// Which of LLVM's passes have come.
  bool selected_ = false;
  bool has_prologues_ = false;
  bool has_islands_ = false;
  bool has_printer_ = false;
};

}  // namespace optswarm::machine
