#include "compiler/link/unwind_entries.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/Object/ELF.h>
#include <llvm/Support/DataExtractor.h>

#include <map>

#include "machine/joining.h"

namespace optswarm {
namespace {

using namespace llvm::dwarf;
using Elf = llvm::object::ELF64LE;
using llvm::support::endian::read32le;
using llvm::support::endian::write32le;

/// An unwinder reads an entry from its start, so this bounds what a frame costs it.
constexpr size_t kMostRules = 256;
/// LLVM's unwinder keeps each state that an entry has remembered on its stack: 560 bytes on x86-64
/// and 1,560 on AArch64. These bound that to 10 KiB.
constexpr size_t kMostStatesOnX86 = 18;
constexpr size_t kMostStates = 6;
/// Of an entry: its distance from its CIE, its start, its length in code, and its rules.
constexpr size_t kBack = 4;
constexpr size_t kStart = 8;
constexpr size_t kRange = 12;
constexpr size_t kRules = 17;
/// A CIE of version 1 whose entries have only a start and a range.
constexpr llvm::StringLiteral kPlainCommon = llvm::StringLiteral::withInnerNUL("\1zR\0");

/// The rules of one function, without the padding.
struct Rules {
  llvm::StringRef text;
  /// By how many bytes of code they advance.
  uint64_t advance = 0;
};

/// Nothing if they have what restore_state might not undo, or leave a state remembered.
std::optional<Rules> rules_in(llvm::StringRef text, uint64_t unit) {
  const llvm::DataExtractor data(text, /*IsLittleEndian=*/true, 0);
  Rules rules{text.take_front(0)};
  int remembered = 0;
  for (uint64_t at = 0; at < text.size() && remembered >= 0;) {
    const uint8_t first = data.getU8(&at);
    switch (const uint8_t code = first >= DW_CFA_advance_loc ? first & 0xC0 : first) {
      case DW_CFA_nop:
        continue;
      case DW_CFA_advance_loc:
        rules.advance += unit * (first & 0x3F);
        break;
      case DW_CFA_advance_loc1:
      case DW_CFA_advance_loc2:
      case DW_CFA_advance_loc4:
        rules.advance += unit * data.getUnsigned(&at, 1 << (code - DW_CFA_advance_loc1));
        break;
      case DW_CFA_remember_state:
      case DW_CFA_restore_state:
        remembered += code == DW_CFA_remember_state ? 1 : -1;
        break;
      case DW_CFA_def_cfa:
      case DW_CFA_offset_extended:
      case DW_CFA_register:
        data.getULEB128(&at);
        [[fallthrough]];
      case DW_CFA_offset:
      case DW_CFA_def_cfa_register:
      case DW_CFA_def_cfa_offset:
      case DW_CFA_restore_extended:
      case DW_CFA_same_value:
        data.getULEB128(&at);
        [[fallthrough]];
      case DW_CFA_restore:
        break;
      default:
        return std::nullopt;
    }
    rules.text = text.take_front(at);
  }
  return remembered == 0 ? std::optional(rules) : std::nullopt;
}

void add_advance(uint64_t steps, std::string& text) {
  if (steps == 0) return;
  if (steps < 0x40) return text.push_back(static_cast<char>(DW_CFA_advance_loc | steps));
  const int size = steps <= UINT8_MAX ? 0 : (steps <= UINT16_MAX ? 1 : 2);
  text.push_back(static_cast<char>(DW_CFA_advance_loc1 + size));
  for (int byte = 0; byte < 1 << size; ++byte)
    text.push_back(static_cast<char>(steps >> (8 * byte)));
}

/// A CIE or an FDE.
struct Record {
  uint64_t offset;
  std::string bytes;
  /// Of an FDE, its CIE's.
  std::optional<uint64_t> common{};
  /// Of one that may be joined: where its function lies in the section, and the bytes of a step.
  uint64_t start = 0;
  uint64_t unit = 0;
  std::optional<Rules> rules{};

