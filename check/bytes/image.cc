#include "check/bytes/image.h"

#include <llvm/ADT/StringExtras.h>

#include "check/bytes/instruction_set.h"

namespace optswarm::bytes {
namespace {

bool is_marked_executable(const Elf& file) {
  for (const Section& section : file.sections) {
    if (section.type != elf::SHT_DYNAMIC) continue;
    for (uint64_t at = 0; at < section.size; at += 2 * file.word) {
      if (number_at(section.bytes, at, file.word) == elf::DT_FLAGS_1)
        return (number_at(section.bytes, at + file.word, file.word) & elf::DF_1_PIE) != 0;
    }
  }
  return false;
}

}  // namespace

Image::Image(const Elf& file, std::string_view map, const InstructionSet& set)
    : file_(file),
      rows_(audit::read_map(map)),
      is_library_(moves() && !is_marked_executable(file)) {
  for (const Segment& segment : file.segments) {
    if (segment.type == elf::PT_TLS) thread_segment_ = segment;
  }
  thread_segment_.alignment = std::max<uint64_t>(thread_segment_.alignment, 1);
  for (const Section& section : file.sections) {
    if (section.has(elf::SHF_ALLOC) && !section.bytes.empty()) stored_.push_back(&section);
  }
  read_slots(set);
  if (file.symbols.empty()) read_assignments(map);
  read_definitions();
}

void Image::read_slots(const InstructionSet& set) {
  for (const Section* table : stored_) {
    if (table->type == elf::SHT_RELR) read_packed_slots(*table);
    for (const Relocation& one : table->relocations) {
      Slot slot{.kind = set.slot_kind(one.type),
                .symbol = file_.dynamic_symbols[one.symbol].name,
                .value = static_cast<uint64_t>(one.addend) & address_mask()};
      if (slot.symbol.empty()) slot.value += file_.dynamic_symbols[one.symbol].value;
      // Until it is bound, a slot of the PLT holds the way to the loader, which is no addend.
      if (table->type == elf::SHT_REL && one.type != elf::R_ARM_JUMP_SLOT)
        slot.value += number_at(from(one.offset), 0, file_.word);
      // An object that is copied from a library takes the place of the original.
      if (one.type != set.copy_relocation) slots_[one.offset] = slot;
    }
  }
}

/// An even entry is an address, and an odd one is a bitmap of the words that follow.
void Image::read_packed_slots(const Section& table) {
  const uint64_t word = file_.word;
  const auto add = [&](uint64_t address) {
    slots_[address] = {.kind = Slot::Kind::kAddress, .value = number_at(from(address), 0, word)};
  };
  uint64_t next = 0;
  for (uint64_t at = 0; at < table.size; at += word) {
    const uint64_t entry = number_at(table.bytes, at, word);
    if (entry % 2 == 0) {
      add(entry);
      next = entry + word;
      continue;
    }
    for (uint64_t bit = 1; bit < 8 * word; ++bit, next += word) {
      if ((entry >> bit) % 2 != 0) add(next);
    }
  }
}

/// What a script defines, for a stripped file. GNU ld prints the value, and lld only where it was.
void Image::read_assignments(std::string_view map) {
  for (const llvm::StringRef line : llvm::split(map, '\n')) {
    auto [left, value] = line.split(" = ");
    const llvm::StringRef name = left.substr(left.find_last_of(" (") + 1);
    left = left.ltrim(' ');
    const bool is_value = left.consume_front("0x") || value.rtrim(" );") == ".";
    if (uint64_t address = 0; !value.empty() && is_value && !left.consumeInteger(16, address))
      definitions_[name] = {.address = address, .is_from_map = true};
  }
}

/// The linker makes hidden symbols local, so a local one counts where nothing better has its name.
void Image::read_definitions() {
  const auto add_all = [&](const std::vector<Symbol>& symbols, const auto& counts) {
    for (const Symbol& symbol : symbols) {
      if ((symbol.section == 0 && !symbol.is_absolute) || symbol.type == elf::STT_FILE ||
          !counts(symbol))
        continue;
      const uint64_t base = symbol.type == elf::STT_TLS ? thread_segment_.address : 0;
      const Definition definition{base + symbol.value, symbol.type, symbol.is_absolute};
      definitions_[symbol.name] = definition;
      if (symbol.name.find("@@") != std::string_view::npos)
        definitions_[bare_name(symbol.name)] = definition;
    }
  };
  const auto is_global = [](const Symbol& symbol) { return symbol.binding != elf::STB_LOCAL; };
  for (const audit::MapRow& row : rows_) {
    for (const audit::MapSymbol& symbol : row.symbols) {
      // lld gives a thread-local variable's offset, and GNU ld its address.
      const uint64_t base = symbol.address < row.address ? thread_segment_.address : 0;
      definitions_[symbol.name] = {.address = base + symbol.address, .is_from_map = true};
    }
  }
  add_all(file_.symbols, [](const Symbol& symbol) { return symbol.binding == elf::STB_LOCAL; });
  add_all(file_.symbols, [](const Symbol& symbol) { return symbol.is_hidden; });
  add_all(file_.dynamic_symbols, is_global);
  add_all(file_.symbols, is_global);
}

std::string_view Image::from(uint64_t address, std::string_view output) const {
  std::string_view found;
  // A section that is never loaded, such as a log's, may have the same addresses as the flash.
  const auto is_unloaded = [&](const Section& one) {
    return one.name == output && !one.has(elf::SHF_ALLOC);
  };
  if (!output.empty() && std::ranges::any_of(file_.sections, is_unloaded)) return found;
  for (const Section* section : stored_) {
    if (address - section->address < section->size && (found.empty() || section->name == output))
      found = section->bytes.substr(address - section->address);
  }
  return found;
}

Slot Image::slot(uint64_t address) const {
  if (const auto found = slots_.find(address); found != slots_.end()) return found->second;
  const std::string_view bytes = from(address);
  if (bytes.size() < file_.word || changed_in(address, address + file_.word))
    return {.kind = Slot::Kind::kUnknown};
  return {.value = number_at(bytes, 0, file_.word)};
}

std::optional<uint64_t> Image::changed_in(uint64_t begin, uint64_t end) const {
  const auto found = slots_.lower_bound(begin - std::min<uint64_t>(begin, file_.word - 1));
  if (begin >= end || found == slots_.end() || found->first >= end) return std::nullopt;
  return found->first;
}

std::optional<Definition> Image::definition(std::string_view name) const {
  if (const auto found = definitions_.find(name); found != definitions_.end()) return found->second;
  // The linker marks the ends of a section whose name is an identifier.
  if (const bool starts = name.starts_with("__start_"); starts || name.starts_with("__stop_")) {
    const auto found =
        std::ranges::find(file_.sections, name.substr(name.find('_', 2) + 1), &Section::name);
    if (found != file_.sections.end())
      return Definition{found->address + (starts ? 0 : found->size)};
  }
  if (name == "_GLOBAL_OFFSET_TABLE_") {
    for (const std::string_view table : {".got.plt", ".got"}) {
      const auto found = std::ranges::find(file_.sections, table, &Section::name);
      if (found != file_.sections.end()) return Definition{.address = found->address};
    }
  }
  return std::nullopt;
}

uint64_t Image::offset_table() const {
  return definition("_GLOBAL_OFFSET_TABLE_").value_or(Definition{}).address;
}

}  // namespace optswarm::bytes
