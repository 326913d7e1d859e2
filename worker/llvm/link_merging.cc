#include "worker/llvm/link_merging.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/IPO/Internalize.h>

#include "worker/audit/checked.h"
#include "worker/llvm/placement.h"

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

/// Units disagree on these, which concern only optimising that is done.
void drop_flags_for_summaries(llvm::Module& module) {
  llvm::NamedMDNode* flags = module.getModuleFlagsMetadata();
  if (flags == nullptr) return;
  const llvm::SmallVector<llvm::MDNode*> all(flags->operands());
  flags->clearOperands();
  for (llvm::MDNode* flag : all) {
    if (llvm::none_of(std::array{"EnableSplitLTOUnit", "ThinLTO", kCallCounts},
                      [&](const char* name) { return flag->getOperand(1).equalsStr(name); }))
      flags->addOperand(flag);
  }
}

}  // namespace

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
    auto unit = parse_bitcode(
        read_file(folder / fmt::format("{}.bc", object.task()), kMaxProgramBytes), context);
    drop_flags_for_summaries(*unit);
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
