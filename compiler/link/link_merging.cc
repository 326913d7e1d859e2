#include "compiler/link/link_merging.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstrTypes.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/Regex.h>
#include <llvm/Transforms/IPO/Internalize.h>

#include "check/audit/checked.h"
#include "compiler/guards/placement.h"

namespace optswarm {
namespace {

void add_needs(const std::string& object, llvm::StringSet<>& needed) {
  const auto file =
      audit::checked(llvm::object::ObjectFile::createObjectFile({object, "an object"}));
  for (const llvm::object::SymbolRef symbol : file->symbols()) {
    if ((audit::checked(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0)
      needed.insert(audit::checked(symbol.getName()));
  }
}

/// Units may disagree on these, which change no code from here on.
void drop_unit_flags(llvm::Module& module) {
  llvm::NamedMDNode* flags = module.getModuleFlagsMetadata();
  if (flags == nullptr) return;
  const llvm::SmallVector<llvm::MDNode*> all(flags->operands());
  flags->clearOperands();
  for (llvm::MDNode* flag : all) {
    if (llvm::none_of(
            std::array{"EnableSplitLTOUnit", "ThinLTO", "min_enum_size", "wchar_size", kCallCounts},
            [&](const char* name) { return flag->getOperand(1).equalsStr(name); }))
      flags->addOperand(flag);
  }
}

std::unique_ptr<llvm::Module> unit_of(const pb::CompiledObject& object, const LinkFolder& folder,
                                      Context& context) {
  return parse_bitcode(read_file(folder / fmt::format("{}.bc", object.task()), kMaxProgramBytes),
                       context);
}

std::string assembly_of(const llvm::Module& module) {
  std::string text = module.getModuleInlineAsm();
  for (const llvm::Function& function : module) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call != nullptr && call->isInlineAsm())
        (text += '\n') += llvm::cast<llvm::InlineAsm>(call->getCalledOperand())->getAsmString();
    }
  }
  return text;
}

/// The names that a unit has, and those of its local ones that its assembly spells out.
struct UnitNames {
  llvm::StringSet<> all;
  std::vector<std::string> spelled;
};

UnitNames names_of(const pb::CompiledObject& object, const llvm::Module& unit) {
  static const llvm::Regex word("[[:alpha:]_.][[:alnum:]_.]*:?");
  const std::string assembly = assembly_of(unit);
  UnitNames names;
  for (const llvm::GlobalValue& global : unit.global_values()) names.all.insert(global.getName());
  llvm::StringSet<> exported;
  const auto file =
      audit::checked(llvm::object::ObjectFile::createObjectFile({object.content(), "an object"}));
  for (const llvm::object::SymbolRef symbol : file->symbols()) {
    const llvm::StringRef name = audit::checked(symbol.getName());
    names.all.insert(name);
    if ((audit::checked(symbol.getFlags()) & llvm::object::SymbolRef::SF_Global) != 0)
      exported.insert(name);
  }
  llvm::SmallVector<llvm::StringRef, 1> match;
  llvm::StringRef before;
  for (llvm::StringRef rest = assembly; word.match(rest, &match);
       rest = rest.drop_front(match[0].end() - rest.begin())) {
    llvm::StringRef name = match[0];
    // A macro is no symbol of the object, nor is a label that begins with ".L".
    if (name.consume_back(":") || before == ".macro") names.all.insert(name);
    before = name;
    const bool is_directive = name.starts_with(".") && !name.starts_with(".L");
    if (!is_directive && names.all.contains(name) && !exported.contains(name))
      names.spelled.push_back(name.str());
  }
  return names;
}

}  // namespace

NamesInAssembly names_in_assembly(const pb::Link& link, const LinkFolder& folder,
                                  const llvm::Module& whole) {
  NamesInAssembly found;
  if (assembly_of(whole).empty()) return found;
  std::vector<UnitNames> units;
  for (const pb::CompiledObject& object : link.objects()) {
    Context context;
    units.push_back(names_of(object, *unit_of(object, folder, context)));
  }
  for (size_t one = 0; one < units.size(); ++one) {
    for (const std::string& name : units[one].spelled) {
      found.any = true;
      for (size_t other = 0; other < units.size(); ++other) {
        if (other != one && !found.clashing.contains(other) && units[other].all.contains(name))
          found.clashing.insert(one);
      }
    }
  }
  return found;
}

std::unique_ptr<llvm::Module> merge_optimised(const pb::Link& link, const LinkFolder& folder,
                                              const Placement& placement, const llvm::Module& whole,
                                              Context& context,
                                              const std::function<void(llvm::Module&)>& fence) {
  auto merged = std::make_unique<llvm::Module>(whole.getName(), context.llvm());
  llvm::Linker linker(*merged);
  llvm::StringSet<> needed;
  for (const llvm::GlobalValue& global : whole.global_values()) {
    if (!global.hasLocalLinkage()) needed.insert(global.getName());
  }
  for (int i = 0; i < link.objects_size(); ++i) {
    const pb::CompiledObject& object = link.objects(i);
    if (object.stays()) {
      add_needs(object.content(), needed);
      continue;
    }
    auto unit = unit_of(object, folder, context);
    drop_unit_flags(*unit);
    fence(*unit);
    note_placed(*unit, placement.placed[i]);
    hold_all_placed(*unit);
    if (linker.linkInModule(std::move(unit))) throw_reported_errors(context.llvm());
  }
  llvm::internalizeModule(
      *merged, [&](const llvm::GlobalValue& global) { return needed.contains(global.getName()); });
  return merged;
}

}  // namespace optswarm
