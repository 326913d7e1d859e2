#include "client/occupants.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "system/text.h"

namespace optswarm {
namespace {

constexpr const char* kOwnFiles = "the program";

struct Symbol {
  std::string name;
  uint64_t address = 0;
  uint64_t bytes = 0;
  std::string section{};
};

/// Zeros if the file is too short.
template <class Record>
Record record_at(std::string_view file, uint64_t offset) {
  Record record{};
  if (offset <= file.size() && file.size() - offset >= sizeof record)
    std::memcpy(&record, file.data() + offset, sizeof record);
  return record;
}

/// Those with bytes in the image.
template <class Header, class Section, class Entry>
std::vector<Symbol> symbols_in(std::string_view file) {
  const auto header = record_at<Header>(file, 0);
  const auto section_at = [&](uint64_t index) {
    return index < header.e_shnum
               ? record_at<Section>(file, header.e_shoff + index * sizeof(Section))
               : Section{};
  };
  const auto content_of = [&](const Section& section) {
    return file.substr(std::min<uint64_t>(section.sh_offset, file.size()), section.sh_size);
  };
  const auto text_at = [&](uint64_t table, uint64_t offset) {
    std::string_view text = content_of(section_at(table));
    text.remove_prefix(std::min<uint64_t>(offset, text.size()));
    return std::string(text.substr(0, text.find('\0')));
  };
  std::vector<Symbol> symbols;
  for (uint64_t index = 0; index < header.e_shnum; ++index) {
    const Section table = section_at(index);
    if (table.sh_type != SHT_SYMTAB) continue;
    const std::string_view entries = content_of(table);
    for (uint64_t at = 0; at < entries.size(); at += sizeof(Entry)) {
      const auto entry = record_at<Entry>(entries, at);
      const Section section = section_at(entry.st_shndx);
      if (entry.st_size == 0 || (section.sh_flags & SHF_ALLOC) == 0 ||
          section.sh_type == SHT_NOBITS)
        continue;
      const bool is_thumb = header.e_machine == EM_ARM && ELF32_ST_TYPE(entry.st_info) == STT_FUNC;
      symbols.push_back({.name = text_at(table.sh_link, entry.st_name),
                         .address = entry.st_value & ~uint64_t{is_thumb ? 1U : 0U},
                         .bytes = entry.st_size,
                         .section = text_at(header.e_shstrndx, section.sh_name)});
    }
  }
  return symbols;
}

std::vector<Symbol> symbols_of(const pb::Build& build) {
  const std::string_view file = build.linked().content();
  std::vector<Symbol> symbols;
  if (file.starts_with("\177ELF\1\1"))
    symbols = symbols_in<Elf32_Ehdr, Elf32_Shdr, Elf32_Sym>(file);
  if (file.starts_with("\177ELF\2\1"))
    symbols = symbols_in<Elf64_Ehdr, Elf64_Shdr, Elf64_Sym>(file);
  // Aliases and further entries share their bytes, which count for the last of them.
  std::ranges::stable_sort(symbols, {},
                           [](const Symbol& one) { return std::pair(one.address, one.bytes); });
  for (size_t i = 1; i < symbols.size(); ++i) {
    Symbol& before = symbols[i - 1];
    before.bytes = std::min(before.bytes, symbols[i].address - before.address);
  }
  if (!symbols.empty()) return symbols;
  for (const auto& [name, bytes] :
       std::map(build.function_scores().begin(), build.function_scores().end()))
    symbols.push_back({.name = name, .bytes = static_cast<uint64_t>(bytes)});
  return symbols;
}

/// "FILE" or "ARCHIVE(FILE)".
std::string home_of(const std::string& symbol, const std::string& spelled,
                    const std::map<std::string, std::string>& files) {
  if (symbol.starts_with("OUTLINED_")) return "shared code";
  // Merging and copying put a number or a word after a dot.
  for (const std::string& name : {symbol, spelled, symbol.substr(0, symbol.find('.', 1))}) {
    if (const auto found = files.find(name); found != files.end()) return found->second;
  }
  return "of no one file";
}

}  // namespace

std::vector<Occupant> occupants_of(const pb::Program& program, const pb::Build& build,
                                   const BackendInfo& backend) {
  const auto files =
      backend.source_files ? backend.source_files(program) : std::map<std::string, std::string>();
  std::map<std::string, int64_t> rest(build.linked().sections().begin(),
                                      build.linked().sections().end());
  if (rest.empty()) return {};
  // It is taken to be the code's, where symbols do not say.
  const std::string largest =
      std::ranges::max_element(rest, {}, [](const auto& one) { return one.second; })->first;
  std::vector<Occupant> all;
  for (const Symbol& symbol : symbols_of(build)) {
    int64_t& left = rest[symbol.section.empty() ? largest : symbol.section];
    const int64_t bytes = std::min(static_cast<int64_t>(symbol.bytes), left);
    if (bytes <= 0) continue;
    left -= bytes;
    const std::string name = backend.demangle ? backend.demangle(symbol.name) : symbol.name;
    const std::string home = home_of(symbol.name, name, files);
    const size_t open = home.ends_with(')') ? home.rfind('(') : std::string::npos;
    const bool is_member = open != std::string::npos;
    all.push_back({.library = is_member ? home.substr(0, open) : kOwnFiles,
                   .file = is_member ? home.substr(open + 1, home.size() - open - 2) : home,
                   .name = valid_utf8(name),
                   .bytes = bytes});
  }
  for (const auto& [section, bytes] : rest) {
    if (bytes > 0) all.push_back({"strings, tables and padding", section, "", bytes});
  }
  return all;
}

}  // namespace optswarm
