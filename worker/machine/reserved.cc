#include "worker/machine/reserved.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/TargetParser/Triple.h>

#include <array>

#include "worker/machine/conventions.h"
#include "worker/machine/late_passes.h"

namespace optswarm::machine {
namespace {

constexpr llvm::StringLiteral kFeatures = "target-features";
constexpr llvm::StringLiteral kReserve = "+reserve-";

/// How the attributes of choices begin: see also worker/llvm/function_choices.h.
constexpr std::array<llvm::StringRef, 9> kChoices{
    "optswarm-skip-", "optswarm-set-", "optswarm-use-", kConvention,    kOrderBlocks,
    kChooseRegisters, kOutline,        kShareFrames,    kOrderFunctions};

/// RISC-V's s0 to s11.
constexpr std::array kSaved{"x8",  "x9",  "x18", "x19", "x20", "x21",
                            "x22", "x23", "x24", "x25", "x26", "x27"};
/// RISC-V's calls and frames cannot do without these.
constexpr std::array kIndispensable{"x1",  "x2",  "x8",  "x10", "x11", "x12",
                                    "x13", "x14", "x15", "x16", "x17"};

llvm::StringRef features_of(const llvm::Function& function) {
  return function.getFnAttribute(kFeatures).getValueAsString();
}

bool lists(const llvm::Function& function, llvm::StringRef feature) {
  return llvm::is_contained(llvm::split(features_of(function), ','), feature);
}

/// `__riscv_save_N` overwrites t0 and t1. `__riscv_restore_N` reloads a whole group of saved
/// registers, though s11 only if it is asked to, and returns through the ordinary stack's copy of
/// ra. Releases of libgcc disagree about the size of RV32E's frames.
bool suits_save_restore(const llvm::Function& function, const RegisterNames& reserved) {
  const auto is_reserved = [&](const char* name) { return reserved.contains(name); };
  return !is_reserved("x5") && !is_reserved("x6") &&
         llvm::none_of(llvm::drop_end(kSaved), is_reserved) && !lists(function, "+e") &&
         !function.hasFnAttribute(llvm::Attribute::ShadowCallStack) &&
         !function.hasFnAttribute("hw-shadow-stack") &&
         !function.hasFnAttribute("zero-call-used-regs");
}

}  // namespace

RegisterNames reserved_registers(const llvm::Module& module) {
  RegisterNames reserved;
  bool pops_ranges = false;
  llvm::StringSet<> seen;
  for (const llvm::Function& function : module) {
    if (!seen.insert(features_of(function)).second) continue;
    for (llvm::StringRef feature : llvm::split(features_of(function), ',')) {
      pops_ranges |=
          feature == "+zcmp" || feature == "+xqccmp" || feature == "+experimental-xqccmp";
      if (feature.consume_front(kReserve)) reserved.insert(feature.str());
    }
  }
  const auto* first =
      llvm::find_if(kSaved, [&](const char* one) { return reserved.contains(one); });
  // No range ends with s10.
  if (pops_ranges && first != kSaved.end())
    reserved.insert(std::min(first, kSaved.end() - 2), kSaved.end());
  return reserved;
}

void settle_features(llvm::Module& module) {
  const llvm::Triple triple(module.getTargetTriple());
  if (!triple.isRISCV() && !triple.isThumb() && !triple.isARM() && !triple.isX86()) return;
  const RegisterNames reserved = reserved_registers(module);
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || !has_choices(function)) continue;
    std::string more;
    for (const std::string& name : reserved) {
      if (!llvm::is_contained(kIndispensable, name)) more += ("," + kReserve + name).str();
    }
    if (lists(function, "+save-restore") && !suits_save_restore(function, reserved))
      more += ",-save-restore";
    if (!more.empty())
      function.addFnAttr(kFeatures, llvm::StringRef(features_of(function).str() + more).ltrim(','));
  }
}

bool has_choices(const llvm::Function& function) {
  return llvm::any_of(function.getAttributes().getFnAttrs(), [](llvm::Attribute attribute) {
    return attribute.isStringAttribute() && llvm::any_of(kChoices, [&](llvm::StringRef start) {
             return attribute.getKindAsString().starts_with(start);
           });
  });
}

}  // namespace optswarm::machine
