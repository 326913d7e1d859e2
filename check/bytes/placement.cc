#include "check/bytes/placement.h"

#include "system/error.h"

namespace optswarm::bytes {
namespace {

using Form = Reference::Form;

bool is_merged(const Section& section) {
  return section.has(elf::SHF_MERGE) && !section.has(elf::SHF_WRITE) && section.entry_size != 0 &&
         section.relocations.empty();
}

/// The linker rebuilds the unwinder's tables, the notes and the old lists of constructors.
bool is_copied(const Section& section) {
  return section.has(elf::SHF_ALLOC) && section.type != elf::SHT_NOTE &&
         section.name != ".eh_frame" && !section.name.starts_with(".ARM.exidx") &&
         !section.name.starts_with(".ctors") && !section.name.starts_with(".dtors");
}

bool ends_string(const Section& section, uint64_t offset) {
  return !section.has(elf::SHF_STRINGS) ||
         number_at(section.bytes, offset - section.entry_size, section.entry_size) == 0;
}

}  // namespace

/// What the references to a part say of its address. One instruction may hold only some bits.
struct Placement::Clue {
  std::optional<uint64_t> address;
  /// By addend, the bits of the target's address that are known, and their mask.
  std::map<std::pair<uint32_t, int64_t>, std::pair<uint64_t, uint64_t>> known;
  /// A high part that was rounded for a signed low part.
  std::optional<uint64_t> rounded;
  const Reference* low = nullptr;
};

Placement::Placement(const Files& files) : files_(files) {
  place_listed();
  place_named();
  place_referred();
}

Placement::Key Placement::key_of(uint32_t index, uint64_t offset) const {
  const Section& section = files_.object.sections[index];
  if (!is_merged(section)) return {index, 0};
  offset = std::min(offset, section.size);
  offset -= offset % section.entry_size;
  while (offset > 0 && !ends_string(section, offset)) offset -= section.entry_size;
  return {index, offset};
}

Placement::Key Placement::key_of(const Symbol& symbol, int64_t addend) const {
  return key_of(symbol.section, symbol.value + (symbol.type == elf::STT_SECTION ? addend : 0));
}

const Part* Placement::part_at(uint32_t section, uint64_t offset) const {
  const auto found = parts_.find(key_of(section, offset));
  return found == parts_.end() ? nullptr : &found->second;
}

const Part* Placement::part_of(const Symbol& symbol, int64_t addend) const {
  const auto found = parts_.find(key_of(symbol, addend));
  return found == parts_.end() ? nullptr : &found->second;
}

/// A link may have compiled several objects, and the one meant is that whose sections fit best.
std::vector<const audit::MapRow*> Placement::own_rows() const {
  std::unordered_multimap<std::string_view, uint64_t> sizes;
  for (const Section& section : files_.object.sections) sizes.emplace(section.name, section.size);
  std::map<std::string_view, int64_t> fits;
  for (const audit::MapRow& row : files_.image.rows()) {
    if (!row.file.starts_with("<compiled ")) continue;
    const auto [first, last] = sizes.equal_range(row.section);
    const bool same = std::any_of(first, last, [&](auto& one) { return one.second == row.size; });
    int64_t& fit = fits[row.file];
    if (row.size != 0 && !row.section.starts_with(".eh_frame"))
      fit += first == last ? -2 : 1 + same;
  }
  if (fits.empty()) fail("the link's map does not name the compiled object");
  const auto best = std::ranges::max_element(fits, {}, [](const auto& one) { return one.second; });
  std::vector<const audit::MapRow*> rows;
  for (const audit::MapRow& row : files_.image.rows()) {
    if (row.file == best->first) rows.push_back(&row);
  }
  return rows;
}

/// The map does not tell sections of the same name apart, but their symbols and bytes do.
uint32_t Placement::section_for(const audit::MapRow& row, const std::vector<uint32_t>& candidates,
                                const Hints& hints) const {
  if (candidates.size() == 1) return candidates.front();
  for (auto [hint, end] = hints.equal_range(row.address); hint != end; ++hint) {
    if (std::ranges::binary_search(candidates, hint->second)) return hint->second;
  }
  const std::string_view bytes = files_.image.from(row.address, row.output);
  for (const uint32_t index : candidates) {
    const Section& section = files_.object.sections[index];
    if (section.size < row.size) continue;
    const Copy copy = Walk::compare(files_, section, 0, section.size, row.address, bytes);
    if ((copy.faults.empty() || section.bytes.empty()) &&
        copy.address_of(section.size) == row.address + row.size)
      return index;
  }
  return candidates.front();
}

void Placement::place_listed() {
  std::unordered_map<std::string_view, std::vector<uint32_t>> unplaced;
  for (uint32_t index = 0; const Section& section : files_.object.sections) {
    if (is_copied(section) && !is_merged(section) && section.size != 0)
      unplaced[section.name].push_back(index);
    ++index;
  }
  Hints hints;
  for (const Symbol& symbol : files_.object.symbols) {
    if (symbol.type == elf::STT_NOTYPE || symbol.type == elf::STT_SECTION) continue;
    const uint64_t bit = symbol.type == elf::STT_FUNC ? files_.set.code_bit : 0;
    if (const auto definition = files_.image.definition(symbol.name))
      hints.emplace((definition->address | bit) - symbol.value, symbol.section);
  }
  for (const audit::MapRow* row : own_rows()) {
    const auto found = unplaced.find(row->section);
    if (row->size == 0 || found == unplaced.end() || found->second.empty()) continue;
    const uint32_t section = section_for(*row, found->second, hints);
    std::erase(found->second, section);
    place({section, 0}, row->address, row);
    listed_[row->address] = std::max(listed_[row->address], row->address + row->size);
  }
}

bool Placement::is_listed(uint64_t address) const {
  const auto after = listed_.upper_bound(address);
  return after != listed_.begin() && address < std::prev(after)->second;
}

/// A symbol that lies in another's section was folded into that, unless another file defines it.
void Placement::place_named() {
  for (const Symbol& symbol : files_.object.symbols) {
    if (symbol.binding == elf::STB_LOCAL || symbol.section == 0 || part_of(symbol, 0) != nullptr)
      continue;
    const auto definition = files_.image.definition(symbol.name);
    const bool merged =
        symbol.binding == elf::STB_GLOBAL && is_merged(files_.object.sections[symbol.section]);
    if (!definition || !(merged || is_listed(definition->address))) continue;
    const Key key = key_of(symbol, 0);
    const uint64_t bit = symbol.type == elf::STT_FUNC ? files_.set.code_bit : 0;
    place(key, (definition->address | bit) - symbol.value + key.second, nullptr);
  }
}

void Placement::learn(const Reference& reference, Clue& clue) const {
  const Symbol& symbol = files_.object.symbols[reference.symbol];
  const uint64_t all = files_.image.address_mask();
  const auto conclude = [&](const Reference& from, uint64_t target) {
    const Symbol& named = files_.object.symbols[from.symbol];
    clue.address = (target - from.addend - named.value + key_of(named, from.addend).second) & all;
  };
  if (reference.form == Form::kAddressSlot) {
    const Slot slot = files_.image.slot(reference.value);
    if (slot.symbol.empty()) conclude(reference, slot.value);
  } else if (reference.form == Form::kCall) {
    uint64_t to = reference.value;
    if (const auto hop = is_listed(to) ? std::nullopt : files_.set.hop(files_.image, to);
        hop && !hop->is_indirect && is_listed(hop->address))
      to = hop->address;
    conclude(reference, symbol.type == elf::STT_FUNC ? to : to & ~files_.set.code_bit);
  } else if (reference.form != Form::kAddress || reference.is_removed) {
    return;
  } else if (reference.rounding != 0) {
    clue.rounded = reference.value;
  } else {
    auto& [value, mask] = clue.known[{reference.symbol, reference.addend}];
    value |= reference.value & reference.mask;
    mask |= reference.mask;
    if (reference.mask == low_bits(12)) clue.low = &reference;
    if ((mask & UINT32_MAX) == UINT32_MAX) conclude(reference, value);
  }
  if (!clue.address && clue.rounded && clue.low != nullptr)
    conclude(*clue.low, *clue.rounded + sign_extended(clue.low->value, 12));
}

void Placement::place_referred() {
  std::map<Key, Clue> clues;
  while (!new_copies_.empty()) {
    for (const Copy* copy : std::exchange(new_copies_, {})) {
      for (const Reference& reference : copy->references) {
        const Symbol& symbol = files_.object.symbols[reference.symbol];
        const Key key = key_of(symbol, reference.addend);
        if (symbol.section == 0 || parts_.contains(key) ||
            (symbol.binding != elf::STB_LOCAL && files_.image.definition(symbol.name)))
          continue;
        Clue& clue = clues[key];
        learn(reference, clue);
        if (clue.address) place(key, *clue.address, nullptr);
      }
    }
  }
}

void Placement::place_targets_of(const Copy& copy) {
  new_copies_.push_back(&copy);
  place_referred();
}

void Placement::place(Key key, uint64_t address, const audit::MapRow* row) {
  const Section& section = files_.object.sections[key.first];
  Part& part = parts_[key] = {key.first, key.second, section.size};
  part.is_listed = row != nullptr;
  if (is_merged(section)) {
    part.end = part.begin + section.entry_size;
    while (!ends_string(section, part.end)) part.end += section.entry_size;
  }
  const std::string_view bytes = files_.image.from(address, part.is_listed ? row->output : "");
  // A script may leave variables without their first values.
  if (section.bytes.empty() ||
      (part.is_listed && bytes.empty() && !section.has(elf::SHF_EXECINSTR))) {
    part.copy = {.address = address};
  } else {
    part.copy = Walk::compare(files_, section, part.begin, part.end, address, bytes);
  }
  const auto fault = [&](const char* what) { part.copy.faults.push_back({part.begin, what}); };
  const bool is_relro = section.name.starts_with(".data.rel.ro");
  if (!part.is_listed && section.has(elf::SHF_WRITE) && !is_relro && section.size != 0)
    fault("the map does not have a variable that it uses");
  if (section.alignment > 1 && part.begin % section.alignment == 0 &&
      address % section.alignment != 0 && !part.is_listed)
    fault("it has lost its alignment");
  new_copies_.push_back(&part.copy);
}

}  // namespace optswarm::bytes
