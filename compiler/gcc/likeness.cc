#include "compiler/gcc/likeness.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "check/audit/compiled.h"
#include "compiler/gcc/assembly.h"
#include "system/error.h"

namespace optswarm::gcc {
namespace {

namespace elf = llvm::ELF;

constexpr llvm::StringLiteral kInitialiser = "_GLOBAL__sub_I_";

void follow_names(llvm::Module& module, const ObjectSymbols& gccs) {
  for (llvm::GlobalVariable& variable : module.globals()) {
    // A static variable of a C function is "function.name" to clang, and "name.0" to GCC.
    const auto [function, name] = variable.getName().split('.');
    if (variable.hasInternalLinkage() && !name.empty() && !llvm::isDigit(name[0]) &&
        module.getFunction(function) != nullptr)
      variable.setName(name.str() + ".0");
  }
  for (const ObjectSymbol& symbol : gccs.symbols) {
    if (!symbol.name.starts_with(kInitialiser)) continue;
    for (llvm::Function& function : module) {
      if (function.getName().starts_with(kInitialiser)) function.setName(symbol.name);
    }
  }
}

void follow_variable(llvm::GlobalVariable& variable, const ObjectSymbol& symbol) {
  const llvm::DataLayout& layout = variable.getParent()->getDataLayout();
  // Code may cast a buffer that GCC happens to align. More than a word is only for speed.
  const llvm::Align own = variable.getAlign().value_or(layout.getPreferredAlign(&variable));
  const llvm::Align theirs =
      llvm::commonAlignment(llvm::assumeAligned(symbol.section_alignment), symbol.value);
  if (variable.hasSection() || symbol.size >= layout.getPointerSize()) {
    variable.setAlignment(
        std::max(own, variable.hasSection() && symbol.value == 0
                          ? theirs
                          : std::min(theirs, llvm::Align(layout.getPointerSize()))));
  }
  // It stays in RAM even if it is `const volatile`, or nothing is seen to write it. A debugger or a
  // device may.
  if ((symbol.section_flags & elf::SHF_WRITE) != 0 && !variable.hasSection() &&
      audit::family_of(symbol.section) != ".data.rel.ro")
    variable.setConstant(false);
  // A constant in a section of its own may be a page of settings, or be patched after the link.
  if (variable.hasSection() ||
      (!variable.isConstant() && (symbol.section_flags & elf::SHF_WRITE) != 0))
    variable.setExternallyInitialized(true);
}

void follow_function(llvm::Function& function, const ObjectSymbol* symbol) {
  // C99's `inline` need not have a definition anywhere, if GCC has inlined each call.
  if (function.hasAvailableExternallyLinkage() && symbol == nullptr)
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
  // The rest of the link may count on the copies of inline functions that GCC has made.
  if (function.hasLinkOnceODRLinkage() && symbol != nullptr && symbol->is_defined)
    function.setLinkage(llvm::GlobalValue::WeakODRLinkage);
  const bool is_special = function.hasSection() || has_assembly(function);
  if (symbol != nullptr && symbol->is_defined && is_special &&
      !function.hasFnAttribute(llvm::Attribute::AlwaysInline))
    function.addFnAttr(llvm::Attribute::NoInline);
}

/// GCC writes a unit's variables in reverse, and a program may walk a section as a table.
void follow_order(llvm::Module& module, const ObjectSymbols& gccs) {
  std::multimap<std::pair<uint64_t, uint64_t>, llvm::GlobalObject*> entries;
  for (llvm::GlobalObject& global : module.global_objects()) {
    if (!global.hasSection() || global.isDeclarationForLinker() ||
        global.getName().starts_with("llvm.") || global.getSection() == ".text.startup" ||
        !gccs.sections.contains(global.getSection().str()))
      continue;
    const ObjectSymbol* symbol = gccs.find_like(global.getName());
    if (symbol != nullptr) {
      entries.emplace(std::pair(symbol->section_index, symbol->value), &global);
    } else if (audit::stem_of(global.getName()) != global.getName()) {
      fail("several of its entries in {} have the name {}, so their order is not known",
           global.getSection().str(), audit::stem_of(global.getName()));
    }
  }
  std::vector<llvm::GlobalValue*> held;
  for (const auto& [place, global] : entries) {
    global->removeFromParent();
    if (auto* function = llvm::dyn_cast<llvm::Function>(global)) {
      module.getFunctionList().push_back(function);
    } else {
      module.insertGlobalVariable(llvm::cast<llvm::GlobalVariable>(global));
    }
    held.push_back(global);
  }
  llvm::appendToCompilerUsed(module, held);
}

bool is_named(const ObjectSymbol& symbol) {
  return !symbol.section.empty() && audit::family_of(symbol.section).empty() &&
         !audit::describes_code(symbol.section);
}

std::string kind_of(const ObjectSymbol* symbol) {
  if (symbol == nullptr || !symbol->is_defined) return "no definition";
  constexpr uint64_t kAccess = elf::SHF_WRITE | elf::SHF_ALLOC | elf::SHF_EXECINSTR;
  std::string kind =
      fmt::format("a {} {}", symbol->is_local ? "local" : (symbol->is_weak ? "weak" : "global"),
                  symbol->is_function ? "function" : "variable");
  if (!symbol->is_function) kind += fmt::format(" of {} bytes", symbol->size);
  if (symbol->type == elf::STT_TLS) kind += " for each thread";
  if (symbol->visibility != elf::STV_DEFAULT) kind += " that is not exported";
  if (is_named(*symbol)) {
    kind += fmt::format(" in {} (type {}, flags {})", symbol->section, symbol->section_type,
                        symbol->section_flags & kAccess);
  }
  return kind;
}

}  // namespace

void follow_object(llvm::Module& module, const ObjectSymbols& gccs) {
  follow_names(module, gccs);
  for (llvm::GlobalVariable& variable : module.globals()) {
    const ObjectSymbol* symbol = gccs.find_like(variable.getName());
    if (symbol != nullptr && !variable.isDeclarationForLinker()) follow_variable(variable, *symbol);
  }
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) follow_function(function, gccs.find(function.getName()));
  }
  follow_order(module, gccs);
}

std::optional<std::string> differing_symbol(const ObjectSymbols& gccs,
                                            const ObjectSymbols& clangs) {
  for (const ObjectSymbols* unit : {&gccs, &clangs}) {
    for (const ObjectSymbol& symbol : unit->symbols) {
      const ObjectSymbol* other = (unit == &gccs ? clangs : gccs).find(symbol.name);
      if (!symbol.is_defined && other != nullptr && other->is_weak != symbol.is_weak)
        return fmt::format("only one of the compilers takes {} for weak", symbol.name);
      if (!symbol.is_defined || symbol.is_in_group || symbol.section_type == elf::SHT_GROUP ||
          (symbol.is_local && (symbol.is_function || !is_named(symbol))))
        continue;
      const std::string theirs = kind_of(gccs.find_like(symbol.name));
      const std::string own = kind_of(clangs.find_like(symbol.name));
      if (theirs != own)
        return fmt::format("for {}, GCC has {}, and clang {}", symbol.name, theirs, own);
    }
  }
  return std::nullopt;
}

}  // namespace optswarm::gcc
