#include "compiler/link/unwind_entries.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/Object/ELF.h>
#include <llvm/Support/DataExtractor.h>
#include <llvm/Support/LEB128.h>

#include <map>
#include <set>

#include "machine/joining.h"

namespace optswarm {
namespace {

using namespace llvm::dwarf;
using Elf = llvm::object::ELF64LE;
using llvm::support::endian::read32le;
using llvm::support::endian::write32le;

/// An unwinder reads an entry from its start, so this bounds what a frame costs it.
constexpr size_t kMostRules = 256;
/// Of an entry: its distance from its CIE, its start, its length in code, and its rules.
constexpr size_t kBack = 4;
constexpr size_t kStart = 8;
constexpr size_t kRange = 12;
constexpr size_t kRules = 17;
/// A CIE of version 1 whose entries have only a start and a range.
constexpr llvm::StringLiteral kPlainCommon = llvm::StringLiteral::withInnerNUL("\1zR\0");

/// Where an unwinder finds the frame, and the registers for which it has a rule.
struct State {
  uint64_t base = 0;
  uint64_t offset = 0;
  std::set<uint64_t> registers{};
};

/// The rules of one function, without the padding.
struct Rules {
  llvm::StringRef text{};
  /// By how many bytes of code they advance.
  uint64_t advance = 0;
  State at_end{};
};

/// Returns false unless the opcode is a known one that changes a rule.
bool follow(uint8_t first, const llvm::DataExtractor& data, uint64_t& at, State& state) {
  const bool has_register = first >= DW_CFA_offset;
  const uint8_t code = has_register ? first & 0xC0 : first;
  if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_register) state.base = data.getULEB128(&at);
  if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_offset) state.offset = data.getULEB128(&at);
  if (code == DW_CFA_offset || code == DW_CFA_restore) {
    code == DW_CFA_offset ? void(state.registers.insert(first & 0x3F))
                          : void(state.registers.erase(first & 0x3F));
    if (code == DW_CFA_offset) data.getULEB128(&at);
    return true;
  }
  return code >= DW_CFA_def_cfa && code <= DW_CFA_def_cfa_offset;
}

/// Nothing if they have an opcode that is not known here, or leave a state remembered.
std::optional<Rules> rules_in(llvm::StringRef text, uint64_t unit, State start) {
  const llvm::DataExtractor data(text, /*IsLittleEndian=*/true, 0);
  Rules rules{.at_end = std::move(start)};
  std::vector<State> remembered;
  for (uint64_t at = 0; at < text.size();) {
    const uint8_t first = data.getU8(&at);
    if (first == DW_CFA_nop) continue;
    if ((first & 0xC0) == DW_CFA_advance_loc) {
      rules.advance += unit * (first & 0x3F);
    } else if (first >= DW_CFA_advance_loc1 && first <= DW_CFA_advance_loc4) {
      rules.advance += unit * data.getUnsigned(&at, 1 << (first - DW_CFA_advance_loc1));
    } else if (first == DW_CFA_remember_state) {
      remembered.push_back(rules.at_end);
    } else if (first == DW_CFA_restore_state && !remembered.empty()) {
      rules.at_end = std::move(remembered.back());
      remembered.pop_back();
    } else if (!follow(first, data, at, rules.at_end)) {
      return std::nullopt;
    }
    rules.text = text.take_front(at);
  }
  return remembered.empty() ? std::optional(rules) : std::nullopt;
}

/// The rules that lead back to the CIE's. To remember those would be a little shorter, but LLVM's
/// unwinder takes up to 1.5 KiB of its stack each time.
std::string undoing(const State& now, const State& first) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  const bool other_base = now.base != first.base;
  const bool other_offset = now.offset != first.offset;
  if (other_base || other_offset) {
    stream << static_cast<char>(!other_base
                                    ? DW_CFA_def_cfa_offset
                                    : (other_offset ? DW_CFA_def_cfa : DW_CFA_def_cfa_register));
  }
  if (other_base) llvm::encodeULEB128(first.base, stream);
  if (other_offset) llvm::encodeULEB128(first.offset, stream);
  for (const uint64_t number : now.registers) stream << static_cast<char>(DW_CFA_restore | number);
  return text;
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
  std::string undoing{};

  [[nodiscard]] uint64_t end() const { return start + read32le(&bytes[kRange]); }
};

/// The first of these with the rules of all.
void join(llvm::ArrayRef<Record*> all) {
  std::string text;
  uint64_t place = all[0]->start;
  llvm::StringRef undo;
  for (const Record* one : all) {
    const Rules& rules = one->rules.value();
    if (undo.empty() && rules.text.empty()) continue;
    add_advance((one->start - place) / one->unit, text);
    text += std::exchange(undo, one->undoing);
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

void join_all(std::vector<Record>& records) {
  std::vector<Record*> group;
  size_t bytes = 0;
  const auto end_group = [&] {
    if (group.size() > 1) join(group);
    group.clear();
    bytes = 0;
  };
  for (Record& record : records) {
    // The functions of other sections lie elsewhere.
    if (record.unit == 0) continue;
    if (!record.rules || bytes > kMostRules ||
        (!group.empty() &&
         (record.common != group[0]->common || record.start < group.back()->end())))
      end_group();
    if (!record.rules) continue;
    group.push_back(&record);
    bytes += record.rules->text.size() + record.undoing.size() + 2;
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

/// `common` is its CIE from the version on.
void read_rules(llvm::StringRef common, llvm::StringRef own, Record& record) {
  // The step, the alignment of data, the return address's column, a length, and how ranges are
  // kept.
  constexpr size_t kFields = 5;
  record.unit = 1;
  if (!common.consume_front(kPlainCommon) ||
      common[kFields - 1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
    return;
  record.unit = static_cast<uint8_t>(common[0]);
  const std::optional<Rules> first = rules_in(common.substr(kFields), record.unit, {});
  if (!first) return;
  auto rules = rules_in(own, record.unit, {first->at_end.base, first->at_end.offset});
  // libgcc restores a register to having no rule, and not to the CIE's.
  if (!rules || record.start + rules->advance > record.end() ||
      llvm::any_of(first->at_end.registers,
                   [&](uint64_t one) { return rules->at_end.registers.contains(one); }))
    return;
  record.undoing = undoing(rules->at_end, first->at_end);
  record.rules = std::move(rules);
}

/// `starts` has, by the offset of each field that names the section, the place that it names.
std::vector<Record> records_in(llvm::StringRef frames, const std::map<uint64_t, uint64_t>& starts) {
  std::vector<Record> records;
  for (uint64_t at = 0; at < frames.size(); at += records.back().bytes.size()) {
    const llvm::StringRef bytes = frames.substr(at, kBack + read32le(frames.data() + at));
    Record& record = records.emplace_back(Record{at, bytes.str()});
    if (const uint64_t back = read32le(bytes.data() + kBack)) record.common = at + kBack - back;
    if (!record.common || !starts.contains(at + kStart)) continue;
    record.start = starts.at(at + kStart);
    const char* common = frames.data() + *record.common;
    read_rules(llvm::StringRef(common, kBack + read32le(common)).substr(kStart),
               bytes.substr(kRules), record);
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
  join_all(records);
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