  [[nodiscard]] uint64_t end() const { return start + read32le(&bytes[kRange]); }
};

/// The first of these with the rules of all.
void join(llvm::ArrayRef<Record*> all) {
  std::string text;
  uint64_t place = all[0]->start;
  const Record* last = *llvm::find_if(llvm::reverse(all), [&](const Record* one) {
    return one == all[0] || !one->rules.value().text.empty();
  });
  bool is_changed = false;
  for (const Record* one : all) {
    const Rules& rules = one->rules.value();
    if (!is_changed && rules.text.empty()) continue;
    add_advance((one->start - place) / one->unit, text);
    if (is_changed) text.push_back(DW_CFA_restore_state);
    is_changed = !rules.text.empty();
    if (is_changed && (one != last || last != all.back())) text.push_back(DW_CFA_remember_state);
    text += rules.text;
    place = one->start + rules.advance;
  }
  const uint64_t range = all.back()->end() - all[0]->start;
  std::string& bytes = all[0]->bytes;
  bytes.replace(kRules, std::string::npos, text).resize(llvm::alignTo(bytes.size(), 4));
  write32le(bytes.data(), bytes.size() - kBack);
  write32le(&bytes[kRange], range);
  for (Record* one : all.drop_front()) one->bytes.clear();
}

void join_all(std::vector<Record>& records, size_t most_states) {
  std::vector<Record*> group;
  size_t bytes = 0;
  size_t states = 0;
  const auto end_group = [&] {
    if (group.size() > 1) join(group);
    group.clear();
    bytes = states = 0;
  };
  for (Record& record : records) {
    // The functions of other sections lie elsewhere.
    if (record.unit == 0) continue;
    if (!record.rules || bytes > kMostRules || states > most_states ||
        (!group.empty() &&
         (record.common != group[0]->common || record.start < group.back()->end())))
      end_group();
    if (!record.rules) continue;
    group.push_back(&record);
    bytes += record.rules->text.size() + 4;
    if (!record.rules->text.empty()) ++states;
  }
  end_group();
}

/// A linker may else fill the gap to the next object's records with zeros, which end the table.
void pad(std::vector<Record>& records, uint64_t alignment) {
  uint64_t size = 0;
  std::string* last = nullptr;
  for (Record& record : records) {
    size += record.bytes.size();
    if (!record.bytes.empty()) last = &record.bytes;
  }
  if (last == nullptr || size % std::max<uint64_t>(alignment, 1) == 0) return;
  last->append(alignment - size % alignment, DW_CFA_nop);
  write32le(last->data(), last->size() - kBack);
}

/// `starts` has, by the offset of each field that names the section, the place that it names.
std::vector<Record> records_in(llvm::StringRef frames, const std::map<uint64_t, uint64_t>& starts) {
  std::vector<Record> records;
  for (uint64_t at = 0; at < frames.size(); at += records.back().bytes.size()) {
    const llvm::StringRef bytes = frames.substr(at, kBack + read32le(frames.data() + at));
    Record& record = records.emplace_back(Record{at, bytes.str()});
    if (const uint64_t back = read32le(bytes.data() + kBack)) record.common = at + kBack - back;
    if (!record.common || !starts.contains(at + kStart)) continue;
    const llvm::StringRef common = frames.substr(*record.common + kStart);
    record.start = starts.at(at + kStart);
    const bool is_plain = common.starts_with(kPlainCommon);
    record.unit = is_plain ? static_cast<uint8_t>(common[kPlainCommon.size()]) : 1;
    // After the two alignments, the return address's column and a length, it says how they are
    // kept.
    if (is_plain && common[kPlainCommon.size() + 4] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
      record.rules = rules_in(bytes.substr(kRules), record.unit);
    if (record.rules && record.start + record.rules->advance > record.end()) record.rules.reset();
  }
  return records;
}

}  // namespace

std::string with_joined_entries(std::string object) {
  if (!object.starts_with("\177ELF\2\1") ||
      object.find(machine::kJoinedSection) == std::string::npos)
    return object;
  // The code generator has just made it. Both sections shrink where they lie.
  const auto file = llvm::cantFail(llvm::object::ELFFile<Elf>::create(object));
  const Elf::ShdrRange sections = llvm::cantFail(file.sections());
  const auto named = [&](llvm::StringRef name) {
    return llvm::find_if(sections, [&](const Elf::Shdr& one) {
      return llvm::cantFail(file.getSectionName(one)) == name;
    });
  };
  const Elf::Shdr* frames = named(".eh_frame");
  const Elf::Shdr* table = named(".rela.eh_frame");
  if (frames == sections.end() || table == sections.end()) return object;
  const std::vector<Elf::Rela> relocations = llvm::cantFail(file.relas(*table)).vec();
  std::map<uint64_t, uint64_t> starts;
  for (const Elf::Rela& one : relocations) {
    const Elf::Sym* symbol =
        llvm::cantFail(file.getRelocationSymbol(one, &sections[table->sh_link]));
    if (symbol != nullptr && symbol->st_shndx == named(machine::kJoinedSection) - sections.begin())
      starts[one.r_offset] = symbol->st_value + one.r_addend;
  }
  std::vector<Record> records =
      records_in(llvm::StringRef(object).substr(frames->sh_offset, frames->sh_size), starts);
  join_all(records,
           file.getHeader().e_machine == llvm::ELF::EM_X86_64 ? kMostStatesOnX86 : kMostStates);
  pad(records, frames->sh_addralign);

  std::string bytes;
  std::string kept;
  std::map<uint64_t, uint64_t> moved;
  auto next = relocations.begin();
  for (const auto [place, record] : llvm::enumerate(records)) {
    const uint64_t at = moved[record.offset] = bytes.size();
    bytes += record.bytes;
    if (record.common && !record.bytes.empty())
      write32le(&bytes[at + kBack], at + kBack - moved.at(*record.common));
    const uint64_t end = place + 1 < records.size() ? records[place + 1].offset : UINT64_MAX;
    for (; next != relocations.end() && next->r_offset < end; ++next) {
      Elf::Rela one = *next;
      one.r_offset = one.r_offset - record.offset + at;
      if (!record.bytes.empty()) kept.append(reinterpret_cast<const char*>(&one), sizeof one);
    }
  }
  if (bytes.size() > frames->sh_size) return object;
  for (const auto& [section, content] : {std::pair(frames, &bytes), std::pair(table, &kept)}) {
    std::ranges::copy(*content, &object[section->sh_offset]);
    const_cast<Elf::Shdr*>(section)->sh_size = content->size();
  }
  return object;
}

}  // namespace optswarm
