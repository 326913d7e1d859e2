#include "machine/reserved.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

namespace optswarm::machine {

RegisterNames reserved_registers(const llvm::Module& module) {
  std::vector<llvm::StringRef> features;
  llvm::StringSet<> seen;
  for (const llvm::Function& function : module) {
    if (seen.insert(features_of(function)).second)
      llvm::append_range(features, llvm::split(features_of(function), ','));
  }
  RegisterNames reserved;
  for (llvm::StringRef feature : features) {
    if (feature.consume_front("+reserve-")) reserved.insert(feature.str());
  }
  if (const Architecture* architecture = architecture_for(llvm::Triple(module.getTargetTriple())))
    architecture->widen_reserved(features, reserved);
  return reserved;
}

void settle_features(llvm::Module& module) {
  const Architecture* architecture = architecture_for(llvm::Triple(module.getTargetTriple()));
  if (architecture == nullptr) return;
  const RegisterNames reserved = reserved_registers(module);
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || !has_choices(function) || !is_guarded(function)) continue;
    const std::string more = architecture->features_to_spare(function, reserved);
    if (more.empty()) continue;
    function.addFnAttr("target-features",
                       llvm::StringRef(features_of(function).str() + more).ltrim(','));
  }
}

}  // namespace optswarm::machine
