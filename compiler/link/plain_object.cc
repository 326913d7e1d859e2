#include "compiler/link/plain_object.h"

#include <llvm/ADT/StringSet.h>

#include "check/audit/checked.h"

namespace optswarm {
namespace {

namespace elf = llvm::ELF;
namespace object = llvm::object;
using audit::checked;

struct Needed {
  std::string name;
  uint8_t binding;
  uint8_t type;
};

template <class Elf>
std::string write(const object::ELFObjectFile<Elf>& like, const std::vector<BlankSection>& sections,
                  const std::vector<Needed>& needs) {
  typename Elf::Ehdr header = like.getELFFile().getHeader();
  std::string file(sizeof header, '\0');
  std::string strings(1, '\0');
  std::vector<typename Elf::Shdr> table(1);
  const auto name = [&](const std::string& text) {
    strings += text + '\0';
    return strings.size() - text.size() - 1;
  };
  const auto bytes_of = [](const auto& list) {
    return std::string_view(reinterpret_cast<const char*>(list.data()),
                            list.size() * sizeof list[0]);
  };
  const auto add = [&](size_t named, uint32_t type, std::string_view content) -> auto& {
    file.resize(llvm::alignTo(file.size(), 8));
    auto& section = table.emplace_back();
    section.sh_name = named;
    section.sh_type = type;
    section.sh_offset = file.size();
    section.sh_size = content.size();
    section.sh_addralign = 1;
    file += content;
    return section;
  };
  // GNU ld knows SHF_GNU_RETAIN only there.
  if (!sections.empty()) header.e_ident[elf::EI_OSABI] = elf::ELFOSABI_GNU;
  std::vector<typename Elf::Sym> symbols(1);
  for (const BlankSection& section : sections) {
    if (!section.symbol.empty()) {
      symbols.emplace_back().st_name = name(section.symbol);
      symbols.back().st_shndx = table.size();
    }
    add(name(section.name), section.type, bytes_of(llvm::ArrayRef(section.content))).sh_flags =
        section.flags | elf::SHF_GNU_RETAIN;
  }
  const size_t locals = symbols.size();
  // Or GNU ld would make the stack executable.
  add(name(".note.GNU-stack"), elf::SHT_PROGBITS, "");
  for (const Needed& need : needs) {
    symbols.emplace_back().st_name = name(need.name);
    symbols.back().setBindingAndType(need.binding, need.type);
  }
  auto& symbol_table = add(name(".symtab"), elf::SHT_SYMTAB, bytes_of(symbols));
  symbol_table.sh_link = table.size();
  header.e_shstrndx = table.size();
  symbol_table.sh_info = locals;
  symbol_table.sh_entsize = sizeof symbols[0];
  const size_t own_name = name(".strtab");
  add(own_name, elf::SHT_STRTAB, strings);
  file.resize(llvm::alignTo(file.size(), 8));
  header.e_shoff = file.size();
  header.e_shnum = table.size();
  file += bytes_of(table);
  return file.replace(0, sizeof header, bytes_of(llvm::ArrayRef(header)));
}

std::unique_ptr<object::ObjectFile> parse(std::string_view bytes) {
  return checked(object::ObjectFile::createELFObjectFile({bytes, "an object"}));
}

}  // namespace

std::string object_with(const std::vector<BlankSection>& sections, std::string_view like) {
  return audit::with_elf_type(*parse(like),
                              [&](const auto& typed) { return write(typed, sections, {}); });
}

std::string without_sections(std::string object, const std::vector<std::string>& starts) {
  const std::string before = object;
  audit::with_elf_type(*parse(before), [&](const auto& typed) {
    for (const auto& section : checked(typed.getELFFile().sections())) {
      const llvm::StringRef name = checked(typed.getELFFile().getSectionName(section));
      if (llvm::none_of(starts, [&](const std::string& start) { return name.starts_with(start); }))
        continue;
      auto header = section;
      header.sh_name = 0;
      header.sh_link = 0;
      header.sh_type = elf::SHT_PROGBITS;
      header.sh_flags = elf::SHF_EXCLUDE | (section.sh_flags & elf::SHF_GROUP);
      memcpy(&object[reinterpret_cast<const char*>(&section) - before.data()], &header,
             sizeof header);
    }
  });
  return object;
}

std::string object_that_needs(const std::vector<std::string_view>& objects) {
  std::vector<Needed> needs;
  llvm::StringSet<> defined;
  for (const std::string_view bytes : objects) {
    const auto file = parse(bytes);
    for (const object::ELFSymbolRef symbol : file->symbols()) {
      if (symbol.getBinding() == elf::STB_LOCAL) continue;
      const llvm::StringRef name = checked(symbol.getName());
      if ((checked(symbol.getFlags()) & object::SymbolRef::SF_Undefined) == 0) defined.insert(name);
      needs.push_back({name.str(), symbol.getBinding(), symbol.getELFType()});
    }
  }
  std::erase_if(needs, [&](const Needed& need) { return defined.contains(need.name); });
  return audit::with_elf_type(*parse(objects.at(0)),
                              [&](const auto& typed) { return write(typed, {}, needs); });
}

}  // namespace optswarm
