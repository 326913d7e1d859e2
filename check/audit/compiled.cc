#include "check/audit/compiled.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/Wasm.h>

#include "check/audit/checked.h"

namespace optswarm::audit {
namespace {

namespace elf = llvm::ELF;
namespace object = llvm::object;
using llvm::StringRef;

std::string_view first_of(std::initializer_list<std::string_view> names, std::string_view section) {
  for (const std::string_view name : names) {
    if (section.starts_with(name) && (section.size() == name.size() || section[name.size()] == '.'))
      return name;
  }
  return "";
}

void cut_into_constants(StringRef bytes, uint64_t entry, bool strings, CompiledSection& section) {
  if (entry == 0) entry = bytes.size();
  for (size_t begin = 0, end = entry; end <= bytes.size() && entry != 0; end += entry) {
    if (strings && bytes.substr(end - entry, entry).find_first_not_of('\0') != StringRef::npos)
      continue;
    section.constants.emplace_back(bytes.slice(begin, end));
    begin = end;
  }
}

template <class Elf>
void read_elf(const object::ELFObjectFile<Elf>& file, CompiledObject& compiled) {
  std::vector<StringRef> contents;
  for (const object::ELFSectionRef section : file.sections()) {
    const uint64_t flags = section.getFlags();
    compiled.sections.push_back({.name = checked(section.getName()).str(),
                                 .type = section.getType(),
                                 .flags = flags,
                                 .is_loaded = (flags & elf::SHF_ALLOC) != 0,
                                 .is_code = (flags & elf::SHF_EXECINSTR) != 0,
                                 .is_merged = (flags & elf::SHF_MERGE) != 0});
    contents.push_back(section.isBSS() ? "" : checked(section.getContents()));
  }
  const auto index_of = [&](const object::section_iterator& section) {
    return section == file.section_end() ? -1 : static_cast<int>(section->getIndex());
  };
  const auto is_label = [](StringRef name) {
    return name.empty() || name.starts_with("$") || name.starts_with(".L");
  };
  std::map<std::pair<int, uint64_t>, bool> is_data_from;
  for (const object::ELFSymbolRef symbol : file.symbols()) {
    const int index = index_of(checked(symbol.getSection()));
    if (index < 0 || symbol.getELFType() == elf::STT_SECTION) continue;
    const StringRef name = checked(symbol.getName());
    const uint64_t offset = checked(symbol.getValue());
    if (name.starts_with("$")) is_data_from[{index, offset}] = name.starts_with("$d");
    if (!is_label(name)) {
      compiled.sections[index].symbols.push_back(
          {name.str(), offset, symbol.getELFType() == elf::STT_FUNC});
    }
  }
  for (auto mark = is_data_from.begin(); mark != is_data_from.end(); ++mark) {
    const auto [index, offset] = mark->first;
    const auto next = std::next(mark);
    const bool ends = next != is_data_from.end() && next->first.first == index;
    if (mark->second && compiled.sections[index].is_code) {
      compiled.sections[index].islands.emplace_back(
          offset, contents[index].slice(offset, ends ? next->first.second : StringRef::npos));
    }
  }
  for (const object::SectionRef table : file.sections()) {
    const int from = index_of(checked(table.getRelocatedSection()));
    if (from < 0 || !compiled.sections[from].is_loaded) continue;
    for (const object::RelocationRef relocation : table.relocations()) {
      if (relocation.getSymbol() == file.symbol_end()) continue;
      const object::ELFSymbolRef symbol = *relocation.getSymbol();
      const StringRef name = checked(symbol.getName());
      const bool named = symbol.getELFType() != elf::STT_SECTION && !is_label(name);
      const int64_t addend =
          llvm::expectedToStdOptional(object::ELFRelocationRef(relocation).getAddend()).value_or(0);
      compiled.sections[from].references.push_back({relocation.getOffset(), named ? name.str() : "",
                                                    index_of(checked(symbol.getSection())),
                                                    checked(symbol.getValue()) + addend});
    }
  }
  for (const object::ELFSectionRef header : file.sections()) {
    CompiledSection& section = compiled.sections[header.getIndex()];
    std::ranges::stable_sort(section.symbols, {}, &CompiledSection::Symbol::offset);
    std::ranges::stable_sort(section.references, {}, &CompiledSection::Reference::offset);
    if (!section.is_loaded || section.is_code || describes_code(section.name)) continue;
    const std::string_view family = family_of(section.name);
    StringRef own = StringRef(section.name).substr(family.size() + 1);
    if (section.symbols.empty() && !family.empty() && !section.is_merged && own.consume_front(".L"))
      section.symbols.push_back({own.str()});
    if ((header.getFlags() & elf::SHF_WRITE) == 0 && section.references.empty()) {
      cut_into_constants(
          contents[header.getIndex()],
          section.is_merged ? file.getSection(header.getRawDataRefImpl())->sh_entsize : 0,
          (header.getFlags() & elf::SHF_STRINGS) != 0, section);
    }
  }
}

void read_wasm(const object::WasmObjectFile& file, CompiledObject& compiled) {
  std::vector<std::string> names;
  for (const object::SymbolRef symbol : file.symbols()) {
    names.push_back(checked(symbol.getName()).str());
    if (file.getWasmSymbol(symbol).isUndefined()) compiled.undefined.insert(names.back());
  }
  for (const llvm::wasm::WasmInitFunc& function : file.linkingData().InitFunctions) {
    compiled.constructors.push_back(
        fmt::format("{:05} {}", function.Priority, stem_of(names.at(function.Symbol))));
  }
}

}  // namespace

std::string_view family_of(std::string_view section) {
  return first_of({".text", ".rodata", ".data.rel.ro", ".data", ".bss", ".tdata", ".tbss", ".sdata",
                   ".sbss", ".srodata", ".ltext", ".lrodata", ".ldata", ".lbss"},
                  section);
}

bool describes_code(std::string_view section) {
  return section.starts_with(".eh_frame") ||
         !first_of({".ARM.exidx", ".ARM.extab", ".gcc_except_table", ".note", ".sframe"}, section)
              .empty();
}

bool lists_initialisers(std::string_view section) {
  return !first_of({".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors"}, section)
              .empty();
}

std::string stem_of(std::string_view symbol) {
  StringRef stem = symbol;
  while (true) {
    const auto [head, number] = stem.rsplit('.');
    if (head.empty() || number.empty() || !llvm::all_of(number, llvm::isDigit)) return stem.str();
    stem = head;
    stem.consume_back(".llvm");
  }
}

const CompiledSection::Symbol* CompiledSection::symbol_at(uint64_t offset) const {
  const Symbol* found = nullptr;
  for (auto symbol = std::ranges::upper_bound(symbols, offset, {}, &Symbol::offset);
       symbol != symbols.begin() && (found == nullptr || (is_code && !found->is_function));)
    found = &*--symbol;
  return found;
}

CompiledObject CompiledObject::of(std::string_view bytes) {
  CompiledObject compiled;
  if (bytes.empty()) return compiled;
  const auto parsed = checked(object::ObjectFile::createObjectFile({bytes, "an object"}));
  if (const auto* wasm = llvm::dyn_cast<object::WasmObjectFile>(parsed.get())) {
    read_wasm(*wasm, compiled);
  } else if (parsed->isELF()) {
    with_elf_type(*parsed, [&](const auto& typed) { read_elf(typed, compiled); });
  } else {
    fail("the audit reads only ELF and WebAssembly");
  }
  return compiled;
}

}  // namespace optswarm::audit
