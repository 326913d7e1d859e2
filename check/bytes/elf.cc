#include "check/bytes/elf.h"

#include "system/error.h"

namespace optswarm::bytes {
namespace {

/// Reads the fields of a record one after the other.
class Fields {
 public:
  Fields(std::string_view bytes, uint64_t offset) : bytes_(bytes), offset_(offset) {}

  uint64_t take(uint64_t size) {
    if (offset_ > bytes_.size() || size > bytes_.size() - offset_) fail("it is cut short");
    offset_ += size;
    return number_at(bytes_, offset_ - size, size);
  }

 private:
  std::string_view bytes_;
  uint64_t offset_;
};

std::string_view name_at(std::string_view names, uint64_t offset) {
  const std::string_view rest = part_of(names, offset);
  return rest.substr(0, rest.find('\0'));
}

const Section& section_at(const Elf& file, uint64_t index) {
  if (index >= file.sections.size()) fail("it names a section that it lacks");
  return file.sections[index];
}

Section read_section(std::string_view file, Fields& fields, uint32_t word) {
  Section section;
  section.type = fields.take(4);
  section.flags = fields.take(word);
  section.address = fields.take(word);
  const uint64_t offset = fields.take(word);
  section.size = fields.take(word);
  section.link = fields.take(4);
  section.info = fields.take(4);
  section.alignment = fields.take(word);
  section.entry_size = fields.take(word);
  if (section.type == elf::SHT_NOBITS || section.type == elf::SHT_NULL) return section;
  section.bytes = part_of(file, offset, section.size);
  if (section.bytes.size() != section.size) fail("it is cut short");
  return section;
}

Segment read_segment(Fields& fields, uint32_t word) {
  Segment segment;
  segment.type = fields.take(4);
  fields.take(word == 8 ? 12 : 4);
  segment.address = fields.take(word);
  fields.take(2 * word);
  segment.size = fields.take(word);
  fields.take(word == 8 ? 0 : 4);
  segment.alignment = fields.take(word);
  return segment;
}

std::vector<Symbol> read_symbols(const Elf& file, uint32_t type) {
  const auto table = std::ranges::find(file.sections, type, &Section::type);
  if (table == file.sections.end()) return {};
  const auto wide = std::ranges::find(file.sections, elf::SHT_SYMTAB_SHNDX, &Section::type);
  const std::string_view names = section_at(file, table->link).bytes;
  std::vector<Symbol> symbols(table->size / (file.word == 8 ? 24 : 16));
  Fields fields(table->bytes, 0);
  for (size_t i = 0; i < symbols.size(); ++i) {
    Symbol& symbol = symbols[i];
    symbol.name = name_at(names, fields.take(4));
    if (file.word == 4) symbol.value = fields.take(8) & UINT32_MAX;
    const uint64_t info = fields.take(1);
    symbol.type = bits(info, 3, 0);
    symbol.binding = bits(info, 7, 4);
    symbol.is_hidden = bits(fields.take(1), 1, 0) == elf::STV_HIDDEN;
    const uint64_t section = fields.take(2);
    if (file.word == 8) symbol.value = fields.take(16);
    symbol.is_absolute = section == elf::SHN_ABS;
    if (section < elf::SHN_LORESERVE) symbol.section = section;
    if (section == elf::SHN_XINDEX && wide != file.sections.end())
      symbol.section = number_at(wide->bytes, 4 * i, 4);
    section_at(file, symbol.section);
  }
  return symbols;
}

std::vector<Relocation> read_relocations(const Section& table, uint32_t word, size_t symbols) {
  const bool has_addends = table.type == elf::SHT_RELA;
  std::vector<Relocation> relocations;
  Fields fields(table.bytes, 0);
  for (uint64_t left = table.size / (word * (has_addends ? 3 : 2)); left > 0; --left) {
    Relocation one{.offset = fields.take(word)};
    one.type = fields.take(word == 8 ? 4 : 1);
    one.symbol = fields.take(word == 8 ? 4 : 3);
    if (has_addends) one.addend = sign_extended(fields.take(word), 8 * word);
    if (one.symbol >= std::max<size_t>(symbols, 1)) fail("it names a symbol that it lacks");
    // Type 0 does nothing, on every architecture.
    if (one.type != 0) relocations.push_back(one);
  }
  if (!std::ranges::is_sorted(relocations, {}, &Relocation::offset))
    std::ranges::stable_sort(relocations, {}, &Relocation::offset);
  return relocations;
}

}  // namespace

uint64_t take_uleb(std::string_view bytes, uint64_t& offset) {
  uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    const uint64_t byte = number_at(bytes, offset++, 1);
    if (shift < 64) number |= bits(byte, 6, 0) << shift;
    if (byte < 0x80) return number;
  }
}

Elf Elf::read(std::string_view file) {
  if (!file.starts_with("\177ELF") || number_at(file, elf::EI_DATA, 1) != elf::ELFDATA2LSB)
    fail("it is not a little-endian ELF file");
  Elf result;
  const uint32_t word = result.word = number_at(file, elf::EI_CLASS, 1) == elf::ELFCLASS64 ? 8 : 4;
  Fields header(file, elf::EI_NIDENT);
  result.type = header.take(2);
  result.machine = header.take(2);
  header.take(4 + word);
  Fields segments(file, header.take(word));
  const uint64_t sections_offset = header.take(word);
  header.take(8);
  for (uint64_t left = header.take(2); left > 0; --left)
    result.segments.push_back(read_segment(segments, word));
  header.take(2);
  uint64_t count = header.take(2);
  uint64_t names = header.take(2);
  if (sections_offset == 0) fail("it has no section headers");

  Fields sections(file, sections_offset);
  std::vector<uint64_t> name_offsets;
  do {
    name_offsets.push_back(sections.take(4));
    result.sections.push_back(read_section(file, sections, word));
    // Numbers too large for the header are in the first section's.
    if (count == 0) count = result.sections[0].size;
  } while (result.sections.size() < count);
  if (names == elf::SHN_XINDEX) names = result.sections[0].link;
  for (size_t i = 0; i < result.sections.size(); ++i)
    result.sections[i].name = name_at(section_at(result, names).bytes, name_offsets[i]);

  result.symbols = read_symbols(result, elf::SHT_SYMTAB);
  result.dynamic_symbols = read_symbols(result, elf::SHT_DYNSYM);
  if (result.dynamic_symbols.empty()) result.dynamic_symbols.emplace_back();
  if (result.type == elf::ET_REL && result.symbols.empty()) result.symbols.emplace_back();
  for (Section& table : result.sections) {
    if (table.type != elf::SHT_REL && table.type != elf::SHT_RELA) continue;
    if (result.type == elf::ET_REL) {
      section_at(result, table.info);
      result.sections[table.info].relocations =
          read_relocations(table, word, result.symbols.size());
    } else if (table.has(elf::SHF_ALLOC)) {
      table.relocations = read_relocations(table, word, result.dynamic_symbols.size());
    }
  }
  return result;
}

}  // namespace optswarm::bytes
