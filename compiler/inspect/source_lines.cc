#include "compiler/inspect/source_lines.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Object/ObjectFile.h>

namespace optswarm::inspect {
namespace {

/// Adds the calls that were inlined at `address`, inwards.
void add_inlined(const llvm::DWARFDie& scope, uint64_t address,
                 std::vector<llvm::DWARFDie>& chain) {
  for (const llvm::DWARFDie& child : scope.children()) {
    if (child.isSubprogramDIE() || !child.addressRangeContainsAddress(address)) continue;
    if (child.isSubroutineDIE()) chain.push_back(child);
    return add_inlined(child, address, chain);
  }
}

}  // namespace

SourceLines::SourceLines(const CodeFile& file)
    : file_(file),
      object_(
          llvm::cantFail(llvm::object::ObjectFile::createELFObjectFile({file.content(), "file"}))),
      dwarf_(llvm::DWARFContext::create(*object_,
                                        llvm::DWARFContext::ProcessDebugRelocations::Ignore,
                                        nullptr, "", llvm::consumeError, llvm::consumeError)) {
  for (const auto& unit : dwarf_->compile_units()) {
    const llvm::DWARFDie top = unit->getNonSkeletonUnitDIE(/*ExtractUnitDIEOnly=*/false);
    if (!top) continue;
    for (const llvm::DWARFDebugInfoEntry& one : top.getDwarfUnit()->dies()) {
      const llvm::DWARFDie entry(top.getDwarfUnit(), &one);
      if (!entry.isSubprogramDIE()) continue;
      for (const llvm::DWARFAddressRange& range :
           llvm::expectedToStdOptional(entry.getAddressRanges())
               .value_or(llvm::DWARFAddressRangesVector())) {
        const uint64_t start = file_.code_address(range.LowPC);
        if (is_in_file(start, range.HighPC))
          functions_.try_emplace(start, range.HighPC, entry, unit.get());
      }
    }
  }
}

bool SourceLines::is_in_file(uint64_t start, uint64_t end) const {
  if (end <= start || file_.function_at(start) == nullptr) return false;
  const Function* last = file_.function_at(end - 1);
  return start != 0 || (last != nullptr && last->end == end);
}

const SourceLines::Described* SourceLines::described_at(uint64_t address) const {
  auto found = functions_.upper_bound(address);
  if (found == functions_.begin()) return nullptr;
  --found;
  return address < found->second.end ? &found->second : nullptr;
}

llvm::DWARFDie SourceLines::function_at(uint64_t address) const {
  const Described* function = described_at(address);
  return function != nullptr ? function->entry : llvm::DWARFDie();
}

std::string SourceLines::file_name(llvm::DWARFUnit& unit, uint64_t number) const {
  std::string name;
  if (const auto* table = dwarf_->getLineTableForUnit(&unit))
    table->getFileNameByIndex(number, unit.getCompilationDir(), kFullPath, name);
  return name;
}

bool SourceLines::find_line(llvm::DWARFUnit& unit, uint64_t address, SourceLine& line) const {
  const auto* table = dwarf_->getLineTableForUnit(&unit);
  if (table == nullptr) return false;
  for (const llvm::DWARFDebugLine::Sequence& sequence : table->Sequences) {
    if (address < sequence.LowPC || address >= sequence.HighPC ||
        !is_in_file(sequence.LowPC, sequence.HighPC))
      continue;
    size_t row = sequence.FirstRowIndex;
    while (row + 1 < sequence.LastRowIndex && table->Rows[row + 1].Address.Address <= address)
      ++row;
    line.file = file_name(unit, table->Rows[row].File);
    line.line = table->Rows[row].Line;
    return true;
  }
  return false;
}

SourcePlace SourceLines::place_at(uint64_t address) const {
  SourceLine line{llvm::demangle(file_.function_at(address)->name)};
  const Described* function = described_at(address);
  if (function == nullptr) {
    // As in assembly, or with tables of lines alone.
    for (const auto& unit : dwarf_->compile_units()) {
      if (find_line(*unit, address, line)) break;
    }
    return {line};
  }
  find_line(*function->unit, address, line);
  std::vector chain{function->entry};
  add_inlined(function->entry, address, chain);
  SourcePlace place;
  for (const llvm::DWARFDie& entry : llvm::reverse(chain)) {
    place.push_back(line);
    if (const char* name = entry.getSubroutineName(llvm::DINameKind::LinkageName))
      place.back().function = llvm::demangle(name);
    line.file = file_name(*function->unit,
                          llvm::dwarf::toUnsigned(entry.find(llvm::dwarf::DW_AT_call_file), 0));
    line.line = llvm::dwarf::toUnsigned(entry.find(llvm::dwarf::DW_AT_call_line), 0);
  }
  return place;
}

}  // namespace optswarm::inspect
