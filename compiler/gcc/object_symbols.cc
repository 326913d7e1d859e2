#include "compiler/gcc/object_symbols.h"

#include "check/audit/checked.h"
#include "check/audit/compiled.h"

namespace optswarm::gcc {
namespace {

namespace elf = llvm::ELF;
namespace object = llvm::object;
using audit::checked;

std::unique_ptr<object::ELFObjectFileBase> parse(std::string_view file) {
  return llvm::cast<object::ELFObjectFileBase>(
      checked(object::ObjectFile::createELFObjectFile({file, "an object"})));
}

ObjectSymbol describe(const object::ELFSymbolRef& symbol) {
  ObjectSymbol one{
      .name = checked(symbol.getName()).str(),
      .is_defined = (checked(symbol.getFlags()) & object::SymbolRef::SF_Undefined) == 0,
      .is_local = symbol.getBinding() == elf::STB_LOCAL,
      .is_weak = symbol.getBinding() == elf::STB_WEAK,
      .is_function = symbol.getELFType() == elf::STT_FUNC,
      .type = symbol.getELFType(),
      .visibility = static_cast<uint8_t>(symbol.getOther() & 3),
      .size = symbol.getSize()};
  const object::section_iterator place = checked(symbol.getSection());
  if (place == symbol.getObject()->section_end()) return one;
  const object::ELFSectionRef section = *place;
  one.is_in_group = (section.getFlags() & elf::SHF_GROUP) != 0;
  one.section = checked(section.getName());
  one.section_index = section.getIndex();
  one.section_type = section.getType();
  one.section_flags = section.getFlags();
  one.section_alignment = section.getAlignment().value();
  one.value = checked(symbol.getValue());
  return one;
}

}  // namespace

ObjectSymbols ObjectSymbols::of(std::string_view file) {
  const auto parsed = parse(file);
  ObjectSymbols all;
  for (const object::ELFSymbolRef symbol : parsed->getEType() == elf::ET_DYN
                                               ? parsed->getDynamicSymbolIterators()
                                               : parsed->symbols()) {
    if (symbol.getELFType() == elf::STT_SECTION || symbol.getELFType() == elf::STT_FILE) continue;
    ObjectSymbol one = describe(symbol);
    if (!one.name.empty() && !one.name.starts_with('$') && !one.name.starts_with(".L"))
      all.symbols.push_back(std::move(one));
  }
  std::ranges::sort(all.symbols, {}, &ObjectSymbol::name);
  for (const object::SectionRef section : parsed->sections()) {
    const llvm::StringRef name = checked(section.getName());
    all.sections.insert(name.str());
    if ((section.isBerkeleyText() || section.isBerkeleyData()) && !audit::describes_code(name))
      all.stored_bytes += section.getSize();
  }
  return all;
}

const ObjectSymbol* ObjectSymbols::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(symbols, name, std::less{}, &ObjectSymbol::name);
  return found != symbols.end() && found->name == name ? &*found : nullptr;
}

const ObjectSymbol* ObjectSymbols::find_like(std::string_view name) const {
  const std::string stem = audit::stem_of(name);
  const ObjectSymbol* found = nullptr;
  for (auto one = std::ranges::lower_bound(symbols, stem, {}, &ObjectSymbol::name);
       one != symbols.end() && one->name.starts_with(stem); ++one) {
    // Only numbered names are a compiler's, so only those may differ.
    if (!one->is_defined || audit::stem_of(one->name) != stem ||
        (one->name == stem) != (name == stem))
      continue;
    if (found != nullptr) return nullptr;
    found = &*one;
  }
  return found;
}

std::vector<std::string> dynamic_symbols(std::string_view file) {
  std::vector<std::string> names;
  if (!file.starts_with(elf::ElfMagic)) return names;
  const auto parsed = parse(file);
  for (const object::ELFSymbolRef symbol : parsed->getDynamicSymbolIterators())
    names.push_back(checked(symbol.getName()).str());
  return names;
}

}  // namespace optswarm::gcc
